package storage

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// Reconcile compares the directories with those that the cluster last knew this node
// to have. It comes before any log is opened, and may be repeated.
//
// A directory for which isOlderCopy holds gets a new id, since it is not the
// one that the cluster knows. Of two folders of one partition, the one in a registered
// directory counts, and the other, whose disk was away meanwhile, is set aside. If that does not
// decide, the folder to which the partition has been moved counts.
func (s *Store) Reconcile(registered []protocol.UUID, isOlderCopy func(dir string, id protocol.UUID) bool) error {
	s.turn.Take()
	defer s.turn.Give()
	isRegistered := func(d *logDir) bool { return slices.Contains(registered, d.identity.directoryID) }
	for _, d := range s.dirs {
		if isOlderCopy(d.given, d.identity.directoryID) {
			s.logger.Warn("a log directory is an older copy of itself, so its replicas are not trusted",
				zap.String("dir", d.path))
			if err := d.renewID(); err != nil {
				return dirError(d, err)
			}
		}
	}
	if err := s.reviewReplacements(registered); err != nil {
		return err
	}
	for ; len(s.duplicates) > 0; s.duplicates = s.duplicates[1:] {
		if err := s.keepOneFolder(s.find(s.duplicates[0].tp), s.duplicates[0], isRegistered); err != nil {
			return err
		}
	}
	return nil
}

// keepOneFolder chooses between the store's log of a partition and another folder of it.
func (s *Store) keepOneFolder(kept, stale *Log, isRegistered func(*logDir) bool) (err error) {
	isReversed, isEqual := isRegistered(stale.dir), false
	if isRegistered(kept.dir) == isRegistered(stale.dir) {
		var later *Log
		if later, isEqual, err = laterCopy(kept, stale); later == nil {
			return cmp.Or(err, s.duplicateError())
		}
		isReversed = later == stale
	}
	s.forget(kept)
	if isReversed {
		kept, stale = stale, kept
	}
	s.remember(stale)
	if isEqual {
		err = s.finishMove(stale, kept)
	} else {
		err = s.setAside(stale, "the partition has gone on in another log directory")
	}
	if err != nil {
		return dirError(stale.dir, err)
	}
	s.remember(kept)
	return nil
}

// duplicateError names the first partition that has two folders, if there is one.
func (s *Store) duplicateError() error {
	if len(s.duplicates) == 0 {
		return nil
	}
	l := s.duplicates[0]
	return dirError(l.dir, fmt.Errorf("%v is also in %s; move one of the two out of log.dirs",
		l.tp, s.find(l.tp).dir.path))
}

// Location says where a partition's folder is.
type Location struct {
	TopicID   protocol.UUID // zero if it cannot be read
	Directory protocol.UUID
	// IsMoved says that the directory had never been used, so an operator put the folder there.
	IsMoved bool
}

// Locations returns every partition that has a folder.
func (s *Store) Locations() map[protocol.TopicPartition]Location {
	locations := map[protocol.TopicPartition]Location{}
	for _, l := range s.logsIn(nil) {
		if l.hasFiles.Load() {
			locations[l.tp] = Location{l.topicID, l.dir.identity.directoryID, l.dir.isNew}
		}
	}
	return locations
}

// Missing returns the partitions that had records, and have no folder.
func (s *Store) Missing() (missing []protocol.TopicPartition) {
	for _, l := range s.logsIn(nil) {
		if l.isMissing() {
			missing = append(missing, l.tp)
		}
	}
	return missing
}

func (l *Log) isMissing() bool { return l.syncer.isFolderDurable.Load() && !l.hasFiles.Load() }

// ForgetMissing lets a missing partition begin again as an empty log. The caller
// makes sure that the log will not be taken for the one that is gone.
func (s *Store) ForgetMissing(tp protocol.TopicPartition) error {
	if !s.claims.take(tp) {
		return storageError("%v", errStopped)
	}
	defer s.claims.give(tp)
	l := s.find(tp)
	if l == nil || !l.isMissing() {
		return nil
	}
	s.forget(l)
	// The old recovery point must not speak for a new folder.
	err := l.dir.writeCheckpoints()
	if err != nil {
		s.remember(l)
	}
	return err
}

// EmptyAtStop returns the partitions that had no records at the clean stop under a
// broker epoch. A directory that is there can so answer for one that is not.
func (s *Store) EmptyAtStop(brokerEpoch int64) (empty []protocol.TopicPartition) {
	for _, d := range s.dirs {
		if d.lastStop.BrokerEpoch != brokerEpoch {
			continue
		}
		for _, name := range d.lastStop.Empty {
			if tp, ok := parsePartitionDir(name); ok {
				empty = append(empty, tp)
			}
		}
		break
	}
	return empty
}

func (s *Store) emptyPartitions() (names []string) {
	if len(s.dirs) == 1 {
		return nil
	}
	for _, l := range s.logsIn(nil) {
		if l.loaded.Load() && !l.hasFiles.Load() {
			names = append(names, l.tp.String())
		}
	}
	slices.Sort(names)
	return names
}

// SetAside takes a partition's log out of service and keeps its files under another name.
func (s *Store) SetAside(tp protocol.TopicPartition, reason string) error {
	if !s.claims.take(tp) {
		return nil
	}
	defer s.claims.give(tp)
	if l := s.find(tp); l != nil {
		return s.setAside(l, reason)
	}
	return nil
}
