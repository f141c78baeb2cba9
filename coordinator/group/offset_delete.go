package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// OffsetDelete forgets a group's positions in topics that it does not read.
func (s *Service) OffsetDelete(
	ctx context.Context, client Client, request *kmsg.OffsetDeleteRequest,
) *kmsg.OffsetDeleteResponse {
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

func (s *shard) deleteOffsets(
	op *coordinator.Op, client Client, request *kmsg.OffsetDeleteRequest,
) ([]kmsg.OffsetDeleteResponseTopic, error) {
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
			answers[i].Partitions = append(answers[i].Partitions, kmsg.OffsetDeleteResponseTopicPartition{
				Partition: p.Partition, ErrorCode: protocol.Code(err),
			})
		}
	}
	isDeleted := func(tp protocol.TopicPartition, _ storedOffset) bool { return deleted[tp] }
	return answers, op.WriteMany(s.offsets.tombstones(request.Group, isDeleted)...)
}
