package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func init() { register(spec{0, 7, listRequestBytes}, createTopics) }

func createTopics(ctx context.Context, c *caller, request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	var refused []kmsg.CreateTopicsResponseTopic
	refuse := func(topic kmsg.CreateTopicsRequestTopic, err error) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = topic.Topic, protocol.Code(err), protocol.Message(err)
		refused = append(refused, result)
	}
	request.Topics = keepAllowed(request.Topics, refuse, func(topic kmsg.CreateTopicsRequestTopic) error { return c.checkCreateTopic(topic.Topic) })
	response, err := forward[*kmsg.CreateTopicsResponse](ctx, c, request)
	if err != nil {
		response = kmsg.NewPtrCreateTopicsResponse()
		for _, topic := range request.Topics {
			refuse(topic, err)
		}
	}
	response.Topics = append(response.Topics, refused...)
	if request.Version >= 5 {
		c.addEffectiveSettings(request, response)
	}
	return response
}

// addEffectiveSettings works from the request, not the image, since a topic that
// was only validated is in no image.
func (c *caller) addEffectiveSettings(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	requested := make(map[string][]kmsg.CreateTopicsRequestTopicConfig, len(request.Topics))
	for _, topic := range request.Topics {
		requested[topic.Topic] = topic.Configs
	}
	for i := range response.Topics {
		result := &response.Topics[i]
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		if result.ErrorCode != 0 {
			continue
		}
		if !c.may(opDescribeConfigs, kmsg.ACLResourceTypeTopic, result.Topic) {
			result.ConfigErrorCode, result.NumPartitions, result.ReplicationFactor = kerr.TopicAuthorizationFailed.Code, -1, -1
			continue
		}
		overrides := map[string]string{}
		for _, setting := range requested[result.Topic] {
			overrides[setting.Name] = orEmpty(setting.Value)
		}
		replicas := int(result.ReplicationFactor)
		for _, d := range config.FitDefaults(c.view.Settings.Topic(overrides).Describe(), replicas, metadata.MinISRFor(replicas)) {
			result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
				Name: d.Name, Value: d.Value, ReadOnly: d.ReadOnly, Source: int8(d.Source), IsSensitive: d.Sensitive,
			})
		}
	}
}
