package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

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

// may reports whether the caller may do op to a resource. It uses the latest
// ACLs, so a request that has waited does not outlive its permission.
func (c *caller) may(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return c.Authorizer == nil || c.Authorizer.Allows(c.View().Image, c.identity, op, kind, name)
}

// check is may for a request that is refused on a no: it returns Kafka's error
// for that kind of resource, and logs who lacked what.
func (c *caller) check(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, refusal *kerr.Error) error {
	if c.may(op, kind, name) {
		return nil
	}
	c.Logger.Info("denied by the ACLs", zap.String("principal", c.identity.Principal()), zap.String("host", c.identity.Host),
		zap.Stringer("operation", op), zap.Stringer("resource_type", kind), zap.String("resource", name[:min(len(name), maxLoggedNameBytes)]))
	return protocol.Errorf(refusal, "%.200q lacks %s on this %s", c.identity.Principal(), op, kind)
}

func (c *caller) checkTopic(op kmsg.ACLOperation, name string) error {
	return c.check(op, kmsg.ACLResourceTypeTopic, name, kerr.TopicAuthorizationFailed)
}

func (c *caller) checkGroup(op kmsg.ACLOperation, id string) error {
	return c.check(op, kmsg.ACLResourceTypeGroup, id, kerr.GroupAuthorizationFailed)
}

func (c *caller) checkTransaction(op kmsg.ACLOperation, id string) error {
	return c.check(op, kmsg.ACLResourceTypeTransactionalId, id, kerr.TransactionalIDAuthorizationFailed)
}

func (c *caller) checkCluster(op kmsg.ACLOperation) error {
	return c.check(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName, kerr.ClusterAuthorizationFailed)
}

func (c *caller) mayOnCluster(op kmsg.ACLOperation) bool {
	return c.may(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName)
}

func (c *caller) mayReadTopic(name string) bool { return c.checkTopic(opRead, name) == nil }

func (c *caller) mayDescribeTopic(name string) bool {
	return c.may(opDescribe, kmsg.ACLResourceTypeTopic, name)
}

func (c *caller) checkCreateTopic(name string) error {
	if c.mayOnCluster(opCreate) {
		return nil
	}
	return c.checkTopic(opCreate, name)
}

// checkConfigs checks op on whatever guards a resource's settings.
func (c *caller) checkConfigs(op kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.checkTopic(op, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.checkGroup(op, name)
	default:
		return c.checkCluster(op)
	}
}

// operationsOn fills an authorized-operations field.
func (c *caller) operationsOn(kind kmsg.ACLResourceType, name string) int32 {
	return c.Authorizer.Operations(c.view.Image, c.identity, kind, name)
}

// clusterOperations tells nothing to a caller who may not describe the cluster.
func (c *caller) clusterOperations() int32 {
	if !c.mayOnCluster(opDescribe) {
		return 0
	}
	return c.operationsOn(kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName)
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
