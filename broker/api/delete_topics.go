package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 6, listRequestBytes}, deleteTopics) }

func deleteTopics(ctx context.Context, c *caller, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	response, err := forward[*kmsg.DeleteTopicsResponse](ctx, c, request)
	if err != nil {
		return refuseDeleteTopics(request, err)
	}
	return response
}

func refuseDeleteTopics(request *kmsg.DeleteTopicsRequest, err error) *kmsg.DeleteTopicsResponse {
	response := kmsg.NewPtrDeleteTopicsResponse()
	refuse := func(name *string, id protocol.UUID) {
		response.Topics = append(response.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: name, TopicID: id, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	for _, name := range request.TopicNames {
		refuse(&name, protocol.UUID{})
	}
	for _, topic := range request.Topics {
		refuse(topic.Topic, topic.TopicID)
	}
	return response
}
