package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DeleteShareGroupOffsets makes a share group that has no members forget topics (KIP-932).
func init() {
	register(deleteShareGroupOffsets, spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}

func deleteShareGroupOffsets(
	ctx context.Context, c *call, request *kmsg.DeleteShareGroupOffsetsRequest,
) *kmsg.DeleteShareGroupOffsetsResponse {
	if err := c.principal.checkGroup(opDelete, request.GroupID); err != nil {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	}
	return c.broker.Groups.DeleteShareGroupOffsets(ctx, groupClient(c), request)
}
