package share

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// callTimeout outlasts a failover, and is within clients' request timeouts.
	callTimeout  = 15 * time.Second
	firstBackoff = 5 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond
	// maxItemsPerRequest keeps a request about many partitions within protocol.PeerListBytes.
	maxItemsPerRequest = 2_000
)

// Client reaches the share coordinators: Kafka's Persister. Its calls follow
// coordinators that move, and leave each item's outcome in the item. One that runs out
// of time fails with COORDINATOR_NOT_AVAILABLE, and may still take effect.
type Client struct {
	Image func() *metadata.Image
	// EnsureTopic creates __share_group_state unless it exists.
	EnsureTopic func(context.Context) error
	// Send makes one request of a broker, which may be this one.
	Send func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error)
}

// roundTrip makes one request about items, and returns their results in order.
type roundTrip func(ctx context.Context, brokerID int32, items []Item) ([]Item, error)

// call sends each item to its coordinator until it has an answer that a retry would not change.
func (c *Client) call(ctx context.Context, group string, items []Item, send roundTrip) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	pending := make([]*Item, len(items))
	for at := range items {
		pending[at] = &items[at]
	}
	for backoff := firstBackoff; len(pending) > 0; backoff = min(2*backoff, maxBackoff) {
		concurrently(c.route(ctx, group, pending), func(brokerID int32, routed []*Item) {
			for chunk := range slices.Chunk(routed, maxItemsPerRequest) {
				attempt(ctx, brokerID, chunk, send)
			}
		})
		pending = slices.DeleteFunc(pending, func(item *Item) bool { return !c.isRetriable(item) })
		if len(pending) == 0 {
			return
		}
		if wait.Sleep(ctx, backoff) != nil {
			fail(pending, unavailable(pending[0].Err))
			return
		}
	}
}

// route sorts items by the broker that coordinates them, and fails those that have none.
func (c *Client) route(ctx context.Context, group string, items []*Item) map[int32][]*Item {
	err := c.EnsureTopic(ctx)
	topic := c.Image().Topic(protocol.ShareStateTopic)
	if topic == nil {
		fail(items, unavailable(errors.Join(err, kerr.UnknownTopicOrPartition)))
		return nil
	}
	byBroker := map[int32][]*Item{}
	for _, item := range items {
		index := coordinator.PartitionFor(coordinatorKey(group, item.PartitionID), len(topic.Partitions))
		leader := topic.Partitions[index].Leader
		byBroker[leader] = append(byBroker[leader], item)
	}
	fail(byBroker[metadata.NoLeader], unavailable(kerr.LeaderNotAvailable))
	delete(byBroker, metadata.NoLeader)
	return byBroker
}

func attempt(ctx context.Context, brokerID int32, items []*Item, send roundTrip) {
	arguments := make([]Item, len(items))
	for at, item := range items {
		arguments[at] = *item
	}
	results, err := send(ctx, brokerID, arguments)
	if err == nil && len(results) != len(items) {
		err = errors.New("the response does not match the request")
	}
	if err != nil {
		fail(items, unavailable(err))
		return
	}
	for at, item := range items {
		if item.Err = results[at].Err; item.Err == nil {
			item.State = results[at].State
		}
	}
}

// isRetriable reports whether an item failed for a reason that time will cure,
// such as a coordinator that has yet to hear of a new topic.
func (c *Client) isRetriable(item *Item) bool {
	switch protocol.Code(item.Err) {
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code:
		return true
	case kerr.UnknownTopicOrPartition.Code:
		return c.Image().Partition(item.PartitionID) != nil
	}
	return false
}

func unavailable(cause error) error {
	if described, ok := errors.AsType[*protocol.Error](cause); ok && described.Kind == kerr.CoordinatorNotAvailable {
		return described
	}
	return protocol.Errorf(kerr.CoordinatorNotAvailable, "the share coordinator cannot be reached: %v", cause)
}
