package api

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// FindCoordinator names the broker that coordinates a group, a transactional id or a share partition: the
// leader of the partition of an internal topic to which the key hashes.
//
//	v1  the type of the key, for transactions (KIP-98); throttle time and error messages
//	v2  answers before throttling
//	v3  flexible
//	v4  several keys at once (KIP-699)
//	v5  the error TRANSACTION_ABORTABLE (KIP-890)
//	v6  share coordinators (KIP-932)
func init() {
	register(findCoordinator, spec{
		versions: versions{0, 6},
		maxBytes: listRequestBytes,
		faults: fault.API{KeysAreGroups: func(request kmsg.Request) bool {
			return request.(*kmsg.FindCoordinatorRequest).CoordinatorType == groupCoordinator
		}},
	})
}

const (
	findCoordinatorBatchVersion = 4
	findCoordinatorShareVersion = 6
)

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

func findCoordinator(ctx context.Context, c *call, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	findTopic := sync.OnceValues(func() (string, error) { return coordinatorTopic(ctx, c, request.CoordinatorType) })
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		if err := checkCoordinatorKey(&c.principal, request, key); err != nil {
			return noCoordinator(key, err)
		}
		topic, err := findTopic()
		if err != nil {
			return noCoordinator(key, err)
		}
		return coordinatorOf(c, topic, key)
	}
	response := kmsg.NewPtrFindCoordinatorResponse()
	if request.Version < findCoordinatorBatchVersion {
		found := find(request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, find(key))
	}
	return response
}

func checkCoordinatorKey(who *principal, request *kmsg.FindCoordinatorRequest, key string) error {
	switch {
	case request.CoordinatorType == groupCoordinator:
		return who.checkGroup(opDescribe, key)
	case request.CoordinatorType == transactionCoordinator:
		return who.checkTransaction(opDescribe, key)
	case request.CoordinatorType != shareCoordinator:
		return nil
	case request.Version < findCoordinatorShareVersion:
		return protocol.Errorf(kerr.InvalidRequest,
			"a share coordinator can be found from version %d on", findCoordinatorShareVersion)
	}
	return cmp.Or(who.checkCluster(opClusterAction), share.CheckCoordinatorKey(key))
}

// coordinatorTopic creates the topic on first use, and waits for it, so that the
// first consumer of a new cluster is spared a retry.
func coordinatorTopic(ctx context.Context, c *call, coordinatorType int8) (string, error) {
	name, known := coordinatorTopics[coordinatorType]
	if !known {
		return "", protocol.Errorf(kerr.InvalidRequest, "there are no coordinators of type %d", coordinatorType)
	}
	if c.view.Image.Topic(name) != nil {
		return name, nil
	}
	ctx, cancel := context.WithTimeout(ctx, autoCreateTimeout)
	defer cancel()
	if err := c.broker.EnsureInternalTopic(ctx, name); err != nil {
		return "", protocol.Errorf(kerr.CoordinatorNotAvailable, "%s cannot be created yet: %v", name, err)
	}
	c.refreshView()
	return name, nil
}

func coordinatorOf(c *call, topicName, key string) kmsg.FindCoordinatorResponseCoordinator {
	if topic := c.view.Image.Topic(topicName); topic != nil {
		partition := topic.Partitions[coordinator.PartitionFor(key, len(topic.Partitions))]
		if leader, ok := c.addresses.live(c.view.Image, partition.Leader); ok {
			return kmsg.FindCoordinatorResponseCoordinator{
				Key: key, NodeID: leader.id, Host: leader.host, Port: leader.port,
			}
		}
	}
	return noCoordinator(key, protocol.Errorf(kerr.CoordinatorNotAvailable,
		"its partition of %s has no leader on this listener", topicName))
}

func noCoordinator(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
	return kmsg.FindCoordinatorResponseCoordinator{
		Key: key, NodeID: -1, Port: -1, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
	}
}
