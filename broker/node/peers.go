package node

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/klamm-io/klamm/protocol/peer"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica/metadata"
)

// newPeerPool gives one part of the broker connections of its own, which close after it.
func (n *Node) newPeerPool() *peer.Pool {
	pool := peer.NewPool(n.DialBroker)
	n.onClose(pool.Close)
	return pool
}

// DialBroker connects to another broker's inter-broker listener, and logs in as a node.
func (n *Node) DialBroker(ctx context.Context, id int32) (*wire.Conn, error) {
	broker := n.Image().Broker(id)
	if broker == nil {
		return nil, fmt.Errorf("broker %d is not registered", id)
	}
	return n.dialPeer(ctx, broker)
}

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
	address := net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port)))
	conn, err := n.security.Listeners[name].Dial(ctx, dial, address)
	if err != nil {
		return nil, err
	}
	return wire.NewConn(conn, "klamm-broker-"+strconv.Itoa(int(n.id))), nil
}
