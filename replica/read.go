package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage"
)

// The replica ids of senders that are not replicas.
const (
	Consumer          int32 = -1
	DebuggingConsumer int32 = -2 // may ask any replica
)

// ReadRequest is one partition of a Fetch.
type ReadRequest struct {
	Offset     int64
	MaxBytes   int
	AtLeastOne bool
	Isolation  storage.Isolation // for consumers; followers read to the end

	CurrentLeaderEpoch int32 // -1 skips the check
	LastFetchedEpoch   int32 // -1 skips the search for divergence

	ReplicaID  int32
	LeaderOnly bool   // a consumer too old to be served by a follower
	Rack       string // a consumer's

	// What a follower says about itself.
	ReplicaEpoch     int64
	FollowerLogStart int64
	Follower         FollowerState
	// Arrival numbers followers' fetches in the order in which they reached this broker.
	Arrival uint64
}

// EpochEnd is a leader epoch and the offset after its last record.
type EpochEnd struct {
	Epoch int32
	End   int64
}

// ReadResult answers a ReadRequest. The caller releases its Region.
type ReadResult struct {
	storage.Read
	// Diverging is set, in place of records, if the sender's log has parted from this one.
	Diverging *EpochEnd
	// PreferredReplica is the follower that a consumer should go to, or -1.
	PreferredReplica int32
	// Recheck asks for another Read in the next fetch, even if nothing changes.
	Recheck bool
	// Claim is set, with an error too, if the answer would make a consumer leave
	// its position. It must be confirmed before it is sent.
	Claim *Claim

	// News says that a follower has something to learn besides records: a high
	// watermark, a log start or a removal limit.
	News bool
	// RemovalLimit is for followers; see Tags.
	RemovalLimit int64
}

// Read serves a consumer or a follower. A follower's Read also records its progress.
func (p *Partition) Read(request ReadRequest) (ReadResult, error) {
	plan, err := p.planRead(&request)
	if plan.changed {
		p.notify()
	}
	result := plan.result
	if err == nil && plan.readRecords {
		result, err = p.readRecords(&request, &plan)
	}
	isConsumer := request.ReplicaID < 0 && request.ReplicaID != DebuggingConsumer
	if !isConsumer || result.Diverging == nil && !errors.Is(err, kerr.OffsetOutOfRange) {
		return result, err
	}
	result.Claim = plan.claim(p, request.Offset, result.Diverging != nil)
	return result, err
}

// claim returns what must be confirmed before a consumer is moved from an offset, if anything.
func (plan *readPlan) claim(p *Partition, offset int64, diverges bool) *Claim {
	claim, own := &Claim{Partition: p, LeaderEpoch: plan.leaderEpoch}, plan.result.Offsets
	switch {
	case plan.leads:
	case offset < own.Start:
		return nil // a follower knows what has been deleted, though not what exists
	case offset > own.End && !diverges:
		claim.leaderEndsBelow = offset
	default:
		claim.leaderEndsBelow = own.HighWatermark + 1 // it compared epochs, so it must have the whole log
	}
	return claim
}

func (p *Partition) readRecords(request *ReadRequest, plan *readPlan) (result ReadResult, err error) {
	result = plan.result
	result.Read, err = p.log().Read(request.Offset, storage.ReadOptions{
		MaxBytes: request.MaxBytes, AtLeastOne: request.AtLeastOne, Isolation: request.Isolation,
	})
	if err != nil {
		return ReadResult{PreferredReplica: unknown}, p.checkLog(err)
	}
	if request.ReplicaID < 0 {
		return result, nil
	}
	// Consumers read committed records, which outlast a change of leader. The
	// tail that a follower reads may have been replaced since the checks.
	if err := p.checkEpochUnchanged(plan.leaderEpoch); err != nil {
		result.Region.Release()
		return ReadResult{PreferredReplica: unknown}, err
	}
	if plan.throttled {
		p.manager.leaderThrottle.spend(result.Region.Size, p.manager.now())
	}
	result.News = request.lacks(&result)
	return result, nil
}

// readPlan is what the checks under the lock decided.
type readPlan struct {
	result      ReadResult
	readRecords bool
	throttled   bool // the bytes count against the leader's replication throttle
	changed     bool
	leads       bool
	leaderEpoch int32
}

func (p *Partition) planRead(request *ReadRequest) (readPlan, error) {
	plan := readPlan{result: ReadResult{PreferredReplica: unknown}}
	p.mu.Lock()
	defer p.mu.Unlock()
	isFollower := request.ReplicaID >= 0
	// Unlike other requests, a fetch takes every negative epoch for none.
	if err := p.checkLocked(max(request.CurrentLeaderEpoch, unknown), isFollower || request.LeaderOnly); err != nil {
		return plan, err
	}
	plan.leads, plan.leaderEpoch, plan.result.Offsets = p.leading != nil, p.state.LeaderEpoch, p.log().Offsets()
	var err error
	if isFollower {
		err = p.planFollowerReadLocked(request, &plan)
	} else {
		err = p.planConsumerReadLocked(request, &plan)
	}
	return plan, err
}

func (p *Partition) planConsumerReadLocked(request *ReadRequest, plan *readPlan) (err error) {
	result := &plan.result
	isFollowing := p.leading == nil && request.ReplicaID != DebuggingConsumer
	if isFollowing && p.log().UnbrokenOffsets().End < result.Offsets.End {
		return p.notLeaderLocked() // a repair has left a gap, where the leader has records
	}
	if isFollowing && p.diskWork != nil {
		return nil // a read would wait for the disk, and hold up the request's other partitions
	}
	if p.manager.options.RackAwareFetch && request.Rack != "" && p.leading != nil && !request.LeaderOnly {
		result.PreferredReplica = p.leading.preferredReadReplica(request.Rack, request.Offset, p.manager.image.Load())
		if result.PreferredReplica != unknown {
			return nil
		}
	}
	if request.Offset >= result.Offsets.Start {
		result.Diverging, err = p.divergingEpochLocked(request)
	}
	plan.readRecords = result.Diverging == nil
	return err
}

func (p *Partition) planFollowerReadLocked(request *ReadRequest, plan *readPlan) error {
	follower, err := p.followerLocked(request)
	if err != nil {
		return err
	}
	result := &plan.result
	if request.Offset < result.Offsets.Start {
		result.News = true // the log start tells it where to begin again
		return nil
	}
	if result.Diverging, err = p.divergingEpochLocked(request); err != nil || result.Diverging != nil {
		return err
	}
	if request.Offset > result.Offsets.End {
		// It has no record to compare epochs by, yet starts beyond this log.
		result.Diverging = &EpochEnd{Epoch: p.state.LeaderEpoch, End: result.Offsets.End}
		return nil
	}

	plan.changed = p.recordFetchLocked(follower, request)
	inSync := p.leading.inISR(request.ReplicaID)
	result.Offsets, result.RemovalLimit, result.Recheck = p.log().Offsets(), p.removalLimit, !inSync
	plan.throttled = p.settings.leaderThrottled.has(p.id.Partition)
	switch {
	case p.leading.inMaximalISR(follower.id) || follower.isJoining(p.situationLocked()):
		plan.readRecords = true // writes wait for it
	case follower.unwritable:
		result.News = request.lacks(result) // a new log start may be what frees its disk
	default:
		plan.readRecords = !plan.throttled || p.manager.leaderThrottle.delay(p.manager.now()) == 0
	}
	request.Isolation = storage.ToEnd
	return nil
}

func (p *Partition) followerLocked(request *ReadRequest) (*replicaState, error) {
	follower := p.leading.follower(request.ReplicaID)
	switch {
	case follower == nil:
		kind := kerr.NotLeaderForPartition
		if request.CurrentLeaderEpoch >= 0 {
			kind = kerr.UnknownLeaderEpoch // it may know of a reassignment that this broker does not
		}
		return nil, protocol.Errorf(kind, "broker %d is not a follower of %s", request.ReplicaID, p.name)
	case request.ReplicaEpoch != unknown && request.ReplicaEpoch < follower.brokerEpoch:
		return nil, protocol.Errorf(kerr.NotLeaderForPartition,
			"the fetch comes from an earlier process of broker %d: its epoch is %d, not %d",
			request.ReplicaID, request.ReplicaEpoch, follower.brokerEpoch)
	}
	return follower, nil
}

// recordFetchLocked takes in a follower's progress and reports whether watchers
// have something to see.
func (p *Partition) recordFetchLocked(follower *replicaState, request *ReadRequest) (changed bool) {
	// A replica that has moved to another disk has another fetcher, and the last fetch of the old
	// one may still wait here. If both counted, each would undo the other's report and wake it.
	if request.Arrival < follower.arrival && request.ReplicaEpoch == follower.brokerEpoch {
		return false
	}
	follower.arrival = request.Arrival
	report := fetchReport{
		brokerEpoch: request.ReplicaEpoch, end: request.Offset, start: request.FollowerLogStart,
		cleaned: request.Follower.CleanedOffset, unwritable: request.Follower.Unwritable,
	}
	startMoved, cleanedMoved := report.start != follower.start, report.cleaned != follower.cleaned
	s := p.situationLocked()
	p.manager.alterPartition.submit(p, p.leading.updateFollowerFetchState(follower, report, s))
	if cleanedMoved {
		return p.updateLeaderOffsetsLocked() || startMoved
	}
	return p.maybeIncrementHighWatermarkLocked(s) || startMoved
}

func (p *Partition) checkEpochUnchanged(leaderEpoch int32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkLocked(leaderEpoch, true)
}

// lacks reports whether a follower would change its state on seeing result.
// It can adopt no high watermark beyond its own end.
func (r *ReadRequest) lacks(result *ReadResult) bool {
	return min(result.Offsets.HighWatermark, r.Offset) > r.Follower.HighWatermark ||
		r.FollowerLogStart >= 0 && result.Offsets.Start > r.FollowerLogStart ||
		result.RemovalLimit != r.Follower.RemovalLimit
}
