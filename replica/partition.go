package replica

import (
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Partition is this broker's replica of one partition. It is safe for
// concurrent use, and stays safe to call after the replica has been removed.
type Partition struct {
	manager *Manager
	id      protocol.PartitionID
	name    protocol.TopicPartition
	log     *storage.Log // nil only if failure was set from the start

	// mu makes a role check and the write that it permits one step. It is never
	// held across an fsync that flush.messages asks for, or a read of records.
	mu       sync.Mutex
	state    *metadata.Partition
	settings *topicSettings
	failure  error       // why it serves nothing any more: offline or removed
	leading  *leadership // set while it leads
	fetcher  *fetcher    // set while it follows
	waiters  []commitWaiter

	removalLimit int64
	ranShort     bool // its failure will pass
	monitored    bool // it is with the Manager's monitor
	awaitsJoiner bool // it is with the Manager's joinMonitor

	watchMu  sync.Mutex
	watchers []Watcher
}

// Watcher learns that a partition's end, high watermark, last stable offset, log
// start, leadership or ISR may have changed, or that it was removed.
type Watcher interface {
	// Notify must not block, and must not call Watch or Unwatch or wait for
	// anything that does.
	Notify()
}

// Watch notifies w of changes until Unwatch.
func (p *Partition) Watch(w Watcher) {
	p.watchMu.Lock()
	defer p.watchMu.Unlock()
	p.watchers = append(p.watchers, w)
}

// Unwatch undoes one Watch.
func (p *Partition) Unwatch(w Watcher) {
	p.watchMu.Lock()
	defer p.watchMu.Unlock()
	if at := slices.Index(p.watchers, w); at >= 0 {
		last := len(p.watchers) - 1
		p.watchers[at], p.watchers[last] = p.watchers[last], nil
		p.watchers = p.watchers[:last]
	}
}

func (p *Partition) notify() {
	p.watchMu.Lock()
	defer p.watchMu.Unlock()
	for _, w := range p.watchers {
		w.Notify()
	}
}

// assume takes on the role that metadata gives the replica.
func (p *Partition) assume(state *metadata.Partition, settings *topicSettings, leader *fetcher) {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.state
	p.state = state
	if p.failure != nil {
		return
	}
	if p.settings != settings {
		p.settings = settings
		p.log.SetConfig(settings.log)
	}
	if state.Leader == p.manager.options.NodeID {
		p.followLocked(nil)
		p.leadLocked()
		return
	}
	p.resignLocked(p.notLeaderLocked)
	if previous == nil || previous.LeaderEpoch != state.LeaderEpoch || !slices.Equal(previous.Replicas, state.Replicas) {
		p.setRemovalLimitLocked(0) // until the leader says how far the present replicas are
	}
	p.followLocked(leader)
}

func (p *Partition) leadLocked() {
	now := p.manager.now()
	if p.leading != nil && p.leading.state.LeaderEpoch == p.state.LeaderEpoch {
		p.leading.update(p.state, p.settings.minISR, p.leading.epochStart, now)
		p.settleLocked()
		return
	}
	epochStart, err := p.log.BeginEpoch(p.state.LeaderEpoch)
	if err == nil {
		err = p.log.AcceptRepair(p.state.LeaderEpoch)
	}
	if err != nil {
		p.failLocked(err)
		return
	}
	if p.leading == nil {
		p.leading = newLeadership(p.state, p.settings.minISR, epochStart, now)
	} else {
		p.leading.update(p.state, p.settings.minISR, epochStart, now)
	}
	p.settleLocked()
}

// resignLocked ends leadership, if any, and fails the writes that wait on it.
func (p *Partition) resignLocked(reason func() error) {
	for _, waiter := range p.waiters {
		waiter.done <- reason()
	}
	p.leading, p.waiters = nil, nil
}

// followLocked moves the replica to a fetcher, or to none.
func (p *Partition) followLocked(leader *fetcher) {
	if p.fetcher != nil && p.fetcher != leader {
		p.fetcher.touch(p.id)
	}
	p.fetcher = leader
	if leader != nil {
		leader.touch(p.id)
	}
}

// retire makes every call fail from now on.
func (p *Partition) retire(reason error) {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireLocked(reason)
}

func (p *Partition) retireLocked(reason error) {
	p.failure = reason
	p.resignLocked(func() error { return reason })
	p.followLocked(nil)
}

// failLocked takes the replica offline and has the controller told.
func (p *Partition) failLocked(cause error) {
	if p.failure != nil {
		return
	}
	// Storage has logged the cause, once for a whole directory.
	p.manager.options.Logger.Debug("replica is offline", zap.Stringer("partition", p.name), zap.Error(cause))
	p.retireLocked(protocol.Errorf(kerr.KafkaStorageError,
		"the replica of %s on broker %d is offline: %s", p.name, p.manager.options.NodeID, *protocol.Message(cause)))
	p.manager.markOffline(p.id)
	p.noteFailureLocked(cause)
}

// checkLog takes the replica offline if err came from a log that has failed for
// good. It returns err.
func (p *Partition) checkLog(err error) error {
	if err != nil && p.log != nil && p.log.Err() != nil {
		p.logChanged()
	}
	return err
}

// logChanged reacts to what the log did by itself: retention, compaction, a sync, failure.
func (p *Partition) logChanged() {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch err := p.log.Err(); {
	case err != nil:
		p.failLocked(err)
	case p.leading != nil:
		p.settleLocked()
	case p.fetcher != nil:
		p.fetcher.touch(p.id)
	}
}

func (p *Partition) situationLocked() situation {
	// The durable end is read first so that it cannot exceed the end.
	durableEnd := p.log.DurableEnd()
	offsets := p.log.Offsets()
	return situation{
		now: p.manager.now(), lagMax: p.manager.options.ReplicaLagMax, image: p.manager.image.Load(), id: p.id,
		end: offsets.End, durableEnd: durableEnd, highWatermark: offsets.HighWatermark,
	}
}

// settleLocked draws every consequence of the leader's present state, and
// reports whether watchers have something to see.
func (p *Partition) settleLocked() (changed bool) {
	limit := p.leading.removalLimit(p.log.CleanedOffset())
	changed = p.setRemovalLimitLocked(limit) && limit != math.MaxInt64
	return p.advanceLocked(p.situationLocked()) || changed
}

// advanceLocked moves the high watermark if it can move, and reports whether it did.
func (p *Partition) advanceLocked(s situation) (moved bool) {
	if next := p.leading.highWatermark(s); next > s.highWatermark {
		p.log.SetHighWatermark(next)
		p.releaseWaitersLocked(next)
		moved = true
	}
	if !p.monitored && p.leading.hasDeadline(s) {
		p.monitored = true
		p.manager.monitor.add(p)
	}
	if !p.awaitsJoiner && p.leading.awaitsJoiner(s) {
		p.awaitsJoiner = true
		p.manager.joinMonitor.add(p)
	}
	return moved
}

func (p *Partition) setRemovalLimitLocked(limit int64) (changed bool) {
	if limit == p.removalLimit {
		return false
	}
	p.removalLimit = limit
	p.log.SetRemovalLimit(limit)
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
			"broker %d knows %s only up to leader epoch %d, not %d", p.manager.options.NodeID, p.name, p.state.LeaderEpoch, currentEpoch)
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
