package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

func init() { register(spec{2, 4, bulkRequestBytes}, offsetForLeaderEpoch) }

func offsetForLeaderEpoch(_ context.Context, c *caller, request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, query := range topic.Partitions {
			end, err := c.epochEnd(topic.Topic, query)
			if err != nil {
				end = replica.EpochEnd{Epoch: -1, End: -1}
			}
			results.Partitions = append(results.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: query.Partition, ErrorCode: protocol.Code(err), LeaderEpoch: end.Epoch, EndOffset: end.End,
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (c *caller) epochEnd(topic string, query kmsg.OffsetForLeaderEpochRequestTopicPartition) (replica.EpochEnd, error) {
	if !c.mayOnCluster(opClusterAction) {
		if err := c.checkTopic(opDescribe, topic); err != nil {
			return replica.EpochEnd{}, err
		}
	}
	partition, err := c.partition(c.view.Image.Topic(topic), query.Partition)
	if err != nil {
		return replica.EpochEnd{}, err
	}
	return partition.EpochEnd(query.CurrentLeaderEpoch, query.LeaderEpoch)
}
