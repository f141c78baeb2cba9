package delivery

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Acknowledge answers ShareAcknowledge, once the acknowledgements are stored.
func (s *Service) Acknowledge(
	ctx context.Context, caller Caller, request *kmsg.ShareAcknowledgeRequest,
) *kmsg.ShareAcknowledgeResponse {
	response := kmsg.NewPtrShareAcknowledgeResponse()
	key, err := checkMember(request.GroupID, request.MemberID)
	if err == nil && request.ShareSessionEpoch == initialEpoch {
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

	r := s.newRequest(caller, key)
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			res := r.resultFor(protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			res.acks = append(res.acks, p.AcknowledgementBatches...)
		}
	}
	r.applyAcks(request.IsRenewAck)
	r.awaitAcks(ctx)
	if request.ShareSessionEpoch == finalEpoch {
		s.closeSession(key, current)
	}

	response.AcquisitionLockTimeoutMillis = int32(r.settings.LockDuration.Milliseconds())
	for _, results := range r.byTopic(func(res *partitionResult) bool { return res.acked }) {
		topic := kmsg.ShareAcknowledgeResponseTopic{TopicID: results[0].id.Topic}
		for _, res := range results {
			result := kmsg.NewShareAcknowledgeResponseTopicPartition()
			result.Partition = res.id.Partition
			result.ErrorCode, result.ErrorMessage = protocol.Code(res.ackErr), protocol.Message(res.ackErr)
			topic.Partitions = append(topic.Partitions, result)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
