package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// autoCreateTimeout keeps Metadata and FindCoordinator answering while there is
// no controller.
const autoCreateTimeout = 2 * time.Second

// autoCreate creates topics with the default settings. The client learns of a
// failure only by the topic staying unknown, so the cause goes to the log.
func (c *caller) autoCreate(ctx context.Context, names []string) {
	ctx, cancel := context.WithTimeout(ctx, autoCreateTimeout)
	defer cancel()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = request.MaxVersion()
	for _, name := range names {
		if !protocol.IsInternalTopic(name) {
			request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1})
		} else if err := c.EnsureInternalTopic(ctx, name); err != nil {
			c.Logger.Debug("cannot create an internal topic yet", zap.String("topic", name), zap.Error(err))
		}
	}
	if len(request.Topics) == 0 {
		return
	}
	response, err := forward[*kmsg.CreateTopicsResponse](ctx, c, request)
	if err != nil {
		c.Logger.Debug("cannot auto-create topics without a controller", zap.Error(err))
		return
	}
	for _, topic := range response.Topics {
		if topic.ErrorCode != 0 && topic.ErrorCode != kerr.TopicAlreadyExists.Code {
			c.Logger.Warn("cannot auto-create a topic", zap.String("topic", topic.Topic), zap.Stringp("cause", topic.ErrorMessage))
		}
	}
}
