package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() {
	register(spec{1, 10, listRequestBytes}, offsetCommit)
	register(spec{1, 10, listRequestBytes}, offsetFetch)
	register(spec{0, 0, listRequestBytes}, offsetDelete)
}

func offsetCommit(ctx context.Context, c *caller, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	err := c.checkGroup(opRead, request.Group)
	if err == nil {
		return c.Groups.OffsetCommit(ctx, c.groupClient(), request)
	}
	response := kmsg.NewPtrOffsetCommitResponse()
	for _, topic := range request.Topics {
		refused := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: protocol.Code(err)})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}

func offsetFetch(ctx context.Context, c *caller, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if request.Version < 8 {
		if err := c.checkGroup(opDescribe, request.Group); err != nil {
			return refuseOffsetFetch(request, err)
		}
	}
	var refused []kmsg.OffsetFetchResponseGroup
	request.Groups = keepAllowed(request.Groups, func(g kmsg.OffsetFetchRequestGroup, err error) {
		refused = append(refused, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: protocol.Code(err)})
	}, func(g kmsg.OffsetFetchRequestGroup) error { return c.checkGroup(opDescribe, g.Group) })
	response := c.Groups.OffsetFetch(ctx, c.groupClient(), request)
	response.Groups = append(response.Groups, refused...)
	return response
}

// refuseOffsetFetch repeats the error on each partition at version 1, which has
// no other place for it.
func refuseOffsetFetch(request *kmsg.OffsetFetchRequest, err error) *kmsg.OffsetFetchResponse {
	response := &kmsg.OffsetFetchResponse{ErrorCode: protocol.Code(err)}
	if request.Version >= 2 {
		return response
	}
	for _, topic := range request.Topics {
		refused := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			refused.Partitions = append(refused.Partitions,
				kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: response.ErrorCode})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}

func offsetDelete(ctx context.Context, c *caller, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := c.checkGroup(opDelete, request.Group); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.OffsetDelete(ctx, c.groupClient(), request)
}
