package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol/record"
)

// VerifyFunc confirms with the transaction coordinator that a partition of
// __consumer_offsets is part of the producer's open transaction. Its error goes
// to the client.
type VerifyFunc func(ctx context.Context, partition int32) (coordinator.Permit, error)

// TxnOffsetCommit stores positions that stay pending until the transaction's
// marker. verify may be nil, if transactions are not to be verified.
func (s *Service) TxnOffsetCommit(
	ctx context.Context, client Client, request *kmsg.TxnOffsetCommitRequest, verify VerifyFunc,
) *kmsg.TxnOffsetCommitResponse {
	c := &commit{groupID: request.Group, retentionMs: -1, committer: committer{
		memberID: request.MemberID, instanceID: request.InstanceID, generation: request.Generation,
		transactional: true, knowsEpochs: request.Version >= 6,
	}}
	c.producerID, c.producerEpoch = request.ProducerID, request.ProducerEpoch
	image, response := s.runtime.Image(), kmsg.NewPtrTxnOffsetCommitResponse()
	response.Topics = make([]kmsg.TxnOffsetCommitResponseTopic, len(request.Topics))
	for i, t := range request.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		response.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
		topic, err := resolveTopic(image, t.Topic, t.TopicID, request.Version >= 6, client.mayRead)
		for k, p := range t.Partitions {
			answers[k].Partition = p.Partition
			offset := storedOffset{offset: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: orEmpty(p.Metadata)}
			c.add(topic, err, p.Partition, offset, &answers[k].ErrorCode)
		}
	}
	if len(c.partitions) == 0 {
		return response
	}
	err := s.commitInTransaction(ctx, c, verify)
	if request.Version < 2 && errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = kerr.CoordinatorNotAvailable // clients this old take the other for fatal
	}
	c.fail(err)
	return response
}

// commitInTransaction hands the verification's permit to the log, which refuses
// the offsets if a marker of the producer has come between. Offsets written after
// their transaction's marker would stay pending for ever.
func (s *Service) commitInTransaction(ctx context.Context, c *commit, verify VerifyFunc) error {
	if err := checkGroupID(c.groupID); err != nil {
		return err
	}
	if c.producerID < 0 || c.producerEpoch < 0 {
		return kerr.InvalidProducerIDMapping
	}
	if verify != nil {
		var err error
		if c.permit, err = verify(ctx, s.runtime.PartitionOf(c.groupID)); err != nil {
			return err
		}
	}
	return s.do(ctx, c.groupID, func(sh *shard, op *coordinator.Op) error { return sh.commit(op, c) })
}

// WriteMarker ends a transaction in one partition of __consumer_offsets, and
// returns once the marker is committed. A partition that this broker does not
// lead gives NOT_COORDINATOR.
func (s *Service) WriteMarker(ctx context.Context, partition int32, marker record.Marker, v2 bool) error {
	return s.runtime.Do(ctx, partition, func(_ *shard, op *coordinator.Op) error {
		return op.WriteMarker(marker, coordinator.Permit{V2: v2})
	})
}
