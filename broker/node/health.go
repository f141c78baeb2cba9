package node

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/broker/config"
)

// Serving returns nil if the node reaches its controller and, as a broker, is
// offered to clients.
func (n *Node) Serving(ctx context.Context) error {
	if err := n.Err(); err != nil {
		return err
	}
	if err := n.CatchUp(ctx); err != nil {
		return fmt.Errorf("node %d cannot reach a controller: %w", n.id, err)
	}
	if self := n.image().Broker(n.id); n.isBroker && (self == nil || !self.IsActive()) {
		return fmt.Errorf("broker %d is fenced or shutting down", n.id)
	}
	return nil
}

// HasTopic reports whether a topic exists. A node that is only a controller knows too.
func (n *Node) HasTopic(name string) bool { return n.image().Topic(name) != nil }

// IsLoopbackOnly reports whether only this machine can reach the listeners that
// carry Kafka's protocol.
func IsLoopbackOnly(settings *config.Values, inProcess bool) bool {
	for _, l := range settings.Listeners() {
		isInMemory := inProcess && settings.IsControllerListener(l.Name)
		if !isInMemory && !isLoopback(l.Host) {
			return false
		}
	}
	return true
}
