package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Write answers WriteShareGroupState.
func (s *Service) Write(
	ctx context.Context, request *kmsg.WriteShareGroupStateRequest,
) *kmsg.WriteShareGroupStateResponse {
	var items []Item
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			items = append(items, Item{PartitionID: partitionID(topic.TopicID, p.Partition), State: State{
				StateEpoch: p.StateEpoch, LeaderEpoch: p.LeaderEpoch, StartOffset: p.StartOffset,
				Batches: fromWire(p.StateBatches),
			}})
		}
	}
	response := kmsg.NewPtrWriteShareGroupStateResponse()
	for id, items := range byTopic(s.run(ctx, request.GroupID, items, (*shard).write)) {
		topic := kmsg.WriteShareGroupStateResponseTopic{TopicID: id}
		for _, item := range items {
			topic.Partitions = append(topic.Partitions, kmsg.WriteShareGroupStateResponseTopicPartition{
				Partition: item.Partition, ErrorCode: protocol.Code(item.Err), ErrorMessage: protocol.Message(item.Err),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// Write merges each item's state into the stored one.
func (c *Client) Write(ctx context.Context, group string, items []Item) {
	c.call(ctx, group, items, func(ctx context.Context, broker int32, items []Item) (results []Item, err error) {
		request := &kmsg.WriteShareGroupStateRequest{Version: completeCountVersion, GroupID: group}
		for id, items := range byTopic(items) {
			topic := kmsg.WriteShareGroupStateRequestTopic{TopicID: id}
			for _, item := range items {
				topic.Partitions = append(topic.Partitions, kmsg.WriteShareGroupStateRequestTopicPartition{
					Partition: item.Partition, StateEpoch: item.StateEpoch, LeaderEpoch: item.LeaderEpoch,
					StartOffset: item.StartOffset, DeliveryCompleteCount: countTerminal(item.Batches),
					StateBatches: toWire[kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch](item.Batches),
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		response, err := c.Send(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.WriteShareGroupStateResponse).Topics {
			for _, p := range topic.Partitions {
				results = append(results, Item{Err: errorOf(p.ErrorCode, p.ErrorMessage)})
			}
		}
		return results, nil
	})
}
