package api

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 6, listRequestBytes}, findCoordinator) }

// The types of coordinator that a request can name.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
	shareCoordinator       = 2
)

// coordinatorTopics maps a request's coordinator type to the topic whose
// partition leaders are those coordinators.
var coordinatorTopics = map[int8]string{
	groupCoordinator:       protocol.OffsetsTopic,
	transactionCoordinator: protocol.TransactionStateTopic,
	shareCoordinator:       protocol.ShareStateTopic,
}

func findCoordinator(ctx context.Context, c *caller, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	findTopic := sync.OnceValues(func() (string, error) { return c.coordinatorTopic(ctx, request.CoordinatorType) })
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		if err := c.checkCoordinatorKey(request, key); err != nil {
			return noCoordinator(key, err)
		}
		topic, err := findTopic()
		if err != nil {
			return noCoordinator(key, err)
		}
		return c.coordinatorOf(topic, key)
	}
	response := kmsg.NewPtrFindCoordinatorResponse()
	if request.Version < 4 {
		found := find(request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, find(key))
	}
	return response
}

func (c *caller) checkCoordinatorKey(request *kmsg.FindCoordinatorRequest, key string) error {
	switch {
	case request.CoordinatorType == groupCoordinator:
		return c.checkGroup(opDescribe, key)
	case request.CoordinatorType == transactionCoordinator:
		return c.checkTransaction(opDescribe, key)
	case request.CoordinatorType != shareCoordinator:
		return nil
	case request.Version < 6:
		return protocol.Errorf(kerr.InvalidRequest, "a share coordinator can be found from version 6 on")
	}
	return cmp.Or(c.checkCluster(opClusterAction), share.CheckCoordinatorKey(key))
}

// coordinatorTopic creates the topic on first use, and waits for it, so that the
// first consumer of a new cluster is spared a retry.
func (c *caller) coordinatorTopic(ctx context.Context, coordinatorType int8) (string, error) {
	name, known := coordinatorTopics[coordinatorType]
	if !known {
		return "", protocol.Errorf(kerr.InvalidRequest, "there are no coordinators of type %d", coordinatorType)
	}
	if c.view.Image.Topic(name) != nil {
		return name, nil
	}
	ctx, cancel := context.WithTimeout(ctx, autoCreateTimeout)
	defer cancel()
	if err := c.EnsureInternalTopic(ctx, name); err != nil {
		return "", protocol.Errorf(kerr.CoordinatorNotAvailable, "%s cannot be created yet: %v", name, err)
	}
	c.view = c.View()
	return name, nil
}

func (c *caller) coordinatorOf(topicName, key string) kmsg.FindCoordinatorResponseCoordinator {
	if topic := c.view.Image.Topic(topicName); topic != nil {
		partition := topic.Partitions[coordinator.PartitionFor(key, len(topic.Partitions))]
		if leader, ok := c.liveAddress(c.view.Image, partition.Leader); ok {
			return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: leader.id, Host: leader.host, Port: leader.port}
		}
	}
	return noCoordinator(key, protocol.Errorf(kerr.CoordinatorNotAvailable, "its partition of %s has no leader on this listener", topicName))
}

func noCoordinator(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
	return kmsg.FindCoordinatorResponseCoordinator{
		Key: key, NodeID: -1, Port: -1, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
	}
}
