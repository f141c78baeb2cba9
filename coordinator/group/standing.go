package group

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share/sharestate"
	"github.com/klamm-io/klamm/protocol"
)

type rebalanceCounts struct{ classic, consumer, share atomic.Uint64 }

// Rebalances returns, by group type, how many generations and target assignments
// this coordinator has formed.
func (s *Service) Rebalances() map[string]uint64 {
	counts := s.options.rebalances
	return map[string]uint64{classicType: counts.classic.Load(), consumerType: counts.consumer.Load(), shareType: counts.share.Load()}
}

// Standing is how a group is doing.
type Standing struct {
	ID, Type, State string
	// Lags has, by topic, the records that the group has yet to finish. A topic is
	// left out if the end of one of its partitions is unknown: a sum of the others
	// would look like progress.
	Lags map[string]int64

	committed []position
}

type position struct {
	topic  string
	id     protocol.PartitionID
	offset int64
}

// Standings reports on the groups that this broker coordinates, except for those
// that are still loading.
func (s *Service) Standings(ctx context.Context) (standings []Standing) {
	for _, partition := range s.runtime.Partitions() {
		var found []Standing
		err := s.runtime.Do(ctx, partition, func(sh *shard, op *coordinator.Op) error {
			op.TolerateStale()
			found = sh.standings(op)
			return nil
		})
		if err == nil {
			standings = append(standings, found...)
		}
	}
	ends := s.endsFor(ctx, standings)
	for i := range standings {
		if standing := &standings[i]; standing.Type == shareType {
			standing.Lags = s.shareLags(ctx, standing.ID)
		} else {
			standing.Lags, standing.committed = lagsBehind(ends, standing.committed), nil
		}
	}
	return standings
}

func (s *shard) standings(op *coordinator.Op) (standings []Standing) {
	image := op.Image()
	for id, g := range s.groups {
		about := g.summary()
		standing := Standing{ID: id, Type: about.groupType, State: about.state}
		for tp, stored := range s.offsets.of(id).committed {
			if stored.offset >= 0 && !stored.isOrphaned(image, tp.Topic) {
				id := protocol.PartitionID{Topic: image.Topic(tp.Topic).ID, Partition: tp.Partition}
				standing.committed = append(standing.committed, position{tp.Topic, id, stored.offset})
			}
		}
		standings = append(standings, standing)
	}
	return standings
}

// endsFor asks about each partition once, however many groups read it.
func (s *Service) endsFor(ctx context.Context, standings []Standing) map[protocol.PartitionID]int64 {
	ends := map[protocol.PartitionID]int64{}
	var items []sharestate.Item
	for _, standing := range standings {
		for _, p := range standing.committed {
			if _, isListed := ends[p.id]; !isListed {
				ends[p.id], items = 0, append(items, sharestate.Item{PartitionID: p.id})
			}
		}
	}
	s.options.Share.FindEnds(ctx, items)
	for _, item := range items {
		if ends[item.PartitionID] = item.Start; item.Err != nil {
			delete(ends, item.PartitionID)
		}
	}
	return ends
}

func lagsBehind(ends map[protocol.PartitionID]int64, committed []position) map[string]int64 {
	lags := map[string]int64{}
	for _, p := range committed {
		lags[p.topic] += max(ends[p.id]-p.offset, 0)
	}
	for _, p := range committed {
		if _, isKnown := ends[p.id]; !isKnown {
			delete(lags, p.topic)
		}
	}
	return lags
}

func (s *Service) shareLags(ctx context.Context, id string) map[string]int64 {
	lags := map[string]int64{}
	request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: id}}}
	for _, topic := range s.DescribeShareGroupOffsets(ctx, Client{}, request).Groups[0].Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				delete(lags, topic.Topic)
				break
			}
			lags[topic.Topic] += max(p.Lag, 0)
		}
	}
	return lags
}
