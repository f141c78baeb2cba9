package storage

import (
	"errors"

	"github.com/klamm-io/klamm/storage/vfs"
)

// shortageError is a client's error whose cause will pass.
type shortageError struct{ error }

func (e shortageError) Unwrap() error { return e.error }

// IsShortage reports whether err comes of a lack of space or file descriptors, or
// of a file that is in use. If it took a log offline, Store.Log can open that again.
func IsShortage(err error) bool {
	_, isMarked := errors.AsType[shortageError](err)
	return isMarked || isTransient(err) || vfs.IsInUse(err)
}

// renew replaces a log that a shortage stopped halfway by one that is yet to be
// recovered. Its files are as a crash at that point would have left them.
// It needs the partition's claim.
func (s *Store) renew(old *Log) *Log {
	old.turn.Take()
	defer old.turn.Give()
	old.mu.lockForFiles()
	defer old.mu.Unlock()
	old.retire("has been opened again")
	old.syncer.stopFlushTimerLocked()
	old.mu.segments.invalidateFiles()

	l := newLog(old.dir, old.tp, old.topicID)
	l.folder.path, l.listedCleaned, l.syncer.createdAt = old.folder.join(""), old.listedCleaned, old.syncer.createdAt
	l.mu.sync.journal.generation, l.mu.sync.journal.isInherited = old.mu.sync.journal.generation, true
	l.hasFiles.Store(old.hasFiles.Load())
	l.syncer.isFolderDurable.Store(old.syncer.isFolderDurable.Load())
	l.syncer.recoveryPoint.Store(old.syncer.recoveryPoint.Load())
	l.highWatermark.Store(old.highWatermark.Load())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs[l.tp] = l // in one step, or a checkpoint could leave the partition out
	return l
}
