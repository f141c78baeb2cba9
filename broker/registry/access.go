package registry

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The operations on a topic that stand for those on its subjects.
const (
	opRead      = kmsg.ACLOperationDescribe // which Read and Write imply
	opRegister  = kmsg.ACLOperationWrite
	opDelete    = kmsg.ACLOperationDelete
	opConfigure = kmsg.ACLOperationAlterConfigs
)

// access is what one caller may do. The zero value may do everything.
type access struct {
	authorizer *auth.Authorizer
	image      *metadata.Image
	identity   auth.Identity
}

// topicOf undoes the serializers' ways of naming a subject: TOPIC-key, TOPIC-value and
// TOPIC-RECORD. Any other subject is treated as a topic of its own name.
func (a access) topicOf(s catalog.Subject) string {
	dash := strings.LastIndex(s.Name, "-")
	if dash < 1 {
		return s.Name
	}
	topic, rest := s.Name[:dash], s.Name[dash+1:]
	if rest == "key" || rest == "value" || a.image.Topic(topic) != nil && a.image.Topic(s.Name) == nil {
		return topic
	}
	return s.Name
}

// allows lets everybody read a context's config and mode, and leaves changing them to the cluster's admins.
func (a access) allows(op kmsg.ACLOperation, s catalog.Subject) bool {
	switch {
	case a.authorizer == nil:
		return true
	case s.IsContext():
		return op == opRead ||
			a.authorizer.Allows(a.image, a.identity, opConfigure, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName)
	}
	return a.authorizer.Allows(a.image, a.identity, op, kmsg.ACLResourceTypeTopic, a.topicOf(s))
}

func (a access) check(op kmsg.ACLOperation, s catalog.Subject) error {
	switch {
	case a.allows(op, s):
		return nil
	case s.IsContext():
		return catalog.Errorf(catalog.Forbidden, "%s needs %s on the cluster", a.identity.Principal(), opConfigure)
	}
	return catalog.Errorf(catalog.Forbidden, "%s needs %s on the topic %.300q, for the subject %.300q",
		a.identity.Principal(), op, a.topicOf(s), s.String())
}

func (a access) mayReadSubject(s catalog.Subject) bool { return a.allows(opRead, s) }

// mayRead lets whoever may read a schema read all that it refers to, without which it is of no use.
func (a access) mayRead(c *catalog.Catalog, v *catalog.Version) bool {
	return c.IsUsedBy(v, a.mayReadSubject)
}

// found passes on what a search in a subject gave. To a stranger, all failures look alike.
func (a access) found(c *catalog.Catalog, s catalog.Subject, v *catalog.Version, err error) error {
	if err == nil && a.mayRead(c, v) {
		return nil
	}
	if denial := a.check(opRead, s); denial != nil {
		return denial
	}
	return err
}
