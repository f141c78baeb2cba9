package storage

import (
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// maxPreferences bounds the directories that are remembered for replicas which may never come.
const maxPreferences = 100_000

// absolutePath is the name by which clients know the directory.
func (d *logDir) absolutePath() string {
	if absolute, err := filepath.Abs(d.path); err == nil {
		return absolute
	}
	return d.path
}

// Cordon keeps new logs and moves out of the directories that log.dirs spells so (KIP-1066).
func (s *Store) Cordon(dirs []string) {
	for _, d := range s.dirs {
		d.isCordoned.Store(slices.Contains(dirs, d.given))
	}
}

// IsCordoned reports whether all directories are.
func (s *Store) IsCordoned() bool {
	return !slices.ContainsFunc(s.dirs, func(d *logDir) bool { return !d.isCordoned.Load() })
}

// Destination returns the place in log.dirs of the directory with an absolute path, if logs may go there.
func (s *Store) Destination(path string) (dirIndex int, err error) {
	dirIndex = slices.IndexFunc(s.dirs, func(d *logDir) bool { return d.absolutePath() == path })
	switch {
	case dirIndex < 0:
		return 0, protocol.Errorf(kerr.LogDirNotFound, "%.300q is not one of this broker's log directories", path)
	case s.dirs[dirIndex].err() != nil:
		return 0, s.dirs[dirIndex].err()
	case s.dirs[dirIndex].isCordoned.Load():
		return 0, protocol.Errorf(kerr.InvalidReplicaAssignment, "the log directory %s is cordoned", path)
	}
	return dirIndex, nil
}

// Prefer chooses the directory of a partition's next new log, until the store closes.
func (s *Store) Prefer(tp protocol.TopicPartition, dirIndex int) {
	if protocol.ValidateTopicName(tp.Topic) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.preferred {
		if len(s.preferred) < maxPreferences {
			break
		}
		delete(s.preferred, other)
	}
	put(&s.preferred, tp, s.dirs[dirIndex])
}

// chooseDirLocked returns the directory for a new log, or nil if none works. The lock is Store.mu.
func (s *Store) chooseDirLocked(tp protocol.TopicPartition, isSole bool) (best *logDir) {
	if d := s.preferred[tp]; d != nil {
		delete(s.preferred, tp)
		isBarred := d.isCordoned.Load() || isSole && d.replacement.isReplacement.Load()
		if d.err() == nil && d.watch.err() == nil && !isBarred {
			return d
		}
	}
	for _, d := range s.dirs {
		if d.err() == nil && (best == nil || d.isBetterThan(best, isSole)) {
			best = d
		}
	}
	return best
}

// isBetterThan prefers the directory with fewer logs, unless something speaks against it.
func (d *logDir) isBetterThan(other *logDir, isSole bool) bool {
	if isSole && d.replacement.isReplacement.Load() != other.replacement.isReplacement.Load() {
		return other.replacement.isReplacement.Load()
	}
	if isCordoned := d.isCordoned.Load(); isCordoned != other.isCordoned.Load() {
		return !isCordoned
	}
	if refuses := d.watch.err() != nil; refuses != (other.watch.err() != nil) {
		return !refuses
	}
	return d.logCount < other.logCount
}
