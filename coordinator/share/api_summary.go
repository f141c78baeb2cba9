package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Summarize answers ReadShareGroupStateSummary.
func (s *Service) Summarize(
	ctx context.Context, request *kmsg.ReadShareGroupStateSummaryRequest,
) *kmsg.ReadShareGroupStateSummaryResponse {
	var items []Item
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			items = append(items, Item{PartitionID: partitionID(topic.TopicID, p.Partition)})
		}
	}
	response := kmsg.NewPtrReadShareGroupStateSummaryResponse()
	for id, items := range byTopic(s.run(ctx, request.GroupID, items, (*shard).summarize)) {
		topic := kmsg.ReadShareGroupStateSummaryResponseTopic{TopicID: id}
		for _, item := range items {
			if item.Err != nil {
				item.DeliveryCompleteCount = -1
			}
			topic.Partitions = append(topic.Partitions, kmsg.ReadShareGroupStateSummaryResponseTopicPartition{
				Partition: item.Partition, ErrorCode: protocol.Code(item.Err), ErrorMessage: protocol.Message(item.Err),
				StateEpoch: item.StateEpoch, LeaderEpoch: item.LeaderEpoch, StartOffset: item.StartOffset,
				DeliveryCompleteCount: item.DeliveryCompleteCount,
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// Summarize fills in each item's state without its Batches.
func (c *Client) Summarize(ctx context.Context, group string, items []Item) {
	c.call(ctx, group, items, func(ctx context.Context, broker int32, items []Item) (results []Item, err error) {
		request := &kmsg.ReadShareGroupStateSummaryRequest{Version: completeCountVersion, GroupID: group}
		for id, items := range byTopic(items) {
			topic := kmsg.ReadShareGroupStateSummaryRequestTopic{TopicID: id}
			for _, item := range items {
				topic.Partitions = append(topic.Partitions, kmsg.ReadShareGroupStateSummaryRequestTopicPartition{
					Partition: item.Partition,
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		response, err := c.Send(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.ReadShareGroupStateSummaryResponse).Topics {
			for _, p := range topic.Partitions {
				results = append(results, Item{State: State{
					StateEpoch: p.StateEpoch, LeaderEpoch: p.LeaderEpoch, StartOffset: p.StartOffset,
					DeliveryCompleteCount: p.DeliveryCompleteCount,
				}, Err: errorOf(p.ErrorCode, p.ErrorMessage)})
			}
		}
		return results, nil
	})
}
