package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// DirName is the log's directory within a log directory. It cannot be taken for a
// partition's, which ends in a number.
const DirName = "raft"

// rebuildGap is how far a rebuilt log skips ahead of all indexes and terms that it
// knows of, to clear those that only other nodes have seen.
const rebuildGap = 1_000_000

// Locate returns the log's directory in whichever of dirs has it, or else in the first
// that the node has used: an unused one may be the mount point of a disk that is away.
// There are several if that disk had the log and has returned; the newest counts.
func Locate(fsys vfs.FS, dirs []string) string {
	if len(dirs) == 1 {
		return filepath.Join(dirs[0], DirName)
	}
	var found []logFile
	for _, dir := range dirs {
		f := logFile{fs: fsys, dir: filepath.Join(dir, DirName)}
		if _, err := fsys.Stat(f.dir); !errors.Is(err, fs.ErrNotExist) {
			found = append(found, f)
		}
	}
	if len(found) == 0 {
		used := slices.IndexFunc(dirs, func(dir string) bool {
			_, err := fsys.Stat(filepath.Join(dir, witnessFileName))
			return err == nil
		})
		return filepath.Join(dirs[max(used, 0)], DirName)
	}
	best, newest := found[0].dir, mark{}
	if len(found) > 1 {
		for _, f := range found {
			// One that cannot be read is found out by the Witness, if it was the newest.
			if state, end, _ := readLog(fsys, f.path()); newest.isBehind(state.markAt(end.synced())) {
				best, newest = f.dir, state.markAt(end.synced())
			}
		}
	}
	return best
}

// readLog returns all that precedes the damage, if there is any.
func readLog(fsys vfs.FS, path string) (logState, logEnd, error) {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return logState{}, logEnd{}, err
	}
	return decodeLog(data)
}

// Stored is the log of a stopped node.
type Stored struct {
	Path string
	// Problem is why the log cannot be trusted, or nil.
	Problem error
	// Exists is false if there is no file at Path.
	Exists bool
	// IsElsewhere says that the node keeps its log in none of these directories.
	IsElsewhere bool
	// IsAside says that the log is missing or empty, and the file that was set aside is read instead.
	IsAside bool

	file    logFile
	witness *Witness
	state   logState
}

// Inspect reads the log among a stopped node's directories, and changes nothing.
func Inspect(fsys vfs.FS, dirs []string) (*Stored, error) {
	witness, err := OpenWitness(fsys, dirs)
	if err != nil {
		return nil, err
	}
	s := &Stored{file: logFile{fs: fsys, dir: Locate(fsys, dirs)}, witness: witness}
	s.Path = s.file.path()
	state, end, err := readLog(fsys, s.Path)
	s.state, s.Exists = state, !errors.Is(err, fs.ErrNotExist)
	own, seen := state.markAt(end.synced()), witness.newest()
	switch {
	case errors.Is(err, ErrDamaged):
		s.Problem = err
	case err != nil && s.Exists:
		return nil, fmt.Errorf("cannot read %s: %w", s.Path, err)
	case !s.Exists && !witness.expectsLog():
		s.IsElsewhere = seen.lastIndex > 0
	case seen.snapshotIndex > 0 && own.isBehind(seen):
		s.Problem = wentBackError(own, seen)
	}
	if s.state.snapshot == nil && !errors.Is(err, ErrDamaged) {
		s.state, _, _ = readLog(fsys, s.file.asidePath()) // the last resort of a rebuild
		s.IsAside = s.state.snapshot != nil
	}
	return s, nil
}

// Voters returns the number of voters, or zero if nothing can be read.
func (s *Stored) Voters() int { return len(s.state.snapshot.GetMetadata().GetConfState().GetVoters()) }

// SetAside renames the file, so that the node fetches a copy at its next start.
func (s *Stored) SetAside() (newPath string, err error) { return s.file.asidePath(), s.file.setAside() }

// Replay gives a Machine all that can be read, whether or not it was committed.
func (s *Stored) Replay(machine Machine) error {
	if s.state.snapshot == nil {
		return nil
	}
	data, err := decodeSnapshotData(s.state.snapshot.GetData())
	if err == nil {
		err = machine.Restore(data.machine)
	}
	for _, e := range s.state.entries {
		if err == nil && hasData(e) {
			err = machine.Apply(e.GetIndex(), e.GetData())
		}
	}
	return err
}

// RebuiltIndex returns the index at which Rebuild begins the log anew.
func (s *Stored) RebuiltIndex() uint64 {
	return max(s.state.markAt(0).lastIndex, s.witness.newest().lastIndex) + rebuildGap
}

// Rebuild replaces the log by a Machine's snapshot, with this node as its only voter.
// Other configured voters then join as new ones do. The old file is set aside.
func (s *Stored) Rebuild(nodeID int32, clusterID string, machine []byte) error {
	index, c := s.RebuiltIndex(), s.state.identity.cluster
	c = cluster{id: cmp.Or(c.id, clusterID), founding: cmp.Or(c.founding, protocol.NewUUID())}
	rebuilt := logState{
		identity: identity{raftID: newRaftID(nodeID), cluster: c},
		hard:     hardState{term: s.state.hard.term + rebuildGap, commit: index},
	}
	data := snapshotData{cluster: c, votersIndex: index, machine: machine}
	members := &raftpb.ConfState{Voters: []uint64{rebuilt.identity.raftID}}
	rebuilt.snapshot = newSnapshot(index, rebuilt.hard.term, members, data.encode())
	if s.Exists && !s.IsAside {
		if err := s.file.setAside(); err != nil {
			return err
		}
	}
	if err := errors.Join(s.file.replace(&rebuilt), s.file.close()); err != nil {
		return err
	}
	s.witness.placeLog(s.file.dir)
	s.witness.note(s.file.reached)
	s.witness.Close()
	return nil
}
