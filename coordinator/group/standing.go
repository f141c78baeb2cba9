package group

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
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
	// would look like progress. Partitions without a committed offset add nothing,
	// and a zero that may be owed to them is left out too.
	Lags map[string]int64
	// Unknown counts, by topic, the partitions whose lag is not known.
	Unknown map[string]int64

	positions []position
}

type position struct {
	topic  string
	id     protocol.PartitionID
	offset int64 // negative if the members read the partition and have committed nothing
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
			standing.Lags, standing.Unknown = s.shareLags(ctx, standing.ID)
		} else {
			standing.measure(ends)
		}
	}
	return standings
}

func (s *shard) standings(op *coordinator.Op) (standings []Standing) {
	image := op.Image()
	for id, g := range s.groups {
		about := g.summary()
		standing := Standing{ID: id, Type: about.groupType, State: about.state}
		offsets := map[protocol.TopicPartition]int64{}
		for _, topic := range topicsRead(image, g) {
			for partition := range topic.Partitions {
				offsets[protocol.TopicPartition{Topic: topic.Name, Partition: int32(partition)}] = -1
			}
		}
		for tp, stored := range s.offsets.of(id).committed {
			if stored.offset >= 0 && !stored.isOrphaned(image, tp.Topic) {
				offsets[tp] = stored.offset
			}
		}
		for tp, offset := range offsets {
			id := protocol.PartitionID{Topic: image.Topic(tp.Topic).ID, Partition: tp.Partition}
			standing.positions = append(standing.positions, position{tp.Topic, id, offset})
		}
		standings = append(standings, standing)
	}
	return standings
}

// topicsRead returns the topics that a group's members read by committing offsets.
func topicsRead(image *metadata.Image, g group) []*metadata.Topic {
	if g.isEmpty() {
		return nil
	}
	switch g := g.(type) {
	case *classicGroup:
		return existingTopics(image, slices.Collect(maps.Keys(g.topics)))
	case *consumerGroup:
		return g.subscribedTopics(image)
	}
	return nil
}

// endsFor asks about each partition once, however many groups read it.
func (s *Service) endsFor(ctx context.Context, standings []Standing) map[protocol.PartitionID]int64 {
	ends := map[protocol.PartitionID]int64{}
	var items []share.Item
	for _, standing := range standings {
		for _, p := range standing.positions {
			if _, isListed := ends[p.id]; !isListed {
				ends[p.id], items = 0, append(items, share.Item{PartitionID: p.id})
			}
		}
	}
	s.options.Share.FindEnds(ctx, items)
	for _, item := range items {
		if ends[item.PartitionID] = item.StartOffset; item.Err != nil {
			delete(ends, item.PartitionID)
		}
	}
	return ends
}

func (s *Standing) measure(ends map[protocol.PartitionID]int64) {
	s.Lags, s.Unknown = map[string]int64{}, map[string]int64{}
	for _, p := range s.positions {
		if end, isKnown := ends[p.id]; !isKnown || p.offset < 0 && end > 0 {
			s.Unknown[p.topic]++
		} else {
			s.Lags[p.topic] += max(end-max(p.offset, 0), 0)
		}
	}
	for _, p := range s.positions {
		if _, isKnown := ends[p.id]; !isKnown || s.Unknown[p.topic] > 0 && s.Lags[p.topic] == 0 {
			delete(s.Lags, p.topic)
		}
	}
	s.positions = nil
}

func (s *Service) shareLags(ctx context.Context, id string) (lags, unknown map[string]int64) {
	lags, unknown = map[string]int64{}, map[string]int64{}
	request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: id}}}
	for _, topic := range s.DescribeShareGroupOffsets(ctx, Client{}, request).Groups[0].Topics {
		for _, p := range topic.Partitions {
			// A partition without a start has not been read yet, and begins where the first member finds it.
			if p.ErrorCode != 0 || p.Lag < 0 && p.StartOffset >= 0 {
				unknown[topic.Topic]++
			}
			lags[topic.Topic] += max(p.Lag, 0)
		}
		if unknown[topic.Topic] > 0 {
			delete(lags, topic.Topic)
		}
	}
	return lags, unknown
}
