package quorum

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

func openWitnessed(t *testing.T, disk vfs.FS) (*store, error) {
	witness, err := OpenWitness(disk, []string{"/"})
	require.NoError(t, err)
	s, err := openStore(t.Context(), &Options{
		NodeID: 1, IsController: true, Voters: map[int32]string{1: ""}, FS: disk, Dir: "/raft", Witness: witness, Logger: zap.NewNop(),
	})
	if err == nil {
		s.onReached = witness.note
	}
	return s, err
}

func TestEveryCutThatLosesAnythingIsNoticed(t *testing.T) {
	disk := vfs.NewMem()
	s, err := openWitnessed(t, disk)
	require.NoError(t, err)
	require.NoError(t, s.install(newSnapshot(1, 1, testMembers, testSnapshotData(1))))
	for i := range 4 {
		require.NoError(t, appendText(s, fmt.Sprint("entry ", i)))
	}
	whole, err := vfs.ReadFile(disk, testLogPath)
	require.NoError(t, err)
	needed := int(s.file.end) - recordHeaderBytes
	for size := range int(s.file.end) + 1 {
		require.NoError(t, vfs.WriteAtomic(disk, testLogPath, whole[:size]))
		_, err := openWitnessed(t, disk)
		require.Equal(t, size < needed, err != nil, "cut to %d bytes: %v", size, err)
	}
}

func TestABrokerWithoutALogCanBecomeAController(t *testing.T) {
	disk := vfs.NewMem()
	witness, err := OpenWitness(disk, []string{"/"})
	require.NoError(t, err)
	witness.NoteFollowed(36)
	s, err := openStore(t.Context(), &Options{
		NodeID: 1, IsController: true, Voters: map[int32]string{2: "", 3: ""}, FS: disk, Dir: "/raft", Witness: witness, Logger: zap.NewNop(),
	})
	require.NoError(t, err)
	require.NoError(t, s.close())
}

// Peers are told the loaded mark before anything is synced again, and remember it.
func TestLoadedMarkSurvivesALossOfPower(t *testing.T) {
	disk := vfs.NewMem()
	s, err := openWitnessed(t, disk)
	require.NoError(t, err)
	require.NoError(t, s.install(newSnapshot(1, 1, testMembers, testSnapshotData(1))))
	require.NoError(t, appendText(s, "entry"))
	synced := s.file.reached
	require.NoError(t, s.close())

	restarted, err := openWitnessed(t, disk)
	require.NoError(t, err)
	afterPowerLoss, err := openWitnessed(t, disk.PowerLoss(nil))
	require.NoError(t, err)
	require.False(t, afterPowerLoss.file.reached.isBehind(restarted.file.reached))
	require.Equal(t, synced, restarted.file.reached)
}

func TestFirstSignatureAndMarksNeedNoSync(t *testing.T) {
	disk, syncs := vfs.NewMem(), 0
	counted := vfs.WithFaults(disk, func(op vfs.Op) error {
		if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
			syncs++
		}
		return nil
	})
	first, second := protocol.NewUUID(), protocol.NewUUID()
	w, err := OpenWitness(counted, []string{"/"})
	require.NoError(t, err)
	w.note(mark{1, 1, 100, 1})
	require.NoError(t, w.Sign(first, protocol.UUID{}))
	require.Zero(t, syncs)
	require.True(t, w.Missed("/", second))

	// A run of processes that never register pushes out neither the one that did, nor the last.
	require.NoError(t, disk.SyncDir("/"))
	for range 2 * maxIncarnations {
		require.NoError(t, w.Sign(protocol.NewUUID(), first))
	}
	require.NoError(t, w.Sign(second, first))
	w, err = OpenWitness(disk.PowerLoss(nil), []string{"/"})
	require.NoError(t, err)
	require.False(t, w.Missed("/", first) || w.Missed("/", second))
}

func TestRefusalNamesTheDirectoryThatHadTheLog(t *testing.T) {
	for _, c := range []struct {
		removed string
		dirs    []string
		want    string
	}{
		{"a/raft", []string{"b", "a"}, "the metadata log " + filepath.Join("a", DirName, logFileName)},
		{"a", []string{"a", "b"}, "a disk that is away, perhaps that of a:"},
		{"a", []string{"b"}, "a directory that is no longer in log.dirs"},
	} {
		disk := vfs.NewMem()
		open := func(dirs ...string) (*store, *Witness, error) {
			for _, dir := range dirs {
				require.NoError(t, disk.MkdirAll(dir))
			}
			witness, err := OpenWitness(disk, dirs)
			require.NoError(t, err)
			s, err := openStore(t.Context(), &Options{
				NodeID: 1, IsController: true, Voters: map[int32]string{1: ""},
				FS: disk, Dir: Locate(disk, dirs), Witness: witness, Logger: zap.NewNop(),
			})
			return s, witness, err
		}
		s, witness, err := open("a", "b")
		require.NoError(t, err)
		witness.placeLog(s.file.dir)
		s.onReached = witness.note
		require.NoError(t, s.install(newSnapshot(1, 1, testMembers, testSnapshotData(1))))
		require.NoError(t, appendText(s, "entry"))
		require.NoError(t, s.close())
		witness.Close()

		require.NoError(t, disk.RemoveAll(c.removed))
		_, _, err = open(c.dirs...)
		require.ErrorIs(t, err, ErrWentBack)
		require.ErrorContains(t, err, c.want)
	}
}

func FuzzWitness(f *testing.F) {
	f.Add(append([]byte{witnessVersion}, encode((&mark{1, 2, 3, 4}).fields)...))
	f.Fuzz(func(t *testing.T, payload []byte) {
		disk := vfs.NewMem()
		require.NoError(t, vfs.WriteAtomic(disk, witnessFileName, appendRecord(nil, 0, payload)))
		w, err := OpenWitness(disk, []string{"."})
		require.Equal(t, len(payload) > 0 && payload[0] > witnessVersion, err != nil)
		if err == nil {
			own := protocol.NewUUID()
			require.NoError(t, w.Sign(own, protocol.UUID{}))
			w, err = OpenWitness(disk, []string{"."})
			require.NoError(t, err)
			require.False(t, w.Missed(".", own))
		}
	})
}

func TestADirectoryThatCannotBeSignedStopsTheRegistration(t *testing.T) {
	disk, registered := vfs.NewMem(), protocol.NewUUID()
	sign := func(fsys vfs.FS, own protocol.UUID) error {
		w, err := OpenWitness(fsys, []string{"/"})
		require.NoError(t, err)
		defer w.Close()
		require.False(t, w.Missed("/", registered))
		return w.Sign(own, registered)
	}
	require.NoError(t, sign(disk, registered))
	failing := vfs.WithFaults(disk, func(op vfs.Op) error {
		if op.Mutates() {
			return syscall.EIO
		}
		return nil
	})
	require.ErrorIs(t, sign(failing, protocol.NewUUID()), syscall.EIO)
	require.NoError(t, sign(disk, protocol.NewUUID()))
}
