package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ConsumerGroupDescribe returns the epochs, members and assignments of consumer groups (KIP-848).
//
//	v1  says which members still use the classic protocol (KIP-1099)
func init() {
	register(consumerGroupDescribe, spec{
		versions:     versions{0, 1},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		dropRepeats: func(request kmsg.Request) {
			r := request.(*kmsg.ConsumerGroupDescribeRequest)
			r.Groups = dropExcessIDs(r.Groups)
		},
	})
}

func consumerGroupDescribe(
	ctx context.Context, c *call, request *kmsg.ConsumerGroupDescribeRequest,
) *kmsg.ConsumerGroupDescribeResponse {
	refuse := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		return kmsg.ConsumerGroupDescribeResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	}
	refused := allowedGroups(&c.principal, opDescribe, &request.Groups, refuse)
	response := c.broker.Groups.ConsumerGroupDescribe(ctx, groupClient(c), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = groupOperations(c, g.Group, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}
