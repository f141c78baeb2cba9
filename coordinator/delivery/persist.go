package delivery

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// This file is a share partition's dealings with the share coordinator.
//
// Changes take effect in memory at once, and are stored by one write at a time that
// carries all made so far. Nothing is rolled back: if a write fails, the partition
// closes, as on a change of leader, and the next fetch loads it afresh.

// newLeaderBackoff is the pause while a new leader's high watermark catches up.
const newLeaderBackoff = 50 * time.Millisecond

// stateWrite is one WriteShareGroupState. Nil stands for one that has succeeded.
type stateWrite struct {
	done chan struct{}
	err  error // set before done closes
}

func (w *stateWrite) await(ctx context.Context) error {
	if w == nil {
		return nil
	}
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readState chooses a start offset if the group has none, and stores it before
// any record goes out. A later leader that chose again could choose a later one.
func (p *sharePartition) readState() (share.State, error) {
	options := &p.service.options
	items := []share.Item{{PartitionID: p.id, State: share.State{LeaderEpoch: p.leaderEpoch}}}
	options.State.Read(p.ctx, p.group, items)
	if items[0].Err != nil || items[0].StartOffset != share.NoStartOffset {
		return items[0].State, items[0].Err
	}
	start, err := p.findStart(options.Settings(p.group).StartAt())
	if err != nil {
		return share.State{}, err
	}
	state := share.State{StateEpoch: items[0].StateEpoch, LeaderEpoch: p.leaderEpoch, StartOffset: start}
	return state, p.write(state)
}

func (p *sharePartition) findStart(timestamp int64) (int64, error) {
	for {
		offset, err := p.log.ListOffset(timestamp)
		switch {
		case errors.Is(err, kerr.OffsetNotAvailable):
			if wait.Sleep(p.ctx, newLeaderBackoff) != nil {
				return 0, err
			}
		case err == nil && offset < 0 && timestamp != Latest:
			timestamp = Latest
		default:
			return offset, err
		}
	}
}

func (p *sharePartition) write(state share.State) error {
	items := []share.Item{{PartitionID: p.id, State: state}}
	p.service.options.State.Write(p.ctx, p.group, items)
	return items[0].Err
}

// changed wakes the fetches, and returns the write that will store the records in
// flight as they are now. The caller holds p.mu, and p is open.
func (p *sharePartition) changed() *stateWrite {
	p.waiters.wake()
	p.startDeadLetters()
	if p.queued == nil {
		p.queued = &stateWrite{done: make(chan struct{})}
	}
	queued := p.queued
	if p.writing == nil {
		state := p.beginWrite()
		p.service.tasks.Go(func() { p.writeAll(state) })
	}
	return queued
}

// lastWrite returns the outstanding write that stores the latest change, or nil. The caller holds p.mu.
func (p *sharePartition) lastWrite() *stateWrite { return cmp.Or(p.queued, p.writing) }

// beginWrite makes the queued write the one under way. The caller holds p.mu.
func (p *sharePartition) beginWrite() share.State {
	p.writing, p.queued = p.queued, nil
	return share.State{
		StateEpoch: p.stateEpoch, LeaderEpoch: p.leaderEpoch,
		StartOffset: p.inFlight.startOffset, Batches: p.inFlight.stateBatches(),
	}
}

// writeAll writes until no change is queued.
func (p *sharePartition) writeAll(state share.State) {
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
func (p *sharePartition) fail(err error) {
	switch protocol.Code(err) {
	case kerr.FencedLeaderEpoch.Code, kerr.FencedStateEpoch.Code, kerr.UnknownLeaderEpoch.Code:
		err = protocol.Errorf(kerr.NotLeaderForPartition, "%s", *protocol.Message(err))
	case kerr.InvalidRequest.Code:
		err = protocol.Errorf(kerr.UnknownServerError, "%s", *protocol.Message(err))
	case kerr.CoordinatorNotAvailable.Code:
		if !p.isClosed() {
			p.service.options.Logger.Warn("cannot reach a share group's state; its locks on the partition are dropped",
				zap.String("group", p.group), zap.Stringer("topic_id", p.id.Topic),
				zap.Int32("partition", p.id.Partition), zap.Error(err))
		}
	}
	p.close(err)
}
