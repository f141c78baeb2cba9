package storage

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// KnownDirs is what the cluster remembers of this node's directories.
type KnownDirs struct {
	// Registered are those that the node last had.
	Registered  []protocol.UUID
	IsOlderCopy func(dir string, id protocol.UUID) bool
	// IsAwaited reports whether a partition waits for its files to return in that directory.
	IsAwaited func(tp protocol.TopicPartition, id protocol.UUID) bool
	// IsDeleted reports whether the partition's topic is known to have been deleted.
	IsDeleted func(id protocol.PartitionID) bool
}

// Reconcile compares the directories with what the cluster knows. It comes before any log is
// opened, and may be repeated. An older copy gets a new id, since it is not the one that is known.
func (s *Store) Reconcile(known KnownDirs) error {
	s.turn.Take()
	defer s.turn.Give()
	for _, d := range s.dirs {
		if known.IsOlderCopy(d.given, d.identity.directoryID) {
			s.logger.Warn("a log directory is an older copy of itself, so its replicas are not trusted",
				zap.String("dir", d.path))
			if err := d.renewID(); err != nil {
				return dirError(d, err)
			}
		}
	}
	for ; len(s.duplicates) > 0; s.duplicates = s.duplicates[1:] {
		if err := s.keepOneFolder(s.find(s.duplicates[0].tp), s.duplicates[0], known); err != nil {
			return err
		}
	}
	return s.reviewReplacements(known.Registered) // which counts only the folders that were kept
}

// keepOneFolder chooses between the store's log of a partition and another folder of it. One of
// a deleted topic never counts. Otherwise the folder that the partition waits for does, or else the
// one whose disk was not away, or else the one to which it has been moved.
func (s *Store) keepOneFolder(kept, stale *Log, known KnownDirs) (err error) {
	isAwaited := func(l *Log) bool { return known.IsAwaited(l.tp, l.dir.identity.directoryID) }
	isRegistered := func(l *Log) bool { return slices.Contains(known.Registered, l.dir.identity.directoryID) }
	isDeleted := func(l *Log) bool {
		return known.IsDeleted(protocol.PartitionID{Topic: l.topicID, Partition: l.tp.Partition})
	}
	var isReversed, isEqual bool
	switch {
	case isDeleted(kept) || isDeleted(stale):
		isReversed = isDeleted(kept)
	case isAwaited(kept) != isAwaited(stale):
		isReversed = isAwaited(stale)
	case isRegistered(kept) != isRegistered(stale):
		isReversed = isRegistered(stale)
	default:
		var later *Log
		if later, isEqual, err = laterCopy(kept, stale); later == nil {
			return cmp.Or(err, s.duplicateError())
		}
		// If the node has run without them since, one may have been written to, so neither is deleted.
		isReversed, isEqual = later == stale, isEqual && isRegistered(kept)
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
