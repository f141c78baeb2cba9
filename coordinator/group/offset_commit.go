package group

import (
	"context"
	"errors"
	"math"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// committer is who claims the right to commit.
type committer struct {
	memberID      string
	instanceID    *string
	generation    int32 // or member epoch; negative for a client outside the group
	transactional bool
	// knowsEpochs is set for request versions whose clients understand
	// GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH.
	knowsEpochs bool
}

func (c committer) isAnonymous() bool { return c.memberID == "" && c.instanceID == nil }

// partitionValidator refuses a partition that the committer has no right to.
type partitionValidator func(protocol.PartitionID) error

// commit is an OffsetCommit or TxnOffsetCommit request.
type commit struct {
	committer
	groupID       string
	connection    uint64
	producerID    int64
	producerEpoch int16
	permit        coordinator.Permit
	retentionMs   int64 // -1 leaves it to the broker
	partitions    []commitPartition
}

// commitPartition is a partition that exists and that the client may read.
type commitPartition struct {
	tp     protocol.TopicPartition
	offset storedOffset
	code   *int16 // in the response
}

// resolveTopic finds a topic that a request names, by id if byID is set.
func resolveTopic(
	image *metadata.Image, name string, id protocol.UUID, byID bool, isAllowed func(string) bool,
) (*metadata.Topic, error) {
	topic := image.Topic(name)
	if byID {
		if topic = image.TopicByID(id); topic == nil {
			return nil, kerr.UnknownTopicID
		}
		name = topic.Name
	}
	if !isAllowed(name) {
		return nil, kerr.TopicAuthorizationFailed
	}
	return topic, nil
}

// checkPartition continues from what resolveTopic returned.
func checkPartition(topic *metadata.Topic, topicErr error, partition int32) error {
	if topicErr == nil && topic.Partition(partition) == nil {
		return kerr.UnknownTopicOrPartition
	}
	return topicErr
}

// add takes one partition of the request, or answers it at once in code.
func (c *commit) add(topic *metadata.Topic, topicErr error, partition int32, offset storedOffset, code *int16) {
	if err := checkPartition(topic, topicErr, partition); err != nil {
		*code = protocol.Code(err)
		return
	}
	offset.topicID, offset.leaderEpoch = topic.ID, max(offset.leaderEpoch, -1)
	c.partitions = append(c.partitions, commitPartition{
		protocol.TopicPartition{Topic: topic.Name, Partition: partition}, offset, code,
	})
}

// fail gives every partition the error, if there is one.
func (c *commit) fail(err error) {
	if err == nil {
		return
	}
	if !c.knowsEpochs &&
		(errors.Is(err, kerr.GroupIDNotFound) && c.generation >= 0 || errors.Is(err, kerr.StaleMemberEpoch)) {
		err = kerr.IllegalGeneration
	}
	for _, p := range c.partitions {
		*p.code = protocol.Code(err)
	}
}

// OffsetCommit stores a group's positions. From v9 the generation may be a member epoch,
// and from v10 topics are named by id (both KIP-848).
func (s *Service) OffsetCommit(
	ctx context.Context, client Client, request *kmsg.OffsetCommitRequest,
) *kmsg.OffsetCommitResponse {
	c := &commit{groupID: request.Group, connection: client.Connection, retentionMs: -1, committer: committer{
		memberID: request.MemberID, instanceID: request.InstanceID,
		generation: request.Generation, knowsEpochs: request.Version >= 9,
	}}
	if request.Version >= 2 && request.Version <= 4 { // v5 took the choice from clients (KIP-211)
		c.retentionMs = request.RetentionTimeMillis
	}
	image, response := s.runtime.Image(), kmsg.NewPtrOffsetCommitResponse()
	response.Topics = make([]kmsg.OffsetCommitResponseTopic, len(request.Topics))
	for i, t := range request.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
		topic, err := resolveTopic(image, t.Topic, t.TopicID, request.Version >= 10, client.mayRead)
		for k, p := range t.Partitions {
			answers[k].Partition = p.Partition
			offset := storedOffset{offset: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: orEmpty(p.Metadata)}
			c.add(topic, err, p.Partition, offset, &answers[k].ErrorCode)
		}
	}
	if len(c.partitions) > 0 {
		c.fail(s.do(ctx, c.groupID, func(sh *shard, op *coordinator.Op) error { return sh.commit(op, c) }))
	}
	return response
}

func (s *shard) commit(op *coordinator.Op, c *commit) error {
	validate, err := s.validateCommit(op, c)
	if err == nil {
		err = s.checkLateCommit(c)
	}
	if err != nil {
		return err
	}
	nowMs, expiryMs := op.NowMs, int64(noExpiry)
	if c.retentionMs != -1 {
		expiryMs = nowMs + min(c.retentionMs, math.MaxInt64-nowMs)
	}
	records := make([]coordinator.Record, 0, len(c.partitions))
	for _, p := range c.partitions {
		if isLongerThan(p.offset.metadata, min(s.options.MetadataMaxBytes, maxNameBytes)) {
			*p.code = kerr.OffsetMetadataTooLarge.Code
			continue
		}
		if err := s.offsets.checkRoom(c.groupID, p.tp); err != nil {
			return err
		}
		if validate != nil {
			if err := validate(protocol.PartitionID{Topic: p.offset.topicID, Partition: p.tp.Partition}); err != nil {
				return err
			}
		}
		p.offset.commitMs, p.offset.expiryMs = nowMs, expiryMs
		records = append(records, offsetRecord(c.groupID, p.tp, p.offset))
	}
	if c.transactional {
		return op.WriteTransactional(c.producerID, c.producerEpoch, c.permit, records...)
	}
	if len(records) == 0 && s.groups[c.groupID] == nil {
		// As in Kafka, the commit makes the group even if it stores no offset.
		return op.Write(newClassicGroup(s, c.groupID).record(op, nil))
	}
	return op.Write(records...)
}

// validateCommit lets a client outside any group make one by committing to it.
func (s *shard) validateCommit(op *coordinator.Op, c *commit) (partitionValidator, error) {
	if g := s.groups[c.groupID]; g != nil {
		return g.validateCommit(op, c.committer)
	}
	if c.generation >= 0 {
		return nil, errNoGroup(c.groupID)
	}
	return nil, s.checkRoomForGroup(c.groupID)
}

// isLongerThan counts as Kafka does, in UTF-16 code units.
func isLongerThan(text string, limit int) bool {
	if len(text) <= limit {
		return false
	}
	for _, r := range text {
		if limit -= utf16.RuneLen(r); limit < 0 {
			return true
		}
	}
	return false
}
