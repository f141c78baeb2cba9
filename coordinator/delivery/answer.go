package delivery

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// answer is what one request asks, and is told, about one partition.
type answer struct {
	id protocol.PartitionID

	acks    []ackBatch
	acked   bool // the response must say how they fared
	receipt *receipt
	ackErr  error

	fetched   bool
	isNews    bool       // the session has yet to hear that the partition is well
	partition *partition // that the fetch waits for
	acquired  []acquiredRange
	records   []byte
	err       error
}

// exchange is one request in progress.
type exchange struct {
	*Service
	caller   Caller
	key      memberKey
	settings Settings
	answers  []*answer
	byID     map[protocol.PartitionID]*answer
}

func (s *Service) newExchange(caller Caller, key memberKey) *exchange {
	return &exchange{Service: s, caller: caller, key: key, settings: s.options.Settings(key.group), byID: map[protocol.PartitionID]*answer{}}
}

func (x *exchange) answerFor(id protocol.PartitionID) *answer {
	a := x.byID[id]
	if a == nil {
		a = &answer{id: id}
		x.byID[id], x.answers = a, append(x.answers, a)
	}
	return a
}

// applyAcks makes the acknowledgements take effect, and starts to store them.
func (x *exchange) applyAcks(mayRenew bool) {
	image := x.options.Image()
	for _, a := range x.answers {
		a.acked = true
		if a.ackErr = checkAcks(a.acks, mayRenew); a.ackErr != nil {
			continue
		}
		if a.ackErr = x.caller.check(image, a.id); a.ackErr != nil || len(a.acks) == 0 {
			continue
		}
		if p := x.loaded(x.key.group, a.id); p == nil {
			a.ackErr = protocol.Errorf(kerr.UnknownTopicOrPartition, "this broker holds no locks on the partition")
		} else {
			a.receipt, a.ackErr = p.acknowledge(x.key.member, a.acks, &x.settings)
		}
	}
}

func (x *exchange) awaitAcks(ctx context.Context) {
	for _, a := range x.answers {
		if a.receipt != nil {
			a.ackErr = a.receipt.wait(ctx)
		}
	}
}

// byTopic returns the answers that pass, with each topic's together.
func (x *exchange) byTopic(passes func(*answer) bool) [][]*answer {
	var topics [][]*answer
	positions := map[protocol.UUID]int{}
	for _, a := range x.answers {
		if !passes(a) {
			continue
		}
		at, known := positions[a.id.Topic]
		if !known {
			at, topics = len(topics), append(topics, nil)
			positions[a.id.Topic] = at
		}
		topics[at] = append(topics[at], a)
	}
	return topics
}

// Acknowledge answers ShareAcknowledge, once the acknowledgements are stored.
func (s *Service) Acknowledge(ctx context.Context, caller Caller, request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	response := kmsg.NewPtrShareAcknowledgeResponse()
	key, err := checkMember(request.GroupID, request.MemberID)
	if err == nil && request.ShareSessionEpoch == openingEpoch {
		err = protocol.Errorf(kerr.InvalidShareSessionEpoch, "only a fetch can open a share session")
	}
	var current *session
	if err == nil {
		current, err = s.continueSession(key, request.ShareSessionEpoch)
	}
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}

	x := s.newExchange(caller, key)
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			a := x.answerFor(protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			a.acks = append(a.acks, p.AcknowledgementBatches...)
		}
	}
	x.applyAcks(request.IsRenewAck)
	x.awaitAcks(ctx)
	if request.ShareSessionEpoch == closingEpoch {
		s.closeSession(key, current)
	}

	response.AcquisitionLockTimeoutMillis = int32(x.settings.LockDuration.Milliseconds())
	for _, answers := range x.byTopic(func(*answer) bool { return true }) {
		topic := kmsg.ShareAcknowledgeResponseTopic{TopicID: answers[0].id.Topic}
		for _, a := range answers {
			result := kmsg.NewShareAcknowledgeResponseTopicPartition()
			result.Partition, result.ErrorCode, result.ErrorMessage = a.id.Partition, protocol.Code(a.ackErr), protocol.Message(a.ackErr)
			topic.Partitions = append(topic.Partitions, result)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
