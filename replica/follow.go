package replica

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
)

// position is everything that a follower's fetch says about one partition.
type position struct {
	leaderEpoch     int32
	lastRecordEpoch int32
	start, end      int64
	FollowerState
}

// followerView is a replica as its fetcher needs to know it.
type followerView struct {
	position
	syncs     bool // a sync is due before its end is reported
	throttled bool // its traffic counts against the follower throttle
	inSync    bool
}

// viewFor returns the replica's state, or false if it does not follow through f.
func (p *Partition) viewFor(f *fetcher) (followerView, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetcher != f {
		return followerView{}, false
	}
	offsets := p.log.UnbrokenOffsets()
	return followerView{
		position: position{
			leaderEpoch: p.state.LeaderEpoch, lastRecordEpoch: lastRecordEpoch(p.log, offsets), start: offsets.Start, end: offsets.End,
			FollowerState: FollowerState{
				HighWatermark: offsets.HighWatermark, CleanedOffset: p.log.CleanedOffset(), RemovalLimit: p.removalLimit,
				Unwritable: p.log.Refusal() != nil,
			},
		},
		syncs:     p.log.IsSyncDue(),
		throttled: p.settings.followerThrottled.has(p.id.Partition),
		inSync:    slices.Contains(p.state.ISR, p.manager.options.NodeID),
	}, true
}

// lastRecordEpoch returns the leader epoch of the log's last batch, or -1.
func lastRecordEpoch(log *storage.Log, offsets storage.Offsets) int32 {
	if offsets.Start == offsets.End {
		return unknown
	}
	return log.EpochAt(offsets.End - 1)
}

// absorb takes in the leader's answer to a fetch from the given position. An
// answer to a superseded leader epoch or position is dropped.
func (p *Partition) absorb(f *fetcher, asked position, answer *kmsg.FetchResponseTopicPartition) error {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetcher != f || p.state.LeaderEpoch != asked.leaderEpoch || p.log.UnbrokenOffsets().End != asked.end {
		return nil
	}
	if answer.ErrorCode != 0 {
		return kerr.ErrorForCode(answer.ErrorCode)
	}
	err := p.log.YieldRepaired()
	switch {
	case err != nil || p.log.Offsets().End != asked.end:
	case answer.DivergingEpoch.EndOffset >= 0:
		err = p.truncateLocked(EpochEnd{Epoch: answer.DivergingEpoch.Epoch, End: answer.DivergingEpoch.EndOffset})
	case answer.LogStartOffset > asked.end:
		p.manager.options.Logger.Debug("restarting a replica at its leader's log start",
			zap.Stringer("partition", p.name), zap.Int64("end", asked.end), zap.Int64("leaderStart", answer.LogStartOffset))
		err = p.log.ResetTo(answer.LogStartOffset)
	default:
		err = p.copyLocked(asked, answer)
	}
	if err != nil && p.log.Err() != nil {
		p.failLocked(p.log.Err())
	}
	return err
}

// truncateLocked cuts off what cannot be in the leader's log, given the leader's
// greatest epoch not above this log's last. If this log lacks that epoch too, the
// next fetch diverges again, further back.
func (p *Partition) truncateLocked(leader EpochEnd) error {
	offsets := p.log.Offsets()
	target := min(leader.End, offsets.End)
	if _, ownEnd := p.log.EpochEnd(leader.Epoch); ownEnd >= 0 {
		target = min(target, ownEnd)
	}
	if target == offsets.End {
		return fmt.Errorf("the leader reports divergence at epoch %d, offset %d, but the log ends at %d", leader.Epoch, leader.End, offsets.End)
	}
	level, message := zap.DebugLevel, "dropping uncommitted records that the leader does not have"
	if target < offsets.HighWatermark {
		level, message = zap.WarnLevel, "dropping committed records that the leader does not have, as after an unclean election"
	}
	p.manager.options.Logger.Log(level, message, zap.Stringer("partition", p.name), zap.Int64("from", target), zap.Int64("to", offsets.End))
	return p.log.TruncateTo(target)
}

// copyLocked appends the leader's batches and adopts its offsets.
func (p *Partition) copyLocked(asked position, answer *kmsg.FetchResponseTopicPartition) error {
	if batches := trustedBatches(answer.RecordBatches, asked); len(batches) > 0 {
		p.expectWriteLocked()
		if err := p.log.AppendReplicated(batches); err != nil {
			return err
		}
	} else if len(answer.RecordBatches) > 0 {
		return fmt.Errorf("the leader sent records that cannot follow offset %d in leader epoch %d", asked.end, asked.leaderEpoch)
	}
	offsets := p.log.Offsets()
	highWatermark := max(offsets.HighWatermark, min(answer.HighWatermark, offsets.End))
	p.log.SetHighWatermark(highWatermark)
	p.setRemovalLimitLocked(readTag(&answer.UnknownTags, tagRemovalLimit))
	if start := min(answer.LogStartOffset, highWatermark); start > offsets.Start {
		return p.log.AdvanceStart(start)
	}
	return nil
}

// trustedBatches returns the leading whole batches that the leader can have had
// in the epoch asked for. Records leave the leader's file after its checks, so
// one that was deposed and has truncated meanwhile sends its successor's.
func trustedBatches(data []byte, asked position) []byte {
	rest, previousEpoch := data, asked.lastRecordEpoch
	for len(rest) > 0 {
		batch, next, err := record.Next(rest)
		if err != nil || batch.LeaderEpoch() > asked.leaderEpoch || batch.LeaderEpoch() < previousEpoch {
			break
		}
		rest, previousEpoch = next, batch.LeaderEpoch()
	}
	return data[:len(data)-len(rest)]
}
