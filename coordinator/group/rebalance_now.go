package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// Rebalance begins a rebalance that nothing calls for, so that a test can see how
// the members take it. They learn of it at their next heartbeat.
//
// Members of a classic group join again. The assignors of the other kinds would
// leave everything where it is, so their members first get an empty target, and
// a real one when all have let go. The epoch of the empty target is stored with a
// hash that fits no topics, which makes any later coordinator assign again.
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

// staleHash stands for topics that have changed.
const staleHash = -1

func (g *classicGroup) rebalanceNow(op *coordinator.Op) error { return g.rebalance(op) }

func (g *consumerGroup) rebalanceNow(op *coordinator.Op) error {
	records := []coordinator.Record{epochRecord(g.id, g.epoch+1, staleHash)}
	for _, m := range g.sortedMembers() {
		records = append(records, targetRecord(g.id, m.id, nil))
	}
	g.hashedAt, g.isWithheld = 0, true
	return op.WriteMany(append(records, targetEpochRecord(g.id, g.epoch+1, 0))...)
}

// withholds reports whether the next target must wait for a member to let go. It
// does not wait for a static member that is away.
func (g *consumerGroup) withholds() bool {
	if g.isWithheld {
		for _, m := range g.members {
			if m.epoch != staticLeaveEpoch && len(m.assigned)+len(m.pendingRevocation) > 0 {
				return true
			}
		}
	}
	g.isWithheld = false
	return false
}

func (g *shareGroup) rebalanceNow(op *coordinator.Op) error {
	records := []coordinator.Record{g.epochRecord(g.epoch+1, staleHash)}
	for id := range g.members {
		records = append(records, g.record(keyShareTarget, id, new(shareMember).targetFields))
	}
	g.hashedAt, g.isWithheld = 0, true
	return op.WriteMany(append(records, g.targetEpochRecord(g.epoch+1, 0))...)
}

// withholds reports whether the next target must wait for a member to let go.
func (g *shareGroup) withholds() bool {
	if g.isWithheld {
		for _, m := range g.members {
			if len(m.current) > 0 {
				return true
			}
		}
	}
	g.isWithheld = false
	return false
}
