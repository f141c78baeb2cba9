package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Initialize answers InitializeShareGroupState.
func (s *Service) Initialize(
	ctx context.Context, request *kmsg.InitializeShareGroupStateRequest,
) *kmsg.InitializeShareGroupStateResponse {
	var items []Item
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			items = append(items, Item{
				PartitionID: partitionID(topic.TopicID, p.Partition),
				State:       State{StateEpoch: p.StateEpoch, StartOffset: p.StartOffset},
			})
		}
	}
	response := kmsg.NewPtrInitializeShareGroupStateResponse()
	for id, items := range byTopic(s.run(ctx, request.GroupID, items, (*shard).initialize)) {
		topic := kmsg.InitializeShareGroupStateResponseTopic{TopicID: id}
		for _, item := range items {
			topic.Partitions = append(topic.Partitions, kmsg.InitializeShareGroupStateResponseTopicPartition{
				Partition: item.Partition, ErrorCode: protocol.Code(item.Err), ErrorMessage: protocol.Message(item.Err),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// Initialize sets each item's StartOffset, at its StateEpoch.
func (c *Client) Initialize(ctx context.Context, group string, items []Item) {
	c.call(ctx, group, items, func(ctx context.Context, broker int32, items []Item) (results []Item, err error) {
		request := &kmsg.InitializeShareGroupStateRequest{GroupID: group}
		for id, items := range byTopic(items) {
			topic := kmsg.InitializeShareGroupStateRequestTopic{TopicID: id}
			for _, item := range items {
				topic.Partitions = append(topic.Partitions, kmsg.InitializeShareGroupStateRequestTopicPartition{
					Partition: item.Partition, StateEpoch: item.StateEpoch, StartOffset: item.StartOffset,
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		response, err := c.Send(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.InitializeShareGroupStateResponse).Topics {
			for _, p := range topic.Partitions {
				results = append(results, Item{Err: errorOf(p.ErrorCode, p.ErrorMessage)})
			}
		}
		return results, nil
	})
}
