package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// UnregisterBroker has the controller forget a broker that is gone for good (KIP-631).
func init() {
	register(unregisterBroker, spec{versions: versions{0, 0}, maxBytes: smallRequestBytes})
}

func unregisterBroker(
	ctx context.Context, c *call, request *kmsg.UnregisterBrokerRequest,
) *kmsg.UnregisterBrokerResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.UnregisterBrokerResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrUnregisterBrokerResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
