package replica

import (
	"slices"
	"time"
)

// How the ISR changes.
//
// The ISR is metadata, so only the controller changes it. The leader sees how its followers
// do, and proposes (KIP-497):
//
//   - It shrinks the ISR when a follower has not had the leader's whole log for
//     replica.lag.time.max.ms. The lag monitor asks, since a stuck follower sends no fetch.
//   - It expands the ISR when a fetch shows that a follower has all that is committed, and
//     all that the leader began its epoch with, which an earlier leader may have committed.
//
// One proposal is outstanding at a time, and alterPartitionSender carries it. It takes effect
// when it comes back as metadata (leadership.update), never on the controller's reply. The
// controller also shrinks the ISR by itself, when a broker is fenced or its disk fails.

// refusalPause is how long a leader waits before it proposes again after the
// controller refused a replica, so that differing views do not spin.
const refusalPause = 250 * time.Millisecond

// joinPatience is how long the high watermark waits for a follower outside the
// ISR that has just had everything. It covers the two fetches that joining takes.
// Writes wait meanwhile, so a follower that stops there must not get the lag limit.
const joinPatience = time.Second

// proposal is an ISR that the controller has been asked for and may have committed.
type proposal struct {
	leaderEpoch    int32
	partitionEpoch int32
	isr            []int32

	// joiner is the replica being added, or unknown. The controller refuses it
	// unless it is still the process that was seen to catch up.
	joiner      int32
	joinerEpoch int64
}

// maybeExpandISR returns the proposal to admit a follower that has just fetched, if one is due.
func (l *leadership) maybeExpandISR(f *replicaState, s situation) *proposal {
	hasCommitted := f.end >= s.highWatermark && f.end >= l.epochStart
	if l.inISR(f.id) || !hasCommitted || !f.isEligible(s) || l.pending != nil || s.now < l.proposeAfter {
		return nil
	}
	if f.caughtUpAt < s.now-s.lagMax {
		f.caughtUpAt = s.now // a new member gets the full lag limit
	}
	return l.propose(append(slices.Clone(l.state.ISR), f.id), f.id, f.brokerEpoch)
}

// maybeShrinkISR returns the proposal to drop the followers that lag, if there are any.
func (l *leadership) maybeShrinkISR(s situation) *proposal {
	lags := func(id int32) bool {
		f := l.follower(id)
		return f != nil && !f.isCaughtUp(s)
	}
	if l.pending != nil || s.now < l.proposeAfter || !slices.ContainsFunc(l.state.ISR, lags) {
		return nil
	}
	return l.propose(slices.DeleteFunc(slices.Clone(l.state.ISR), lags), unknown, unknown)
}

func (l *leadership) propose(isr []int32, joiner int32, joinerEpoch int64) *proposal {
	l.pending = &proposal{
		leaderEpoch: l.state.LeaderEpoch, partitionEpoch: l.state.PartitionEpoch,
		isr: isr, joiner: joiner, joinerEpoch: joinerEpoch,
	}
	return l.pending
}

// refused undoes a proposal that the controller has definitely not committed.
// The pause holds even if metadata has ended the proposal first, as it does when
// the refusal itself raised the partition epoch.
func (l *leadership) refused(p *proposal, now instant) {
	if l.proposeAfter = now + refusalPause; l.pending == p {
		l.pending = nil
	}
}

// hasDeadline reports whether the passing of time alone can shrink the ISR.
func (l *leadership) hasDeadline(s situation) bool {
	for i := range l.followers {
		if f := &l.followers[i]; f.end < s.end && l.inMaximalISR(f.id) {
			return true
		}
	}
	return false
}

// awaitsJoiner reports whether the high watermark waits for a follower outside the ISR.
func (l *leadership) awaitsJoiner(s situation) bool {
	for i := range l.followers {
		if f := &l.followers[i]; f.end < s.end && !l.inMaximalISR(f.id) && f.isJoining(s) {
			return true
		}
	}
	return false
}

func (f *replicaState) isCaughtUp(s situation) bool {
	return f.end >= s.end || s.now-f.caughtUpAt <= s.lagMax
}

// isJoining reports whether a follower outside the ISR is a fetch away from it.
func (f *replicaState) isJoining(s situation) bool {
	return s.now-f.caughtUpAt <= min(joinPatience, s.lagMax) && f.isEligible(s)
}

// isEligible reports whether the process that fetched is the registered, active one, and can write.
func (f *replicaState) isEligible(s situation) bool {
	broker := s.image.Broker(f.id)
	return !f.unwritable && broker.IsActive() && !broker.IsOffline(s.id) &&
		(f.brokerEpoch == unknown || f.brokerEpoch == broker.Epoch)
}

// checkLag proposes to drop the followers that have lagged too long. The
// partition returns to the monitor if it still has a deadline.
func (p *Partition) checkLag() {
	p.mu.Lock()
	p.inLagMonitor = false
	if p.leading != nil {
		p.manager.alterPartition.submit(p, p.leading.maybeShrinkISR(p.situationLocked()))
	}
	p.mu.Unlock()
	p.updateLeaderOffsets()
}

// checkJoiners lets the high watermark pass the followers that did not join in time.
func (p *Partition) checkJoiners() {
	p.mu.Lock()
	p.inJoinMonitor = false
	p.mu.Unlock()
	p.updateLeaderOffsets()
}
