package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// CreatePartitions has the controller add partitions to topics (KIP-195).
//
//	v1  answers before throttling
//	v2  flexible
//	v3  the error THROTTLING_QUOTA_EXCEEDED (KIP-599)
func init() {
	register(createPartitions, spec{versions: versions{0, 3}, maxBytes: listRequestBytes})
}

func createPartitions(
	ctx context.Context, c *call, request *kmsg.CreatePartitionsRequest,
) *kmsg.CreatePartitionsResponse {
	var refused []kmsg.CreatePartitionsResponseTopic
	refuse := func(topic kmsg.CreatePartitionsRequestTopic, err error) {
		refused = append(refused, kmsg.CreatePartitionsResponseTopic{
			Topic: topic.Topic, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	request.Topics = keepAllowed(request.Topics, refuse, func(topic kmsg.CreatePartitionsRequestTopic) error {
		return c.principal.checkTopic(opAlter, topic.Topic)
	})
	response, err := forward[*kmsg.CreatePartitionsResponse](ctx, c, request)
	if err != nil {
		response = kmsg.NewPtrCreatePartitionsResponse()
		for _, topic := range request.Topics {
			refuse(topic, err)
		}
	}
	response.Topics = append(response.Topics, refused...)
	return response
}
