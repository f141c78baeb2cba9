package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 6, listRequestBytes}, deleteTopics) }

func deleteTopics(ctx context.Context, c *caller, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	var refused []kmsg.DeleteTopicsResponseTopic
	refuse := func(topic kmsg.DeleteTopicsRequestTopic, err error) {
		refused = append(refused, kmsg.DeleteTopicsResponseTopic{
			Topic: topic.Topic, TopicID: topic.TopicID, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	refuseName := func(name string, err error) { refuse(kmsg.DeleteTopicsRequestTopic{Topic: &name}, err) }
	if !c.mayOnCluster(opDelete) {
		request.Topics = keepAllowed(request.Topics, refuse, c.checkDeleteTopic)
		request.TopicNames = keepAllowed(request.TopicNames, refuseName, func(name string) error {
			return c.checkDeleteTopic(kmsg.DeleteTopicsRequestTopic{Topic: &name})
		})
	}
	response, err := forward[*kmsg.DeleteTopicsResponse](ctx, c, request)
	if err != nil {
		response = kmsg.NewPtrDeleteTopicsResponse()
		for _, name := range request.TopicNames {
			refuseName(name, err)
		}
		for _, topic := range request.Topics {
			refuse(topic, err)
		}
	}
	response.Topics = append(response.Topics, refused...)
	return response
}

// checkDeleteTopic refuses an id that this broker does not know yet: the
// controller might, and the name behind it has not been checked.
func (c *caller) checkDeleteTopic(wanted kmsg.DeleteTopicsRequestTopic) error {
	if wanted.TopicID != (protocol.UUID{}) {
		topic := c.view.Image.TopicByID(wanted.TopicID)
		if topic == nil {
			return kerr.UnknownTopicID
		}
		return c.checkTopic(opDelete, topic.Name)
	}
	name := orEmpty(wanted.Topic)
	if c.mayDescribeTopic(name) && c.view.Image.Topic(name) == nil {
		return kerr.UnknownTopicOrPartition
	}
	return c.checkTopic(opDelete, name)
}
