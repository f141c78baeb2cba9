package share

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
)

// Service is the share coordinator of one broker. It implements coordinator.Shards.
type Service struct {
	*coordinator.Runtime[*shard]
	refusal error
}

// Refusing returns a service that answers every partition of a request with err.
func Refusing(err error) *Service { return &Service{refusal: err} }

// New returns a service that leads nothing yet. commitTimeout bounds a reply's
// wait for replication.
func New(logger *zap.Logger, wall *clock.Wall, commitTimeout time.Duration) *Service {
	return &Service{Runtime: coordinator.New(coordinator.Options[*shard]{
		Topic:         protocol.ShareStateTopic,
		NewMachine:    func(int32) *shard { return &shard{snapshots: map[key]*snapshot{}} },
		CommitTimeout: commitTimeout,
		Logger:        logger,
		Clock:         wall,
	})}
}

// action is what one API does to one partition's state.
type action func(*shard, *coordinator.Op, key, *State) error

// run does an action to each item, waiting for all their shards at once.
func (s *Service) run(ctx context.Context, group string, items []Item, act action) []Item {
	byShard := map[int32][]*Item{}
	for at := range items {
		item := &items[at]
		if s.refusal != nil {
			item.Err = s.refusal
			continue
		}
		if group == "" || len(group) > math.MaxInt16 || item.Partition < 0 {
			item.Err = protocol.Errorf(kerr.InvalidRequest,
				"the group id is empty or too long, or the partition is negative")
			continue
		}
		partition := s.PartitionOf(coordinatorKey(group, item.PartitionID))
		byShard[partition] = append(byShard[partition], item)
	}
	concurrently(byShard, func(partition int32, items []*Item) {
		err := s.Do(ctx, partition, func(sh *shard, op *coordinator.Op) error {
			for _, item := range items {
				if op.Image().Partition(item.PartitionID) == nil {
					item.Err = kerr.UnknownTopicOrPartition
				} else {
					item.Err = act(sh, op, key{group, item.PartitionID}, &item.State)
				}
			}
			return nil
		})
		if err != nil {
			fail(items, err)
		}
	})
	return items
}

func fail(items []*Item, err error) {
	for _, item := range items {
		item.Err = err
	}
}

// concurrently calls fn for each shard or broker that owns items. The usual case of one
// needs no goroutine.
func concurrently(byOwner map[int32][]*Item, fn func(int32, []*Item)) {
	var tasks sync.WaitGroup
	for owner, items := range byOwner {
		if len(byOwner) == 1 {
			fn(owner, items)
		} else {
			tasks.Go(func() { fn(owner, items) })
		}
	}
	tasks.Wait()
}
