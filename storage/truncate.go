package storage

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/producer"
)

// TruncateTo durably removes every batch that reaches offset. If nothing from
// the log start on remains, the log is left empty at the lesser of the two.
func (l *Log) TruncateTo(offset int64) error {
	l.mu.Lock()
	nothingToCut := offset >= l.end
	if nothingToCut {
		l.epochs.TruncateFromEnd(l.end)
	}
	l.mu.Unlock()
	if nothingToCut {
		return l.Err()
	}

	l.turn.take()
	defer l.turn.give()
	defer l.lowerHighWatermark()
	var count int
	var last segment
	err := l.consistently(func() (err error) {
		count, last, err = l.prefixBelow(offset)
		return err
	})
	if err != nil {
		return err
	}
	if start := l.Offsets().Start; count == 0 || last.End <= start {
		return l.reset(min(offset, start), offset >= start)
	}
	if err := l.lowerRecoveryPoint(last.End); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changeFailed(l.cutBelow(offset))
}

// prefixBelow returns how many segments remain after a truncation to offset,
// and what is left of the last of them, which is never empty.
func (l *Log) prefixBelow(offset int64) (count int, last segment, err error) {
	for count = min(l.segmentReaching(offset)+1, len(l.segments)); count > 0; count-- {
		s := l.segments[count-1]
		cut, err := s.find(offset, s.Size)
		if err != nil {
			return 0, last, err
		}
		if cut.position > 0 {
			last, err = s.prefix(cut.start())
			return count, last, err
		}
	}
	return 0, last, nil
}

// lowerRecoveryPoint comes before any cut, which a restart would otherwise take for damage.
func (l *Log) lowerRecoveryPoint(offset int64) error {
	if err := l.leaveJournal(offset); err != nil {
		return err
	}
	if l.synced.Load() > offset {
		l.synced.Store(offset)
	}
	return l.dir.lowerRecoveryPoint(l.tp, offset)
}

// changeFailed is for a change that stopped halfway, leaving memory and files
// at odds until the next start.
func (l *Log) changeFailed(err error) error {
	if err == nil {
		return nil
	}
	return l.fail(l.maintenanceFailed(err))
}

func (l *Log) cutBelow(offset int64) error {
	var count int
	var last segment
	err := l.withIndexes(func() (err error) {
		count, last, err = l.prefixBelow(offset)
		return err
	})
	if err != nil {
		return err
	}
	s, removed := l.segments[count-1], l.segments[count:]
	// A Region that points past the cut must fail, not deliver other records.
	s.log.invalidate()
	last.log = l.folder.file(offsetName(s.Base, logSuffix))
	*s = last
	l.segments = slices.Clone(l.segments[:count])
	l.moveEnd(s.End)
	return inOrder(
		l.restoreProducers, l.retractManifest,
		func() error { return l.discard(removed) },
		s.offsets.trim, s.times.trim, s.aborts.trim, l.folder.sync,
		func() error { return s.log.cut(s.Size) },
	)
}

// moveEnd brings the state in memory in line with an end that has been forced.
func (l *Log) moveEnd(end int64) {
	l.end, l.recent = end, nil
	l.promised.Store(min(l.promised.Load(), end))
	l.epochs.TruncateFromEnd(end)
	if s := l.active(); s != nil {
		l.cleaning.CleanedOffset = min(l.cleaning.CleanedOffset, s.Base)
	}
	l.setHighWatermark(l.highWatermark.Load())
	l.truncations++
	l.generation.Add(1)
}

// retractManifest makes sure that neither manifest nor snapshot describes what
// is about to be cut.
func (l *Log) retractManifest() error {
	if l.manifestEnd < l.end {
		return l.folder.sync()
	}
	var work checkpointWork
	err := l.withIndexes(func() (err error) {
		work, err = l.takeCheckpointWork()
		return err
	})
	if err != nil {
		return err
	}
	// The removal of snapshots must not be outlived by what replaces them.
	if err := l.folder.sync(); err != nil {
		return err
	}
	return l.writeCheckpoint(work)
}

// ResetTo durably empties the log and makes it start at the given offset.
func (l *Log) ResetTo(startOffset int64) error {
	l.turn.take()
	defer l.turn.give()
	defer l.lowerHighWatermark()
	return l.reset(startOffset, false)
}

// reset empties the log. If the history below start is still this log's, a
// snapshot taken exactly there keeps the producers that outlived their records.
func (l *Log) reset(start int64, sameHistory bool) error {
	if err := l.Err(); err != nil {
		return err
	}
	if start < 0 || start > maxOffset {
		return protocol.Errorf(kerr.OffsetOutOfRange, "%v cannot start at offset %d", l.tp, start)
	}
	return inOrder(func() error { return l.lowerRecoveryPoint(0) }, func() error { return l.clear(start, sameHistory) }, l.sync)
}

func (l *Log) clear(start int64, sameHistory bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if start > 0 {
		if err := l.createFolder(); err != nil {
			return l.dir.writeFailed(err)
		}
	}
	removed := l.segments
	l.segments, l.epochs, l.producers, l.cleaning = nil, nil, producer.State{}, neverCleaned
	l.start, l.manifestStale, l.bytesSinceManifest = start, false, 0
	l.moveEnd(start)
	l.store.changed.add(l)
	if !l.hasFiles.Load() {
		return nil
	}
	l.namesUnsynced = true
	keptSnapshots := int64(noOffset)
	if sameHistory {
		keptSnapshots = start
	}
	if err := l.removeAll(removed, keptSnapshots); err != nil {
		return l.changeFailed(err)
	}
	return l.changeFailed(l.restoreProducers())
}

// removeAll goes in steps that each leave a prefix of the old log, or nothing.
func (l *Log) removeAll(segments []*segment, keptSnapshots int64) error {
	l.manifestEnd = noOffset
	return inOrder(
		func() error { return l.removeSnapshotsAbove(keptSnapshots) }, l.folder.sync,
		func() error { return l.folder.remove(manifestName, epochsName) }, l.folder.sync,
		func() error { return l.discard(segments) }, l.folder.sync,
		func() error { return l.markStart(l.start) },
	)
}

// AdvanceStart hides the records below offset, which must not be above the high
// watermark. The change survives the process at once, and a power loss once the
// log is synced. Segments that it frees are deleted in the background.
func (l *Log) AdvanceStart(offset int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if highWatermark := l.highWatermark.Load(); offset > highWatermark {
		return protocol.Errorf(kerr.OffsetOutOfRange, "offset %d is above the high watermark of %v, which is %d", offset, l.tp, highWatermark)
	}
	if offset <= l.start {
		return nil
	}
	if err := l.advanceStart(offset); err != nil {
		return err
	}
	l.store.toSync.add(l)
	return nil
}

func (l *Log) advanceStart(offset int64) error {
	if err := l.markStart(offset); err != nil {
		return l.dir.writeFailed(err)
	}
	l.start = offset
	l.epochs.TruncateFromStart(offset)
	l.store.changed.add(l)
	return nil
}

// markStart records the log start in the name of an empty file. That is atomic
// and takes no space, so retention can free a disk that is completely full.
func (l *Log) markStart(offset int64) (err error) {
	name := offsetName(offset, startSuffix)
	switch old := offsetName(l.startMarker, startSuffix); {
	case offset == l.startMarker:
		return nil
	case offset == 0:
		err = l.folder.remove(old)
	case l.startMarker == 0:
		err = l.folder.writeFile(name, nil, false)
	default:
		err = l.store.fs.Rename(l.folder.join(old), l.folder.join(name))
	}
	if err == nil {
		l.startMarker, l.namesUnsynced = offset, true
	}
	return err
}

// discard frees the names of segments that have left the log, newest first.
// Their records stay readable through Regions already handed out.
func (l *Log) discard(segments []*segment) error {
	for _, s := range slices.Backward(segments) {
		s.invalidateIndexes()
		if err := l.folder.remove(indexNames(s.Base)...); err != nil {
			return err
		}
		unique := "." + strconv.FormatUint(l.store.discarded.Add(1), 10)
		if err := s.log.rename(offsetName(s.Base, logSuffix+unique+deletedSuffix)); err != nil {
			return err
		}
		l.store.deadFiles.add(s.log)
	}
	return nil
}
