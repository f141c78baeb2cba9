package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 2, smallRequestBytes}, describeQuorum) }

func describeQuorum(ctx context.Context, c *caller, request *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	response, err := forwardUnless[*kmsg.DescribeQuorumResponse](ctx, c, request, c.checkCluster(opDescribe))
	if err != nil {
		response = kmsg.NewPtrDescribeQuorumResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
