package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// StreamsGroupTopologyDescriptionUpdate is how a member of a streams group sends its application's graph of
// processors, when a heartbeat's answer has asked for it (KIP-1331).
func init() {
	register(streamsGroupTopologyDescriptionUpdate, spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}

func streamsGroupTopologyDescriptionUpdate(
	ctx context.Context, c *call, request *kmsg.StreamsGroupTopologyDescriptionUpdateRequest,
) *kmsg.StreamsGroupTopologyDescriptionUpdateResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.StreamsGroupTopologyDescriptionUpdateResponse{ErrorCode: protocol.Code(err)}
	}
	return c.broker.Groups.StreamsGroupTopologyDescriptionUpdate(ctx, groupClient(c), request)
}
