package replica

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage"
)

// The timestamps by which ListOffsets asks for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	maxTimestampOffset  = -3
	earliestLocalOffset = -4
)

// noOffset is the answer when no record matches.
var noOffset = storage.TimedOffset{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// ListOffsetRequest is one partition of a ListOffsets request.
type ListOffsetRequest struct {
	Timestamp          int64
	Isolation          storage.Isolation // for consumers; other senders see the whole log
	CurrentLeaderEpoch int32
	ReplicaID          int32
}

// MayBeStale reports whether a leader that has been replaced could give this
// answer wrongly. A record that it finds is committed, and its log start can only be too low.
func (r ListOffsetRequest) MayBeStale(answer storage.TimedOffset) bool {
	if r.ReplicaID == DebuggingConsumer {
		return false
	}
	return r.Timestamp == latestOffset || r.Timestamp == maxTimestampOffset || r.Timestamp >= 0 && answer == noOffset
}

// Offsets returns the bounds of the replica's log, whatever its role. What follows a
// gap from a repair does not count, unless the replica has come to lead with it.
func (p *Partition) Offsets() storage.Offsets {
	if !p.isOpen() {
		return storage.Offsets{}
	}
	return p.log().UnbrokenOffsets()
}

// ListOffset finds an offset by time, or one of the log's edges.
func (p *Partition) ListOffset(request ListOffsetRequest) (storage.TimedOffset, error) {
	view, err := p.offsetView(request)
	if err != nil {
		return noOffset, err
	}
	var match storage.TimedOffset
	var found bool
	switch timestamp := request.Timestamp; {
	case timestamp == earliestOffset || timestamp == earliestLocalOffset:
		return storage.TimedOffset{Offset: view.Start, Timestamp: -1, LeaderEpoch: p.log().EpochAt(view.Start)}, nil
	case timestamp == latestOffset && view.unsure != nil:
		return noOffset, view.unsure
	case timestamp == latestOffset:
		return storage.TimedOffset{Offset: view.visibleEnd, Timestamp: -1, LeaderEpoch: view.leaderEpoch}, nil
	case timestamp == maxTimestampOffset:
		match, found, err = p.log().OffsetOfMaxTimestamp(view.End)
	case timestamp >= 0:
		match, found, err = p.log().OffsetForTime(timestamp, view.End)
	default: // the edges of tiered storage, which holds nothing
	}
	switch {
	case err != nil || !found:
		return noOffset, p.checkLog(err)
	case match.Offset >= view.visibleEnd:
		return noOffset, view.unsure
	}
	return match, nil
}

// offsetView is the log as one sender may see it.
type offsetView struct {
	storage.Offsets
	visibleEnd  int64
	leaderEpoch int32
	// unsure is set while an earlier leader may have shown a higher visible end.
	unsure error
}

func (p *Partition) offsetView(request ListOffsetRequest) (offsetView, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(request.CurrentLeaderEpoch, request.ReplicaID != DebuggingConsumer); err != nil {
		return offsetView{}, err
	}
	view := offsetView{Offsets: p.log().Offsets(), leaderEpoch: p.state.LeaderEpoch}
	if request.ReplicaID != Consumer {
		view.visibleEnd = view.End
		return view, nil
	}
	view.visibleEnd = view.HighWatermark
	if request.Isolation == storage.ToLastStable {
		view.visibleEnd = view.LastStable
	}
	if view.HighWatermark < p.leading.epochStart {
		view.unsure = protocol.Errorf(kerr.OffsetNotAvailable,
			"the new leader of %s has confirmed offsets up to %d of the %d it began with",
			p.name, view.HighWatermark, p.leading.epochStart)
	}
	return view, nil
}

// EpochEnd returns the greatest leader epoch not above the given one, and its
// end, or -1 for both.
func (p *Partition) EpochEnd(currentLeaderEpoch, epoch int32) (EpochEnd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(currentLeaderEpoch, true); err != nil {
		return EpochEnd{Epoch: -1, End: -1}, err
	}
	found, end := p.log().EpochEnd(epoch)
	return EpochEnd{Epoch: found, End: end}, nil
}

// DeleteRecords moves the leader's log start up to offset, where -1 means the
// high watermark. It returns the offset to pass to AwaitLowWatermark.
func (p *Partition) DeleteRecords(offset int64) (int64, error) {
	offset, err := p.advanceStart(offset)
	if err != nil {
		return unknown, p.checkLog(err)
	}
	p.notify()
	return offset, nil
}

func (p *Partition) advanceStart(offset int64) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaitSwitchLocked()
	if err := p.checkLocked(unknown, true); err != nil {
		return 0, err
	}
	if config := p.settings.log; config.Compact && !config.Delete {
		return 0, protocol.Errorf(kerr.PolicyViolation,
			"records of %s cannot be deleted, since its cleanup.policy lacks \"delete\"", p.name)
	}
	highWatermark := p.log().Offsets().HighWatermark
	if offset == latestOffset {
		offset = highWatermark
	}
	if offset < 0 || offset > highWatermark {
		return 0, protocol.Errorf(kerr.OffsetOutOfRange,
			"offset %d is not between 0 and %d, the high watermark of %s", offset, highWatermark, p.name)
	}
	return offset, p.log().AdvanceStart(offset)
}

// AwaitLowWatermark waits until every running replica's log starts at or after
// offset, and returns the lowest of their starts, also when ctx ends first.
func (p *Partition) AwaitLowWatermark(ctx context.Context, offset int64) (int64, error) {
	changed := wait.NewSignal()
	p.Watch(changed)
	defer p.Unwatch(changed)
	for {
		brokersChanged := *p.manager.brokersChanged.Load()
		lowWatermark, err := p.lowWatermark()
		if err != nil || lowWatermark >= offset {
			return lowWatermark, err
		}
		select {
		case <-changed:
		case <-brokersChanged:
		case <-ctx.Done():
			return lowWatermark, ctx.Err()
		}
	}
}

func (p *Partition) lowWatermark() (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(unknown, true); err != nil {
		return unknown, err
	}
	return p.leading.lowWatermark(p.log().Offsets().Start, p.situationLocked()), nil
}
