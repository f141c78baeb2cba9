package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// brokerWaitInterval paces the wait for enough brokers to hold a topic's replicas.
const brokerWaitInterval = 100 * time.Millisecond

// DeclareTopic creates a topic unless it exists, and returns once the first running node
// shows it. An existing topic is never changed: growing it would move its keys.
func (c *Cluster) DeclareTopic(ctx context.Context, topic node.Topic) error {
	n := c.Nodes()[0]
	if existing := n.Image().Topic(topic.Name); existing != nil {
		if topic.Partitions != 0 && int(topic.Partitions) != len(existing.Partitions) {
			n.Logger.Warn("a declared topic already exists with another partition count, and keeps it",
				zap.String("topic", topic.Name),
				zap.Int32("declared", topic.Partitions), zap.Int("partitions", len(existing.Partitions)))
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(n.Settings))
	defer cancel()
	moreMayJoin := n.NodesInProcess == 0 && n.Settings.MayHavePeers()
	err := n.Admin().EnsureTopic(ctx, topic)
	for moreMayJoin && errors.Is(err, kerr.InvalidReplicationFactor) && wait.Sleep(ctx, brokerWaitInterval) == nil {
		err = n.Admin().EnsureTopic(ctx, topic)
	}
	if err != nil && topic.Origin != "" {
		return fmt.Errorf("%s: %w", topic.Origin, explainCreation(topic, err))
	}
	return explainCreation(topic, err)
}

func explainCreation(topic node.Topic, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot create the topic %q: %s", topic.Name, *protocol.Message(err))
}

// wipe deletes every topic, and the settings of groups. Groups, offsets and
// transactions go with the internal topics that hold them. It then creates the
// declared topics, ahead of any client that would have them created automatically.
func wipe(ctx context.Context, n *node.Node, declared []node.Topic) error {
	if err := n.Admin().CatchUp(ctx); err != nil {
		return fmt.Errorf("cannot reach a controller: %w", err)
	}
	var names []string
	for topic := range n.Image().Topics() {
		names = append(names, topic.Name)
	}
	if err := errors.Join(n.Admin().DeleteTopics(ctx, names...), clearGroupSettings(ctx, n)); err != nil {
		return err
	}
	for _, topic := range declared {
		if err := recreate(ctx, n, topic); err != nil {
			return explainCreation(topic, err)
		}
	}
	return nil
}

func clearGroupSettings(ctx context.Context, n *node.Node) error {
	var groups []metadata.Resource
	for resource := range n.Image().ConfigResources() {
		if resource.Type == kmsg.ConfigResourceTypeGroupConfig {
			groups = append(groups, resource)
		}
	}
	return n.Admin().ClearConfigs(ctx, groups)
}

// recreate replaces the topic for as long as a client is quicker to create it.
func recreate(ctx context.Context, n *node.Node, topic node.Topic) error {
	return wait.Poll(ctx, func() (bool, error) {
		err := n.Admin().CreateTopic(ctx, topic)
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			return true, err
		}
		if err := n.Admin().DeleteTopics(ctx, topic.Name); err != nil {
			return true, err
		}
		err = n.Admin().CreateTopic(ctx, topic)
		return !errors.Is(err, kerr.TopicAlreadyExists), err
	})
}
