package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// OffsetForLeaderEpoch says where a leader epoch ends in the leader's log (KIP-101). A reader that is past
// that offset has read records which the leader does not have.
//
//	v2  the oldest served: the leader epoch that the client expects, and use by consumers (KIP-320)
//	v3  the id of the replica that asks (KIP-392)
//	v4  flexible
func init() {
	register(offsetForLeaderEpoch, spec{versions: versions{2, 4}, maxBytes: listRequestBytes})
}

func offsetForLeaderEpoch(
	ctx context.Context, c *call, request *kmsg.OffsetForLeaderEpochRequest,
) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	var claims claims
	for _, topic := range request.Topics {
		results := make([]kmsg.OffsetForLeaderEpochResponseTopicPartition, len(topic.Partitions))
		for at, query := range topic.Partitions {
			results[at].Partition = query.Partition
			if err := epochEnd(c, topic.Topic, query, &results[at], &claims); err != nil {
				refuseEpochEnd(&results[at], err)
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetForLeaderEpochResponseTopic{
			Topic: topic.Topic, Partitions: results,
		})
	}
	claims.confirm(ctx, c.broker.Replicas)
	return response
}

func refuseEpochEnd(result *kmsg.OffsetForLeaderEpochResponseTopicPartition, err error) {
	result.ErrorCode, result.LeaderEpoch, result.EndOffset = protocol.Code(err), -1, -1
}

// epochEnd makes a claim of every answer: the client compares it with a position that it does not tell.
func epochEnd(c *call, name string, query kmsg.OffsetForLeaderEpochRequestTopicPartition,
	result *kmsg.OffsetForLeaderEpochResponseTopicPartition, claims *claims,
) error {
	if !c.principal.mayOnCluster(opClusterAction) {
		if err := c.principal.checkTopic(opDescribe, name); err != nil {
			return err
		}
	}
	topic := c.view.Image.Topic(name)
	partition, err := c.broker.partition(topic, query.Partition)
	if err != nil {
		return err
	}
	end, err := partition.EpochEnd(query.CurrentLeaderEpoch, query.LeaderEpoch)
	if err != nil {
		return err
	}
	result.LeaderEpoch, result.EndOffset = end.Epoch, end.End
	claims.add(partition, topic.Partition(query.Partition), func(err error) { refuseEpochEnd(result, err) })
	return nil
}
