package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// Rebalance begins a rebalance that nothing calls for, so that a test can see how
// the members take it. They learn of it at their next heartbeat.
//
// Members of a classic group join again. Those of the other types give up all their
// partitions and get them anew: see target.Engine.Withhold.
func (s *Service) Rebalance(ctx context.Context, id string) error {
	return s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		found := sh.groups[id]
		if found == nil {
			return errNoGroup(id)
		}
		if found.isEmpty() {
			return protocol.Errorf(kerr.InvalidRequest, "the group %q has no members", id)
		}
		return found.rebalanceNow(op)
	})
}

func (g *classicGroup) rebalanceNow(op *coordinator.Op) error { return g.rebalance(op) }

func (g *consumerGroup) rebalanceNow(op *coordinator.Op) error {
	return g.target.Withhold(op, slices.Sorted(maps.Keys(g.members)))
}

func (g *shareGroup) rebalanceNow(op *coordinator.Op) error {
	return g.target.Withhold(op, slices.Sorted(maps.Keys(g.members)))
}
