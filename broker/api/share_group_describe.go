package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ShareGroupDescribe returns the epochs, members and assignments of share groups.
//
//	v1  the first stable version (KIP-932)
func init() {
	register(shareGroupDescribe, spec{
		versions:     versions{1, 1},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		dropRepeats: func(request kmsg.Request) {
			r := request.(*kmsg.ShareGroupDescribeRequest)
			r.GroupIDs = dropExcessIDs(r.GroupIDs)
		},
	})
}

func shareGroupDescribe(
	ctx context.Context, c *call, request *kmsg.ShareGroupDescribeRequest,
) *kmsg.ShareGroupDescribeResponse {
	refuse := func(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
		return kmsg.ShareGroupDescribeResponseGroup{GroupID: id, ErrorCode: protocol.Code(err)}
	}
	refused := allowedGroups(&c.principal, opDescribe, &request.GroupIDs, refuse)
	response := c.broker.Groups.ShareGroupDescribe(ctx, groupClient(c), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = groupOperations(c, g.GroupID, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}
