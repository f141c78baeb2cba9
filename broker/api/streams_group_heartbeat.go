package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
)

// StreamsGroupHeartbeat is the whole protocol of a streams group (KIP-1071). With it a thread of a Kafka
// Streams application joins with its topology, learns its tasks, reports what it has given up, and leaves.
//
//	v1  may ask for the topology's description (KIP-1331), and say that client tags are missing
func init() {
	register(streamsGroupHeartbeat, spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
	registerFeature("streams.version", 1)
}

func streamsGroupHeartbeat(
	ctx context.Context, c *call, request *kmsg.StreamsGroupHeartbeatRequest,
) *kmsg.StreamsGroupHeartbeatResponse {
	if err := c.principal.checkGroup(opRead, request.Group); err != nil {
		return group.NewStreamsReply(err).StreamsGroupHeartbeatResponse
	}
	reply := c.broker.Groups.StreamsGroupHeartbeat(ctx, groupClient(c), request)
	if len(reply.Missing) > 0 {
		reply.Created(createStreamsTopics(ctx, c, reply.Missing))
	}
	return reply.StreamsGroupHeartbeatResponse
}

// createStreamsTopics makes an application's internal topics, if the member could have made them all itself.
func createStreamsTopics(ctx context.Context, c *call, topics []kmsg.TopicInfo) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = request.MaxVersion()
	for _, topic := range topics {
		if c.principal.checkCreateTopic(topic.Topic) != nil {
			return protocol.Errorf(kerr.TopicAuthorizationFailed,
				"%.200q lacks CREATE on the topic %s", c.principal.Principal(), topic.Topic)
		}
		wanted := kmsg.CreateTopicsRequestTopic{
			Topic: topic.Topic, NumPartitions: topic.NumPartitions,
			ReplicationFactor: cmp.Or(topic.ReplicationFactor, -1),
		}
		for _, setting := range topic.Configs {
			wanted.Configs = append(wanted.Configs,
				kmsg.CreateTopicsRequestTopicConfig{Name: setting.Key, Value: new(setting.Value)})
		}
		request.Topics = append(request.Topics, wanted)
	}
	ctx, cancel := context.WithTimeout(ctx, autoCreateTimeout)
	defer cancel()
	for _, result := range createTopics(ctx, c, request).Topics {
		if result.ErrorCode != 0 && result.ErrorCode != kerr.TopicAlreadyExists.Code {
			err := kerr.TypedErrorForCode(result.ErrorCode)
			return protocol.Errorf(err, "%s: %s", result.Topic, cmp.Or(orEmpty(result.ErrorMessage), err.Message))
		}
	}
	return nil
}
