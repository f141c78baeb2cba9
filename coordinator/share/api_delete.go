package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Delete answers DeleteShareGroupState.
func (s *Service) Delete(
	ctx context.Context, request *kmsg.DeleteShareGroupStateRequest,
) *kmsg.DeleteShareGroupStateResponse {
	var items []Item
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			items = append(items, Item{PartitionID: partitionID(topic.TopicID, p.Partition)})
		}
	}
	response := kmsg.NewPtrDeleteShareGroupStateResponse()
	for id, items := range byTopic(s.run(ctx, request.GroupID, items, (*shard).remove)) {
		topic := kmsg.DeleteShareGroupStateResponseTopic{TopicID: id}
		for _, item := range items {
			topic.Partitions = append(topic.Partitions, kmsg.DeleteShareGroupStateResponseTopicPartition{
				Partition: item.Partition, ErrorCode: protocol.Code(item.Err), ErrorMessage: protocol.Message(item.Err),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// Delete removes each item's state.
func (c *Client) Delete(ctx context.Context, group string, items []Item) {
	c.call(ctx, group, items, func(ctx context.Context, broker int32, items []Item) (results []Item, err error) {
		request := &kmsg.DeleteShareGroupStateRequest{GroupID: group}
		for id, items := range byTopic(items) {
			topic := kmsg.DeleteShareGroupStateRequestTopic{TopicID: id}
			for _, item := range items {
				topic.Partitions = append(topic.Partitions, kmsg.DeleteShareGroupStateRequestTopicPartition{
					Partition: item.Partition,
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		response, err := c.Send(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.DeleteShareGroupStateResponse).Topics {
			for _, p := range topic.Partitions {
				results = append(results, Item{Err: errorOf(p.ErrorCode, p.ErrorMessage)})
			}
		}
		return results, nil
	})
}
