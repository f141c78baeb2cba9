package storage

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
)

// runReaper deletes files here because unlinking a large one takes long.
func (s *Store) runReaper() {
	var retry <-chan time.Time
	for {
		select {
		case <-s.stop:
			return
		case <-s.deadFiles.wake:
		case <-retry:
		}
		retry = nil
		if deleted, reaped := s.retryDeletions(), s.reap(); !deleted || !reaped {
			retry = time.After(retryPause)
		}
	}
}

// retryDeletions reports whether no directory is left to rename.
func (s *Store) retryDeletions() (done bool) {
	logs := s.undeleted.drain()
	if len(logs) == 0 {
		return true
	}
	select {
	case s.turn <- struct{}{}:
	case <-s.stop: // Close has the turn
		return true
	}
	defer s.turn.Give()
	done = true
	for _, l := range logs {
		if s.find(l.tp) == l && s.trash(l) != nil && l.dir.err() == nil {
			s.undeleted.keep(l)
			done = false
		}
	}
	return done
}

// reap deletes what has been discarded and is not being sent to a client, and
// reports whether that was everything.
func (s *Store) reap() (done bool) {
	done = true
	folders := s.deadFolders.drain()
	for _, f := range s.deadFiles.drain() {
		if f.holds.Load() > 0 {
			s.deadFiles.keep(f)
			done = false
		} else {
			s.reportLeftover(f.removeIfDiscarded())
		}
	}
	unlisted := map[*logDir]bool{}
	for _, dead := range folders {
		// The directory's name excuses its entries in the checkpoints, so those go first.
		if _, tried := unlisted[dead.dir]; !tried {
			unlisted[dead.dir] = dead.dir.syncDeletions() == nil && dead.dir.writeCheckpoints() == nil
		}
		switch {
		case dead.dir.err() != nil:
		case dead.folder.holds.Load() > 0:
			s.deadFolders.keep(dead)
			done = false
		case unlisted[dead.dir]:
			s.reportLeftover(s.fs.RemoveAll(dead.folder.join("")))
		default:
			// The disk is full, and emptying the directory makes room.
			s.reportLeftover(dead.folder.empty())
			s.deadFolders.keep(dead)
			done = false
		}
	}
	return done
}

func (s *Store) reportLeftover(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.logger.Warn("cannot remove deleted files; the next start tries again", zap.Error(err))
	}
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
