package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DescribeQuorum asks the controller who is in the metadata quorum, and how far each has got (KIP-595).
//
//	v1  when each member last fetched and last caught up (KIP-836)
//	v2  directory ids, addresses and error messages (KIP-853)
func init() {
	register(describeQuorum, spec{versions: versions{0, 2}, maxBytes: smallRequestBytes})
}

func describeQuorum(ctx context.Context, c *call, request *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	denied := c.principal.checkCluster(opDescribe)
	response, err := forwardUnless[*kmsg.DescribeQuorumResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrDescribeQuorumResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
