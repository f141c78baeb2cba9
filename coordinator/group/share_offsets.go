package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

type (
	shareOffsetsTopic = kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	shareOffset       = kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition
)

// DescribeShareGroupOffsets tells where groups start in each partition, and how
// many records they have yet to finish.
func (s *Service) DescribeShareGroupOffsets(
	ctx context.Context, client Client, request *kmsg.DescribeShareGroupOffsetsRequest,
) *kmsg.DescribeShareGroupOffsetsResponse {
	response := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	for _, wanted := range request.Groups {
		described := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: wanted.GroupID}
		var err error
		if wanted.Topics == nil {
			wanted.Topics, err = s.initializedTopics(ctx, client, wanted.GroupID)
		}
		if err == nil {
			described.Topics = s.shareOffsets(ctx, client, wanted.GroupID, wanted.Topics, request.Version >= 1)
		}
		described.ErrorCode, described.ErrorMessage = protocol.Code(err), protocol.Message(err)
		response.Groups = append(response.Groups, described)
	}
	return response
}

// initializedTopics finds none for an id that is not a share group's.
func (s *Service) initializedTopics(
	ctx context.Context, client Client, id string,
) (topics []shareOffsetsTopic, err error) {
	err = s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		if g, ok := sh.groups[id].(*shareGroup); ok {
			for _, topic := range g.partitions.initialized {
				if op.Image().TopicByID(topic.id) != nil && client.mayDescribe(topic.name) {
					topics = append(topics, shareOffsetsTopic{Topic: topic.name, Partitions: topic.partitions})
				}
			}
		}
		return nil
	})
	return topics, err
}

func (s *Service) shareOffsets(
	ctx context.Context, client Client, id string, wanted []shareOffsetsTopic, withLag bool,
) []kmsg.DescribeShareGroupOffsetsResponseGroupTopic {
	image := s.runtime.Image()
	topics := make([]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, len(wanted))
	var items []share.Item
	var results []*shareOffset // one for each item
	for at, w := range wanted {
		topic, described := image.Topic(w.Topic), &topics[at]
		described.Topic, described.Partitions = w.Topic, make([]shareOffset, len(w.Partitions))
		for i, index := range w.Partitions {
			result := &described.Partitions[i]
			*result = shareOffset{Partition: index, StartOffset: share.NoStartOffset, Lag: -1}
			if !client.mayDescribe(w.Topic) {
				result.ErrorCode = kerr.TopicAuthorizationFailed.Code
				result.ErrorMessage = protocol.Message(kerr.TopicAuthorizationFailed)
			} else if topic != nil {
				described.TopicID = topic.ID
				items = append(items, share.Item{PartitionID: protocol.PartitionID{Topic: topic.ID, Partition: index}})
				results = append(results, result)
			}
		}
	}
	if image.Topic(protocol.ShareStateTopic) == nil {
		return topics // no group has begun anywhere
	}

	s.options.Share.State.Summarize(ctx, id, items)
	var begun []share.Item
	for at, item := range items {
		switch err := item.Err; {
		case err == nil:
			results[at].StartOffset, results[at].LeaderEpoch = item.StartOffset, item.LeaderEpoch
		case protocol.Code(err) == kerr.CoordinatorNotAvailable.Code:
			// "No offset" would be taken for an answer.
			results[at].ErrorCode, results[at].ErrorMessage = protocol.Code(err), protocol.Message(err)
		}
		if withLag && item.Err == nil && item.StartOffset != share.NoStartOffset && item.DeliveryCompleteCount >= 0 {
			results[len(begun)], begun = results[at], append(begun, item)
		}
	}
	s.fillLags(ctx, begun, results)
	return topics
}

func (s *Service) fillLags(ctx context.Context, states []share.Item, results []*shareOffset) {
	ends := s.options.EndOffsets(ctx, idsOf(states))
	for at, state := range states {
		if end := ends[state.PartitionID]; end.Err != nil {
			results[at].ErrorCode, results[at].ErrorMessage = protocol.Code(end.Err), protocol.Message(end.Err)
		} else {
			results[at].Lag = end.Offset - state.StartOffset - int64(state.DeliveryCompleteCount)
		}
	}
}
