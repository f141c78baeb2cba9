package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AddRaftVoter gives a running controller a vote in the metadata quorum (KIP-853).
//
//	v1  can answer before the new voters have taken effect (KIP-1186)
func init() {
	register(addRaftVoter, spec{versions: versions{0, 1}, maxBytes: smallRequestBytes})
	registerFeature("kraft.version", 1)
}

func addRaftVoter(
	ctx context.Context, c *call, request *kmsg.AddRaftVoterRequest,
) *kmsg.AddRaftVoterResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.AddRaftVoterResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrAddRaftVoterResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
