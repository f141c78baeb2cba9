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

// replicaState is what a leader knows of one follower in the current leader epoch.
type replicaState struct {
	id          int32
	brokerEpoch int64
	end         int64
	start       int64
	cleaned     int64
	unwritable  bool
	arrival     uint64 // of the fetch that told all this

	caughtUpAt       instant // the last time at which it had everything the leader had
	fetchedAt        instant
	leaderEndAtFetch int64
}

// fetchReport is what a follower tells its leader by fetching.
type fetchReport struct {
	brokerEpoch, end, start, cleaned int64
	unwritable                       bool
}

// leadership holds a partition leader's view of its followers, and decides from
// it. It does no I/O and reads no clock. Its partition's lock guards it.
//
// The committed ISR changes only through update, that is, from metadata. While a
// proposal is outstanding either ISR may be the one from which the next leader
// is elected, so the high watermark waits for their union, the maximal ISR.
type leadership struct {
	state      *metadata.Partition
	minISR     int   // capped at the replica count
	sinceEpoch int32 // the leader epoch from which this broker has led without a break
	epochStart int64

	followers    []replicaState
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
	followers := make([]replicaState, 0, len(state.Replicas)-1)
	for _, id := range state.Replicas {
		if id == state.Leader {
			continue
		}
		inSync := slices.Contains(state.ISR, id)
		f := replicaState{
			id: id, brokerEpoch: unknown, end: unknown, start: unknown, caughtUpAt: never, fetchedAt: never,
		}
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

func (l *leadership) follower(id int32) *replicaState {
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

// updateFollowerFetchState records a current-epoch fetch that did not diverge, and
// returns the proposal to admit the follower if one is due.
func (l *leadership) updateFollowerFetchState(f *replicaState, report fetchReport, s situation) *proposal {
	switch {
	case report.end >= s.end:
		f.caughtUpAt = s.now
	case report.end >= f.leaderEndAtFetch:
		// Under steady writes a follower is always one fetch behind.
		f.caughtUpAt = max(f.caughtUpAt, f.fetchedAt)
	}
	f.brokerEpoch, f.end, f.start, f.cleaned = report.brokerEpoch, report.end, report.start, report.cleaned
	f.unwritable, f.fetchedAt, f.leaderEndAtFetch = report.unwritable, s.now, s.end
	return l.maybeExpandISR(f, s)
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

// preferredReadReplica returns the in-sync follower that a consumer in the rack should read
// the offset from (KIP-392), or unknown if it should stay with the leader.
func (l *leadership) preferredReadReplica(rack string, offset int64, image *metadata.Image) int32 {
	inRack := func(id int32) bool {
		broker := image.Broker(id)
		return broker.IsActive() && broker.Rack == rack
	}
	if inRack(l.state.Leader) {
		return unknown
	}
	best := replicaState{id: unknown, end: unknown}
	for _, f := range l.followers {
		if f.end > best.end && f.start <= offset && offset <= f.end && l.inISR(f.id) && inRack(f.id) {
			best = f
		}
	}
	return best.id
}
