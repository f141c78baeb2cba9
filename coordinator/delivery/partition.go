package delivery

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
)

// sharePartition is one group's records in flight in one partition, for one leader
// epoch. Its methods take mu themselves, unless they say that the caller holds it.
type sharePartition struct {
	service     *Service
	group       string
	id          protocol.PartitionID
	leaderEpoch int32
	log         Log
	ctx         context.Context // ends on close
	cancel      context.CancelFunc
	waiters     waiters

	// mu guards the fields below. A fetch holds it while it reads the log.
	mu         sync.Mutex
	err        error // why it closed
	isLoaded   bool
	stateEpoch int32
	inFlight   inFlight
	lockTimer  *time.Timer
	unwatch    func()
	writing    *stateWrite // under way, or nil
	queued     *stateWrite // for the changes made since that began, or nil
	hasSender  bool        // a deadLetterSender is running

	lastFetchBytes int
}

// openPartition starts to read the partition's state. The caller holds s.mu, and s
// has not closed.
func (s *Service) openPartition(group string, id protocol.PartitionID, leaderEpoch int32, log Log) *sharePartition {
	p := &sharePartition{service: s, group: group, id: id, leaderEpoch: leaderEpoch, log: log}
	p.ctx, p.cancel = context.WithCancel(s.ctx)
	p.unwatch = log.Watch(p.waiters.wake)
	s.tasks.Go(func() {
		state, err := p.readState()
		if err != nil {
			p.fail(err)
			return
		}
		p.mu.Lock()
		p.inFlight = newInFlight(state.StartOffset, state.Batches)
		p.stateEpoch, p.isLoaded = state.StateEpoch, true
		if p.isServing() {
			p.startDeadLetters()
		}
		p.mu.Unlock()
		p.waiters.wake()
	})
	return p
}

func (p *sharePartition) isClosed() bool { return p.ctx.Err() != nil }

func (p *sharePartition) close(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return
	}
	p.err = err
	p.cancel()
	p.unwatch()
	if p.lockTimer != nil {
		p.lockTimer.Stop()
	}
	if p.queued != nil {
		p.queued.err = err
		close(p.queued.done)
		p.queued = nil
	}
	p.waiters.wake()
}

// isServing is called with p.mu held.
func (p *sharePartition) isServing() bool { return p.isLoaded && p.err == nil }

// acknowledge returns the write of all changes so far, not only the member's:
// it may have acknowledged records that another member finished a moment ago.
func (p *sharePartition) acknowledge(member string, batches []ackBatch, settings *Settings) (*stateWrite, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
		return nil, p.err
	case !p.isLoaded:
		return nil, errNotHeld(batches[0].FirstOffset)
	}
	if err := p.inFlight.acknowledge(member, batches, time.Now(), settings); err != nil {
		return nil, err
	}
	p.setLockTimer()
	return p.changed(), nil
}

// releaseMember ends a member's locks, and returns the last write that is outstanding.
func (p *sharePartition) releaseMember(member string, settings *Settings) *stateWrite {
	p.mu.Lock()
	defer p.mu.Unlock()
	isHeld := func(b *inFlightBatch) bool { return b.member == member }
	if p.isServing() && p.inFlight.releaseIf(settings, isHeld) {
		p.setLockTimer()
		return p.changed()
	}
	return p.lastWrite()
}

// revalidate writes the state although nothing has changed, to learn if it was fenced.
func (p *sharePartition) revalidate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isServing() {
		p.changed()
	}
}

// setLockTimer aims the one timer at the lock that ends first. The caller holds p.mu.
func (p *sharePartition) setLockTimer() {
	switch deadline := p.inFlight.nextDeadline(); {
	case deadline.IsZero() && p.lockTimer != nil:
		p.lockTimer.Stop()
	case deadline.IsZero():
	case p.lockTimer == nil:
		p.lockTimer = time.AfterFunc(time.Until(deadline), p.expireLocks)
	default:
		p.lockTimer.Reset(time.Until(deadline))
	}
}

func (p *sharePartition) expireLocks() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isServing() {
		return
	}
	now, settings := time.Now(), p.service.options.Settings(p.group)
	if p.inFlight.releaseIf(&settings, func(b *inFlightBatch) bool { return !now.Before(b.deadline) }) {
		p.changed()
	}
	p.setLockTimer()
}
