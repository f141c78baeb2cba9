package storage

import (
	"slices"

	"go.uber.org/zap"
)

// retention deletes a log's oldest segments, in two steps. First the log start moves, which
// hides their records. Then, once that is durable, the files go. In the other order a crash
// would leave a log that lacks records above its start, which recovery takes for damage.
type retention struct{ log *Log }

func (d *logDir) applyRetention() {
	d.eachWithFiles(func(l *Log) { _ = retention{l}.apply() })
}

// apply moves the log start past the segments that are too old or too
// many, and deletes them.
func (r retention) apply() error {
	l := r.log
	l.mu.lockForFiles()
	err := l.Err()
	if start := r.retainedFromLocked(l.Config()); err == nil && start > l.mu.start && !l.isSwitching() {
		err = l.advanceStartLocked(start)
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return r.dropBelowStart()
}

// retainedFromLocked returns the offset below which whole segments may go. The active
// segment can be one of them, but none that reaches the high watermark.
func (r retention) retainedFromLocked(config *Config) (start int64) {
	l := r.log
	if !config.Delete {
		return 0
	}
	remainingBytes := l.mu.segments.storedBytes()
	for i, s := range l.mu.segments.all {
		limit := l.segmentLimitLocked(i)
		remainingBytes -= s.Size
		tooOld := config.RetentionMs >= 0 && l.folder.clock.AgeMs(s.lastTimestamp()) > config.RetentionMs
		tooMany := config.RetentionBytes >= 0 && remainingBytes >= config.RetentionBytes
		if limit > l.highWatermark.Load() || !tooOld && !tooMany && limit > l.mu.start {
			break
		}
		start = limit
	}
	return start
}

// segmentsBelowStartLocked counts the segments that hold nothing readable and may go now.
func (r retention) segmentsBelowStartLocked() (count int) {
	l := r.log
	if l.mu.cleaner.isRunning {
		return 0
	}
	all, start := l.mu.segments.all, l.mu.start
	for count < len(all) && l.segmentLimitLocked(count) <= start && all[count].Base < start {
		count++
	}
	return count
}

// dropBelowStart deletes the segments that lie wholly below the log start.
func (r retention) dropBelowStart() error {
	l := r.log
	l.mu.lockForFiles()
	count := r.segmentsBelowStartLocked()
	l.mu.Unlock()
	if count == 0 {
		return nil
	}
	l.turn.Take()
	defer l.turn.Give()
	l.mu.lockForFiles()
	count = r.segmentsBelowStartLocked()
	covered := count == 0 || l.segmentLimitLocked(count-1) <= l.checkpointer.manifestEnd
	l.mu.sync.hasNewNames = true
	l.mu.Unlock()
	if !covered {
		// Producer state outlives its records through a snapshot. On a full disk
		// that must wait, since deleting is what makes room.
		_ = l.checkpointer.checkpointInTurn(nil)
	}
	// The new start must be durable before any segment is missed.
	if err := r.syncStartInTurn(); err != nil || count == 0 {
		return err
	}

	l.mu.lockForFiles()
	// An append may have gone to the last of them meanwhile.
	count = min(count, r.segmentsBelowStartLocked())
	removed := l.mu.segments.all[:count]
	l.mu.segments.all = slices.Clone(l.mu.segments.all[count:])
	if len(l.mu.segments.all) == 0 {
		l.mu.segments.recent = nil
	}
	l.mu.segments.generation++
	l.mu.manifest.isStale = true
	l.mu.Unlock()
	l.logger().Debug("deleting segments below the log start", zap.Int("segments", count))
	return l.changeFailed(inOrder(func() error { return l.dir.reaper.discard(removed) }, l.folder.sync))
}

// syncStartInTurn makes do with the folder, which has the start, if there is no room to sync the records.
func (r retention) syncStartInTurn() error {
	l := r.log
	err := l.syncer.syncInTurn()
	if !IsShortage(err) || !l.syncer.isSuspect.Load() || l.Err() != nil {
		return err
	}
	if err := l.folder.sync(); err != nil {
		return l.dir.syncFailed(err)
	}
	return nil
}
