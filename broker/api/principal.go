package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Short names for what handlers ask permission to do.
const (
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opClusterAction   = kmsg.ACLOperationClusterAction
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs
)

const maxLoggedNameBytes = 500

// principal is who sent a request, and what the ACLs let them do. A copy stays valid after the request.
//
// The may methods say yes or no, as for leaving out of a list what the client may not see.
// The check methods return the error with which to refuse.
type principal struct {
	auth.Identity
	backend *Backend
}

// hasACLs is false where everyone may do everything.
func (p *principal) hasACLs() bool { return p.backend.Authorizer != nil }

// may reports whether the principal may do op to a resource. It uses the latest
// ACLs, so a request that has waited does not outlive its permission.
func (p *principal) may(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return !p.hasACLs() || p.backend.Authorizer.Allows(p.backend.View().Image, p.Identity, op, kind, name)
}

// check is may for a request that is refused on a no: it returns Kafka's error
// for that kind of resource, and logs who lacked what.
func (p *principal) check(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, refusal *kerr.Error) error {
	if p.may(op, kind, name) {
		return nil
	}
	p.backend.Logger.Info("denied by the ACLs", zap.String("principal", p.Principal()), zap.String("host", p.Host),
		zap.Stringer("operation", op), zap.Stringer("resource_type", kind),
		zap.String("resource", name[:min(len(name), maxLoggedNameBytes)]))
	return protocol.Errorf(refusal, "%.200q lacks %s on this %s", p.Principal(), op, kind)
}

func (p *principal) checkTopic(op kmsg.ACLOperation, name string) error {
	return p.check(op, kmsg.ACLResourceTypeTopic, name, kerr.TopicAuthorizationFailed)
}

func (p *principal) checkGroup(op kmsg.ACLOperation, id string) error {
	return p.check(op, kmsg.ACLResourceTypeGroup, id, kerr.GroupAuthorizationFailed)
}

func (p *principal) checkTransaction(op kmsg.ACLOperation, id string) error {
	return p.check(op, kmsg.ACLResourceTypeTransactionalId, id, kerr.TransactionalIDAuthorizationFailed)
}

func (p *principal) checkCluster(op kmsg.ACLOperation) error {
	return p.check(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName, kerr.ClusterAuthorizationFailed)
}

func (p *principal) mayOnCluster(op kmsg.ACLOperation) bool {
	return p.may(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName)
}

func (p *principal) mayReadTopic(name string) bool { return p.checkTopic(opRead, name) == nil }

func (p *principal) mayDescribeTopic(name string) bool {
	return p.may(opDescribe, kmsg.ACLResourceTypeTopic, name)
}

// checkTransactionalOffsets is for committing a group's offsets in a transaction.
func (p *principal) checkTransactionalOffsets(transactionalID, group string) error {
	return cmp.Or(p.checkTransaction(opWrite, transactionalID), p.checkGroup(opRead, group))
}

func (p *principal) checkCreateTopic(name string) error {
	if p.mayOnCluster(opCreate) {
		return nil
	}
	return p.checkTopic(opCreate, name)
}

// checkConfigs checks op on whatever guards a resource's settings.
func (p *principal) checkConfigs(op kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return p.checkTopic(op, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return p.checkGroup(op, name)
	default:
		return p.checkCluster(op)
	}
}

// operationsOn fills an authorized-operations field.
func (p *principal) operationsOn(image *metadata.Image, kind kmsg.ACLResourceType, name string) int32 {
	return p.backend.Authorizer.Operations(image, p.Identity, kind, name)
}

// clusterOperations tells nothing to a principal who may not describe the cluster.
func (p *principal) clusterOperations(image *metadata.Image) int32 {
	if !p.mayOnCluster(opDescribe) {
		return 0
	}
	return p.operationsOn(image, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName)
}

// keepAllowed filters the items of a request in place, and refuses the others.
func keepAllowed[Item any](items []Item, refuse func(Item, error), check func(Item) error) []Item {
	return slices.DeleteFunc(items, func(item Item) bool {
		err := check(item)
		if err != nil {
			refuse(item, err)
		}
		return err != nil
	})
}

func (p *principal) checkACLAccess(op kmsg.ACLOperation) error {
	if !p.hasACLs() && !p.backend.BypassesACLs {
		return protocol.Errorf(kerr.SecurityDisabled, "ACLs are off; set authorizer.class.name")
	}
	return p.checkCluster(op)
}

// mayOnSomeTopic reports whether there could be a topic on which op is allowed.
func (p *principal) mayOnSomeTopic(image *metadata.Image, op kmsg.ACLOperation) bool {
	return p.backend.Authorizer.AllowsSome(image, p.Identity, op, kmsg.ACLResourceTypeTopic)
}
