package node

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (n *Node) startReplicas() {
	peers := newPeers(n.dialBroker)
	n.onClose(peers.close)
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
		TopicSettings:         n.topicSettings,
		ThrottleRates:         n.throttleRates,
		Controller:            n.callController,
		BrokerEpoch:           n.brokerEpoch,
		CatchUp:               func(ctx context.Context) error { return n.controlPlane().CatchUp(ctx) },
		AskBroker:             peers.do,
		OnOffline:             n.reportOffline,
		DialBroker:            n.dialPeer,
	})
	n.onClose(n.replicas.Close)
}

func (n *Node) topicSettings(image *metadata.Image, topic string) replica.TopicSettings {
	values := n.settings.topic(image, topic)
	return replica.TopicSettings{
		Log:               logConfig(values, n.Settings),
		MinISR:            api.MinISRSetting(values),
		LeaderThrottled:   config.TopicLeaderThrottledReplicas.Get(values),
		FollowerThrottled: config.TopicFollowerThrottledReplicas.Get(values),
	}
}

func (n *Node) throttleRates(image *metadata.Image) (leader, follower int64) {
	values := n.settings.at(image)
	return config.LeaderThrottledRate.Get(values), config.FollowerThrottledRate.Get(values)
}

func (n *Node) dialBroker(ctx context.Context, id int32) (*wire.Conn, error) {
	broker := n.image().Broker(id)
	if broker == nil {
		return nil, fmt.Errorf("broker %d is not registered", id)
	}
	return n.dialPeer(ctx, broker)
}

// dialPeer connects to another broker's inter-broker listener.
func (n *Node) dialPeer(ctx context.Context, broker *metadata.Broker) (*wire.Conn, error) {
	name := n.Settings.InterBrokerListener()
	endpoint, ok := broker.Endpoint(name)
	if !ok {
		return nil, fmt.Errorf("broker %d has no listener named %s", broker.ID, name)
	}
	dial := n.Network.Dial
	if n.DialPeer != nil {
		dial = func(ctx context.Context, address string) (net.Conn, error) {
			return n.DialPeer(ctx, broker.ID, address)
		}
	}
	conn, err := n.security.listeners[name].Dial(ctx, dial, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
	if err != nil {
		return nil, err
	}
	return wire.NewConn(conn, "klamm-broker-"+strconv.Itoa(int(n.id))), nil
}
