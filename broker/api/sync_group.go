package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// SyncGroup is the second half of a classic group's rebalance. The leader brings the assignment, and each
// member waits for its part.
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  static members, which keep their place across a restart (KIP-345)
//	v4  flexible
//	v5  the protocol's type and name, which must be the group's (KIP-559)
func init() {
	register(syncGroup, spec{
		versions:     versions{0, 5},
		maxBytes:     listRequestBytes,
		hasLongReply: never, // it waits as a matter of course
	})
}

func syncGroup(ctx context.Context, c *call, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.SyncGroup(ctx, groupClient(c), request)
}
