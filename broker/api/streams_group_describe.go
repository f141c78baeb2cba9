package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// StreamsGroupDescribe returns the topology, members and tasks of streams groups (KIP-1071).
//
//	v1  the topology's description (KIP-1331); the assignor's name (KIP-1357)
func init() {
	register(streamsGroupDescribe, spec{
		versions:     versions{0, 1},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		dropRepeats: func(request kmsg.Request) {
			r := request.(*kmsg.StreamsGroupDescribeRequest)
			r.Groups = dropExcessIDs(r.Groups)
		},
	})
}

func streamsGroupDescribe(
	ctx context.Context, c *call, request *kmsg.StreamsGroupDescribeRequest,
) *kmsg.StreamsGroupDescribeResponse {
	refuse := func(id string, err error) kmsg.StreamsGroupDescribeResponseGroup {
		return kmsg.StreamsGroupDescribeResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	}
	refused := allowedGroups(&c.principal, opDescribe, &request.Groups, refuse)
	response := c.broker.Groups.StreamsGroupDescribe(ctx, groupClient(c), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = groupOperations(c, g.Group, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}
