package group

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

type rebalanceCounts struct{ classic, consumer, share, streams atomic.Uint64 }

// Rebalances returns, by group type, how many generations and target assignments
// this coordinator has formed.
func (s *Service) Rebalances() map[string]uint64 {
	counts := s.options.rebalances
	return map[string]uint64{
		classicType: counts.classic.Load(), consumerType: counts.consumer.Load(), shareType: counts.share.Load(),
		streamsType: counts.streams.Load(),
	}
}

// EndOffset is a partition's high watermark, or why that is not known.
type EndOffset struct {
	Offset int64
	Err    error
}

// Status is a group's state and lag, for metrics.
type Status struct {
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

// Statuses reports on the groups that this broker coordinates, except for those
// that are still loading.
func (s *Service) Statuses(ctx context.Context) (statuses []Status) {
	for _, partition := range s.runtime.Partitions() {
		var found []Status
		err := s.runtime.Do(ctx, partition, func(sh *shard, op *coordinator.Op) error {
			op.TolerateStale()
			found = sh.statuses(op)
			return nil
		})
		if err == nil {
			statuses = append(statuses, found...)
		}
	}
	ends := s.endsFor(ctx, statuses)
	for i := range statuses {
		if status := &statuses[i]; status.Type == shareType {
			status.Lags, status.Unknown = s.shareLags(ctx, status.ID)
		} else {
			status.measure(ends)
		}
	}
	return statuses
}

func (s *shard) statuses(op *coordinator.Op) (statuses []Status) {
	image := op.Image()
	for id, g := range s.groups {
		about := g.summary()
		status := Status{ID: id, Type: about.groupType, State: about.state}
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
			status.positions = append(status.positions, position{tp.Topic, id, offset})
		}
		statuses = append(statuses, status)
	}
	return statuses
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
	case *streamsGroup:
		return g.subscribedTopics(image)
	}
	return nil
}

// endsFor asks about each partition once, however many groups read it.
func (s *Service) endsFor(ctx context.Context, statuses []Status) map[protocol.PartitionID]EndOffset {
	wanted := map[protocol.PartitionID]bool{}
	for _, status := range statuses {
		for _, p := range status.positions {
			wanted[p.id] = true
		}
	}
	return s.options.EndOffsets(ctx, slices.Collect(maps.Keys(wanted)))
}

func (s *Status) measure(ends map[protocol.PartitionID]EndOffset) {
	s.Lags, s.Unknown = map[string]int64{}, map[string]int64{}
	for _, p := range s.positions {
		if end := ends[p.id]; end.Err != nil || p.offset < 0 && end.Offset > 0 {
			s.Unknown[p.topic]++
		} else {
			s.Lags[p.topic] += max(end.Offset-max(p.offset, 0), 0)
		}
	}
	for _, p := range s.positions {
		if ends[p.id].Err != nil || s.Unknown[p.topic] > 0 && s.Lags[p.topic] == 0 {
			delete(s.Lags, p.topic)
		}
	}
	s.positions = nil
}

func (s *Service) shareLags(ctx context.Context, id string) (lags, unknown map[string]int64) {
	lags, unknown = map[string]int64{}, map[string]int64{}
	request := &kmsg.DescribeShareGroupOffsetsRequest{
		Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: id}},
	}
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
