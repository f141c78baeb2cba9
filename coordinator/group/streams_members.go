package group

import (
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/protocol"
)

// identify returns the member that a heartbeat continues or replaces, or nil for a newcomer.
func (g *streamsGroup) identify(b *streamsBeat) (*streamsMember, error) {
	if b.joins() {
		return g.admit(b)
	}
	m, err := g.member(b.MemberID, b.InstanceID)
	if err != nil || b.MemberEpoch == m.epoch {
		return m, err
	}
	// A member may have lost the answer that raised its epoch.
	if b.MemberEpoch < m.epoch && b.MemberEpoch == m.previousEpoch && b.owned != nil && m.covers(b.owned) {
		return m, nil
	}
	return nil, protocol.Errorf(kerr.FencedMemberEpoch,
		"the member is at epoch %d, not %d; it must give up its tasks and join again", m.epoch, b.MemberEpoch)
}

// covers reports whether the member may go on with what it owns. The standby of a task that has become
// active is such a thing: that promotion is what the lost answer said.
func (m *streamsMember) covers(owned streams.Tasks) bool {
	for task, duty := range owned {
		if role := m.assigned[task].Role; role != duty.Role && role != streams.Active {
			return false
		}
	}
	return true
}

func (g *streamsGroup) admit(b *streamsBeat) (*streamsMember, error) {
	known, limit := g.members[b.MemberID], g.shard.options.Streams.MaxSize
	var static *streamsMember
	if b.InstanceID != nil {
		static = g.instances[*b.InstanceID]
	}
	switch {
	case static == nil && known == nil && len(g.members) >= limit:
		return nil, protocol.Errorf(kerr.GroupMaxSizeReached,
			"the group already has the %d members that group.streams.max.size allows", limit)
	case static == nil:
		return known, nil
	// The member itself joins again if it was fenced, or lost the answer to its join.
	case static != known && static.epoch != staticLeaveEpoch:
		return nil, protocol.Errorf(kerr.UnreleasedInstanceID,
			"member %q has the instance id %q and has not left", static.id, *b.InstanceID)
	case static != known && known != nil:
		return nil, protocol.Errorf(kerr.FencedInstanceID, "the member id %q belongs to another instance", b.MemberID)
	}
	return static, nil
}

// memberChanges returns the records of what a heartbeat changes about old, which is nil for a
// newcomer. A static member's next process takes over its target and tasks (static_member.go),
// and calls for no new target unless the assignor would see a difference.
func (g *streamsGroup) memberChanges(
	b *streamsBeat, old *streamsMember,
) (records []coordinator.Record, needsTarget bool) {
	if old == nil {
		return []coordinator.Record{g.memberRecord(b.MemberID, b.applyTo(streamsMetadata{}))}, true
	}
	next := b.applyTo(old.streamsMetadata)
	isChanged := !reflect.DeepEqual(&next, &old.streamsMetadata)
	if old.id != b.MemberID || old.epoch == staticLeaveEpoch {
		inherited := old.currentTasks
		inherited.epoch, inherited.previousEpoch = 0, 0
		records = append(g.memberTombstones(old.id),
			g.memberRecord(b.MemberID, next),
			g.target.MemberRecord(b.MemberID, g.target.Of(old.id)),
			g.currentRecord(b.MemberID, inherited))
	} else if isChanged {
		records = append(records, g.memberRecord(old.id, next))
	}
	if b.InstanceID == nil {
		return records, isChanged
	}
	return records, next.topologyEpoch != old.topologyEpoch || next.processID != old.processID ||
		orEmpty(next.rackID) != orEmpty(old.rackID) || !slices.Equal(next.tags, old.tags)
}

func (g *streamsGroup) noteShutdown(b *streamsBeat) {
	if b.ShutdownApplication && g.shutdownBy == "" {
		g.shutdownBy = b.MemberID
	}
}

// leave handles a heartbeat with a negative epoch.
func (g *streamsGroup) leave(op *coordinator.Op, b *streamsBeat) (none StreamsReply, _ error) {
	if !g.isEmpty() { // a thread that fails may have lost its membership already
		g.noteShutdown(b)
	}
	m, err := g.member(b.MemberID, b.InstanceID)
	if err != nil {
		return none, err
	}
	reply := NewStreamsReply(nil)
	reply.MemberID, reply.MemberEpoch = m.id, b.MemberEpoch
	if b.MemberEpoch == staticLeaveEpoch {
		return reply, g.keepPlace(op, m)
	}
	return reply, g.remove(op, m)
}

// keepPlace marks a static member as away. What it had yet to revoke is free, and the
// rest waits for its replacement, whose epochs start again from 0.
func (g *streamsGroup) keepPlace(op *coordinator.Op, m *streamsMember) error {
	away := currentTasks{epoch: staticLeaveEpoch, previousEpoch: m.previousEpoch, state: m.state}
	away.assigned = make(streams.Tasks, len(m.assigned))
	for task, duty := range m.assigned {
		away.assigned[task] = streams.Duty{Role: duty.Role}
	}
	if err := op.Write(g.currentRecord(m.id, away)); err != nil {
		return err
	}
	op.Cancel(timerKey{g, joinTimer, m.id})
	return nil
}

func (g *streamsGroup) remove(op *coordinator.Op, m *streamsMember) error {
	records, now := g.memberTombstones(m.id), g.target.Metadata()
	if len(g.members) > 1 {
		records = append(records, g.target.Bump(now.Hash))
	} else {
		records = append(records, g.target.Adopt(now.Epoch+1, now.Hash)...)
	}
	if err := op.Write(records...); err != nil {
		return err
	}
	g.cancelTimers(op, m.id)
	return nil
}

// evictAfter sets one of a member's timers.
func (g *streamsGroup) evictAfter(op *coordinator.Op, kind timerKind, id string, timeout time.Duration, why string) {
	g.shard.schedule(op, g.id, timerKey{g, kind, id}, timeout, func(op *coordinator.Op) (err error) {
		if m := g.members[id]; m != nil {
			if err = g.remove(op, m); err == nil {
				g.shard.logEviction(g.id, id, why)
			}
		}
		return err
	})
}

func (g *streamsGroup) cancelTimers(op *coordinator.Op, memberID string) {
	op.Cancel(timerKey{g, sessionTimer, memberID})
	op.Cancel(timerKey{g, joinTimer, memberID})
}

func (g *streamsGroup) renewSession(op *coordinator.Op, m *streamsMember) {
	g.evictAfter(op, sessionTimer, m.id, g.settings(op.Image()).SessionTimeout, "its session timed out")
}

// watchRevocation bounds how long a member may keep others waiting.
func (g *streamsGroup) watchRevocation(op *coordinator.Op, m *streamsMember) {
	if m.state == unrevokedTasks && m.epoch != staticLeaveEpoch {
		g.evictAfter(op, joinTimer, m.id, millis(m.rebalanceTimeoutMs),
			"it did not give up tasks within its rebalance timeout")
	} else {
		op.Cancel(timerKey{g, joinTimer, m.id})
	}
}

func (g *streamsGroup) resume(op *coordinator.Op) {
	g.endpoints.restart(op.NowMs)
	for _, m := range g.members {
		g.renewSession(op, m)
		g.watchRevocation(op, m)
	}
}
