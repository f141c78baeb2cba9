package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DescribeShareGroupOffsets returns the start offsets of share groups (KIP-932).
//
//	v1  lag (KIP-1226)
func init() {
	register(describeShareGroupOffsets, spec{
		versions:     versions{0, 1},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		dropRepeats: func(request kmsg.Request) {
			r := request.(*kmsg.DescribeShareGroupOffsetsRequest)
			idOf := func(g kmsg.DescribeShareGroupOffsetsRequestGroup) string { return g.GroupID }
			r.Groups = dropExcess(mentions[string]{}, r.Groups, idOf)
		},
	})
}

func describeShareGroupOffsets(
	ctx context.Context, c *call, request *kmsg.DescribeShareGroupOffsetsRequest,
) *kmsg.DescribeShareGroupOffsetsResponse {
	var refused []kmsg.DescribeShareGroupOffsetsResponseGroup
	request.Groups = keepAllowed(request.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup, err error) {
		refused = append(refused, kmsg.DescribeShareGroupOffsetsResponseGroup{
			GroupID: g.GroupID, ErrorCode: protocol.Code(err),
		})
	}, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) error {
		return c.principal.checkGroup(opDescribe, g.GroupID)
	})
	response := c.broker.Groups.DescribeShareGroupOffsets(ctx, groupClient(c), request)
	response.Groups = append(response.Groups, refused...)
	return response
}
