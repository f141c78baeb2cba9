package launch

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Rebalance begins a rebalance of a classic, consumer or share group, if a broker of
// this process coordinates it.
func (c *Cluster) Rebalance(ctx context.Context, group string) error {
	return c.decide(ctx, func(ctx context.Context, nodes []*node.Node) error {
		c.options.Logger.Info("rebalancing on request", zap.String("group", group))
		return wait.Poll(ctx, func() (bool, error) { return tryRebalance(ctx, nodes, group) })
	})
}

func tryRebalance(ctx context.Context, nodes []*node.Node, group string) (done bool, err error) {
	for _, n := range nodes {
		if !n.IsBroker() {
			continue
		}
		if err := n.Backend().Groups.Rebalance(ctx, group); !errors.Is(err, kerr.NotCoordinator) {
			return !kerr.IsRetriable(err), err
		}
	}
	if nodes[0].Image().Topic(protocol.OffsetsTopic) == nil {
		return true, protocol.Errorf(kerr.GroupIDNotFound, "there is no group %.249q", group)
	}
	// In one process, the coordinator can only be on its way to another node.
	return nodes[0].NodesInProcess == 0,
		fmt.Errorf("no broker in this process coordinates the group %.249q; ask the one that does", group)
}
