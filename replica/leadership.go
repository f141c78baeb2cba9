package replica

import (
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// instant is a reading of the Manager's monotonic clock.
type instant = time.Duration

// never is before every instant, and far enough from the limit to subtract.
const never instant = math.MinInt64 / 2

// unknown stands for an offset or broker epoch that a follower has not reported.
const unknown = -1

// refusalPause is how long a leader waits before it proposes again after the
// controller refused a replica, so that differing views do not spin.
const refusalPause = 250 * time.Millisecond

// joinPatience is how long the high watermark waits for a follower outside the
// ISR that has just had everything. It covers the two fetches that joining takes.
// Writes wait meanwhile, so a follower that stops there must not get the lag limit.
const joinPatience = time.Second

// situation is what a leader's decisions depend on besides its own state.
type situation struct {
	now    instant
	lagMax time.Duration
	image  *metadata.Image
	id     protocol.PartitionID

	end           int64 // of the leader's log
	durableEnd    int64 // the part of it that may count as replicated
	highWatermark int64
}

// progress is what a leader knows of one follower in the current leader epoch.
type progress struct {
	id          int32
	brokerEpoch int64
	end         int64
	start       int64
	cleaned     int64
	unwritable  bool

	caughtUpAt       instant // the last time at which it had everything the leader had
	fetchedAt        instant
	leaderEndAtFetch int64
}

// fetchReport is what a follower tells its leader by fetching.
type fetchReport struct {
	brokerEpoch, end, start, cleaned int64
	unwritable                       bool
}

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

// leadership holds a partition leader's view of its followers, and decides from
// it. It does no I/O and reads no clock.
//
// The committed ISR changes only through update, that is, from metadata. While a
// proposal is outstanding either ISR may be the one from which the next leader
// is elected, so the high watermark waits for their union, the maximal ISR.
type leadership struct {
	state      *metadata.Partition
	minISR     int   // capped at the replica count
	sinceEpoch int32 // the leader epoch from which this broker has led without a break
	epochStart int64

	followers    []progress
	pending      *proposal
	proposeAfter instant
}

func newLeadership(state *metadata.Partition, minISR int, epochStart int64, now instant) *leadership {
	l := &leadership{sinceEpoch: state.LeaderEpoch}
	l.update(state, minISR, epochStart, now)
	return l
}

// update takes in committed metadata that still names this broker as leader.
func (l *leadership) update(state *metadata.Partition, minISR int, epochStart int64, now instant) {
	sameEpoch := l.state != nil && l.state.LeaderEpoch == state.LeaderEpoch
	followers := make([]progress, 0, len(state.Replicas)-1)
	for _, id := range state.Replicas {
		if id == state.Leader {
			continue
		}
		inSync := slices.Contains(state.ISR, id)
		f := progress{id: id, brokerEpoch: unknown, end: unknown, start: unknown, caughtUpAt: never, fetchedAt: never}
		if known := l.follower(id); known != nil && sameEpoch {
			f = *known
			if !inSync && slices.Contains(l.state.ISR, id) {
				// It may have been expelled for losing data, so it proves itself anew.
				f.end, f.caughtUpAt, f.fetchedAt = unknown, never, never
			}
		}
		if inSync && f.caughtUpAt == never {
			f.caughtUpAt = now
		}
		followers = append(followers, f)
	}
	// A proposal commits only onto the partition epoch it names. Any later
	// state therefore either includes it or rules it out for good.
	if l.pending != nil && l.pending.partitionEpoch != state.PartitionEpoch {
		l.pending = nil
	}
	l.state, l.followers, l.epochStart = state, followers, epochStart
	l.minISR = state.MinISR(minISR)
}

func (l *leadership) follower(id int32) *progress {
	for i := range l.followers {
		if l.followers[i].id == id {
			return &l.followers[i]
		}
	}
	return nil
}

func (l *leadership) inISR(id int32) bool { return slices.Contains(l.state.ISR, id) }

func (l *leadership) inMaximalISR(id int32) bool {
	return l.inISR(id) || l.pending != nil && l.pending.joiner == id
}

func (l *leadership) underMinISR() bool { return len(l.state.ISR) < l.minISR }

// appended notes that the log grew from oldEnd. A follower that had it all was
// caught up until now, however long ago it last fetched.
func (l *leadership) appended(oldEnd int64, now instant) {
	for i := range l.followers {
		if f := &l.followers[i]; f.end >= oldEnd && l.inMaximalISR(f.id) {
			f.caughtUpAt = now
		}
	}
}

// fetched records a current-epoch fetch that did not diverge, and returns the
// proposal to admit the follower if one is due.
func (l *leadership) fetched(f *progress, report fetchReport, s situation) *proposal {
	switch {
	case report.end >= s.end:
		f.caughtUpAt = s.now
	case report.end >= f.leaderEndAtFetch:
		// Under steady writes a follower is always one fetch behind.
		f.caughtUpAt = max(f.caughtUpAt, f.fetchedAt)
	}
	f.brokerEpoch, f.end, f.start, f.cleaned = report.brokerEpoch, report.end, report.start, report.cleaned
	f.unwritable, f.fetchedAt, f.leaderEndAtFetch = report.unwritable, s.now, s.end

	hasCommitted := f.end >= s.highWatermark && f.end >= l.epochStart
	if l.inISR(f.id) || !hasCommitted || !f.isEligible(s) || l.pending != nil || s.now < l.proposeAfter {
		return nil
	}
	if f.caughtUpAt < s.now-s.lagMax {
		f.caughtUpAt = s.now // a new member gets the full lag limit
	}
	return l.propose(append(slices.Clone(l.state.ISR), f.id), f.id, f.brokerEpoch)
}

// shrink returns the proposal to drop the followers that lag, if there are any.
func (l *leadership) shrink(s situation) *proposal {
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

// highWatermark returns the offset below which records are committed. It is
// never less than the present one.
func (l *leadership) highWatermark(s situation) int64 {
	if l.underMinISR() {
		return s.highWatermark
	}
	lowest := s.durableEnd
	for i := range l.followers {
		// Waiting for a follower that is about to join keeps the high watermark
		// from running away from it under steady writes.
		f := &l.followers[i]
		if f.end < lowest && (l.inMaximalISR(f.id) || f.isJoining(s)) {
			lowest = f.end
		}
	}
	return max(lowest, s.highWatermark)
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

// lowWatermark returns the lowest log start among the replicas that are running.
func (l *leadership) lowWatermark(ownStart int64, s situation) int64 {
	lowest := ownStart
	for _, f := range l.followers {
		if broker := s.image.Broker(f.id); broker != nil && !broker.Fenced && !broker.IsOffline(s.id) {
			lowest = min(lowest, f.start)
		}
	}
	return lowest
}

// removalLimit returns the offset below which every assigned replica, running or
// not, has compacted. Only there may tombstones and markers be removed.
func (l *leadership) removalLimit(ownCleaned int64) int64 {
	if len(l.followers) == 0 {
		return math.MaxInt64
	}
	lowest := ownCleaned
	for _, f := range l.followers {
		lowest = min(lowest, f.cleaned)
	}
	return lowest
}

// nearest returns the in-sync follower that a consumer in the rack should read
// the offset from, or unknown if it should stay with the leader.
func (l *leadership) nearest(rack string, offset int64, image *metadata.Image) int32 {
	inRack := func(id int32) bool {
		broker := image.Broker(id)
		return broker.IsActive() && broker.Rack == rack
	}
	if inRack(l.state.Leader) {
		return unknown
	}
	best := progress{id: unknown, end: unknown}
	for _, f := range l.followers {
		if f.end > best.end && f.start <= offset && offset <= f.end && l.inISR(f.id) && inRack(f.id) {
			best = f
		}
	}
	return best.id
}

func (f *progress) isCaughtUp(s situation) bool {
	return f.end >= s.end || s.now-f.caughtUpAt <= s.lagMax
}

// isJoining reports whether a follower outside the ISR is a fetch away from it.
func (f *progress) isJoining(s situation) bool {
	return s.now-f.caughtUpAt <= min(joinPatience, s.lagMax) && f.isEligible(s)
}

// isEligible reports whether the process that fetched is the registered, active one, and can write.
func (f *progress) isEligible(s situation) bool {
	broker := s.image.Broker(f.id)
	return !f.unwritable && broker.IsActive() && !broker.IsOffline(s.id) &&
		(f.brokerEpoch == unknown || f.brokerEpoch == broker.Epoch)
}
