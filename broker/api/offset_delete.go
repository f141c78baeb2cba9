package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// OffsetDelete removes a group's offsets for topics to which it does not subscribe (KIP-496).
func init() {
	register(offsetDelete, spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}

func offsetDelete(ctx context.Context, c *call, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := c.principal.checkGroup(opDelete, request.Group); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.OffsetDelete(ctx, groupClient(c), request)
}
