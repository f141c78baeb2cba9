package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DescribeGroups returns the state, members and assignments of classic groups.
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  authorized operations (KIP-430)
//	v4  instance ids (KIP-345)
//	v5  flexible
//	v6  an unknown group is GROUP_ID_NOT_FOUND, and no longer a dead group (KIP-1043)
func init() {
	register(describeGroups, spec{
		versions:     versions{0, 6},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		dropRepeats: func(request kmsg.Request) {
			r := request.(*kmsg.DescribeGroupsRequest)
			r.Groups = dropExcessIDs(r.Groups)
		},
	})
}

func describeGroups(ctx context.Context, c *call, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	refuse := func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		return kmsg.DescribeGroupsResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	}
	refused := allowedGroups(&c.principal, opDescribe, &request.Groups, refuse)
	response := c.broker.Groups.DescribeGroups(ctx, groupClient(c), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = groupOperations(c, g.Group, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}
