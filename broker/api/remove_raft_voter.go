package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// RemoveRaftVoter takes a controller's vote (KIP-853). If it is running, it goes on as an observer.
func init() {
	register(removeRaftVoter, spec{versions: versions{0, 0}, maxBytes: smallRequestBytes})
}

func removeRaftVoter(
	ctx context.Context, c *call, request *kmsg.RemoveRaftVoterRequest,
) *kmsg.RemoveRaftVoterResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.RemoveRaftVoterResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrRemoveRaftVoterResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
