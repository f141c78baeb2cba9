package storage

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
)

// A directory that appears as another goes missing is a replacement. It may be a bare mount
// point, whose files are out of sight once the disk is mounted again. So it is given no
// sole replica, and until it is given any folder the other directories note that it is unused,
// which proves afterwards that nothing went with it. Both notes are empty files. Losing
// one loses no records, so only the removal of the second is synced.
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
		if d.isNew && isAnyGone && len(s.dirs) > 1 {
			d.replacement.isReplacement.Store(true)
			_ = writeFile(s.fs, d.join(replacementName), nil, false)
		}
	}
	for _, d := range s.dirs {
		if s.noteIfUnused(d); len(s.logsIn(d)) > 0 {
			if err := s.noteUse(d); err != nil { // an operator has moved a folder there
				return err
			}
		}
	}
	return nil
}

func (s *Store) noteIfUnused(d *logDir) {
	id, isUnused := d.identity.directoryID, d.replacement.isReplacement.Load() && len(s.logsIn(d)) == 0
	for _, other := range s.dirs {
		if other != d && isUnused {
			_ = writeFile(s.fs, other.join(unusedPrefix+id.String()), nil, false)
		}
		if isUnused || slices.Contains(other.replacement.unused, id) {
			d.replacement.isNotedUnused.Store(true)
		}
	}
}

// noteUse comes before a folder is made in a directory. Callers that race here each drop the notes.
func (s *Store) noteUse(in *logDir) error {
	if !in.replacement.isNotedUnused.Load() {
		return nil
	}
	for _, d := range s.dirs {
		if err := d.dropUnusedNote(in.identity.directoryID); err != nil {
			return d.writeFailed(err)
		}
	}
	in.replacement.isNotedUnused.Store(false)
	return nil
}

func (d *logDir) dropUnusedNote(id protocol.UUID) error {
	if err := d.store.fs.Remove(d.join(unusedPrefix + id.String())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.store.fs.SyncDir(d.path)
}

// LacksOnlyUnused reports whether all the registered directories that are gone were
// replacements which never had a folder. It follows Reconcile.
func (s *Store) LacksOnlyUnused(registered []protocol.UUID) bool {
	s.turn.Take()
	defer s.turn.Give()
	accounted := s.DirectoryIDs()
	for _, d := range s.dirs {
		accounted = append(accounted, d.replacement.unused...)
	}
	return !slices.ContainsFunc(registered, func(id protocol.UUID) bool { return !slices.Contains(accounted, id) })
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
