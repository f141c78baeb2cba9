package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// LeaveGroup takes members out of a classic group without waiting for their sessions to expire.
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  several members at once, by member id or instance id (KIP-345)
//	v4  flexible
//	v5  the reason for leaving (KIP-800)
func init() {
	register(leaveGroup, spec{versions: versions{0, 5}, maxBytes: listRequestBytes})
}

func leaveGroup(ctx context.Context, c *call, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.LeaveGroup(ctx, groupClient(c), request)
}
