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
	check := func(topic kmsg.DeleteTopicsRequestTopic) error {
		if !c.mayOnCluster(opDelete) {
			if err := c.checkDeleteTopic(topic); err != nil {
				return err
			}
		}
		return c.checkIsNotInternal(topic)
	}
	request.Topics = keepAllowed(request.Topics, refuse, check)
	request.TopicNames = keepAllowed(request.TopicNames, refuseName, func(name string) error {
		return check(kmsg.DeleteTopicsRequestTopic{Topic: &name})
	})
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

// checkIsNotInternal differs from Kafka, where a pattern that matches an internal
// topic takes every group's offsets with it, or leaves open transactions hanging.
func (c *caller) checkIsNotInternal(wanted kmsg.DeleteTopicsRequestTopic) error {
	name := orEmpty(wanted.Topic)
	if topic := c.view.Image.TopicByID(wanted.TopicID); topic != nil {
		name = topic.Name
	}
	if protocol.IsInternalTopic(name) {
		return protocol.Errorf(kerr.InvalidTopicException, "the internal topic %s cannot be deleted: "+
			"it holds the state of every group or transaction; delete those one by one instead", name)
	}
	return nil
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
