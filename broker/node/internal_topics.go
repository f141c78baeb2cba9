package node

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// creationWarningInterval spaces the warnings about one topic, for which clients ask without pause.
const creationWarningInterval = 30 * time.Second

// internalTopic is a coordinator and the topic in which it lives.
type internalTopic struct {
	// describe returns the topic as it should be with the brokers that have joined.
	describe func() Topic
	// replicasSetting, if the user has set it, rules out adding replicas later.
	replicasSetting *config.Setting[int]
	shards          coordinator.Shards
	warnedAt        atomic.Pointer[time.Time]
}

// addCoordinator must be called before the control plane starts.
func (n *Node) addCoordinator(shards coordinator.Shards, describe func() Topic, replicas *config.Setting[int]) {
	n.coordinators[describe().Name] = &internalTopic{describe: describe, replicasSetting: replicas, shards: shards}
}

// ensureInternalTopic does not wait for brokers that are down. They get their
// replicas like any other, and the minimum ISR guards the writes meanwhile.
func (n *Node) ensureInternalTopic(ctx context.Context, name string) error {
	internal, ok := n.coordinators[name]
	if !ok {
		return fmt.Errorf("no coordinator uses %s", name)
	}
	if n.image().Topic(name) != nil {
		return nil
	}
	err := n.CatchUp(ctx) // so that brokers which are just joining count
	if err == nil {
		err = n.createTopic(ctx, internal.describe())
	}
	if err == nil {
		return nil
	}
	last := internal.warnedAt.Load()
	if (last == nil || time.Since(*last) >= creationWarningInterval) && internal.warnedAt.CompareAndSwap(last, new(time.Now())) {
		n.Logger.Warn("cannot create an internal topic, so the groups or transactions that need it wait",
			zap.String("topic", name), zap.String("cause", creationFailure(ctx, err)))
	}
	return err
}

func creationFailure(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "no controller answered in time"
	}
	return *protocol.Message(err)
}

// internalReplicas fits an unset replication factor to the cluster.
func (n *Node) internalReplicas(setting *config.Setting[int]) int16 {
	if n.Settings.IsSet(setting.Name()) {
		return int16(setting.Get(n.Settings))
	}
	return int16(n.image().DefaultReplicas())
}

func compactedSettings(segmentBytes int) map[string]string {
	return map[string]string{
		config.TopicCleanupPolicy.Name():   "compact",
		config.TopicCompressionType.Name(): "producer",
		config.TopicSegmentBytes.Name():    strconv.Itoa(segmentBytes),
	}
}
