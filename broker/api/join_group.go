package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// JoinGroup is the first half of a classic group's rebalance. It waits for all members, and gives their
// subscriptions to the one chosen as leader.
//
//	v1  a rebalance timeout apart from the session timeout (KIP-62)
//	v2  throttle time
//	v3  answers before throttling
//	v4  a new member is first given an id, and then joins with it (KIP-394)
//	v5  static members, which keep their place across a restart (KIP-345)
//	v6  flexible
//	v7  returns the protocol type (KIP-559)
//	v8  the reason for joining (KIP-800)
//	v9  tells a static leader that has come back not to assign again (KIP-814)
func init() {
	register(joinGroup, spec{
		versions:     versions{0, 9},
		maxBytes:     listRequestBytes,
		hasLongReply: never, // it waits as a matter of course
	})
}

func joinGroup(ctx context.Context, c *call, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: protocol.Code(err), Generation: -1}
	}
	return c.broker.Groups.JoinGroup(ctx, groupClient(c), request)
}
