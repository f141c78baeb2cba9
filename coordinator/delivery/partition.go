package delivery

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// newLeaderBackoff is the pause while a new leader's high watermark catches up.
const newLeaderBackoff = 50 * time.Millisecond

// partition is one group's window on one partition, for one leader epoch.
//
// Changes take effect in memory at once, and are stored by one write at a time
// that carries all made so far. Nothing is rolled back: if a write fails, the
// partition closes, as on a change of leader, and the next fetch loads it afresh.
type partition struct {
	service     *Service
	group       string
	id          protocol.PartitionID
	leaderEpoch int32
	log         Log
	ctx         context.Context // ends on close
	cancel      context.CancelFunc
	waiters     waiters

	mu         sync.Mutex
	err        error // why it closed
	isLoaded   bool
	stateEpoch int32
	window     window
	lockTimer  *time.Timer
	unwatch    func()
	writing    *receipt // for the write under way
	queued     *receipt // for the changes made since that began
}

// receipt is the outcome of one write. Nil stands for success.
type receipt struct {
	done chan struct{}
	err  error
}

func (r *receipt) wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// openPartition is called with s.mu held, before s has closed.
func (s *Service) openPartition(group string, id protocol.PartitionID, leaderEpoch int32, log Log) *partition {
	p := &partition{service: s, group: group, id: id, leaderEpoch: leaderEpoch, log: log}
	p.ctx, p.cancel = context.WithCancel(s.ctx)
	p.unwatch = log.Watch(p.waiters.wake)
	s.tasks.Go(func() {
		state, err := p.readState()
		if err != nil {
			p.fail(err)
			return
		}
		p.mu.Lock()
		p.window, p.stateEpoch, p.isLoaded = newWindow(state.StartOffset, state.Ranges), state.StateEpoch, true
		p.mu.Unlock()
		p.waiters.wake()
	})
	return p
}

// readState chooses a start if the group has none, and stores it before any
// record goes out. A later leader that chose again could choose a later one.
func (p *partition) readState() (share.State, error) {
	options := &p.service.options
	items := []share.Item{{PartitionID: p.id, State: share.State{LeaderEpoch: p.leaderEpoch}}}
	if options.State.Read(p.ctx, p.group, items); items[0].Err != nil || items[0].StartOffset != share.NoStartOffset {
		return items[0].State, items[0].Err
	}
	start, err := p.findStart(options.Settings(p.group).StartAt())
	if err != nil {
		return share.State{}, err
	}
	state := share.State{StateEpoch: items[0].StateEpoch, LeaderEpoch: p.leaderEpoch, StartOffset: start}
	return state, p.write(state)
}

func (p *partition) findStart(timestamp int64) (int64, error) {
	for {
		offset, err := p.log.ListOffset(timestamp)
		switch {
		case errors.Is(err, kerr.OffsetNotAvailable):
			select {
			case <-time.After(newLeaderBackoff):
			case <-p.ctx.Done():
				return 0, err
			}
		case err == nil && offset < 0 && timestamp != Latest:
			timestamp = Latest
		default:
			return offset, err
		}
	}
}

func (p *partition) write(state share.State) error {
	items := []share.Item{{PartitionID: p.id, State: state}}
	p.service.options.State.Write(p.ctx, p.group, items)
	return items[0].Err
}

// changed wakes the fetches and starts to store the window. The caller holds
// p.mu, and p is open.
func (p *partition) changed() *receipt {
	p.waiters.wake()
	if p.queued == nil {
		p.queued = &receipt{done: make(chan struct{})}
	}
	queued := p.queued
	if p.writing == nil {
		state := p.beginWrite()
		p.service.tasks.Go(func() { p.writeAll(state) })
	}
	return queued
}

func (p *partition) beginWrite() share.State {
	p.writing, p.queued = p.queued, nil
	return share.State{StateEpoch: p.stateEpoch, LeaderEpoch: p.leaderEpoch, StartOffset: p.window.start, Ranges: p.window.durable()}
}

// writeAll writes until no change is queued.
func (p *partition) writeAll(state share.State) {
	for more := true; more; {
		err := p.write(state)
		if err != nil {
			p.fail(err)
		}
		p.mu.Lock()
		if err != nil {
			p.writing.err = p.err
		}
		close(p.writing.done)
		p.writing = nil
		if more = p.queued != nil; more {
			state = p.beginWrite()
		}
		p.mu.Unlock()
	}
}

// fail closes the partition with the error that its clients are to see.
func (p *partition) fail(err error) {
	switch protocol.Code(err) {
	case kerr.FencedLeaderEpoch.Code, kerr.FencedStateEpoch.Code, kerr.UnknownLeaderEpoch.Code:
		err = protocol.Errorf(kerr.NotLeaderForPartition, "%s", *protocol.Message(err))
	case kerr.InvalidRequest.Code:
		err = protocol.Errorf(kerr.UnknownServerError, "%s", *protocol.Message(err))
	case kerr.CoordinatorNotAvailable.Code:
		if !p.isClosed() {
			p.service.options.Logger.Warn("cannot reach a share group's state; its locks on the partition are dropped",
				zap.String("group", p.group), zap.Stringer("topic_id", p.id.Topic), zap.Int32("partition", p.id.Partition), zap.Error(err))
		}
	}
	p.close(err)
}

func (p *partition) isClosed() bool { return p.ctx.Err() != nil }

func (p *partition) close(err error) {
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

func (p *partition) isServing() bool { return p.isLoaded && p.err == nil }

// acknowledge returns a receipt for all changes so far, not only the member's:
// it may have acknowledged records that another member finished a moment ago.
func (p *partition) acknowledge(member string, batches []ackBatch, settings *Settings) (*receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
		return nil, p.err
	case !p.isLoaded:
		return nil, errNotHeld(batches[0].FirstOffset)
	}
	if err := p.window.acknowledge(member, batches, time.Now(), settings); err != nil {
		return nil, err
	}
	p.setLockTimer()
	return p.changed(), nil
}

func (p *partition) releaseMember(member string, settings *Settings) *receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isServing() && p.window.releaseIf(settings.DeliveryLimit, func(s *span) bool { return s.member == member }) {
		p.setLockTimer()
		return p.changed()
	}
	if p.queued != nil {
		return p.queued
	}
	return p.writing
}

func (p *partition) revalidate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isServing() {
		p.changed()
	}
}

// setLockTimer is called with p.mu held.
func (p *partition) setLockTimer() {
	switch deadline := p.window.nextDeadline(); {
	case deadline.IsZero() && p.lockTimer != nil:
		p.lockTimer.Stop()
	case deadline.IsZero():
	case p.lockTimer == nil:
		p.lockTimer = time.AfterFunc(time.Until(deadline), p.expireLocks)
	default:
		p.lockTimer.Reset(time.Until(deadline))
	}
}

func (p *partition) expireLocks() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isServing() {
		return
	}
	now, limit := time.Now(), p.service.options.Settings(p.group).DeliveryLimit
	if p.window.releaseIf(limit, func(s *span) bool { return !now.Before(s.deadline) }) {
		p.changed()
	}
	p.setLockTimer()
}

// waiters are the fetches that wait for a partition. They have a lock of their
// own because the log wakes them from under its locks.
type waiters struct {
	mu      sync.Mutex
	signals map[chan struct{}]struct{}
}

func (w *waiters) add(signal chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.signals == nil {
		w.signals = map[chan struct{}]struct{}{}
	}
	w.signals[signal] = struct{}{}
}

func (w *waiters) remove(signal chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.signals, signal)
}

func (w *waiters) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for signal := range w.signals {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
