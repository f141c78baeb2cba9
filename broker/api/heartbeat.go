package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Heartbeat keeps a member of a classic group alive, and tells it when a rebalance has begun.
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  static members, which keep their place across a restart (KIP-345)
//	v4  flexible
func init() {
	register(heartbeat, spec{versions: versions{0, 4}, maxBytes: smallRequestBytes})
}

func heartbeat(ctx context.Context, c *call, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.Heartbeat(ctx, groupClient(c), request)
}
