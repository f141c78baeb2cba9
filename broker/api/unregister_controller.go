package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// UnregisterController has the cluster forget a controller that has no vote and is gone for good.
func init() {
	register(unregisterController, spec{versions: versions{0, 0}, maxBytes: smallRequestBytes})
}

func unregisterController(
	ctx context.Context, c *call, request *kmsg.UnregisterControllerRequest,
) *kmsg.UnregisterControllerResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.UnregisterControllerResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrUnregisterControllerResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
