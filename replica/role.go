package replica

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// attachLog ends the opening of a replica, unless it has been removed meanwhile.
func (p *Partition) attachLog(log *storage.Log, settings *topicSettings, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attachLogLocked(log, settings, err)
}

func (p *Partition) attachLogLocked(log *storage.Log, settings *topicSettings, err error) {
	if !errors.Is(p.failure, errOpening) {
		return
	}
	if p.failure = nil; err != nil {
		p.failLocked(err)
		return
	}
	p.settings = settings
	p.openLog.Store(log)
	log.OnChange(p.logChanged)
	log.ResumeMove(logOwner{p})
}

// applyState takes on the role that metadata gives the replica. The caller has the Manager's turn.
func (p *Partition) applyState(state *metadata.Partition, settings *topicSettings) {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isDormant.Load() && isSole(state) {
		p.state, p.settings = state, settings
		return
	}
	if p.wakeLocked(); p.failure != nil {
		return
	}
	previous := p.state
	p.state = state
	if p.settings != settings {
		p.settings = settings
		p.log().SetConfig(settings.log)
	}
	p.takeRoleLocked(previous)
}

func (p *Partition) takeRoleLocked(previous *metadata.Partition) {
	if p.state.Leader == p.manager.options.NodeID {
		p.setFetcherLocked(nil)
		p.makeLeaderLocked()
	} else {
		p.makeFollowerLocked(previous)
	}
}

// makeFollowerLocked truncates nothing: only the leader can say what has to go (truncate.go).
func (p *Partition) makeFollowerLocked(previous *metadata.Partition) {
	p.resignLocked(p.notLeaderLocked)
	isSameEpoch := previous != nil && previous.LeaderEpoch == p.state.LeaderEpoch
	if !isSameEpoch || !slices.Equal(previous.Replicas, p.state.Replicas) {
		p.setRemovalLimitLocked(0) // until the leader says how far the present replicas are
	}
	p.setFetcherLocked(p.manager.fetchers.get(p.state.Leader, p.log().DirIndex()))
}

// makeLeaderLocked begins or continues to lead. If the disk has work to do first, the
// replica answers NOT_LEADER_OR_FOLLOWER until that is done.
func (p *Partition) makeLeaderLocked() {
	if p.leading == nil && (p.diskWork != nil || p.log().IsRepaired()) {
		if !p.isLeaderQueued {
			p.isLeaderQueued = true
			p.manager.dirQueues.add(p.name, p.makeLeaderAfterDiskWork)
		}
		return
	}
	epochStart, err := p.epochStartLocked()
	if err != nil {
		p.failLocked(err)
		return
	}
	if now := p.manager.now(); p.leading == nil {
		p.leading = newLeadership(p.state, p.settings.minISR, epochStart, now)
	} else {
		p.leading.update(p.state, p.settings.minISR, epochStart, now)
	}
	p.updateLeaderOffsetsLocked()
}

// epochStartLocked returns the first offset of the present leader epoch, which it begins if it is new.
func (p *Partition) epochStartLocked() (int64, error) {
	if p.leading != nil && p.leading.state.LeaderEpoch == p.state.LeaderEpoch {
		return p.leading.epochStart, nil
	}
	return p.log().BeginEpoch(p.state.LeaderEpoch)
}

// makeLeaderAfterDiskWork runs on the queue of the log's directory.
func (p *Partition) makeLeaderAfterDiskWork() {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.failure == nil && p.leading == nil && p.state.Leader == p.manager.options.NodeID {
		switch done := p.diskWork; {
		case done != nil:
			p.mu.Unlock()
			<-done
			p.mu.Lock()
		case p.log().IsRepaired():
			p.acceptRepairLocked()
		default:
			p.makeLeaderLocked()
		}
	}
	p.isLeaderQueued = false
}

// acceptRepairLocked makes a repaired log, gaps and all, the partition's history.
func (p *Partition) acceptRepairLocked() {
	epoch := p.state.LeaderEpoch
	_, err := p.log().BeginEpoch(epoch)
	if err == nil {
		err = p.waitForDiskLocked(func() error { return p.log().AcceptRepair(epoch) })
	}
	if err != nil {
		p.failLocked(err)
	}
}

// resignLocked ends leadership, if any, and fails the writes that wait on it.
func (p *Partition) resignLocked(reason func() error) {
	for _, waiter := range p.waiters {
		waiter.done <- reason()
	}
	p.leading, p.waiters = nil, nil
}

// setFetcherLocked moves the replica to a fetcher, or to none.
func (p *Partition) setFetcherLocked(leader *fetcher) {
	if p.fetcher != nil && p.fetcher != leader {
		p.fetcher.touch(p.id)
	}
	p.fetcher = leader
	if leader != nil {
		leader.touch(p.id)
	}
}

// stop makes every call fail from now on.
func (p *Partition) stop(reason error) {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopLocked(reason)
	p.isDormant.Store(false)
}

func (p *Partition) stopLocked(reason error) {
	p.failure = reason
	p.resignLocked(func() error { return reason })
	p.setFetcherLocked(nil)
}

// failLocked takes the replica offline and has the controller told.
func (p *Partition) failLocked(cause error) {
	if p.failure != nil {
		return
	}
	// Storage has logged the cause, once for a whole directory.
	p.manager.options.Logger.Debug("replica is offline", zap.Stringer("partition", p.name), zap.Error(cause))
	p.stopLocked(protocol.Errorf(kerr.KafkaStorageError,
		"the replica of %s on broker %d is offline: %s", p.name, p.manager.options.NodeID, *protocol.Message(cause)))
	p.manager.table.setOffline(p.id, true)
	p.manager.options.OnOffline()
	p.noteFailureLocked(cause)
}
