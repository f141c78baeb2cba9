package storage

import (
	"slices"

	"go.uber.org/zap"
)

func (s *Store) applyRetention() {
	s.eachInService(s.logsIn(nil), func(l *Log) { _ = l.applyRetention() })
}

// applyRetention moves the log start past the segments that are too old or too
// many, and deletes them.
func (l *Log) applyRetention() error {
	l.mu.Lock()
	err := l.Err()
	if start := l.retainedFrom(l.Config()); err == nil && start > l.start {
		err = l.advanceStart(start)
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.dropBelowStart()
}

// retainedFrom returns the offset below which whole segments may go. The active
// segment can be one of them, but none that reaches the high watermark.
func (l *Log) retainedFrom(config *Config) (start int64) {
	if !config.Delete {
		return 0
	}
	remainingBytes := l.storedBytes()
	for i, s := range l.segments {
		limit := l.segmentLimit(i)
		remainingBytes -= s.Size
		tooOld := config.RetentionMs >= 0 && l.folder.clock.AgeMs(s.lastTimestamp()) > config.RetentionMs
		tooMany := config.RetentionBytes >= 0 && remainingBytes >= config.RetentionBytes
		if limit > l.highWatermark.Load() || !tooOld && !tooMany && limit > l.start {
			break
		}
		start = limit
	}
	return start
}

// segmentsBelowStart counts the segments that hold nothing readable and may go now.
func (l *Log) segmentsBelowStart() (count int) {
	for !l.compacting && count < len(l.segments) && l.segmentLimit(count) <= l.start && l.segments[count].Base < l.start {
		count++
	}
	return count
}

// dropBelowStart deletes the segments that lie wholly below the log start.
func (l *Log) dropBelowStart() error {
	l.mu.Lock()
	count := l.segmentsBelowStart()
	l.mu.Unlock()
	if count == 0 {
		return nil
	}
	l.turn.take()
	defer l.turn.give()
	l.mu.Lock()
	count = l.segmentsBelowStart()
	covered := count == 0 || l.segmentLimit(count-1) <= l.manifestEnd
	l.namesUnsynced = true
	l.mu.Unlock()
	if !covered {
		// Producer state outlives its records through a snapshot. On a full disk
		// that must wait, since deleting is what makes room.
		_ = l.checkpoint(nil)
	}
	// The new start must be durable before any segment is missed.
	if err := l.sync(); err != nil || count == 0 {
		return err
	}

	l.mu.Lock()
	// An append may have gone to the last of them meanwhile.
	count = min(count, l.segmentsBelowStart())
	removed := l.segments[:count]
	l.segments = slices.Clone(l.segments[count:])
	if len(l.segments) == 0 {
		l.recent = nil
	}
	l.generation.Add(1)
	l.manifestStale = true
	l.mu.Unlock()
	l.logger().Debug("deleting segments below the log start", zap.Int("segments", count))
	return l.changeFailed(inOrder(func() error { return l.discard(removed) }, l.folder.sync))
}
