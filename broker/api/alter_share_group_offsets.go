package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AlterShareGroupOffsets sets the start offsets of a share group that has no members (KIP-932).
func init() {
	register(alterShareGroupOffsets, spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}

func alterShareGroupOffsets(
	ctx context.Context, c *call, request *kmsg.AlterShareGroupOffsetsRequest,
) *kmsg.AlterShareGroupOffsetsResponse {
	if err := c.principal.checkGroup(opRead, request.GroupID); err != nil {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	}
	return c.broker.Groups.AlterShareGroupOffsets(ctx, groupClient(c), request)
}
