package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/wait"
)

const shortageRetryInterval = 250 * time.Millisecond

// store is the log in memory, which any goroutine may read, and the file
// behind it. One goroutine at a time changes it, then calls flush.
type store struct {
	ctx      context.Context
	logger   *zap.Logger
	memory   *raft.MemoryStorage
	file     logFile
	identity identity
	hard     hardState

	// isAlone says that no other node can hear from this one. Votes and empty
	// entries then promise nobody anything, and ride on the next entry's sync.
	isAlone bool

	// onReached is told of each sync before anything that waits for it.
	onReached func(mark)

	isSyncDue    bool
	needsNewFile bool
	firstUnsaved uint64 // 0 when the file has every entry
}

func openStore(ctx context.Context, o *Options) (*store, error) {
	s := &store{
		ctx:     ctx,
		logger:  o.Logger,
		memory:  raft.NewMemoryStorage(),
		file:    logFile{fs: o.FS, dir: o.Dir},
		isAlone: o.IsController && o.Listener == nil,
	}
	if err := s.load(o); err != nil {
		if errors.Is(err, ErrDamaged) {
			err = fmt.Errorf("%w; if most controllers are healthy, move the file away and this node will "+
				"fetch a copy; if it is the only one, put the right file back, or see what `%s` can save",
				err, RebuildCommand)
		}
		if errors.Is(err, ErrWentBack) && s.file.reached == (mark{}) {
			return nil, errors.Join(fmt.Errorf("the metadata log %s: %w", o.Witness.lastPlaceOfLog(), err), s.close())
		}
		return nil, errors.Join(s.describe(err), s.close())
	}
	return s, nil
}

func (s *store) load(o *Options) error {
	state, found, err := s.file.load(func() (bool, error) { return s.checkWitness(o) })
	if err != nil {
		return err
	}
	if !found {
		s.identity = identity{raftID: newRaftID(o.NodeID), cluster: cluster{id: o.ClusterID}}
		// A cluster can be founded on a voter's id as soon as another node has heard it.
		s.needsNewFile, s.isSyncDue = true, o.IsController && !s.isAlone
		return s.flush()
	}
	s.identity, s.hard = state.identity, state.hard
	if owner := nodeOf(s.identity.raftID); owner != o.NodeID {
		return fmt.Errorf("it belongs to node %d, and this is node %d; check node.id and log.dirs", owner, o.NodeID)
	}
	const elsewhere = "the node's other data or its settings"
	if s.identity.cluster.founding.IsZero() {
		s.identity.cluster.id = o.ClusterID
	} else if err := s.identity.cluster.conflict(cluster{id: o.ClusterID}, elsewhere); err != nil {
		return err
	}
	if state.snapshot != nil {
		if err := s.memory.ApplySnapshot(state.snapshot); err != nil {
			return err
		}
	}
	s.setHardState(state.hard)
	return s.memory.Append(state.entries)
}

func (s *store) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the metadata log %s: %w", s.file.path(), err)
}

// setHardState leaves a change of the commit index alone for the next write to
// carry: Raft learns it again after a restart.
func (s *store) setHardState(hard hardState) {
	if hard.term != s.hard.term || hard.vote != s.hard.vote {
		s.isSyncDue = s.isSyncDue || !s.isAlone
	}
	s.hard = hard
	state := &raftpb.HardState{Term: &hard.term, Vote: &hard.vote, Commit: &hard.commit}
	_ = s.memory.SetHardState(state) // cannot fail
}

// save takes in one of Raft's MsgStorageAppend.
func (s *store) save(m *raftpb.Message) error {
	if !raft.IsEmptySnap(m.GetSnapshot()) {
		if err := s.install(m.GetSnapshot()); err != nil {
			return err
		}
	}
	if hard := (hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}); hard != (hardState{}) {
		s.setHardState(hard)
	}
	entries := m.GetEntries()
	if len(entries) > 0 {
		s.firstUnsaved = min(cmp.Or(s.firstUnsaved, math.MaxUint64), entries[0].GetIndex())
		isEmpty := !slices.ContainsFunc(entries, func(e *raftpb.Entry) bool { return len(e.GetData()) > 0 })
		s.isSyncDue = s.isSyncDue || !s.isAlone || !isEmpty
	}
	return s.memory.Append(entries)
}

// install replaces the whole log with a snapshot.
func (s *store) install(snapshot *raftpb.Snapshot) error {
	data, err := decodeSnapshotData(snapshot.GetData())
	if err != nil {
		return err
	}
	if err := s.join(data.cluster); err != nil {
		return err
	}
	s.needsNewFile, s.isSyncDue = true, !s.isAlone
	meta := snapshot.GetMetadata()
	s.setHardState(hardState{max(s.hard.term, meta.GetTerm()), s.hard.vote, meta.GetIndex()})
	return s.memory.ApplySnapshot(snapshot)
}

// join ties the directory to a cluster for good.
func (s *store) join(c cluster) error {
	if err := s.identity.cluster.conflict(c, "the controller"); err != nil {
		return err
	}
	if s.identity.cluster != c {
		s.identity.cluster = c
		s.needsNewFile, s.isSyncDue = true, !s.isAlone
	}
	return nil
}

// compact takes a snapshot and drops the entries that it covers from the file.
// Memory keeps those since the snapshot before, for nodes that lag a little.
func (s *store) compact(index uint64, members *raftpb.ConfState, data []byte) error {
	if err := s.flush(); err != nil {
		return err
	}
	previous, _ := s.memory.Snapshot()
	if _, err := s.memory.CreateSnapshot(index, members, data); errors.Is(err, raft.ErrSnapOutOfDate) {
		return nil
	} else if err != nil {
		return err
	}
	_ = s.memory.Compact(previous.GetMetadata().GetIndex()) // fails only when there is nothing to drop
	if err := s.writeNewFile(); !errors.Is(err, errShortage) {
		return s.describe(err)
	}
	// The old file serves until the next snapshot, if it is still open.
	s.needsNewFile = s.needsNewFile || s.file.file == nil
	return nil
}

// flush makes durable whatever must be. It waits out a shortage.
func (s *store) flush() error {
	for isFirst := true; s.isSyncDue; isFirst = false {
		err := s.write()
		if !errors.Is(err, errShortage) {
			return s.describe(err)
		}
		if isFirst {
			s.logger.Error("metadata cannot change on this node until space or file descriptors are freed",
				zap.Error(s.describe(err)))
		}
		if wait.Sleep(s.ctx, shortageRetryInterval) != nil {
			return s.describe(err)
		}
	}
	return nil
}

func (s *store) write() error {
	if s.needsNewFile {
		return s.writeNewFile()
	}
	entries, err := s.entriesFrom(cmp.Or(s.firstUnsaved, math.MaxUint64))
	if err != nil {
		return err
	}
	last, _ := s.memory.LastIndex()
	if err := s.file.append(encode((&change{s.hard, entries}).fields), last); err != nil {
		return err
	}
	s.isSyncDue, s.firstUnsaved = false, 0
	s.noteReached()
	return nil
}

func (s *store) writeNewFile() (err error) {
	state := logState{identity: s.identity, hard: s.hard}
	state.snapshot, _ = s.memory.Snapshot()
	if state.entries, err = s.entriesFrom(state.snapshot.GetMetadata().GetIndex() + 1); err != nil {
		return err
	}
	if err := s.file.replace(&state); err != nil {
		return err
	}
	s.isSyncDue, s.needsNewFile, s.firstUnsaved = false, false, 0
	s.noteReached()
	return nil
}

func (s *store) entriesFrom(first uint64) ([]*raftpb.Entry, error) {
	last, _ := s.memory.LastIndex()
	if first > last {
		return nil, nil
	}
	return s.memory.Entries(first, last+1, math.MaxUint64)
}

func (s *store) close() error { return s.file.close() }
