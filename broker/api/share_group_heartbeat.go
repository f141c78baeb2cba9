package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ShareGroupHeartbeat is how a member of a share group joins, learns its partitions and leaves.
//
//	v1  the first stable version (KIP-932)
func init() {
	register(shareGroupHeartbeat, spec{versions: versions{1, 1}, maxBytes: listRequestBytes})
	registerFeature("share.version", 2) // with the dead-letter queue (KIP-1191)
}

func shareGroupHeartbeat(
	ctx context.Context, c *call, request *kmsg.ShareGroupHeartbeatRequest,
) *kmsg.ShareGroupHeartbeatResponse {
	if err := c.principal.checkGroup(opRead, request.GroupID); err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.ShareGroupHeartbeat(ctx, groupClient(c), request)
}
