package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DeleteTopics has the controller delete topics (KIP-4).
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  the error TOPIC_DELETION_DISABLED (KIP-322)
//	v4  flexible
//	v5  error messages; the error THROTTLING_QUOTA_EXCEEDED (KIP-599)
//	v6  topics by name or by id (KIP-516)
func init() {
	register(deleteTopics, spec{versions: versions{0, 6}, maxBytes: listRequestBytes})
}

func deleteTopics(ctx context.Context, c *call, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	var refused []kmsg.DeleteTopicsResponseTopic
	refuse := func(topic kmsg.DeleteTopicsRequestTopic, err error) {
		refused = append(refused, kmsg.DeleteTopicsResponseTopic{
			Topic: topic.Topic, TopicID: topic.TopicID,
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	refuseName := func(name string, err error) { refuse(kmsg.DeleteTopicsRequestTopic{Topic: &name}, err) }
	check := func(topic kmsg.DeleteTopicsRequestTopic) error {
		if !c.principal.mayOnCluster(opDelete) {
			if err := checkDeleteTopic(c, topic); err != nil {
				return err
			}
		}
		return checkIsNotInternal(c.view.Image, topic)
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
func checkIsNotInternal(image *metadata.Image, wanted kmsg.DeleteTopicsRequestTopic) error {
	name := orEmpty(wanted.Topic)
	if topic := image.TopicByID(wanted.TopicID); topic != nil {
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
func checkDeleteTopic(c *call, wanted kmsg.DeleteTopicsRequestTopic) error {
	if wanted.TopicID != (protocol.UUID{}) {
		topic := c.view.Image.TopicByID(wanted.TopicID)
		if topic == nil {
			return kerr.UnknownTopicID
		}
		return c.principal.checkTopic(opDelete, topic.Name)
	}
	name := orEmpty(wanted.Topic)
	if c.principal.mayDescribeTopic(name) && c.view.Image.Topic(name) == nil {
		return kerr.UnknownTopicOrPartition
	}
	return c.principal.checkTopic(opDelete, name)
}
