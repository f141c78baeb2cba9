package storage

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/producer"
)

// truncation removes records from the end of a log. A follower does that where its history
// differs from its leader's, or when it has fallen behind the leader's log start. It holds
// the log's turn throughout.
//
// Several files vouch for records: the journal, the recovery point, the snapshots and the
// manifest. If a crash left one of them speaking of records that are gone, the next start would
// bring those back or call the log damaged. So each claim is withdrawn, durably, before the
// bytes go:
//
//  1. The log's journal entries are cancelled, and its recovery point is lowered.
//  2. The end moves in memory, and producer state is rebuilt for it.
//  3. Later snapshots are removed, and the manifest is rewritten if it reaches that far.
//  4. Whole segments go, newest first, and then the last one that remains is cut.
//
// A crash between any two steps leaves a prefix of the old log, and the follower then finds
// again that it must truncate. Steps 3 and 4 sync, so they run behind the fence (fence.go).
type truncation struct{ log *Log }

// TruncateTo durably removes every batch that reaches offset. If nothing from
// the log start on remains, the log is left empty at the lesser of the two.
func (l *Log) TruncateTo(offset int64) error {
	l.mu.lockForFiles()
	nothingToCut := offset >= l.mu.end
	if nothingToCut {
		l.mu.epochs.TruncateFromEnd(l.mu.end)
	}
	l.mu.Unlock()
	if nothingToCut {
		return l.Err()
	}

	l.turn.Take()
	defer l.turn.Give()
	defer l.lowerHighWatermark()
	var count int
	var last segment
	err := l.consistently(func() (err error) {
		count, last, err = reader{l}.prefixBelow(offset)
		return err
	})
	if err != nil {
		return err
	}
	t := truncation{l}
	if start := l.Offsets().Start; count == 0 || last.End <= start {
		return t.reset(min(offset, start), offset >= start)
	}
	if err := t.lowerRecoveryPoint(last.End); err != nil {
		return err
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	return t.outcomeLocked(t.cutBelowLocked(offset))
}

// prefixBelow returns how many segments remain after a truncation to offset,
// and what is left of the last of them, which is never empty.
func (r reader) prefixBelow(offset int64) (count int, last segment, err error) {
	l := r.log
	for count = min(l.mu.segments.reaching(offset)+1, len(l.mu.segments.all)); count > 0; count-- {
		s := l.mu.segments.all[count-1]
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
func (t truncation) lowerRecoveryPoint(offset int64) error {
	l := t.log
	if err := l.syncer.leaveJournalInTurn(offset); err != nil {
		return err
	}
	if l.syncer.recoveryPoint.Load() > offset {
		l.syncer.recoveryPoint.Store(offset)
	}
	return l.dir.lowerRecoveryPoint(l.tp, offset)
}

func (t truncation) cutBelowLocked(offset int64) error {
	l := t.log
	var count int
	var last segment
	err := l.withIndexesLocked(func() (err error) {
		count, last, err = reader{l}.prefixBelow(offset)
		return err
	})
	if err != nil {
		return err
	}
	s, removed := l.mu.segments.all[count-1], l.mu.segments.all[count:]
	// A Region that points past the cut must fail, not deliver other records.
	s.log.invalidate()
	last.log = l.folder.file(offsetName(s.Base, logSuffix))
	*s = last
	l.mu.segments.all = slices.Clone(l.mu.segments.all[:count])
	t.moveEndLocked(s.End)
	if err := l.checkpointer.restoreProducersLocked(); err != nil {
		return err
	}
	retract, err := t.retractionLocked()
	if err != nil {
		return err
	}
	return l.mu.behindFence(func() error {
		return inOrder(
			retract, func() error { return l.dir.reaper.discard(removed) },
			s.offsets.trim, s.times.trim, s.aborts.trim, l.folder.sync,
			func() error { return s.log.cut(s.Size) },
		)
	})
}

// moveEndLocked brings the state in memory in line with an end that has been forced.
func (t truncation) moveEndLocked(end int64) {
	l := t.log
	l.mu.end, l.mu.segments.recent = end, nil
	l.syncer.promisedEnd.Store(min(l.syncer.promisedEnd.Load(), end))
	l.mu.epochs.TruncateFromEnd(end)
	if s := l.mu.segments.active(); s != nil {
		l.mu.cleaner.progress.CleanedOffset = min(l.mu.cleaner.progress.CleanedOffset, s.Base)
	}
	l.setHighWatermarkLocked(l.highWatermark.Load())
	l.mu.truncations++
	l.mu.segments.generation++
}

// retractionLocked returns a step that makes sure that neither manifest nor snapshot
// describes what is about to be cut.
func (t truncation) retractionLocked() (step func() error, err error) {
	l := t.log
	if l.checkpointer.manifestEnd < l.mu.end {
		return l.folder.sync, nil
	}
	var work checkpointWork
	err = l.withIndexesLocked(func() (err error) {
		work, err = l.checkpointer.takeWorkLocked()
		return err
	})
	return func() error {
		// The removal of snapshots must not be outlived by what replaces them.
		return inOrder(l.folder.sync, func() error { return l.checkpointer.writeInTurn(work) })
	}, err
}

// outcomeLocked takes the log offline after a failure, before anybody can use its files.
func (t truncation) outcomeLocked(err error) error {
	if err == nil {
		return nil
	}
	return t.log.mu.behindFence(func() error { return t.log.changeFailed(err) })
}

// ResetTo durably empties the log and makes it start at the given offset.
func (l *Log) ResetTo(startOffset int64) error {
	l.turn.Take()
	defer l.turn.Give()
	defer l.lowerHighWatermark()
	return truncation{l}.reset(startOffset, false)
}

// reset empties the log. If the history below start is still this log's, a
// snapshot taken exactly there keeps the producers that outlived their records.
func (t truncation) reset(start int64, sameHistory bool) error {
	l := t.log
	if err := l.Err(); err != nil {
		return err
	}
	if start < 0 || start > maxOffset {
		return protocol.Errorf(kerr.OffsetOutOfRange, "%v cannot start at offset %d", l.tp, start)
	}
	if start > 0 {
		if err := l.prepareFolder(); err != nil {
			return err
		}
	}
	return inOrder(
		func() error { return t.lowerRecoveryPoint(0) },
		func() error { return t.clear(start, sameHistory) },
		l.syncer.syncInTurn,
	)
}

func (t truncation) clear(start int64, sameHistory bool) error {
	l := t.log
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if start > 0 {
		if err := l.createFolderLocked(); err != nil {
			return l.dir.writeFailed(err)
		}
	}
	removed := l.mu.segments.all
	l.mu.segments.all, l.mu.epochs, l.mu.producers = nil, nil, producer.State{}
	l.mu.cleaner.progress = neverCleaned
	l.mu.start, l.mu.manifest.isStale, l.mu.manifest.bytesSince = start, false, 0
	t.moveEndLocked(start)
	l.dir.work.changed.add(l)
	if !l.hasFiles.Load() {
		return nil
	}
	l.mu.sync.hasNewNames = true
	keptSnapshots := int64(noOffset)
	if sameHistory {
		keptSnapshots = start
	}
	return t.outcomeLocked(inOrder(
		func() error { return l.mu.behindFence(func() error { return t.removeAll(removed, keptSnapshots) }) },
		func() error { return l.markStartLocked(start) },
		l.checkpointer.restoreProducersLocked,
	))
}

// removeAll goes in steps that each leave a prefix of the old log, or nothing.
func (t truncation) removeAll(segments []*segment, keptSnapshots int64) error {
	l := t.log
	l.checkpointer.manifestEnd = noOffset
	return inOrder(
		func() error { return l.checkpointer.removeSnapshotsAbove(keptSnapshots) }, l.folder.sync,
		func() error { return l.folder.remove(manifestName, epochsName) }, l.folder.sync,
		func() error { return l.dir.reaper.discard(segments) }, l.folder.sync,
	)
}
