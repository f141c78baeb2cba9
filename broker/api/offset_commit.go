package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// OffsetCommit stores how far a group has read.
//
//	v1   the oldest served: the member and its generation, and a timestamp for each offset
//	v2   a retention time in place of the timestamps
//	v3   throttle time
//	v4   answers before throttling
//	v5   no retention time; the broker's setting decides (KIP-211)
//	v6   each offset's leader epoch (KIP-320)
//	v7   static members, which keep their place across a restart (KIP-345)
//	v8   flexible
//	v9   open to members of consumer groups, whose generation is their member epoch (KIP-848)
//	v10  topics by id, not by name (KIP-848)
func init() {
	register(offsetCommit, spec{versions: versions{1, 10}, maxBytes: listRequestBytes})
}

func offsetCommit(ctx context.Context, c *call, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	err := c.principal.checkGroup(opRead, request.Group)
	if err == nil {
		return c.broker.Groups.OffsetCommit(ctx, groupClient(c), request)
	}
	response := kmsg.NewPtrOffsetCommitResponse()
	for _, topic := range request.Topics {
		refused := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.OffsetCommitResponseTopicPartition{
				Partition: p.Partition, ErrorCode: protocol.Code(err),
			})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}
