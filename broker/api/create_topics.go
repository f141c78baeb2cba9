package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// CreateTopics has the controller create topics (KIP-4).
//
//	v1  can validate without creating; error messages
//	v2  throttle time
//	v3  answers before throttling
//	v4  -1 asks for the default number of partitions or replicas (KIP-464)
//	v5  flexible; returns each topic's settings (KIP-525)
//	v6  the error THROTTLING_QUOTA_EXCEEDED (KIP-599)
//	v7  returns topic ids (KIP-516)
func init() {
	register(createTopics, spec{
		versions:   versions{0, 7},
		maxBytes:   listRequestBytes,
		awaitsSeed: true,
	})
}

const createTopicsSettingsVersion = 5

func createTopics(ctx context.Context, c *call, request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	var refused []kmsg.CreateTopicsResponseTopic
	refuse := func(topic kmsg.CreateTopicsRequestTopic, err error) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = topic.Topic, protocol.Code(err), protocol.Message(err)
		refused = append(refused, result)
	}
	request.Topics = keepAllowed(request.Topics, refuse, func(topic kmsg.CreateTopicsRequestTopic) error {
		return c.principal.checkCreateTopic(topic.Topic)
	})
	response, err := forward[*kmsg.CreateTopicsResponse](ctx, c, request)
	if err != nil {
		response = kmsg.NewPtrCreateTopicsResponse()
		for _, topic := range request.Topics {
			refuse(topic, err)
		}
	}
	response.Topics = append(response.Topics, refused...)
	if request.Version >= createTopicsSettingsVersion {
		addEffectiveSettings(c, request, response)
	}
	return response
}

// addEffectiveSettings works from the request, not the image, since a topic that
// was only validated is in no image.
func addEffectiveSettings(c *call, request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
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
		if !c.principal.may(opDescribeConfigs, kmsg.ACLResourceTypeTopic, result.Topic) {
			result.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
			result.NumPartitions, result.ReplicationFactor = -1, -1
			continue
		}
		overrides := map[string]string{}
		for _, setting := range requested[result.Topic] {
			overrides[setting.Name] = orEmpty(setting.Value)
		}
		replicas := int(result.ReplicationFactor)
		settings := c.view.Settings.Topic(overrides).Describe()
		for _, d := range config.FitDefaults(settings, replicas, metadata.MinISRFor(replicas)) {
			result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
				Name: d.Name, Value: d.Value, ReadOnly: d.ReadOnly, Source: int8(d.Source), IsSensitive: d.Sensitive,
			})
		}
	}
}
