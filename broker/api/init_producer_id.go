package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 5, smallRequestBytes}, initProducerID) }

func initProducerID(ctx context.Context, c *caller, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := kmsg.NewPtrInitProducerIDResponse()
	response.ProducerID, response.ProducerEpoch = -1, -1
	if (request.ProducerID == -1) != (request.ProducerEpoch == -1) || request.TransactionalID != nil {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	id, err := c.NextProducerID(ctx)
	if err != nil {
		response.ErrorCode = protocol.Code(err)
		return response
	}
	response.ProducerID, response.ProducerEpoch = id, 0
	return response
}
