package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// The consumer protocol of KIP-848. A heartbeat of v1 may subscribe by pattern,
// and must bring its own member id.
func init() {
	register(spec{0, 1, listRequestBytes}, consumerGroupHeartbeat)
	register(spec{0, 1, listRequestBytes}, consumerGroupDescribe)
	registerFeature("group.version", 1)
}

func consumerGroupHeartbeat(ctx context.Context, c *caller, request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	if err := c.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.ConsumerGroupHeartbeat(ctx, c.groupClient(), request)
}

func consumerGroupDescribe(ctx context.Context, c *caller, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	refused := allowedGroups(c, opDescribe, &request.Groups, func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		return kmsg.ConsumerGroupDescribeResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	})
	response := c.Groups.ConsumerGroupDescribe(ctx, c.groupClient(), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = c.groupOperations(g.Group, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}
