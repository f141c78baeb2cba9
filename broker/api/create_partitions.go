package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 3, listRequestBytes}, createPartitions) }

func createPartitions(ctx context.Context, c *caller, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	var refused []kmsg.CreatePartitionsResponseTopic
	refuse := func(topic kmsg.CreatePartitionsRequestTopic, err error) {
		refused = append(refused, kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)})
	}
	request.Topics = keepAllowed(request.Topics, refuse, func(topic kmsg.CreatePartitionsRequestTopic) error { return c.checkTopic(opAlter, topic.Topic) })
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
