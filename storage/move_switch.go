package storage

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Writes wait this long for the target to complete the copy, and then go on in the source. The
// time doubles with each try, so that a disk which is only slow gets there too.
const minSwitchPatience, maxSwitchPatience = time.Second, 16 * time.Second

// switchOver is the end of a move: the pause, and the renames that the type's comment draws.
func (m *move) switchOver() error {
	l, s := m.source, m.source.store
	if err := s.prepareFolder(m.future.log.dir, l.tp); err != nil {
		return m.future.failed(err)
	}
	resume, ok := m.owner.PauseWrites()
	if !ok {
		return errMoveLater
	}
	resume = sync.OnceFunc(resume)
	defer resume()
	impatience := time.AfterFunc(m.patience, resume)
	defer impatience.Stop()
	if err := m.future.seal(); err != nil {
		return err
	}

	if !s.claims.take(l.tp) {
		return errStopped
	}
	defer s.claims.give(l.tp)
	if err := m.obstacle(); err != nil {
		return err
	}
	if !impatience.Stop() {
		m.patience = min(2*m.patience, maxSwitchPatience)
		return errMoveLater
	}
	return m.commit()
}

// seal makes the future a complete and durable log. Writes to the source are paused.
func (f *futureLog) seal() error {
	for wasLast := false; !wasLast; {
		var err error
		if wasLast, err = f.copyPiece(maxPieceBytes); err != nil {
			return err
		}
	}
	snapshot, ok := f.takeState()
	if !ok {
		return errMoveLater
	}
	if err := f.sync(); err != nil {
		return err
	}
	l := f.log
	err := inOrder(f.removeOutdated, func() error { return l.markStartLocked(l.mu.start) }, func() error {
		work, err := l.checkpointer.takeWorkLocked()
		if err != nil {
			return err
		}
		work.snapshot = snapshot
		return l.checkpointer.writeInTurn(work)
	})
	if err != nil {
		return f.failed(err)
	}
	return nil
}

// takeState gives the future what its manifest needs, if it has all of the source's segments.
// A repaired log has to wait until its replica has accepted the gaps or filled them.
func (f *futureLog) takeState() (snapshot producer.Snapshot, ok bool) {
	from, to := f.source, f.log
	from.mu.lockForFiles()
	defer from.mu.Unlock()
	if f.nextLocked() != nil || from.mu.truncations != f.truncations || from.mu.cleaner.isRunning || from.IsRepaired() {
		return snapshot, false
	}
	to.mu.segments.all = nil
	for _, s := range from.mu.segments.all {
		if previous := to.mu.segments.active(); previous != nil {
			previous.indexMaxTimestamp()
		}
		to.mu.segments.all = append(to.mu.segments.all, f.copies[s.log])
	}
	to.mu.start, to.mu.end, to.mu.epochs = from.mu.start, from.mu.end, slices.Clone(from.mu.epochs)
	to.mu.cleaner.progress = from.mu.cleaner.progress
	to.config.Store(from.Config())
	to.highWatermark.Store(from.highWatermark.Load())
	f.isSealed.Store(true)
	return from.mu.producers.Snapshot(), true
}

// commit needs the partition's claim. After an error, either the source alone has the
// partition's name or the log is offline.
func (m *move) commit() error {
	l, f := m.source, m.future
	futurePath := f.log.folder.path
	if err := f.takeName(); err != nil {
		if f.hasTakenName {
			return l.store.moves.failInDoubt(l, err)
		}
		return err
	}

	isInDoubt, err := m.replaceSource()
	if err != nil && !isInDoubt {
		if undoErr := f.giveNameBack(futurePath); undoErr != nil {
			isInDoubt, err = true, undoErr
		}
	}
	if isInDoubt {
		return l.store.moves.failInDoubt(l, err)
	}
	return err
}

// replaceSource holds the source's turn, and so waits for no disk but the source's.
func (m *move) replaceSource() (isInDoubt bool, err error) {
	l := m.source
	l.turn.Take()
	defer l.turn.Give()
	if err := m.trashSourceInTurn(); err != nil {
		return l.dir.err() != nil, err
	}
	if err := l.dir.cache.syncDir(l.dir.path); err != nil {
		return true, l.dir.syncFailed(err)
	}
	m.owner.ReplaceLog(m.swapInTurn)
	return false, nil
}

// takeName is the first rename. hasTakenName says whether it may have reached the disk.
func (f *futureLog) takeName() error {
	f.closeFiles() // as Windows requires
	d := f.log.dir
	d.folderMu.Lock()
	name, err := d.freeFolderName(f.log.tp)
	if err == nil {
		err = f.log.folder.move(d.join(name))
		f.hasTakenName = !IsShortage(err)
	}
	d.folderMu.Unlock()
	switch {
	case vfs.IsInUse(err):
		return err
	case err != nil:
		return f.failed(err)
	}
	return f.syncName()
}

func (f *futureLog) giveNameBack(futurePath string) error {
	if err := f.log.folder.move(futurePath); err != nil {
		return f.log.dir.writeFailed(err)
	}
	err := f.syncName()
	f.hasTakenName = err != nil
	return err
}

func (f *futureLog) syncName() error {
	d := f.log.dir
	if err := d.cache.syncDir(d.path); err != nil {
		return d.syncFailed(err)
	}
	return nil
}

// trashSourceInTurn is the second rename. The log serves reads from its folder until the swap.
func (m *move) trashSourceInTurn() error {
	l, copied := m.source, m.future.log
	// Until the rename is durable, the source must be complete without its journal.
	if err := inOrder(l.Err, l.syncer.syncJournaledInTurn); err != nil {
		return err
	}
	if err := l.syncer.leaveJournalInTurn(0); err != nil {
		return err
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if l.mu.start != copied.mu.start || l.mu.end != copied.mu.end || l.mu.truncations != m.future.truncations {
		return errMoveLater
	}
	if !l.hasFiles.Load() {
		return nil
	}
	for _, s := range l.mu.segments.all {
		s.closeFiles()
	}
	return l.moveToTrash()
}

// swapInTurn puts the future log in the source's place.
func (m *move) swapInTurn() *Log {
	from, to, s := m.source, m.future.log, m.source.store
	from.mu.lockForFiles()
	defer from.mu.Unlock()
	// A new leader epoch, the high watermark and the settings may have come during the pause.
	to.mu.epochs, to.mu.producers = slices.Clone(from.mu.epochs), from.mu.producers.HandOver()
	to.mu.cleaner.removalLimit = from.mu.cleaner.removalLimit
	to.config.Store(from.Config())
	to.onChange.Store(from.onChange.Load())
	to.highWatermark.Store(from.highWatermark.Load())
	to.mu.sync.journal.safe = to.mu.segments.endPlace()
	to.syncer.recoveryPoint.Store(to.mu.end)
	to.syncer.isFolderDurable.Store(true)
	to.hasFiles.Store(true)
	to.loaded.Store(true)

	s.mu.Lock()
	s.logs[to.tp] = to
	from.dir.logCount--
	to.dir.logCount++
	s.mu.Unlock()

	// Whoever waits for a sync of the old log, or is about to prepare it, has nothing left to do.
	from.isPrepared.Store(true)
	from.syncer.recoveryPoint.Store(to.mu.end)
	from.syncer.stopFlushTimerLocked()
	from.failure.Store(new(error(movedError{
		protocol.Errorf(kerr.NotLeaderForPartition, "the log of %v has moved to %s", to.tp, to.dir.path), to,
	})))
	from.mu.segments.generation++
	for _, segment := range from.mu.segments.all {
		segment.invalidateIndexes()
		from.dir.reaper.files.add(segment.log)
	}
	if from.hasFiles.Load() {
		from.dir.reaper.folders.add(&from.folder)
	}
	s.moves.remove(m)
	return to
}

// isSwitching reports whether the log's start must stay where its copy has it.
func (l *Log) isSwitching() bool {
	m := l.store.moves.of(l)
	return m != nil && m.future.isSealed.Load()
}

// movedError is the failure of a log that has been replaced by its copy.
type movedError struct {
	error
	to *Log
}

func (e movedError) Unwrap() error { return e.error }

// movedTo returns the log on which to repeat a call that failed with err, or nil.
func movedTo(err error) *Log {
	if err == nil {
		return nil
	}
	moved, _ := errors.AsType[movedError](err)
	return moved.to
}
