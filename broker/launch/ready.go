package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/node"
)

// readyTimeout bounds one node's round trip to the controller.
const readyTimeout = 2 * time.Second

// Ready returns nil when clients can work and the declared topics exist, and
// otherwise says why not.
func (c *Cluster) Ready(ctx context.Context) error {
	if c.isResetting.Load() {
		return errors.New("the cluster is being reset")
	}
	err := errors.New("no broker is running")
	if len(c.Nodes()) == 0 {
		return err
	}
	if err := c.checkQuorum(nil); err != nil {
		return fmt.Errorf("%s: %w", health.NoQuorum, err)
	}
	for _, n := range c.working() {
		if err = c.readyAt(ctx, n); err == nil {
			break
		}
	}
	return err
}

func (c *Cluster) readyAt(ctx context.Context, n *node.Node) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	if err := n.Health().Ready(ctx); err != nil {
		return err
	}
	for _, topic := range c.options.Topics {
		if n.Image().Topic(topic.Name) == nil {
			return fmt.Errorf("the declared topic %q does not exist", topic.Name)
		}
	}
	return nil
}
