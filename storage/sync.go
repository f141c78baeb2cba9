package storage

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/storage/vfs"
)

// syncer makes a log's records survive a power loss. There are two ways, and bytes are safe
// once either has covered them:
//
//   - In place (this file): an fsync of each segment with new bytes, and of the folder if it
//     has new names. That moves the recovery point. It follows each roll, and comes with
//     flush.ms, flush.messages, the periodic checkpoint and the stop.
//   - Through the directory's journal (sync_promise.go, journal.go): the new bytes are copied
//     there, and one fsync serves every partition that waits. This is what makes a sync
//     before each acknowledgement affordable. The journal only bridges the time until the
//     next sync in place.
//
// Either way the work is chosen under Log.mu and done without it, and the marks move only
// after the fsync has returned. DurableEnd says what they mean for the replica.
type syncer struct {
	log *Log
	// recoveryPoint is the offset below which the segments themselves are synced.
	recoveryPoint atomic.Int64
	// journaledEnd is the offset up to which the journal vouches for the log.
	journaledEnd atomic.Int64
	// promisedEnd is the end of the records that count only once they are synced.
	promisedEnd atomic.Int64
	// isFolderDurable means that the partition's directory survives a power loss, and so
	// is listed in the recovery checkpoint.
	isFolderDurable atomic.Bool
	// createdAt is the directory's name change that made the folder. It is set before the first record.
	createdAt uint64
	// awaitsRetry is set from a failed sync until the next is asked for.
	awaitsRetry atomic.Bool
	// isSuspect means that the disk may lack bytes that the page cache takes for written
	// (sync_rewrite.go). It changes in the log's turn.
	isSuspect atomic.Bool
	// undo is set under Log.mu, and cleared by the next sync.
	undo atomic.Pointer[undoneWrite]
}

// undoneWrite is a failed write that has been cut off its file. Until the cut is synced the
// log takes no more, or a power loss could leave old bytes among the new.
type undoneWrite struct {
	file   *file
	marker string
	cause  error
}

func (y *syncer) checkNoUndo() error {
	if undo := y.undo.Load(); undo != nil {
		return y.log.dir.writeFailed(undo.cause)
	}
	return nil
}

func (y *syncer) syncUndo() error {
	undo := y.undo.Load()
	if undo == nil {
		return nil
	}
	// A file that is stale has been cut again, or has left the log.
	if err := undo.file.sync(); err != nil && !errors.Is(err, errStale) {
		return y.contentsFailed(err)
	}
	y.log.folder.endCut(undo.marker)
	y.undo.Store(nil)
	return nil
}

// syncState is the syncer's part of Log.mu.
type syncState struct {
	// hasNewNames means that the folder needs a sync too.
	hasNewNames bool
	flushTimer  *time.Timer
	journal     journaled
}

// syncTo syncs in place. Callers that arrive during one fsync share the next.
func (y *syncer) syncTo(end int64) error {
	y.log.turn.Take()
	defer y.log.turn.Give()
	if y.recoveryPoint.Load() >= end {
		return nil
	}
	return y.syncInTurn()
}

// Sync blocks until the log is synced, whatever its settings.
func (l *Log) Sync() error {
	l.turn.Take()
	defer l.turn.Give()
	if err := l.syncer.syncInTurn(); movedTo(err) == nil {
		return err
	}
	return nil // the move has synced all that this log had
}

// scheduleFlushLocked starts the flush.ms timer at the first unsynced append.
func (y *syncer) scheduleFlushLocked(config *Config) {
	l := y.log
	const neverMs = math.MaxInt64 / int64(time.Millisecond)
	if l.mu.sync.flushTimer == nil && config.FlushMs < neverMs {
		delay := time.Duration(config.FlushMs) * time.Millisecond
		l.mu.sync.flushTimer = time.AfterFunc(delay, func() { l.dir.work.toSync.add(l) })
	}
}

func (y *syncer) stopFlushTimerLocked() {
	l := y.log
	if l.mu.sync.flushTimer != nil {
		l.mu.sync.flushTimer.Stop()
		l.mu.sync.flushTimer = nil
	}
}

// syncWork is what stands between a log and durability up to end.
type syncWork struct {
	end   int64
	place segmentPlace
	files []*file
	names bool
	// suspect are the segments to write again first.
	suspect []segment
}

// syncInTurn makes all records durable and moves the recovery point.
func (y *syncer) syncInTurn() error {
	l := y.log
	if err := l.Err(); err != nil {
		return err
	}
	l.mu.lockForFiles()
	work := y.takeWorkLocked()
	l.mu.Unlock()
	err := y.perform(work)
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err != nil {
		l.mu.sync.hasNewNames = l.mu.sync.hasNewNames || work.names
		y.retrySoon()
		return err
	}
	l.mu.sync.journal.safe.advanceTo(work.place)
	return nil
}

// retrySoon follows a shortage that will pass. No later append may come to sync the records, and
// they may be unable to commit before that.
func (y *syncer) retrySoon() {
	l := y.log
	if l.Err() == nil && y.awaitsRetry.CompareAndSwap(false, true) {
		time.AfterFunc(retryPause, func() {
			y.awaitsRetry.Store(false)
			l.dir.work.toSync.add(l)
		})
	}
}

func (y *syncer) takeWorkLocked() syncWork {
	y.stopFlushTimerLocked()
	work := y.workLocked()
	y.log.mu.sync.hasNewNames = false
	return work
}

func (y *syncer) workLocked() syncWork {
	l := y.log
	return syncWork{
		end: l.mu.end, place: l.mu.segments.endPlace(), names: l.mu.sync.hasNewNames,
		files: y.unsyncedFilesLocked(), suspect: y.suspectViewsLocked(),
	}
}

func (y *syncer) unsyncedFilesLocked() (files []*file) {
	for _, s := range y.log.mu.segments.from(y.recoveryPoint.Load()) {
		files = append(files, s.log)
	}
	return files
}

func (y *syncer) perform(work syncWork) error {
	if err := y.syncUndo(); err != nil {
		return err
	}
	if len(work.files) == 0 && !work.names {
		// A truncation that failed can have lowered the recovery point of an empty log.
		y.recoveryPoint.Store(work.end)
		return nil
	}
	if err := y.syncContents(work); err != nil {
		return y.contentsFailed(err)
	}
	y.isSuspect.Store(false)
	if err := y.syncNames(work); err != nil {
		return y.log.dir.syncFailed(err)
	}
	y.recoveryPoint.Store(work.end)
	y.isFolderDurable.Store(true)
	return nil
}

// contentsFailed returns the client's error for a file that could not be synced. A lack of
// space passes, and the bytes can then be written again.
func (y *syncer) contentsFailed(err error) error {
	if vfs.IsNoSpace(err) {
		y.isSuspect.Store(true)
	}
	return y.log.dir.writeFailed(err)
}

// syncFiles is for a sync that moves no mark. Its caller deals with any error.
func (y *syncer) syncFiles(work syncWork) error {
	if err := y.syncContents(work); err != nil {
		return err
	}
	return y.syncNames(work)
}

func (y *syncer) syncContents(work syncWork) error {
	for i := range work.suspect {
		if err := work.suspect[i].rewrite(y.recoveryPoint.Load()); err != nil {
			return err
		}
	}
	for _, f := range work.files {
		if err := f.sync(); err != nil {
			return err
		}
	}
	if y.isFolderDurable.Load() {
		return nil
	}
	topicID := y.log.folder.file(topicIDName)
	defer topicID.invalidate()
	if y.isSuspect.Load() {
		if err := topicID.writeAt(encodeTopicID(y.log.topicID), 0); err != nil {
			return err
		}
	}
	return topicID.sync()
}

func (y *syncer) syncNames(work syncWork) error {
	if work.names {
		if err := y.log.folder.sync(); err != nil {
			return err
		}
	}
	if y.isFolderDurable.Load() {
		return nil
	}
	return y.log.dir.syncNames(y.createdAt)
}
