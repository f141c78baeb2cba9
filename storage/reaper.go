package storage

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/wait"
)

// reaper deletes what a directory's logs have discarded. Unlinking a large file takes long,
// and one that is still being sent to a client must wait.
type reaper struct {
	dir     *logDir
	files   workSet[*file]
	folders workSet[*folder]
	// undeleted are the deleted logs whose folders could not be renamed yet.
	undeleted workSet[*Log]
	// discarded numbers the segments, to keep their names apart.
	discarded atomic.Uint64
}

func newReaper(d *logDir) *reaper {
	r, wake := &reaper{dir: d}, wait.NewSignal()
	r.files.wake, r.folders.wake, r.undeleted.wake = wake, wake, wake
	return r
}

func (r *reaper) run() {
	var retry <-chan time.Time
	for {
		select {
		case <-r.dir.store.stop:
			return
		case <-r.files.wake:
		case <-retry:
		}
		retry = nil
		if deleted, reaped := r.retryDeletions(), r.reap(); !deleted || !reaped {
			retry = time.After(retryPause)
		}
	}
}

// retryDeletions reports whether no directory is left to rename.
func (r *reaper) retryDeletions() (done bool) {
	s := r.dir.store
	done = true
	for _, l := range r.undeleted.drain() {
		if !s.claims.take(l.tp) {
			return true
		}
		if s.find(l.tp) == l && s.trash(l) != nil && r.dir.err() == nil {
			r.undeleted.keep(l)
			done = false
		}
		s.claims.give(l.tp)
	}
	return done
}

// reap deletes what has been discarded and is not being sent to a client, and
// reports whether that was everything.
func (r *reaper) reap() (done bool) {
	d := r.dir
	done = true
	folders := r.folders.drain()
	for _, f := range r.files.drain() {
		if f.holds.Load() > 0 {
			r.files.keep(f)
			done = false
		} else {
			d.store.reportLeftover(f.removeIfDiscarded())
		}
	}
	// A folder's name excuses its entries in the checkpoints, so those go first.
	areUnlisted := len(folders) > 0 && d.syncDeletions() == nil && d.writeCheckpoints() == nil
	for _, dead := range folders {
		switch {
		case d.err() != nil:
		case dead.holds.Load() > 0:
			r.folders.keep(dead)
			done = false
		case areUnlisted:
			d.store.reportLeftover(d.store.fs.RemoveAll(dead.join("")))
		default:
			// The disk is full, and emptying the directory makes room.
			d.store.reportLeftover(dead.empty())
			r.folders.keep(dead)
			done = false
		}
	}
	return done
}

// discard frees the names of segments that have left the log, newest first.
// Their records stay readable through Regions already handed out.
func (r *reaper) discard(segments []*segment) error {
	for _, s := range slices.Backward(segments) {
		s.invalidateIndexes()
		if err := s.log.folder.remove(indexNames(s.Base)...); err != nil {
			return err
		}
		unique := "." + strconv.FormatUint(r.discarded.Add(1), 10)
		if err := s.log.rename(offsetName(s.Base, logSuffix+unique+deletedSuffix)); err != nil {
			return err
		}
		r.files.add(s.log)
	}
	return nil
}

func (s *Store) reportLeftover(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.logger.Warn("cannot remove deleted files; the next start tries again", zap.Error(err))
	}
}
