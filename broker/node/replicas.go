package node

import (
	"context"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (n *Node) startReplicas() {
	peers := n.newPeerPool()
	n.replicas = replica.NewManager(replica.Options{
		NodeID:                n.id,
		Store:                 n.store,
		Logger:                n.Logger,
		ReplicaLagMax:         config.ReplicaLagTimeMax.Get(n.Settings),
		FetchMaxWait:          config.ReplicaFetchWaitMax.Get(n.Settings),
		FetchBackoff:          config.ReplicaFetchBackoff.Get(n.Settings),
		SocketTimeout:         config.ReplicaSocketTimeout.Get(n.Settings),
		FetchMinBytes:         int32(config.ReplicaFetchMinBytes.Get(n.Settings)),
		FetchMaxBytes:         int32(config.ReplicaFetchMaxBytes.Get(n.Settings)),
		FetchResponseMaxBytes: int32(config.ReplicaFetchResponseMaxBytes.Get(n.Settings)),
		RackAwareFetch:        config.ReplicaSelectorClass.Get(n.Settings) == config.RackAwareReplicaSelector,
		TopicSettings:         n.metadata.replicaSettings,
		ThrottleRates:         n.metadata.throttleRates,
		Controller:            n.plane.call,
		BrokerEpoch:           n.plane.brokerEpoch,
		CatchUp:               func(ctx context.Context) error { return n.plane.get().CatchUp(ctx) },
		AskBroker:             peers.Do,
		OnOffline:             n.plane.heartbeat,
		DialBroker:            n.dialPeer,
	})
	n.onClose(n.replicas.Close)
}

func (c *metadataCache) replicaSettings(image *metadata.Image, topic string) replica.TopicSettings {
	values := c.topicAt(image, topic)
	return replica.TopicSettings{
		Log:               logConfig(values, c.static),
		MinISR:            api.MinISRSetting(values),
		ImportSource:      config.TopicImportSource.Get(values),
		LeaderThrottled:   config.TopicLeaderThrottledReplicas.Get(values),
		FollowerThrottled: config.TopicFollowerThrottledReplicas.Get(values),
	}
}

func (c *metadataCache) throttleRates(image *metadata.Image) (leader, follower int64) {
	values := c.settingsAt(image)
	return config.LeaderThrottledRate.Get(values), config.FollowerThrottledRate.Get(values)
}
