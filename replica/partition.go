package replica

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Partition is this broker's replica of one partition. It is safe for
// concurrent use, and stays safe to call after the replica has been removed.
//
// A method whose name ends in Locked is called with mu held. The others are called without.
type Partition struct {
	manager *Manager
	id      protocol.PartitionID
	name    protocol.TopicPartition

	// openLog is set under mu: when the replica opens, and when its log has moved to another disk.
	openLog atomic.Pointer[storage.Log]
	watchers

	// mu guards all the fields below it: the role, and what a leader knows of its followers.
	// It makes a check of the role and the write that this permits one step, so it is held
	// across a write to the page cache. It is never held across a sync (see
	// waitForDiskLocked) or a read of records. It comes before the package's other mutexes.
	mu       sync.Mutex
	state    *metadata.Partition // leader, epochs and ISR, as committed
	settings *topicSettings
	failure  error          // why it serves nothing: not open yet, offline or removed
	leading  *leadership    // set while it leads
	waiters  []commitWaiter // acks=all writes above the high watermark
	fetcher  *fetcher       // set while it follows
	diskWork chan struct{}  // set during waitForDiskLocked or a move's pause, and closed at the end

	removalLimit   int64 // as last given to the log
	isPrepared     bool  // Log.Prepare has succeeded, and no append has failed since
	isLeaderQueued bool  // makeLeaderAfterDiskWork is queued or running
	hitShortage    bool  // its failure will pass
	inLagMonitor   bool
	inJoinMonitor  bool

	// isDormant is cleared under mu, for good, and read without it (dormant.go).
	isDormant atomic.Bool
}

func newPartition(m *Manager, id protocol.PartitionID, topic string) *Partition {
	name := protocol.TopicPartition{Topic: topic, Partition: id.Partition}
	return &Partition{manager: m, id: id, name: name, failure: errOpening}
}

// log may be used if isOpen, or once failure was seen to be nil.
func (p *Partition) log() *storage.Log { return p.openLog.Load() }

func (p *Partition) isOpen() bool { return p.log() != nil }

// waitForDiskLocked releases mu for a change to the log that syncs, such as a truncation,
// so that a slow disk holds up neither metadata nor requests. The replica is not leading.
// Until the work is over it neither begins to lead nor fetches, so nothing else writes to
// the log. Its role may have changed by then, and the caller has to look again.
func (p *Partition) waitForDiskLocked(work func() error) error {
	fetcher := p.fetcher
	p.diskWork = make(chan struct{})
	p.expectWriteLocked()
	p.mu.Unlock()
	err := work()
	p.mu.Lock()
	p.endDiskWorkLocked(fetcher)
	return err
}

// endDiskWorkLocked has the replica's fetcher look at it again, unless that is the one that did the work.
func (p *Partition) endDiskWorkLocked(doneBy *fetcher) {
	close(p.diskWork)
	p.diskWork = nil
	if p.fetcher != nil && p.fetcher != doneBy {
		p.fetcher.touch(p.id) // it was turned away meanwhile
	}
}

// checkLog takes the replica offline if err came from a log that has failed for
// good. It returns err.
func (p *Partition) checkLog(err error) error {
	if err != nil && p.isOpen() && p.log().Err() != nil {
		p.logChanged()
	}
	return err
}

// logChanged reacts to what the log did by itself: retention, compaction, a sync, failure.
func (p *Partition) logChanged() {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch err := p.log().Err(); {
	case err != nil:
		p.failLocked(err)
	case p.leading != nil:
		p.updateLeaderOffsetsLocked()
	case p.fetcher != nil:
		p.fetcher.touch(p.id)
	}
}

func (p *Partition) situationLocked() situation {
	// The durable end is read first so that it cannot exceed the end.
	durableEnd := p.log().DurableEnd()
	offsets := p.log().Offsets()
	return situation{
		now: p.manager.now(), lagMax: p.manager.options.ReplicaLagMax, image: p.manager.image.Load(), id: p.id,
		end: offsets.End, durableEnd: durableEnd, highWatermark: offsets.HighWatermark,
	}
}

func (p *Partition) setRemovalLimitLocked(limit int64) (changed bool) {
	if limit == p.removalLimit {
		return false
	}
	p.removalLimit = limit
	p.log().SetRemovalLimit(limit)
	return true
}

// checkLocked returns why a request cannot be served here, if it cannot.
// currentEpoch is the leader epoch that the sender knows, or -1 for none.
func (p *Partition) checkLocked(currentEpoch int32, leaderOnly bool) error {
	switch {
	case p.failure != nil:
		return p.failure
	case p.state == nil:
		return errNotHosted
	case currentEpoch != unknown && currentEpoch < p.state.LeaderEpoch:
		return protocol.Errorf(kerr.FencedLeaderEpoch,
			"leader epoch %d of %s has been succeeded by %d", currentEpoch, p.name, p.state.LeaderEpoch)
	case currentEpoch > p.state.LeaderEpoch:
		return protocol.Errorf(kerr.UnknownLeaderEpoch,
			"broker %d knows %s only up to leader epoch %d, not %d",
			p.manager.options.NodeID, p.name, p.state.LeaderEpoch, currentEpoch)
	case leaderOnly && p.leading == nil:
		return p.notLeaderLocked()
	}
	return nil
}

func (p *Partition) checkLeader() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkLocked(unknown, true)
}

func (p *Partition) notLeaderLocked() error {
	return protocol.Errorf(kerr.NotLeaderForPartition, "broker %d does not lead %s", p.manager.options.NodeID, p.name)
}
