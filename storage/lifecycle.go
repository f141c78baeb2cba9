package storage

import (
	"fmt"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// open recovers a stored log. It needs the partition's claim.
func (l *Log) open(config *Config) error {
	l.config.Store(config)
	switch {
	case !l.hasFiles.Load():
		return l.fail(fmt.Errorf("its directory %s is missing, though it held records", l.folder.join("")))
	case l.topicID.IsZero():
		return l.fail(l.folder.file(topicIDName).damage(0, "it does not hold a topic id"))
	}
	if err := l.load(); err != nil {
		return l.fail(err)
	}
	l.lowerHighWatermark()
	if config.waitsForSyncs() {
		// Records that were acknowledged before a crash must count again at once.
		switch err := l.syncer.syncInTurn(); {
		case IsShortage(err) && l.syncer.isSuspect.Load():
			// Only a log in service can make room. Its tail counts once a later try succeeds.
			l.syncer.promisedEnd.Store(l.mu.end)
		case err != nil:
			return l.fail(err)
		}
	}
	hasWork := l.mu.manifest.isStale || retention{l}.segmentsBelowStartLocked() > 0
	l.loaded.Store(true)
	if hasWork {
		l.dir.work.toSync.add(l)
	}
	return nil
}

// belongsToOther is also true for a directory whose creation a power loss cut
// short: it has no topic id, and was never synced.
func (l *Log) belongsToOther(topicID protocol.UUID) bool {
	if l.topicID.IsZero() && l.syncer.isFolderDurable.Load() {
		return false
	}
	return l.topicID != topicID
}

// moveToTrash renames the directory, which also tells a restart that the
// partition's entry in the recovery checkpoint does not mean lost data.
func (l *Log) moveToTrash() error {
	if err := l.dir.err(); err != nil {
		return err
	}
	if !l.hasFiles.Load() {
		if err := l.makeFolder(); err != nil {
			return l.dir.writeFailed(err)
		}
		l.hasFiles.Store(true)
	}
	if err := l.folder.move(l.dir.join(asideName(l.tp, deleteDirSuffix))); vfs.IsInUse(err) {
		return shortageError{storageError("the files of %v are still being read: %v", l.tp, err)}
	} else if err != nil {
		return l.dir.writeFailed(err)
	}
	l.dir.noteDeletion(l.tp)
	return nil
}

// withdraw fails all later calls and closes the files, which stay readable
// through Regions already handed out.
func (l *Log) withdraw(why string) {
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	l.retire(why)
	l.syncer.stopFlushTimerLocked()
	l.mu.segments.generation++
	for _, s := range l.mu.segments.all {
		s.invalidateIndexes()
		l.dir.cache.closeFile(s.log)
	}
}

// close syncs the log and fails all later calls.
func (l *Log) close() (err error) {
	l.turn.Take()
	defer l.turn.Give()
	for {
		inService := l.inService()
		if inService {
			// A checkpoint only speeds up the next start, so a full disk may prevent it.
			_ = l.checkpointer.flushInTurn(closingCheckpointBytes)
			err = l.syncer.syncInTurn()
		}
		l.mu.lockForFiles()
		// An append that slipped in has been acknowledged, so it must be synced too.
		done := !inService || err != nil || l.syncer.recoveryPoint.Load() >= l.mu.end || !l.hasFiles.Load()
		if done {
			l.syncer.stopFlushTimerLocked()
			l.retire("is closed")
		}
		l.mu.Unlock()
		if done {
			return err
		}
	}
}

func (l *Log) inService() bool { return l.loaded.Load() && l.Err() == nil }
