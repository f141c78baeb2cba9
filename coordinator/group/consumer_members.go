package group

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// memberUpdate is a member as its latest request describes it.
type memberUpdate struct {
	client        Client
	id            string
	next          memberMetadata
	old           *consumerMember // nil for a newcomer
	isReplacement bool            // it takes the place of old, a static member
}

// updateAndReconcile is the work of a heartbeat, or of a classic member's join. It takes
// the three steps that package target describes, and renews the member's session.
func (g *consumerGroup) updateAndReconcile(
	op *coordinator.Op, update memberUpdate, owned ownedPartitions,
) (*consumerMember, error) {
	resubscribed, err := g.updateMember(op, update)
	if err != nil {
		return nil, err
	}
	m := g.members[update.id]
	g.renewSession(op, m)
	if update.endsConsumerGroup(g) {
		// The classic leader computes the next assignment, if one is due.
		if err := g.refreshTopics(op); err != nil || !g.target.IsCurrent() {
			return m, err
		}
	} else if err := g.updateTarget(op); err != nil {
		return nil, err
	}
	next := g.reconcile(op.Image(), m, owned, resubscribed)
	if next == nil {
		return m, nil
	}
	if err := op.Write(currentAssignmentRecord(g.id, m.id, *next)); err != nil {
		return nil, err
	}
	g.watchRevocation(op, m)
	return m, nil
}

// endsConsumerGroup reports, once the update is recorded, whether it has replaced a static
// member and left only classic ones.
func (u memberUpdate) endsConsumerGroup(g *consumerGroup) bool {
	return u.isReplacement && g.canDowngrade(nil)
}

// updateMember records what has changed about a member, and raises the epoch if that
// calls for a new target. It reports whether the member's topics changed.
func (g *consumerGroup) updateMember(op *coordinator.Op, update memberUpdate) (resubscribed bool, err error) {
	var before memberMetadata
	if update.old != nil {
		before = update.old.memberMetadata
	}
	if update.isReplacement && g.members[update.id] != nil && g.members[update.id] != update.old {
		return false, protocol.Errorf(kerr.FencedInstanceID, "the member id %q belongs to another instance", update.id)
	}
	var records []coordinator.Record
	var matchesChanged bool
	pattern := update.next.pattern
	isNewPattern := pattern != before.pattern && pattern != "" && g.patterns[pattern] == nil
	if isNewPattern {
		_, err = compilePattern(pattern)
	} else {
		records, matchesChanged, err = g.refreshPattern(op, update.client, pattern)
	}
	if err != nil {
		return false, err
	}
	if before.pattern != pattern && g.patternSubscribers[before.pattern] == 1 {
		records = append(records, patternTombstone(g.id, before.pattern))
	}
	if update.isReplacement {
		records = append(records, g.replaceStaticMember(update.old, update.id, update.next)...)
	} else if update.old == nil || !reflect.DeepEqual(&before, &update.next) {
		records = append(records, memberRecord(g.id, update.id, update.next))
	}
	resubscribed = matchesChanged || before.pattern != pattern && !isNewPattern ||
		!slices.Equal(before.topics, update.next.topics)
	if resubscribed || g.changesAssignor(before.assignor, update.next.assignor) {
		records = append(records, g.bump())
	}
	if err := op.Write(records...); err != nil {
		return false, err
	}
	if update.isReplacement {
		g.cancelTimers(op, update.old.id)
	}
	if isNewPattern {
		g.matchSoon(op, update.client, g.members[update.id])
	}
	return resubscribed || isNewPattern, nil
}

// changesAssignor reports whether one member's change of vote changes the winner.
func (g *consumerGroup) changesAssignor(from, to *string) bool {
	if orEmpty(from) == orEmpty(to) {
		return false
	}
	votes := maps.Clone(g.assignorVotes)
	votes[orEmpty(from)]--
	votes[orEmpty(to)]++
	return g.preferredAssignor(votes) != g.preferredAssignor(g.assignorVotes)
}

// preferredAssignor returns the assignor with the most votes, the broker's order
// breaking ties.
func (g *consumerGroup) preferredAssignor(votes map[string]int) string {
	return slices.MaxFunc(g.options().Assignors, func(a, b string) int { return votes[a] - votes[b] })
}

// remove takes members out of the group. If all who stay speak the classic
// protocol, the group becomes a classic one.
func (g *consumerGroup) remove(op *coordinator.Op, leavers ...*consumerMember) error {
	if len(leavers) == 0 {
		return nil
	}
	if g.canDowngrade(leavers) {
		return g.downgrade(op, g.target.GroupEpoch(), leavers)
	}
	var records []coordinator.Record
	released := map[string]int{}
	for _, m := range leavers {
		records = append(records, g.memberTombstones(m.id)...)
		if released[m.pattern]++; released[m.pattern] == g.patternSubscribers[m.pattern] {
			records = append(records, patternTombstone(g.id, m.pattern))
		}
	}
	if len(leavers) < len(g.members) {
		records = append(records, g.bump())
	} else {
		records = append(records, g.target.BumpEmpty()...)
	}
	if err := op.Write(records...); err != nil {
		return err
	}
	for _, m := range leavers {
		g.cancelTimers(op, m.id)
	}
	return nil
}

// evictAfter sets one of a member's timers.
func (g *consumerGroup) evictAfter(
	op *coordinator.Op, kind timerKind, memberID string, timeout time.Duration, reason string,
) {
	g.shard.schedule(op, g.id, timerKey{g, kind, memberID}, timeout, func(op *coordinator.Op) error {
		m := g.members[memberID]
		if m == nil {
			return nil
		}
		if err := g.remove(op, m); err != nil {
			return err
		}
		g.shard.logEviction(g.id, memberID, reason)
		return nil
	})
}

func (g *consumerGroup) cancelTimers(op *coordinator.Op, memberID string) {
	for _, kind := range []timerKind{sessionTimer, joinTimer, syncTimer} {
		op.Cancel(timerKey{g, kind, memberID})
	}
}

func (g *consumerGroup) renewSession(op *coordinator.Op, m *consumerMember) {
	timeout := g.timing(op).SessionTimeout
	if m.classic != nil {
		timeout = millis(m.classic.sessionTimeoutMs)
	}
	g.evictAfter(op, sessionTimer, m.id, timeout, "its session timed out")
}

// watchRevocation bounds how long a member may keep others waiting. Classic
// members have their deadlines for joining and syncing instead.
func (g *consumerGroup) watchRevocation(op *coordinator.Op, m *consumerMember) {
	switch {
	case m.classic != nil:
	case m.state == unrevokedPartitions && m.epoch != staticLeaveEpoch:
		g.evictAfter(op, joinTimer, m.id, millis(m.rebalanceTimeoutMs),
			"it did not give up partitions within its rebalance timeout")
	default:
		op.Cancel(timerKey{g, joinTimer, m.id})
	}
}

func (g *consumerGroup) resume(op *coordinator.Op) {
	for _, m := range g.members {
		g.renewSession(op, m)
		g.watchRevocation(op, m)
	}
}
