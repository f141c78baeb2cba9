package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// autoCreateTimeout keeps Metadata and FindCoordinator answering while there is
// no controller.
const autoCreateTimeout = 2 * time.Second

// autoCreateTopics creates topics with the default settings. The client learns of a
// failure only by the topic staying unknown, so the cause goes to the log.
func autoCreateTopics(ctx context.Context, c *call, names []string) {
	ctx, cancel := context.WithTimeout(ctx, autoCreateTimeout)
	defer cancel()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = request.MaxVersion()
	for _, name := range names {
		if !protocol.IsInternalTopic(name) {
			request.Topics = append(request.Topics, defaultTopic(c.view.Settings, name))
		} else {
			_ = c.broker.EnsureInternalTopic(ctx, name) // it logs its own failure
		}
	}
	if len(request.Topics) == 0 {
		return
	}
	response, err := forward[*kmsg.CreateTopicsResponse](ctx, c, request)
	if err != nil {
		c.broker.Logger.Debug("cannot auto-create topics without a controller", zap.Error(err))
		return
	}
	for _, topic := range response.Topics {
		if topic.ErrorCode != 0 && topic.ErrorCode != kerr.TopicAlreadyExists.Code {
			c.broker.Logger.Warn("cannot auto-create a topic",
				zap.String("topic", topic.Topic), zap.Stringp("cause", topic.ErrorMessage))
		}
	}
}

// defaultTopic has the counts that this broker's settings give, and leaves the others to the controller.
func defaultTopic(settings *config.Values, name string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	if settings.IsSet(config.NumPartitions.Name()) {
		topic.NumPartitions = int32(config.NumPartitions.Get(settings))
	}
	if settings.IsSet(config.DefaultReplicationFactor.Name()) {
		topic.ReplicationFactor = int16(config.DefaultReplicationFactor.Get(settings))
	}
	return topic
}

// creationLag is less than any client backs off before it asks again about an unknown topic.
const creationLag = 50 * time.Millisecond

// justCreated holds the topics that a connection's last Metadata request created.
//
// Kafka creates them in the background, so a request that follows at once does not see them
// either, and clients have come to depend on that. kafka-go's group leader assigns no partitions
// of an unknown topic, then looks again, and rebalances only if that answer is an error or later
// changes. So the next request, if it is prompt, is told what the first was.
type justCreated struct {
	names map[string]bool
	at    time.Time
}

func (j *justCreated) set(image *metadata.Image, wanted []string) {
	*j = justCreated{names: map[string]bool{}, at: time.Now()}
	for _, name := range wanted {
		if image.Topic(name) != nil {
			j.names[name] = true
		}
	}
}

// take returns the names that are still to be hidden, once.
func (j *justCreated) take() (names map[string]bool) {
	if j.names != nil && time.Since(j.at) < creationLag {
		names = j.names
	}
	j.names = nil
	return names
}
