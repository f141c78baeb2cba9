package storage

import (
	"cmp"
	"errors"
	"slices"

	"go.uber.org/zap"
)

// cleaner compacts one log: it removes each record that a later one with the same key has
// superseded, and those of aborted transactions. Offsets never change, so gaps appear.
//
// Only closed segments below the last stable offset take part. Those below the cleaned offset
// have each key once already, and the rest are dirty. When enough is dirty, a pass runs:
//
//  1. It maps each dirty key to its newest offset (package offsetmap).
//  2. It copies the segments, leaving out what the map supersedes and merging small ones
//     (cleaner_pass.go). Appends and reads go on meanwhile.
//  3. It swaps the copies in by writing the manifest (cleaner_swap.go). A crash before that
//     leaves the old segments, and after it recovery finishes the renames. A truncation
//     in between cancels the pass.
//
// A tombstone or a marker must outlive what it governs, in every place. It stays for
// delete.retention.ms, for consumers who have read the older records (KIP-534). Unlike in Kafka
// it also stays until all replicas have compacted past it, or one that was away would bring
// the key back: see SetRemovalLimit.
type cleaner struct{ log *Log }

// cleanerState is the cleaner's part of Log.mu.
type cleanerState struct {
	progress     cleaningState
	removalLimit int64
	// isRunning keeps retention from deleting the segments that a pass is reading.
	isRunning bool
}

// CleanedOffset returns the offset below which the log holds no aborted record
// and no key twice.
func (l *Log) CleanedOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.firstDirtyOffsetLocked()
}

func (l *Log) firstDirtyOffsetLocked() int64 {
	return max(l.mu.cleaner.progress.CleanedOffset, l.mu.start)
}

// SetRemovalLimit makes compaction keep the tombstones and markers from offset
// on, however old. Until the first call it keeps them all, since nobody has
// yet said how far the other replicas are.
func (l *Log) SetRemovalLimit(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mu.cleaner.removalLimit = offset
}

// compactAll compacts the logs that are due, dirtiest first, and goes round
// again while the offset map was too small to finish one.
func (d *logDir) compactAll() {
	// The directories share the buffer, as Kafka's cleaner threads do.
	bufferBytes := d.store.tuning().CleanerBufferBytes / int64(len(d.store.dirs))
	for unfinished := map[*Log]bool{}; !d.store.stopping(); {
		due := d.logsToCompact(unfinished)
		clear(unfinished)
		d.store.eachInService(due, func(l *Log) {
			if more, _ := (cleaner{l}).compact(bufferBytes); more {
				unfinished[l] = true
			}
		})
		if len(unfinished) == 0 {
			return
		}
	}
}

func (d *logDir) logsToCompact(unfinished map[*Log]bool) (due []*Log) {
	ratios := map[*Log]float64{}
	d.eachWithFiles(func(l *Log) {
		if ratio, isDue := (cleaner{l}).isDue(); isDue || unfinished[l] {
			due, ratios[l] = append(due, l), ratio
		}
	})
	slices.SortFunc(due, func(a, b *Log) int { return cmp.Compare(ratios[b], ratios[a]) })
	return due
}

// isDue also closes an active segment that has waited for
// max.compaction.lag.ms, since only closed ones are compacted.
func (c cleaner) isDue() (dirtyRatio float64, due bool) {
	l := c.log
	config, now := l.Config(), l.folder.clock.ReachedMs()
	if !config.Compact {
		return 0, false
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	canRoll := l.Err() == nil && l.syncer.undo.Load() == nil
	if s := l.mu.segments.active(); s != nil && s.isOverdue(config, now) && canRoll {
		if _, err := l.rollLocked(l.mu.end, config); err != nil {
			_ = l.dir.writeFailed(err)
		}
	}
	cleanable := l.mu.segments.all[:c.cleanableSegmentsLocked(config, now)]
	var dirtyBytes int64
	for _, s := range cleanable {
		if s.End > l.firstDirtyOffsetLocked() {
			dirtyBytes += s.Size
			due = due || s.isOverdue(config, now)
		}
	}
	if dirtyBytes > 0 {
		dirtyRatio = float64(dirtyBytes) / float64(totalSize(cleanable))
		due = due || dirtyRatio >= config.MinCleanableDirtyRatio
	}
	state := l.mu.cleaner
	canRemove := now >= state.progress.NextHorizonMs || state.progress.HeldOffset < state.removalLimit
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

// cleanableSegmentsLocked counts the leading segments that are closed, decided and
// older than min.compaction.lag.ms.
func (c cleaner) cleanableSegmentsLocked(config *Config, now int64) (count int) {
	l := c.log
	lastStable := l.offsetsLocked().LastStable
	for ; count < len(l.mu.segments.all)-1; count++ {
		s := l.mu.segments.all[count]
		if s.isTooNew(config, now) || l.segmentLimitLocked(count) > lastStable {
			break
		}
	}
	return count
}

// compact runs one pass, and reports whether keys that did not fit in the map
// are left for another.
func (c cleaner) compact(bufferBytes int64) (more bool, err error) {
	p := c.beginPass()
	if p == nil {
		return false, nil
	}
	if more, err = c.endPass(p, p.run(bufferBytes)); err != nil {
		return false, c.log.maintenanceFailed(err)
	}
	return more, nil
}

// endPass records what a pass has achieved, and returns its error unless that needs no action.
func (c cleaner) endPass(p *pass, err error) (more bool, _ error) {
	l := c.log
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	l.mu.cleaner.isRunning = false
	l.dir.work.toSync.add(l)
	switch {
	case l.mu.truncations != p.truncations || errors.Is(err, errStale) || errors.Is(err, errStopped):
		return false, nil
	case errors.Is(err, errBadIndex):
		if err = l.rebuildBadIndexesLocked(); err == nil {
			return false, nil
		}
	case isClientError(err) && l.Err() == nil:
		l.logger().Warn("compaction stopped, and will be tried again", zap.Error(err))
	case err == nil:
		p.next.Swaps = l.mu.cleaner.progress.Swaps
		l.mu.cleaner.progress, l.mu.manifest.isStale = p.next, true
		l.dir.work.changed.add(l)
		l.logger().Debug("compacted", zap.Int64("from", p.firstDirty), zap.Int64("to", p.end))
		return p.isPartial, nil
	}
	return false, err
}
