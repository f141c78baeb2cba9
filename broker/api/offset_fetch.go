package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// OffsetFetch returns the offsets that a group has committed.
//
//	v1   the oldest served: offsets are kept in __consumer_offsets
//	v2   a null list of topics asks for all; an error for the whole response (KIP-88)
//	v3   throttle time
//	v4   answers before throttling
//	v5   each offset's leader epoch (KIP-320)
//	v6   flexible
//	v7   can refuse offsets that an open transaction may still change (KIP-447)
//	v8   several groups at once (KIP-709)
//	v9   the member and its epoch (KIP-848)
//	v10  topics by id, not by name (KIP-848)
func init() {
	register(offsetFetch, spec{
		versions:     versions{1, 10},
		maxBytes:     listRequestBytes,
		dropRepeats:  dropRepeatedOffsets,
		hasLongReply: withRequest(listsAllOffsets),
	})
}

const (
	offsetFetchTopLevelErrorVersion = 2
	offsetFetchBatchVersion         = 8
)

func offsetFetch(ctx context.Context, c *call, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if request.Version < offsetFetchBatchVersion {
		if err := c.principal.checkGroup(opDescribe, request.Group); err != nil {
			return refuseOffsetFetch(request, err)
		}
	}
	var refused []kmsg.OffsetFetchResponseGroup
	request.Groups = keepAllowed(request.Groups, func(g kmsg.OffsetFetchRequestGroup, err error) {
		refused = append(refused, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: protocol.Code(err)})
	}, func(g kmsg.OffsetFetchRequestGroup) error { return c.principal.checkGroup(opDescribe, g.Group) })
	response := c.broker.Groups.OffsetFetch(ctx, groupClient(c), request)
	response.Groups = append(response.Groups, refused...)
	return response
}

// refuseOffsetFetch repeats the error on each partition at version 1, which has
// no other place for it.
func refuseOffsetFetch(request *kmsg.OffsetFetchRequest, err error) *kmsg.OffsetFetchResponse {
	response := &kmsg.OffsetFetchResponse{ErrorCode: protocol.Code(err)}
	if request.Version >= offsetFetchTopLevelErrorVersion {
		return response
	}
	for _, topic := range request.Topics {
		refused := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			refused.Partitions = append(refused.Partitions,
				kmsg.OffsetFetchResponseTopicPartition{
					Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: response.ErrorCode,
				})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}

// dropRepeatedOffsets goes down to partitions, since each offset has its metadata.
func dropRepeatedOffsets(request kmsg.Request) {
	r := request.(*kmsg.OffsetFetchRequest)
	type place struct {
		topic     string
		topicID   [16]byte
		partition int32
	}
	seen := mentions[place]{}
	for i := range r.Topics {
		t := &r.Topics[i]
		t.Partitions = dropExcess(seen, t.Partitions, func(p int32) place {
			return place{topic: t.Topic, partition: p}
		})
	}
	r.Groups = dropExcess(mentions[string]{}, r.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group })
	for _, g := range r.Groups {
		seen = mentions[place]{}
		for i := range g.Topics {
			t := &g.Topics[i]
			t.Partitions = dropExcess(seen, t.Partitions, func(p int32) place { return place{t.Topic, t.TopicID, p} })
		}
	}
}

// listsAllOffsets is true if a request leaves out a group's topics, which asks for all of them.
func listsAllOffsets(c *call, request *kmsg.OffsetFetchRequest) bool {
	asksForAll := func(g kmsg.OffsetFetchRequestGroup) bool { return g.Topics == nil }
	return request.Version < offsetFetchBatchVersion && request.Topics == nil ||
		slices.ContainsFunc(request.Groups, asksForAll) || isLongRequest(c)
}
