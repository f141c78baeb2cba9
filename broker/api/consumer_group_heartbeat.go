package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ConsumerGroupHeartbeat is the whole protocol of a consumer group (KIP-848). With it a member joins, learns
// its assignment, reports what it has given up, and leaves.
//
//	v1  subscriptions by pattern (KIP-848); a member brings its own id (KIP-1082)
func init() {
	register(consumerGroupHeartbeat, spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
	registerFeature("group.version", 1)
}

func consumerGroupHeartbeat(
	ctx context.Context, c *call, request *kmsg.ConsumerGroupHeartbeatRequest,
) *kmsg.ConsumerGroupHeartbeatResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.ConsumerGroupHeartbeat(ctx, groupClient(c), request)
}
