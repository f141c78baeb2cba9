package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 3, bulkRequestBytes}, createPartitions) }

func createPartitions(ctx context.Context, c *caller, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response, err := forward[*kmsg.CreatePartitionsResponse](ctx, c, request)
	if err != nil {
		response = kmsg.NewPtrCreatePartitionsResponse()
		for _, topic := range request.Topics {
			response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
				Topic: topic.Topic, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
	}
	return response
}
