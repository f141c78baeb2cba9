package storage

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Log returns a partition's log, recovering it if it has files. A new log has
// none until its first record. A directory of another topic id is set aside. A
// log that is damaged or lost gives KAFKA_STORAGE_ERROR.
func (s *Store) Log(tp protocol.TopicPartition, topicID protocol.UUID, config *Config) (*Log, error) {
	return s.log(tp, topicID, config, false)
}

// SoleLog is Log for a partition with no other replica. A new one avoids a replacement directory.
func (s *Store) SoleLog(tp protocol.TopicPartition, topicID protocol.UUID, config *Config) (*Log, error) {
	return s.log(tp, topicID, config, true)
}

func (s *Store) log(tp protocol.TopicPartition, topicID protocol.UUID, config *Config, isSole bool) (*Log, error) {
	if err := protocol.ValidateTopicName(tp.Topic); err != nil {
		return nil, err
	}
	if !s.claims.take(tp) {
		return nil, storageError("%v", errStopped)
	}
	defer s.claims.give(tp)
	if err := s.moves.doubt(tp); err != nil {
		return nil, err
	}
	l := s.find(tp)
	if l != nil && l.isDeleted.Load() {
		if err := s.trash(l); err != nil {
			return nil, err
		}
		l = nil
	}
	if l != nil && l.belongsToOther(topicID) {
		if err := s.setAside(l, "it does not have this topic's id"); err != nil {
			return nil, err
		}
		l = nil
	}
	if l != nil && IsShortage(l.Err()) {
		l = s.renew(l)
	}
	switch {
	case l == nil:
		return s.place(tp, topicID, config, isSole)
	case l.Err() != nil:
		return nil, l.Err()
	case l.loaded.Load():
		l.SetConfig(config)
		return l, nil
	}
	if err := l.open(config); err != nil {
		return nil, err
	}
	return l, nil
}

// CanMakeLater reports whether nothing depends on when a partition's log is first asked for:
// it will be new, and there is only one directory for it.
func (s *Store) CanMakeLater(tp protocol.TopicPartition) bool {
	return len(s.dirs) == 1 && s.dirs[0].err() == nil && s.find(tp) == nil && !s.moves.knows(tp)
}

// place makes a new log. It touches no file.
func (s *Store) place(tp protocol.TopicPartition, topicID protocol.UUID, config *Config, isSole bool) (*Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := s.chooseDirLocked(tp, isSole)
	if best == nil {
		return nil, s.dirs[0].err()
	}
	l := newLog(best, tp, topicID)
	l.config.Store(config)
	l.loaded.Store(true)
	s.logs[tp] = l
	best.logCount++
	return l, nil
}

// prepareFolder comes before a partition's directory is made. Deletions are synced first, so
// that a power loss cannot leave two directories of one name. Another log directory is waited
// for only if it had this very partition.
func (s *Store) prepareFolder(in *logDir, tp protocol.TopicPartition) error {
	for _, d := range s.dirs {
		if d.err() == nil && (d == in || d.hasUnsyncedDeletion(tp)) {
			if err := d.syncDeletions(); err != nil {
				return err
			}
		}
	}
	if err := s.noteUse(in, tp); err != nil {
		return err
	}
	return in.format("")
}

// Delete removes a partition's log, if it has that topic id. The Log fails its
// calls from now on, and the files go in the background: after an error too, once
// its cause has passed.
func (s *Store) Delete(tp protocol.TopicPartition, topicID protocol.UUID) error {
	if !s.claims.take(tp) {
		return nil
	}
	defer s.claims.give(tp)
	s.moves.deleteParked(tp, topicID)
	l := s.find(tp)
	if l == nil || l.topicID != topicID && !l.topicID.IsZero() {
		return nil
	}
	l.isDeleted.Store(true)
	err := s.trash(l)
	if err != nil {
		l.dir.reaper.undeleted.add(l)
	}
	return err
}

// trash needs the partition's claim. After an error it may be called again.
func (s *Store) trash(l *Log) error {
	l.turn.Take()
	defer l.turn.Give()
	l.withdraw("has been deleted")
	if err := l.syncer.leaveJournalInTurn(0); err != nil {
		return err
	}
	if l.hasFiles.Load() || l.syncer.isFolderDurable.Load() {
		if err := l.moveToTrash(); err != nil {
			return err
		}
	}
	s.forget(l)
	l.mu.lockForFiles()
	for _, segment := range l.mu.segments.all {
		l.dir.reaper.files.add(segment.log)
	}
	l.mu.Unlock()
	if l.hasFiles.Load() {
		l.dir.reaper.folders.add(&l.folder)
	}
	return nil
}

// setAside keeps a directory's files under a name that no partition can have.
func (s *Store) setAside(l *Log, reason string) error {
	l.turn.Take()
	defer l.turn.Give()
	if err := l.syncer.syncJournaledInTurn(); err != nil {
		return err
	}
	if err := l.syncer.leaveJournalInTurn(0); err != nil {
		return err
	}
	l.mu.lockForFiles()
	l.retire("has been set aside")
	l.syncer.stopFlushTimerLocked()
	l.mu.segments.invalidateFiles()
	l.mu.Unlock()
	if l.hasFiles.Load() {
		l.syncer.isFolderDurable.Store(false)
		l.highWatermark.Store(0)
		if err := l.dir.writeCheckpoints(); err != nil {
			return err
		}
		path := l.dir.join(asideName(l.tp, strayDirSuffix))
		if err := errors.Join(l.folder.move(path), s.fs.SyncDir(l.dir.path)); err != nil {
			return l.dir.writeFailed(err)
		}
		l.logger().Warn("set aside a partition's directory; delete it when it is not needed",
			zap.String("dir", path), zap.String("reason", reason))
	}
	s.forget(l)
	return nil
}

// DirIndexOf returns the place in log.dirs of the log that has this name, even one that is
// being deleted. It waits for no disk.
func (s *Store) DirIndexOf(tp protocol.TopicPartition) (index int, ok bool) {
	if l := s.find(tp); l != nil {
		return l.DirIndex(), true
	}
	return 0, false
}

// DirIndex returns the place of the log's directory in log.dirs.
func (l *Log) DirIndex() int { return slices.Index(l.store.dirs, l.dir) }

// Stored returns the topic id of every partition that has files.
func (s *Store) Stored() map[protocol.TopicPartition]protocol.UUID {
	stored := s.moves.parkedTopicIDs()
	for _, l := range s.logsIn(nil) {
		if l.hasFiles.Load() && !l.topicID.IsZero() {
			stored[l.tp] = l.topicID
		}
	}
	return stored
}

func (s *Store) find(tp protocol.TopicPartition) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs[tp]
}

func (s *Store) remember(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs[l.tp] = l
	l.dir.logCount++
}

func (s *Store) forget(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, l.tp)
	l.dir.logCount--
}

// eachWithFiles is eachInService for the directory's logs that have had a record. Most of a very
// large node's have not, and periodic work should touch those as little as it can.
func (d *logDir) eachWithFiles(work func(*Log)) {
	var logs []*Log
	d.store.mu.Lock()
	for _, l := range d.store.logs {
		if l.hasFiles.Load() && l.dir == d {
			logs = append(logs, l)
		}
	}
	d.store.mu.Unlock()
	d.store.eachInService(logs, work)
}

// logsIn returns the logs of one directory, or of all for nil.
func (s *Store) logsIn(d *logDir) []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	logs := make([]*Log, 0, len(s.logs))
	for _, l := range s.logs {
		if d == nil || l.dir == d {
			logs = append(logs, l)
		}
	}
	return logs
}

// Wanted is a log that is about to be asked for.
type Wanted struct {
	Partition protocol.TopicPartition
	TopicID   protocol.UUID
	Config    *Config
}

// Preload recovers stored logs, many at once: after a crash each may have a tail to scan and
// sync. Log then returns them, or their errors, and deals with every other case.
func (s *Store) Preload(wanted []Wanted) {
	isUnopened := func(w Wanted) bool {
		l := s.find(w.Partition)
		return l != nil && l.topicID == w.TopicID && !l.loaded.Load() && l.Err() == nil
	}
	unopened := slices.DeleteFunc(slices.Clone(wanted), func(w Wanted) bool { return !isUnopened(w) })
	_ = wait.InParallel(unopened, parallelSyncs, func(w Wanted) error {
		if !s.claims.take(w.Partition) {
			return nil
		}
		defer s.claims.give(w.Partition)
		if !isUnopened(w) {
			return nil
		}
		return s.find(w.Partition).open(w.Config)
	})
}
