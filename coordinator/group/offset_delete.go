package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// OffsetDelete forgets a group's positions in topics that it does not read.
func (s *Service) OffsetDelete(ctx context.Context, client Client, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	response := kmsg.NewPtrOffsetDeleteResponse()
	err := checkGroupID(request.Group)
	if err == nil {
		err = s.do(ctx, request.Group, func(sh *shard, op *coordinator.Op) (err error) {
			response.Topics, err = sh.deleteOffsets(op, client, request)
			return err
		})
	}
	if err != nil {
		response.ErrorCode, response.Topics = protocol.Code(err), nil
	}
	return response
}

func (s *shard) deleteOffsets(op *coordinator.Op, client Client, request *kmsg.OffsetDeleteRequest) ([]kmsg.OffsetDeleteResponseTopic, error) {
	g := s.groups[request.Group]
	if g == nil {
		return nil, errNoGroup(request.Group)
	}
	if err := g.validateOffsetDelete(); err != nil {
		return nil, err
	}
	deleted := map[protocol.TopicPartition]bool{}
	answers := make([]kmsg.OffsetDeleteResponseTopic, len(request.Topics))
	for i, t := range request.Topics {
		answers[i].Topic = t.Topic
		topic, topicErr := resolveTopic(op.Image(), t.Topic, protocol.UUID{}, false, client.mayRead)
		for _, p := range t.Partitions {
			err := checkPartition(topic, topicErr, p.Partition)
			if err == nil && g.isSubscribedTo(t.Topic) {
				err = kerr.GroupSubscribedToTopic
			}
			deleted[protocol.TopicPartition{Topic: t.Topic, Partition: p.Partition}] = err == nil
			answers[i].Partitions = append(answers[i].Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: protocol.Code(err)})
		}
	}
	return answers, op.WriteMany(s.offsetTombstones(request.Group, func(tp protocol.TopicPartition, _ storedOffset) bool { return deleted[tp] })...)
}

// offsetTombstones returns the records that delete a group's offsets in each
// partition for which isDeleted holds of all it has, committed or pending.
func (s *shard) offsetTombstones(groupID string, isDeleted func(protocol.TopicPartition, storedOffset) bool) []coordinator.Record {
	offsets := s.offsets.of(groupID)
	var deleted map[protocol.TopicPartition]bool
	for tp, stored := range offsets.all() {
		if isDeleted(tp, stored) {
			setIn(&deleted, tp, true)
		}
	}
	if deleted == nil {
		return nil
	}
	for tp, stored := range offsets.all() {
		if !isDeleted(tp, stored) {
			delete(deleted, tp)
		}
	}
	records := make([]coordinator.Record, 0, len(deleted))
	for tp := range deleted {
		records = append(records, coordinator.Record{Key: offsetKey(groupID, tp)})
	}
	return records
}

// dropOffsetsOfDeletedTopics only frees space, since readers skip such offsets.
// If the log refuses, the next round of expiry does it.
func (s *shard) dropOffsetsOfDeletedTopics(op *coordinator.Op) {
	var records []coordinator.Record
	for id := range s.offsets.groups {
		records = append(records, s.offsetTombstones(id, func(tp protocol.TopicPartition, stored storedOffset) bool {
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
		records = append(records, s.offsetTombstones(id, func(tp protocol.TopicPartition, stored storedOffset) bool {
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
