package storage

import (
	"errors"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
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
	s.turn.Take()
	defer s.turn.Give()
	if s.closed {
		return nil, storageError("%v", errStopped)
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
		return s.newLog(tp, topicID, config, isSole)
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

// newLog places a partition in the working directory that has the fewest.
func (s *Store) newLog(tp protocol.TopicPartition, topicID protocol.UUID, config *Config, isSole bool) (*Log, error) {
	var best *logDir
	for _, d := range s.dirs {
		if d.err() == nil && (best == nil || d.isBetterThan(best, isSole)) {
			best = d
		}
	}
	if best == nil {
		return nil, s.dirs[0].err()
	}
	if err := s.noteUse(best); err != nil {
		return nil, err
	}
	l := newLog(best, tp, topicID)
	l.config.Store(config)
	l.loaded.Store(true)
	s.remember(l)
	return l, nil
}

func (d *logDir) isBetterThan(other *logDir, isSole bool) bool {
	if isSole && d.replacement.isReplacement != other.replacement.isReplacement {
		return other.replacement.isReplacement
	}
	return d.logCount < other.logCount
}

// prepareFolder comes before a partition's directory is made. Deletions are
// synced first, so that a power loss cannot leave two directories of one name.
func (s *Store) prepareFolder(in *logDir) error {
	for _, d := range s.dirs {
		if d.err() != nil {
			continue
		}
		if err := d.syncDeletions(); err != nil {
			return err
		}
	}
	return in.format("")
}

// Delete removes a partition's log, if it has that topic id. The Log fails its
// calls from now on, and the files go in the background: after an error too, once
// its cause has passed.
func (s *Store) Delete(tp protocol.TopicPartition, topicID protocol.UUID) error {
	s.turn.Take()
	defer s.turn.Give()
	l := s.find(tp)
	if s.closed || l == nil || l.topicID != topicID && !l.topicID.IsZero() {
		return nil
	}
	err := s.trash(l)
	if err != nil {
		l.isDeleted.Store(true)
		s.undeleted.add(l)
	}
	return err
}

// trash needs the store's turn. After an error it may be called again.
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
	l.mu.Lock()
	for _, segment := range l.mu.segments.all {
		s.deadFiles.add(segment.log)
	}
	l.mu.Unlock()
	if l.hasFiles.Load() {
		s.deadFolders.add(deadFolder{l.dir, &l.folder})
	}
	return nil
}

// setAside keeps a directory's files under a name that no partition can have.
func (s *Store) setAside(l *Log, reason string) error {
	l.turn.Take()
	defer l.turn.Give()
	if err := inOrder(l.syncer.syncJournaledInTurn, func() error { return l.syncer.leaveJournalInTurn(0) }); err != nil {
		return err
	}
	l.mu.Lock()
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

// Stored returns the topic id of every partition that has files.
func (s *Store) Stored() map[protocol.TopicPartition]protocol.UUID {
	stored := map[protocol.TopicPartition]protocol.UUID{}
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
	s.turn.Take()
	defer s.turn.Give()
	if s.closed {
		return
	}
	var logs []*Log
	configs := map[*Log]*Config{}
	for _, w := range wanted {
		l := s.find(w.Partition)
		if l != nil && l.topicID == w.TopicID && !l.loaded.Load() && l.Err() == nil && configs[l] == nil {
			logs, configs[l] = append(logs, l), w.Config
		}
	}
	_ = inParallel(logs, func(l *Log) error { return l.open(configs[l]) })
}
