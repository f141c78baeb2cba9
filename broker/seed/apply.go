package seed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Apply brings the ACLs up to date, and adds the topics' settings and their first records, through
// a broker among the nodes of this process.
func (f *File) Apply(ctx context.Context, nodes []*node.Node) error {
	at := slices.IndexFunc(nodes, (*node.Node).IsBroker)
	if at < 0 {
		return nil
	}
	a := applier{file: f, broker: nodes[at], local: nodes, admin: adminWhileStarting(nodes[at])}
	if err := a.matchACLs(ctx); err != nil {
		return fmt.Errorf("cannot apply the ACLs of the seed file: %w", err)
	}
	for _, t := range f.topics {
		if err := a.configure(ctx, t.Topic); err != nil {
			return fmt.Errorf("%s: cannot give the topic %q its settings: %w", t.Origin, t.Name, err)
		}
		if err := a.writeFirstRecords(ctx, &t); err != nil {
			return fmt.Errorf("%s: cannot write the first records of %q: %w", t.Origin, t.Name, err)
		}
	}
	return nil
}

// applier compares a file with one broker's metadata, and asks only for what is missing.
type applier struct {
	file   *File
	broker *node.Node
	local  []*node.Node // all the nodes of this process
	admin  admin.Client
}

// withStartTimeout lets one step wait for the rest of the cluster as long as a starting node does.
func withStartTimeout(ctx context.Context, n *node.Node) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(n.Settings))
}

func adminWhileStarting(n *node.Node) admin.Client {
	return admin.Client{Call: func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		ctx, cancel := withStartTimeout(ctx, n)
		defer cancel()
		return n.Admin().Call(ctx, request)
	}}
}

// matchACLs can only add while nodes of the first release remain, since they cannot note which are the seed's.
func (a applier) matchACLs(ctx context.Context) error {
	image := a.broker.Image()
	missing := slices.DeleteFunc(slices.Clone(a.file.acls), image.HasACL)
	switch {
	case len(missing)+len(image.Seed().ACLs()) == 0:
		return nil
	case image.Level() < metadata.Level2:
		return a.admin.CreateACLs(ctx, missing)
	}
	ctx, cancel := withStartTimeout(ctx, a.broker)
	defer cancel()
	return a.broker.ControlPlane().MatchSeedACLs(ctx, a.file.acls)
}

// configure gives an existing topic the settings that it is declared with, and leaves its others alone.
func (a applier) configure(ctx context.Context, declared node.Topic) error {
	resource := metadata.TopicResource(declared.Name)
	stored, changed := a.broker.Image().Configs(resource), map[string]*string{}
	for name, value := range declared.Settings {
		if current, ok := stored[name]; !ok || current != value {
			changed[name] = &value
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return a.admin.AlterConfigs(ctx, admin.ConfigChange{Resource: resource, Values: changed})
}

// writeFirstRecords gives a topic its records once in its life. Three things keep them
// from being written twice:
//   - A partition gets them as one batch, and only while it is empty, so a crash
//     leaves it with all or none.
//   - Every node sends that batch as the same idempotent producer, so of two that
//     both saw the partition empty the leader takes the second for a retry.
//   - Once all partitions have theirs, the metadata says so. After that, neither
//     new partitions nor an edited file add any, and a start needs no leader.
func (a applier) writeFirstRecords(ctx context.Context, t *topic) error {
	if len(t.records) == 0 {
		return nil
	}
	view := a.broker.View()
	existing := view.Image.Topic(t.Name)
	if existing == nil {
		return errors.New("the topic has been deleted")
	}
	if view.Image.Seed().HasFirstRecords(existing.ID) {
		return nil
	}
	if t.awaitsEncoding() {
		return ErrRegistryAway
	}
	nowMs := a.broker.Clock.NowMs()
	if err := t.checkRetention(view.TopicSettings(t.Name), nowMs); err != nil && !a.file.AllowExpired {
		return err
	}
	batches, err := t.batches(record.Header{ProducerID: producerID}, int32(len(existing.Partitions)), nowMs)
	if err != nil {
		return err
	}
	if err := writeBatches(ctx, a.broker, a.local, existing, batches); err != nil {
		return err
	}
	ctx, cancel := withStartTimeout(ctx, a.broker)
	defer cancel()
	return a.broker.ControlPlane().RecordFirstRecords(ctx, existing)
}
