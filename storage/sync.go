package storage

import (
	"errors"
	"math"
	"time"

	"github.com/klamm-io/klamm/storage/producer"
)

// A checkpoint costs several fsyncs, so a log with less than this to scan at
// the next start is only synced.
const (
	periodicCheckpointBytes = 4 << 20
	closingCheckpointBytes  = 64 << 10
)

// syncTo syncs in place. Callers that arrive during one fsync share the next.
func (l *Log) syncTo(end int64) error {
	l.turn.take()
	defer l.turn.give()
	if l.synced.Load() >= end {
		return nil
	}
	return l.sync()
}

// Sync blocks until the log is synced, whatever its settings.
func (l *Log) Sync() error {
	l.turn.take()
	defer l.turn.give()
	return l.sync()
}

// scheduleFlush starts the flush.ms timer at the first unsynced append.
func (l *Log) scheduleFlush(config *Config) {
	const neverMs = math.MaxInt64 / int64(time.Millisecond)
	if l.flushTimer == nil && config.FlushMs < neverMs {
		l.flushTimer = time.AfterFunc(time.Duration(config.FlushMs)*time.Millisecond, func() { l.store.toSync.add(l) })
	}
}

func (l *Log) stopFlushTimer() {
	if l.flushTimer != nil {
		l.flushTimer.Stop()
		l.flushTimer = nil
	}
}

// syncWork is what stands between a log and durability up to end.
type syncWork struct {
	end   int64
	place segmentPlace
	files []*file
	names bool
}

// sync makes all records durable and moves the recovery point. It needs the turn.
func (l *Log) sync() error {
	if err := l.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	work := l.takeSyncWork()
	l.mu.Unlock()
	err := l.doSync(work)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.namesUnsynced = l.namesUnsynced || work.names
		l.retrySync()
		return err
	}
	l.journaled.safe.advanceTo(work.place)
	return nil
}

// retrySync follows a shortage that will pass. No later append may come to sync the records, and
// they may be unable to commit before that.
func (l *Log) retrySync() {
	if l.Err() == nil && l.awaitsSyncRetry.CompareAndSwap(false, true) {
		time.AfterFunc(retryPause, func() {
			l.awaitsSyncRetry.Store(false)
			l.store.toSync.add(l)
		})
	}
}

func (l *Log) takeSyncWork() syncWork {
	l.stopFlushTimer()
	work := syncWork{end: l.end, place: l.endPlace(), files: l.unsyncedFiles(), names: l.namesUnsynced}
	l.namesUnsynced = false
	return work
}

func (l *Log) unsyncedFiles() (files []*file) {
	for _, s := range l.segments[l.segmentReaching(l.synced.Load()):] {
		files = append(files, s.log)
	}
	return files
}

func (l *Log) doSync(work syncWork) error {
	if len(work.files) == 0 && !work.names {
		// A truncation that failed can have lowered the recovery point of an empty log.
		l.synced.Store(work.end)
		return nil
	}
	if err := l.syncFiles(work); err != nil {
		return l.dir.syncFailed(err)
	}
	l.synced.Store(work.end)
	l.durable.Store(true)
	return nil
}

// syncFailed takes the directory offline, unless the sync never began. After a failed fsync the
// kernel may have dropped the data, so a second one that succeeds would prove nothing.
func (d *logDir) syncFailed(err error) error {
	if isOutOfDescriptors(err) {
		return d.writeFailed(err)
	}
	return d.fail(err)
}

func (l *Log) syncFiles(work syncWork) error {
	for _, f := range work.files {
		if err := f.sync(); err != nil {
			return err
		}
	}
	isNew := !l.durable.Load()
	if isNew {
		topicID := l.folder.file(topicIDName)
		defer topicID.invalidate()
		if err := topicID.sync(); err != nil {
			return err
		}
	}
	if work.names {
		if err := l.folder.sync(); err != nil {
			return err
		}
	}
	if isNew {
		return l.dir.syncNames(l.createdAt)
	}
	return nil
}

// flush syncs the log, and also checkpoints it if its segments have changed or
// minBytes have been appended since the last time. With no limit, it does so only if that is cheap.
func (l *Log) flush(minBytes int64) error {
	l.turn.take()
	defer l.turn.give()
	return l.flushInTurn(minBytes)
}

func (l *Log) flushInTurn(minBytes int64) error {
	l.mu.Lock()
	due := l.manifestStale && (minBytes != math.MaxInt64 || l.isCheckpointCheap()) || l.bytesSinceManifest >= minBytes
	l.mu.Unlock()
	if err := l.sync(); err != nil || !due {
		return err
	}
	return l.checkpoint(nil)
}

// isCheckpointCheap keeps a log with very many segments or producers from describing them all
// again at each roll. The periodic checkpoint makes up for it.
func (l *Log) isCheckpointCheap() bool {
	const segmentBytes, producerBytes = 128, 200
	cost := segmentBytes*len(l.segments) + producerBytes*l.producers.Len()
	return int64(cost) <= max(l.bytesSinceManifest, closingCheckpointBytes)
}

// checkpointWork is a log's state at one instant, ready to be written.
type checkpointWork struct {
	manifest *manifest
	snapshot producer.Snapshot
	indexes  []*file
}

// checkpoint writes a manifest, after syncing all that it describes. It needs
// the turn. If it fails and the log is still in service, the old manifest stands.
func (l *Log) checkpoint(amend func(*manifest)) error {
	var work checkpointWork
	l.mu.Lock()
	err := l.withIndexes(func() (err error) {
		work, err = l.takeCheckpointWork()
		return err
	})
	l.mu.Unlock()
	if err == nil && amend != nil {
		amend(work.manifest)
	}
	if err == nil {
		err = l.sync()
	}
	if err == nil {
		err = l.writeCheckpoint(work)
	}
	if err == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.manifestStale = true
	return l.maintenanceFailed(err)
}

// maintenanceFailed is for work that both reads and writes.
func (l *Log) maintenanceFailed(err error) error {
	if isDamage(err) || l.Err() != nil {
		return l.readFailed(err)
	}
	return l.dir.writeFailed(err)
}

func (l *Log) takeCheckpointWork() (work checkpointWork, err error) {
	for _, s := range l.segments {
		if err := s.writeIndexes(0, ""); err != nil {
			return work, err
		}
	}
	// An index that then fails to sync is caught by its checksum.
	for _, s := range l.segments {
		for _, x := range s.indexes() {
			if x.dirty {
				work.indexes, x.dirty = append(work.indexes, x.file), false
			}
		}
	}
	work.manifest, work.snapshot = l.describe(), l.producers.Snapshot()
	l.manifestStale, l.bytesSinceManifest = false, 0
	return work, nil
}

func (l *Log) writeCheckpoint(work checkpointWork) error {
	for _, f := range work.indexes {
		if err := f.sync(); err != nil && !errors.Is(err, errStale) {
			return err
		}
	}
	if err := l.writeSnapshot(work.manifest.End, work.snapshot); err != nil {
		return err
	}
	if err := l.folder.writeFile(epochsName, work.manifest.epochs.CheckpointText(), false); err != nil {
		return err
	}
	if err := l.dir.replace(l.folder.join(manifestName), work.manifest.encode()); err != nil {
		return err
	}
	l.manifestEnd = work.manifest.End
	l.store.reportLeftover(l.pruneSnapshots())
	return nil
}
