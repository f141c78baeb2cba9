package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Read answers ReadShareGroupState.
func (s *Service) Read(
	ctx context.Context, request *kmsg.ReadShareGroupStateRequest,
) *kmsg.ReadShareGroupStateResponse {
	var items []Item
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			items = append(items, Item{
				PartitionID: partitionID(topic.TopicID, p.Partition),
				State:       State{LeaderEpoch: p.LeaderEpoch},
			})
		}
	}
	response := kmsg.NewPtrReadShareGroupStateResponse()
	for id, items := range byTopic(s.run(ctx, request.GroupID, items, (*shard).read)) {
		topic := kmsg.ReadShareGroupStateResponseTopic{TopicID: id}
		for _, item := range items {
			topic.Partitions = append(topic.Partitions, kmsg.ReadShareGroupStateResponseTopicPartition{
				Partition: item.Partition, ErrorCode: protocol.Code(item.Err), ErrorMessage: protocol.Message(item.Err),
				StateEpoch: item.StateEpoch, StartOffset: item.StartOffset,
				StateBatches: toWire[kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch](item.Batches),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// Read fills in each item's StateEpoch, StartOffset and Batches, and fences the leaders
// before its LeaderEpoch.
func (c *Client) Read(ctx context.Context, group string, items []Item) {
	c.call(ctx, group, items, func(ctx context.Context, broker int32, items []Item) (results []Item, err error) {
		request := &kmsg.ReadShareGroupStateRequest{GroupID: group}
		for id, items := range byTopic(items) {
			topic := kmsg.ReadShareGroupStateRequestTopic{TopicID: id}
			for _, item := range items {
				topic.Partitions = append(topic.Partitions, kmsg.ReadShareGroupStateRequestTopicPartition{
					Partition: item.Partition, LeaderEpoch: item.LeaderEpoch,
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		response, err := c.Send(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.ReadShareGroupStateResponse).Topics {
			for _, p := range topic.Partitions {
				results = append(results, Item{
					State: State{
						StateEpoch: p.StateEpoch, StartOffset: p.StartOffset, Batches: fromWire(p.StateBatches),
					},
					Err: errorOf(p.ErrorCode, p.ErrorMessage),
				})
			}
		}
		return results, nil
	})
}
