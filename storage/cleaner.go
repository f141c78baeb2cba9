package storage

import (
	"cmp"
	"errors"
	"slices"

	"go.uber.org/zap"
)

// CleanedOffset returns the offset below which the log holds no aborted record
// and no key twice.
func (l *Log) CleanedOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.firstDirtyOffset()
}

func (l *Log) firstDirtyOffset() int64 { return max(l.cleaning.CleanedOffset, l.start) }

// SetRemovalLimit makes compaction keep the tombstones and markers from offset
// on, however old. Until the first call it keeps them all, since nobody has
// yet said how far the other replicas are.
func (l *Log) SetRemovalLimit(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removalLimit = offset
}

// compactAll compacts the logs that are due, dirtiest first, and goes round
// again while the key map was too small to finish one.
func (s *Store) compactAll() {
	for unfinished := map[*Log]bool{}; !s.stopping(); {
		due := s.logsToCompact(unfinished)
		clear(unfinished)
		s.eachInService(due, func(l *Log) {
			if more, _ := l.compact(s.tuning().CleanerBufferBytes); more {
				unfinished[l] = true
			}
		})
		if len(unfinished) == 0 {
			return
		}
	}
}

func (s *Store) logsToCompact(unfinished map[*Log]bool) (due []*Log) {
	ratios := map[*Log]float64{}
	s.eachInService(s.logsIn(nil), func(l *Log) {
		if ratio, isDue := l.compactionDue(); isDue || unfinished[l] {
			due, ratios[l] = append(due, l), ratio
		}
	})
	slices.SortFunc(due, func(a, b *Log) int { return cmp.Compare(ratios[b], ratios[a]) })
	return due
}

// compactionDue also closes an active segment that has waited for
// max.compaction.lag.ms, since only closed ones are compacted.
func (l *Log) compactionDue() (dirtyRatio float64, due bool) {
	config, now := l.Config(), l.folder.clock.ReachedMs()
	if !config.Compact {
		return 0, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.active(); s != nil && s.isOverdue(config, now) && l.Err() == nil {
		if _, err := l.roll(l.end, config); err != nil {
			_ = l.dir.writeFailed(err)
		}
	}
	cleanable := l.segments[:l.cleanableSegments(config, now)]
	var dirtyBytes int64
	for _, s := range cleanable {
		if s.End > l.firstDirtyOffset() {
			dirtyBytes += s.Size
			due = due || s.isOverdue(config, now)
		}
	}
	if dirtyBytes > 0 {
		dirtyRatio = float64(dirtyBytes) / float64(totalSize(cleanable))
		due = due || dirtyRatio >= config.MinCleanableDirtyRatio
	}
	canRemove := now >= l.cleaning.NextHorizonMs || l.cleaning.HeldOffset < l.removalLimit
	return dirtyRatio, due || canRemove && len(cleanable) > 0
}

func (s *segment) isOverdue(config *Config, now int64) bool {
	oldest := s.FirstTimestamp
	if oldest < 0 {
		oldest = s.createdMs
	}
	return s.Size > 0 && now-oldest > config.MaxCompactionLagMs
}

func (s *segment) isTooNew(config *Config, now int64) bool {
	return config.MinCompactionLagMs > 0 && s.Size > 0 && s.lastTimestamp() > now-config.MinCompactionLagMs
}

// cleanableSegments counts the leading segments that are closed, decided and
// older than min.compaction.lag.ms.
func (l *Log) cleanableSegments(config *Config, now int64) (count int) {
	lastStable := l.offsets().LastStable
	for ; count < len(l.segments)-1; count++ {
		s := l.segments[count]
		if s.isTooNew(config, now) || l.segmentLimit(count) > lastStable {
			break
		}
	}
	return count
}

// compact runs one pass, and reports whether keys that did not fit in the map
// are left for another.
func (l *Log) compact(bufferBytes int64) (more bool, err error) {
	p := l.beginPass()
	if p == nil {
		return false, nil
	}
	err = p.run(bufferBytes)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.compacting = false
	l.store.toSync.add(l)
	switch {
	case l.truncations != p.truncations || errors.Is(err, errStale) || errors.Is(err, errStopped):
		return false, nil
	case errors.Is(err, errBadIndex):
		if err = l.rebuildBadIndexes(); err == nil {
			return false, nil
		}
	case isClientError(err) && l.Err() == nil:
		l.logger().Warn("compaction stopped, and will be tried again", zap.Error(err))
	case err == nil:
		p.next.Swaps = l.cleaning.Swaps
		l.cleaning, l.manifestStale = p.next, true
		l.store.changed.add(l)
		l.logger().Debug("compacted", zap.Int64("from", p.firstDirty), zap.Int64("to", p.end))
		return p.isPartial, nil
	}
	return false, l.maintenanceFailed(err)
}
