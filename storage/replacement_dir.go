package storage

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/vfs"
)

// A directory that appears as another goes missing is a replacement. It may be a bare mount
// point, whose files are out of sight once the disk is mounted again. So it is given no sole
// replica and no move, and the other directories note that it is unused, except by the partitions that
// the note lists, one on each line. That proves afterwards that nothing else went with it.
// Losing a note loses no records, so only a new line in one, or its removal, is synced.
const (
	replacementName = "klamm.stand-in"
	unusedPrefix    = "klamm.unused." // and a directory id
)

// replacementNotes is what a directory notes about replacements. It is guarded by Store.turn.
type replacementNotes struct {
	isReplacement atomic.Bool     // placing a log reads it without the turn
	unused        []protocol.UUID // other directories, as of the start
	// isNotedUnused, by another directory, is also cleared by Log.Prepare, without the turn.
	isNotedUnused atomic.Bool
	turn          wait.Turn // serializes changes to the notes about this directory
}

func (s *replacementNotes) read(name string) {
	if name == replacementName {
		s.isReplacement.Store(true)
	}
	if text, ok := strings.CutPrefix(name, unusedPrefix); ok {
		if id, err := protocol.ParseUUID(text); err == nil {
			s.unused = append(s.unused, id)
		}
	}
}

func (s *Store) reviewReplacements(registered []protocol.UUID) error {
	present := s.DirectoryIDs()
	isAnyGone := slices.ContainsFunc(registered, func(id protocol.UUID) bool { return !slices.Contains(present, id) })
	for _, d := range s.dirs {
		// What a directory noted before it was away may have stopped being true.
		isCurrent := slices.Contains(registered, d.identity.directoryID)
		for _, id := range slices.Clone(d.replacement.unused) {
			if !isCurrent || !slices.Contains(registered, id) {
				if err := d.dropUnusedNote(id); err != nil {
					return dirError(d, err)
				}
				isDropped := func(other protocol.UUID) bool { return other == id }
				d.replacement.unused = slices.DeleteFunc(d.replacement.unused, isDropped)
			}
		}
		// A mount point that was bare before has an id from then.
		mayBeBare := d.isNew || !isCurrent && len(s.logsIn(d)) == 0
		if mayBeBare && isAnyGone && len(s.dirs) > 1 {
			d.replacement.isReplacement.Store(true)
			_ = writeFile(s.fs, d.join(replacementName), nil, false)
		}
	}
	for _, d := range s.dirs {
		if s.noteIfUnused(d); d.replacement.isNotedUnused.Load() && !s.isFullyNoted(d) {
			if err := s.dropUnusedNotes(d); err != nil {
				return err
			}
		}
	}
	return nil
}

// isFullyNoted is false for a directory that has become an ordinary one, or to which an operator has moved a folder.
func (s *Store) isFullyNoted(d *logDir) bool {
	logs := s.logsIn(d)
	users, _ := s.notedUsers(d.identity.directoryID)
	isUnlisted := func(l *Log) bool { return !users[l.tp] }
	return len(logs) == 0 || d.replacement.isReplacement.Load() && !slices.ContainsFunc(logs, isUnlisted)
}

// notedUsers returns the partitions that were given folders in a replacement, if a note tells.
func (s *Store) notedUsers(id protocol.UUID) (users map[protocol.TopicPartition]bool, isKnown bool) {
	users = map[protocol.TopicPartition]bool{}
	for _, d := range s.dirs {
		note, err := vfs.ReadFile(s.fs, d.unusedNote(id))
		isKnown = isKnown || err == nil && slices.Contains(d.replacement.unused, id)
		for name := range strings.FieldsSeq(string(note)) {
			if tp, ok := parsePartitionDir(name); ok {
				users[tp] = true
			}
		}
	}
	return users, isKnown
}

func (d *logDir) unusedNote(id protocol.UUID) string { return d.join(unusedPrefix + id.String()) }

func (s *Store) noteIfUnused(d *logDir) {
	id, isUnused := d.identity.directoryID, d.replacement.isReplacement.Load() && len(s.logsIn(d)) == 0
	for _, other := range s.dirs {
		if other != d && isUnused {
			_ = writeFile(s.fs, other.unusedNote(id), nil, false)
		}
		if isUnused || slices.Contains(other.replacement.unused, id) {
			d.replacement.isNotedUnused.Store(true)
		}
	}
}

// noteUse comes before a partition's folder is made in a directory.
func (s *Store) noteUse(in *logDir, tp protocol.TopicPartition) error {
	if !in.replacement.isNotedUnused.Load() {
		return nil
	}
	in.replacement.turn.Take()
	defer in.replacement.turn.Give()
	for _, d := range s.dirs {
		// The first line break ends whatever a crash has torn.
		err := appendToFile(s.fs, d.unusedNote(in.identity.directoryID), "\n"+tp.String()+"\n")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s.dropUnusedNotes(in) // which needs no free space
		}
	}
	return nil
}

func appendToFile(fsys vfs.FS, path, text string) error {
	file, err := fsys.Open(path)
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err == nil {
		_, err = file.WriteAt([]byte(text), size)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *Store) dropUnusedNotes(about *logDir) error {
	for _, d := range s.dirs {
		if err := d.dropUnusedNote(about.identity.directoryID); err != nil {
			return d.writeFailed(err)
		}
	}
	about.replacement.isNotedUnused.Store(false)
	return nil
}

func (d *logDir) dropUnusedNote(id protocol.UUID) error {
	if err := d.store.fs.Remove(d.unusedNote(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.store.fs.SyncDir(d.path)
}

// UsersOfGone returns the partitions that can have had folders in the registered directories
// that are gone. That is known only if all of those were replacements. It follows Reconcile.
func (s *Store) UsersOfGone(registered []protocol.UUID) (users map[protocol.TopicPartition]bool, isKnown bool) {
	s.turn.Take()
	defer s.turn.Give()
	users = map[protocol.TopicPartition]bool{}
	for _, id := range registered {
		if slices.Contains(s.DirectoryIDs(), id) {
			continue
		}
		noted, isKnown := s.notedUsers(id)
		if !isKnown {
			return nil, false
		}
		maps.Copy(users, noted)
	}
	return users, true
}

// AdoptReplacements makes them ordinary directories, once nothing waits for those that went missing.
func (s *Store) AdoptReplacements() {
	s.turn.Take()
	defer s.turn.Give()
	for _, d := range s.dirs {
		if d.replacement.isReplacement.Swap(false) {
			_ = s.fs.Remove(d.join(replacementName)) // the next start tries again
		}
	}
}
