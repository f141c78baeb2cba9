package quorum

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

const testLogPath = "/raft/" + logFileName

var (
	testCluster = cluster{id: "cluster", founding: protocol.UUID{1}}
	testMembers = &raftpb.ConfState{Voters: []uint64{1, 2, 3}, Learners: []uint64{4}}
)

func openTestStore(ctx context.Context, fs vfs.FS) (*store, error) {
	return openStore(ctx, &Options{NodeID: 1, FS: fs, Dir: "/raft", Logger: zap.NewNop()})
}

func testSnapshotData(index uint64) []byte {
	return snapshotData{cluster: testCluster, machine: fmt.Append(nil, "state ", index)}.encode()
}

func foundedStore(t testing.TB, fs vfs.FS) *store {
	s, err := openTestStore(t.Context(), fs)
	require.NoError(t, err)
	require.NoError(t, s.install(newSnapshot(1, 1, testMembers, testSnapshotData(1))))
	require.NoError(t, s.flush())
	return s
}

func appendText(s *store, text string) error {
	last, _ := s.memory.LastIndex()
	entry := &raftpb.Entry{Index: new(last + 1), Term: new(s.hard.term), Data: []byte(text)}
	return errors.Join(s.save(&raftpb.Message{Entries: []*raftpb.Entry{entry}}), s.flush())
}

// promises renders what a store must not forget: its id, vote and log from an index on.
func promises(t testing.TB, s *store, from uint64) string {
	first, _ := s.memory.FirstIndex()
	entries, err := s.entriesFrom(max(first, from))
	require.NoError(t, err)
	last, _ := s.memory.LastIndex()
	lastTerm, _ := s.memory.Term(last)
	return fmt.Sprintf("%v %d %d %d/%d %x", s.identity, s.hard.term, s.hard.vote, last, lastTerm, encode((&change{entries: entries}).fields))
}

// randomWrite does what Raft might: vote, append, overwrite a tail, install or compact.
func randomWrite(s *store, random *rand.Rand) error {
	last, _ := s.memory.LastIndex()
	hard := s.hard
	m := &raftpb.Message{Term: &hard.term, Vote: &hard.vote, Commit: &hard.commit}
	switch choice := random.IntN(10); choice {
	case 0:
		hard.term, hard.vote = hard.term+1, random.Uint64()
	case 1:
		hard.commit = last + 3
		m.Snapshot = newSnapshot(hard.commit, hard.term, testMembers, testSnapshotData(hard.commit))
	case 2:
		return s.compact(hard.commit, testMembers, testSnapshotData(hard.commit))
	default:
		hard.commit += random.Uint64N(last - hard.commit + 1)
		first := last + 1
		if choice == 3 {
			hard.term, first = hard.term+1, hard.commit+1
		}
		for i := range 1 + random.Uint64N(3) {
			data := slices.Repeat([]byte{byte(random.Uint32())}, random.IntN(3000))
			m.Entries = append(m.Entries, &raftpb.Entry{Index: new(first + i), Term: &hard.term, Data: data})
		}
	}
	return errors.Join(s.save(m), s.flush())
}

// Each round ends in a crash at a random step, of recovery or of the writes
// after it. What is then found must be the state before or after the last write.
func TestCrashesLoseNothingThatWasFlushed(t *testing.T) {
	errCrash := errors.New("crash")
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		disk := vfs.NewMem()
		before := foundedStore(t, disk)
		candidates := []*store{before}
		for range 15 {
			if random.IntN(3) == 0 {
				disk = disk.Kill()
			} else {
				disk = disk.PowerLoss(random)
			}
			stepsLeft := random.IntN(25)
			s, err := openTestStore(t.Context(), vfs.WithFaults(disk, func(op vfs.Op) error {
				if !op.Mutates() {
					return nil
				} else if stepsLeft--; stepsLeft >= 0 {
					return nil
				} else if op.Kind == vfs.OpWrite && stepsLeft == -1 {
					return vfs.ShortWrite{Bytes: random.IntN(8), Err: errCrash}
				}
				return errCrash
			}))
			if err != nil {
				require.ErrorIs(t, err, errCrash, "seed %d", seed)
				continue
			}
			first, _ := s.memory.FirstIndex()
			require.True(t, slices.ContainsFunc(candidates, func(want *store) bool {
				wantFirst, _ := want.memory.FirstIndex()
				return promises(t, want, first) == promises(t, s, wantFirst)
			}), "seed %d", seed)
			for err == nil {
				candidates = []*store{copyOf(t, s), s}
				err = randomWrite(s, random)
			}
			require.ErrorIs(t, err, errCrash)
		}
	}
}

func copyOf(t *testing.T, s *store) *store {
	c, err := openTestStore(t.Context(), vfs.NewMem())
	require.NoError(t, err)
	snapshot, _ := s.memory.Snapshot()
	entries, err := s.entriesFrom(snapshot.GetMetadata().GetIndex() + 1)
	require.NoError(t, errors.Join(err, c.memory.ApplySnapshot(snapshot), c.memory.Append(entries)))
	c.identity, c.hard = s.identity, s.hard
	return c
}

// sampleLog returns a file without its reserve.
func sampleLog(t testing.TB) []byte {
	disk := vfs.NewMem()
	s := foundedStore(t, disk)
	require.NoError(t, errors.Join(appendText(s, "first"), appendText(s, "second")))
	file, err := vfs.ReadFile(disk, testLogPath)
	require.NoError(t, err)
	return file[:s.file.end]
}

func TestAnyDamageToSyncedDataIsReportedAndKept(t *testing.T) {
	file := sampleLog(t)
	for position := range len(file) - recordHeaderBytes { // all but the last seal
		damaged := slices.Clone(file)
		damaged[position] ^= 1 << (position % 8)
		disk := vfs.NewMem()
		require.NoError(t, errors.Join(disk.MkdirAll("/raft"), vfs.WriteAtomic(disk, testLogPath, damaged)))

		_, err := openTestStore(t.Context(), disk)
		require.ErrorContains(t, err, testLogPath, "byte %d", position)
		if isVersion := position >= len(logMagic) && position < logHeaderBytes; isVersion {
			require.ErrorContains(t, err, "newer release")
		} else {
			require.ErrorIs(t, err, ErrDamaged)
		}
		kept, err := vfs.ReadFile(disk, testLogPath)
		require.NoError(t, err)
		require.Equal(t, damaged, kept)
	}
}

// Every later release must read these bytes.
const logVersion1 = "" +
	"4b4c414d4d4c4f4700000001000000a0f98e62c1eb0171428000000108636c75737465720100000000000000000000000000000000000000" +
	"0000000100000000000000010000000300000000000000010000000000000002000000000000000300000001000000000000000400000028" +
	"0108636c75737465720100000000000000000000000000000000000000000000007374617465203100000000000000010000000000000000" +
	"00000000000000010000000000000000f9a7575c0000003616e6964a00000000000000010000000000000000000000000000000100000001" +
	"00000000000000020000000000000001000000000566697273740000000014a4f5c700000037632cabd90000000000000001000000000000" +
	"00000000000000000001000000010000000000000003000000000000000100000000067365636f6e64000000002c9ab442"

func TestFormatVersion1(t *testing.T) {
	file, err := hex.DecodeString(logVersion1)
	require.NoError(t, err)
	state, end, err := decodeLog(file)
	require.NoError(t, err)
	require.Equal(t, logEnd{position: int64(len(file)), isClean: true}, end)
	require.Equal(t, testCluster, state.identity.cluster)
	require.EqualValues(t, 1, nodeOf(state.identity.raftID))
	require.Equal(t, hardState{term: 1, commit: 1}, state.hard)
	require.Equal(t, testMembers.GetLearners(), state.snapshot.GetMetadata().GetConfState().GetLearners())
	data, err := decodeSnapshotData(state.snapshot.GetData())
	require.NoError(t, err)
	require.Equal(t, "state 1", string(data.machine))
	require.Len(t, state.entries, 2)
	require.Equal(t, "second", string(state.entries[1].GetData()))
}

func TestFullDiskIsWaitedOutAndSkipsCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		var fullUntil time.Time
		s := foundedStore(t, vfs.WithFaults(disk, func(op vfs.Op) error {
			if op.Kind == vfs.OpWrite && time.Now().Before(fullUntil) {
				return vfs.ShortWrite{Bytes: 5, Err: syscall.ENOSPC}
			}
			return nil
		}))
		require.NoError(t, appendText(s, "first"))
		fullUntil = time.Now().Add(time.Minute)
		require.NoError(t, s.compact(2, testMembers, testSnapshotData(2)))
		require.True(t, time.Now().Before(fullUntil))
		require.NoError(t, appendText(s, "second"))
		require.False(t, time.Now().Before(fullUntil))

		reopened, err := openTestStore(t.Context(), disk.PowerLoss(nil))
		require.NoError(t, err)
		require.Equal(t, promises(t, s, 2), promises(t, reopened, 2))
	})
}

func TestCompactionShortensTheFile(t *testing.T) {
	s := foundedStore(t, vfs.NewMem())
	for range 100 {
		require.NoError(t, appendText(s, "a change"))
	}
	require.Greater(t, s.file.end, int64(5000))
	require.NoError(t, s.compact(101, testMembers, testSnapshotData(101)))
	require.Less(t, s.file.end, int64(300))
	require.GreaterOrEqual(t, s.file.size-s.file.end, int64(reserveBytes/2))
}

// The input is also tried as each kind of record, since checksums stop most mutations.
func FuzzLog(f *testing.F) {
	file := sampleLog(f)
	base, _ := recordAt(file, logHeaderBytes)
	f.Add(file)
	f.Add(base)
	f.Add(encode((&change{hardState{2, 1, 9}, []*raftpb.Entry{{Index: new(uint64(3))}}}).fields))
	f.Fuzz(func(t *testing.T, data []byte) {
		asBase := appendRecord(slices.Clone(file[:logHeaderBytes]), int64(logHeaderBytes), data)
		asUpdate := appendRecord(slices.Clone(file), int64(len(file)), data)
		for _, input := range [][]byte{data, asBase, asUpdate} {
			if state, _, err := decodeLog(input); err == nil {
				again, _, err := decodeLog(state.encode())
				require.NoError(t, err)
				require.Equal(t, state.encode(), again.encode())
			}
		}
	})
}
