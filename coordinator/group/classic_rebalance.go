package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The classic rebalance
//
// In a classic group one member, the leader, computes the assignment. The coordinator
// cannot read what the members say to each other. Its job is to get all of them to the
// same point twice, by holding back its answers:
//
//	Empty or Stable
//	   |  a member joins, leaves, times out or changes its subscription
//	   v
//	PreparingRebalance    prepareRebalance: heartbeats are answered with
//	   |                  REBALANCE_IN_PROGRESS, and every JoinGroup waits.
//	   |  all have joined, or the rebalance timeout has removed the rest
//	   v
//	CompletingRebalance   completeJoin: the generation rises, and all joins are answered.
//	   |                  The leader gets every subscription. Every SyncGroup waits.
//	   |  the leader's SyncGroup brings the assignment, which is written to the log
//	   v
//	Stable                assign: each SyncGroup is answered with that member's part.
//
// The first wait is what keeps a partition from having two readers: by the time anyone
// gets a new assignment, every member has said by joining what it gave up, or has been
// removed. The generation fences the removed, whose heartbeats and commits now fail.
// Only a static member that has not joined stays, until its session ends.
//
// A change in CompletingRebalance goes back to PreparingRebalance, and a generation
// without members is Empty. testdata/transcripts/classic_rebalance tells the story.

// rebalance follows any change of membership. It starts gathering joins unless
// that is under way, and forms the next generation once nobody is missing. It
// fails only if the group is left empty and that cannot be recorded.
func (g *classicGroup) rebalance(op *coordinator.Op) error {
	wasEmpty := g.state == stateEmpty
	if wasEmpty && len(g.members) == 0 {
		return nil
	}
	if g.state != statePreparingRebalance {
		g.prepareRebalance(op)
	}
	if g.delaying || !wasEmpty && (g.joined < len(g.members) || len(g.pendingJoin) > 0) {
		return nil
	}
	return g.completeJoin(op)
}

func (g *classicGroup) prepareRebalance(op *coordinator.Op) {
	if g.state == stateCompletingRebalance {
		g.abandonAssignment(op, kerr.RebalanceInProgress)
	}
	op.Cancel(timerKey{g, syncTimer, ""})
	if delay := g.shard.options.InitialRebalanceDelay; g.state == stateEmpty && delay > 0 {
		g.delayInitialRebalance(op, delay, 0)
	} else {
		g.schedule(op, joinTimer, "", g.rebalanceTimeout(), g.completeJoin)
	}
	g.state = statePreparingRebalance
}

// abandonAssignment fails those who wait for an assignment that will not come.
func (g *classicGroup) abandonAssignment(op *coordinator.Op, cause error) {
	for _, m := range g.members {
		m.assignment = nil
		if m.awaitingSync != nil {
			m.answerSync(op, syncRefusal(cause))
			g.renewSession(op, m)
		}
	}
}

// delayInitialRebalance holds back a new group's first generation, in rounds, for as long as
// more members keep arriving, up to the rebalance timeout. It also gives a topic that is being
// created a little time: some clients never look again for one that was missing.
func (g *classicGroup) delayInitialRebalance(op *coordinator.Op, round, waited time.Duration) {
	g.delaying, g.grew = true, false
	g.schedule(op, joinTimer, "", round, func(op *coordinator.Op) error {
		waited := waited + round
		left := g.rebalanceTimeout() - waited
		if left > 0 && (g.grew || waited < g.shard.options.MissingTopicDelay && g.awaitsTopic(op.Image())) {
			g.delayInitialRebalance(op, min(round, left), waited)
			return nil
		}
		return g.completeJoin(op)
	})
}

// awaitsTopic reports whether a member subscribes to a topic that does not exist.
func (g *classicGroup) awaitsTopic(image *metadata.Image) bool {
	if g.protocolType != consumerProtocolType {
		return false
	}
	for _, m := range g.members {
		s, ok := readSubscription(m.protocols[0].metadata, 0)
		if ok && slices.ContainsFunc(s.topics, func(name string) bool { return image.Topic(name) == nil }) {
			return true
		}
	}
	return false
}

// completeJoin ends the gathering of joins. Static members keep their place
// without having joined, until their session ends.
func (g *classicGroup) completeJoin(op *coordinator.Op) error {
	g.delaying = false
	for _, m := range g.members {
		if m.awaitingJoin == nil && m.instanceID == nil {
			g.evict(op, m, "it did not join again within the rebalance timeout")
		}
	}
	members := g.byAge()
	if len(members) == 0 {
		return g.becomeEmpty(op)
	}
	if leader := g.members[g.leader]; leader == nil || leader.awaitingJoin == nil {
		oldest := slices.IndexFunc(members, func(m *classicMember) bool { return m.awaitingJoin != nil })
		if oldest < 0 { // nobody is there to assign
			g.schedule(op, joinTimer, "", max(g.rebalanceTimeout(), time.Second), g.completeJoin)
			return nil
		}
		g.leader = members[oldest].id
	}
	op.Cancel(timerKey{g, joinTimer, ""})
	g.generation++
	g.coverage.isInherited = false
	g.shard.options.rebalances.classic.Add(1)
	g.state, g.protocol = stateCompletingRebalance, selectProtocolOf(members)
	g.pendingSync = make(map[string]bool, len(members))
	g.readTopics()
	for _, m := range members {
		g.answerJoin(op, m, g.joinResponse(m))
		g.renewSession(op, m)
		m.isNew, g.pendingSync[m.id] = false, true
	}
	g.schedule(op, syncTimer, "", g.rebalanceTimeout(), g.evictUnsynced)
	g.shard.options.Logger.Debug("a group formed a generation",
		zap.String("group", g.id), zap.Int32("generation", g.generation), zap.Int("members", len(members)))
	return nil
}

// becomeEmpty records the generation without members. Until the log takes that,
// the group goes on gathering joins and the join timer tries again.
func (g *classicGroup) becomeEmpty(op *coordinator.Op) error {
	next := *g
	next.generation++
	if err := op.Write(next.record(op, nil)); err != nil {
		g.schedule(op, joinTimer, "", time.Second, g.completeJoin)
		return err
	}
	op.Cancel(timerKey{g, joinTimer, ""})
	return nil
}

func (g *classicGroup) evict(op *coordinator.Op, m *classicMember, reason string) {
	g.shard.logEviction(g.id, m.id, reason)
	g.remove(op, m, kerr.UnknownMemberID)
}

func (g *classicGroup) evictUnsynced(op *coordinator.Op) error {
	if len(g.pendingSync) == 0 {
		return nil
	}
	for id := range g.pendingSync {
		g.evict(op, g.members[id], "it did not ask for its assignment within the rebalance timeout")
	}
	_ = g.rebalance(op) // the join timer retries
	return nil
}

func (g *classicGroup) renewSession(op *coordinator.Op, m *classicMember) {
	g.watchSession(op, m.id, millis(m.sessionTimeoutMs))
}

// watchSession removes a member, or an id that was handed out, after timeout.
func (g *classicGroup) watchSession(op *coordinator.Op, memberID string, timeout time.Duration) {
	g.schedule(op, sessionTimer, memberID, timeout, func(op *coordinator.Op) error {
		m := g.members[memberID]
		if m == nil {
			delete(g.pendingJoin, memberID)
			if g.state != statePreparingRebalance {
				return nil
			}
		} else {
			if !m.isNew && (m.awaitingJoin != nil || m.awaitingSync != nil) {
				return nil // it is waiting for us, and the answer renews its session
			}
			g.evict(op, m, "its session timed out")
		}
		_ = g.rebalance(op) // the join timer retries
		return nil
	})
}

// resume also rebalances a group that is too large, or that was recorded without
// a leader on its way back from being a consumer group.
func (g *classicGroup) resume(op *coordinator.Op) {
	for _, m := range g.members {
		g.renewSession(op, m)
	}
	g.coverage.isInherited = g.members[g.leader] != nil && g.members[g.leader].instanceID != nil
	if len(g.members) > g.shard.options.MaxSize || len(g.members) > 0 && g.leader == "" {
		g.prepareRebalance(op)
	}
}
