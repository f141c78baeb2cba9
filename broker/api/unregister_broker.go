package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 0, smallRequestBytes}, unregisterBroker) }

func unregisterBroker(ctx context.Context, c *caller, request *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	response, err := forwardUnless[*kmsg.UnregisterBrokerResponse](ctx, c, request, c.checkCluster(opAlter))
	if err != nil {
		response = kmsg.NewPtrUnregisterBrokerResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}
