package replica

import (
	"fmt"
	"math"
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

// viewFor returns the replica's state, or false if f is not to fetch for it now.
func (p *Partition) viewFor(f *fetcher) (followerView, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetcher != f || p.diskWork != nil {
		return followerView{}, false
	}
	offsets := p.log().UnbrokenOffsets()
	return followerView{
		position: position{
			leaderEpoch: p.state.LeaderEpoch, lastRecordEpoch: lastRecordEpoch(p.log(), offsets),
			start: offsets.Start, end: offsets.End,
			FollowerState: FollowerState{
				HighWatermark: offsets.HighWatermark, CleanedOffset: p.log().CleanedOffset(),
				RemovalLimit: p.removalLimit, Unwritable: p.log().Refusal() != nil,
			},
		},
		syncs:     p.log().IsSyncDue(),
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

// processFetchResponse takes in the leader's answer to a fetch from the given position.
// An answer to a superseded leader epoch or position is dropped.
func (p *Partition) processFetchResponse(f *fetcher, asked position, answer *kmsg.FetchResponseTopicPartition) error {
	defer p.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.followsLocked(f, asked) || p.log().UnbrokenOffsets().End != asked.end {
		return nil
	}
	if answer.ErrorCode != 0 {
		return kerr.ErrorForCode(answer.ErrorCode)
	}
	var err error
	if p.log().IsRepaired() {
		err = p.waitForDiskLocked(p.log().YieldRepaired)
	}
	switch {
	case err != nil || !p.followsLocked(f, asked) || p.log().Offsets().End != asked.end:
	case answer.DivergingEpoch.EndOffset >= 0:
		err = p.truncateLocked(EpochEnd{Epoch: answer.DivergingEpoch.Epoch, End: answer.DivergingEpoch.EndOffset})
	case answer.LogStartOffset > asked.end:
		p.manager.options.Logger.Debug("restarting a replica at its leader's log start",
			zap.Stringer("partition", p.name),
			zap.Int64("end", asked.end), zap.Int64("leaderStart", answer.LogStartOffset))
		err = p.waitForDiskLocked(func() error { return p.log().ResetTo(answer.LogStartOffset) })
	default:
		if err = p.appendAsFollowerLocked(asked, answer.RecordBatches); err == nil && p.followsLocked(f, asked) {
			err = p.adoptLeaderOffsetsLocked(answer)
		}
	}
	if err != nil && p.log().Err() != nil {
		p.failLocked(p.log().Err())
	}
	return err
}

// followsLocked reports whether the replica still has the role in which it asked.
func (p *Partition) followsLocked(f *fetcher, asked position) bool {
	return p.fetcher == f && p.diskWork == nil && p.state.LeaderEpoch == asked.leaderEpoch
}

// appendAsFollowerLocked releases mu for the appends that sync: a log's first, the one after
// a failure, and one beyond a gap that is too wide for a segment.
func (p *Partition) appendAsFollowerLocked(asked position, records []byte) (err error) {
	batches, lastOffset := batchesOfEpoch(records, asked)
	switch {
	case len(records) == 0:
		return nil
	case len(batches) == 0:
		return fmt.Errorf("the leader sent records that cannot follow offset %d in leader epoch %d",
			asked.end, asked.leaderEpoch)
	case p.isPrepared && lastOffset-asked.end <= math.MaxInt32:
		p.expectWriteLocked()
		err = p.log().AppendReplicated(batches)
	default:
		err = p.waitForDiskLocked(func() error {
			if err := p.log().Prepare(); err != nil {
				return err
			}
			return p.log().AppendReplicated(batches)
		})
	}
	p.isPrepared = err == nil
	return err
}

// adoptLeaderOffsetsLocked is where a follower's high watermark and log start move.
func (p *Partition) adoptLeaderOffsetsLocked(answer *kmsg.FetchResponseTopicPartition) error {
	offsets := p.log().Offsets()
	highWatermark := max(offsets.HighWatermark, min(answer.HighWatermark, offsets.End))
	p.log().SetHighWatermark(highWatermark)
	p.setRemovalLimitLocked(readTag(&answer.UnknownTags, tagRemovalLimit))
	if start := min(answer.LogStartOffset, highWatermark); start > offsets.Start {
		return p.log().AdvanceStart(start)
	}
	return nil
}

// batchesOfEpoch returns the leading whole batches that the leader can have had
// in the epoch asked for. Records leave the leader's file after its checks, so
// one that was deposed and has truncated meanwhile sends its successor's.
func batchesOfEpoch(data []byte, asked position) (batches []byte, lastOffset int64) {
	rest, previousEpoch := data, asked.lastRecordEpoch
	for len(rest) > 0 {
		batch, next, err := record.Next(rest)
		if err != nil || batch.LeaderEpoch() > asked.leaderEpoch || batch.LeaderEpoch() < previousEpoch {
			break
		}
		rest, previousEpoch, lastOffset = next, batch.LeaderEpoch(), batch.LastOffset()
	}
	return data[:len(data)-len(rest)], lastOffset
}
