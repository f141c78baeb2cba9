package group

import (
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// dropOffsetsOfDeletedTopics only frees space, since readers skip such offsets.
// If the log refuses, the next round of expiry does it.
func (s *shard) dropOffsetsOfDeletedTopics(op *coordinator.Op) {
	var records []coordinator.Record
	for id := range s.offsets.groups {
		records = append(records, s.offsets.tombstones(id, func(tp protocol.TopicPartition, stored storedOffset) bool {
			return stored.isOrphaned(op.Image(), tp.Topic)
		})...)
	}
	_ = op.WriteMany(records...)
}

// sweepSoon spares a large shard a look at every offset for each deleted topic.
func (s *shard) sweepSoon(op *coordinator.Op) {
	type sweepTimer struct{}
	switch delay := coordinator.SweepDelay(s.offsets.committedCount); {
	case delay == 0:
		s.dropOffsetsOfDeletedTopics(op)
	case !op.IsScheduled(sweepTimer{}):
		op.Schedule(sweepTimer{}, delay, func(op *coordinator.Op) error {
			s.dropOffsetsOfDeletedTopics(op)
			return nil
		})
	}
}

type expiryTimer struct{}

// scheduleExpiry keeps the rounds of expiry going while the shard has groups.
func (s *shard) scheduleExpiry(op *coordinator.Op) {
	if len(s.groups) > 0 && !op.IsScheduled(expiryTimer{}) {
		op.Schedule(expiryTimer{}, s.options.RetentionCheckInterval, s.expire)
	}
}

// expire deletes offsets past their retention, and then groups that have
// neither members nor offsets.
func (s *shard) expire(op *coordinator.Op) error {
	defer s.scheduleExpiry(op)
	var records []coordinator.Record
	for id := range s.offsets.groups {
		records = append(records, s.offsets.tombstones(id, func(tp protocol.TopicPartition, stored storedOffset) bool {
			return stored.isOrphaned(op.Image(), tp.Topic) || s.hasExpired(op, id, tp, stored)
		})...)
	}
	if err := op.WriteMany(records...); err != nil {
		return err
	}
	records = nil
	for id, g := range s.groups {
		if s.offsets.groups[id] == nil && g.isUnused() {
			records = append(records, g.tombstones()...)
		}
	}
	return op.WriteMany(records...)
}

func (s *shard) hasExpired(op *coordinator.Op, groupID string, tp protocol.TopicPartition, stored storedOffset) bool {
	g, nowMs := s.groups[groupID], op.ReachedMs()
	startMs, started := g.retentionStartMs(stored.commitMs)
	switch {
	case !started || g.isSubscribedTo(tp.Topic) || s.offsets.of(groupID).isPending(tp):
		return false
	case stored.expiryMs != noExpiry:
		return nowMs >= stored.expiryMs
	}
	return nowMs-startMs >= s.options.OffsetsRetention.Milliseconds()
}
