package storage

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestANewPartitionLeavesAnExistingDirectoryAlone(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.mem.MkdirAll(pathOf("")))
	theirs := map[string][]byte{pathOf(topicIDName): encodeTopicID(protocol.UUID{2}), segmentPath(0): stamped(0, 0, "theirs=1")}
	for path, data := range theirs {
		require.NoError(t, writeFile(f.mem, path, data, true))
	}
	f.refuses(kerr.KafkaStorageError, batchOf(record.NoProducer, 1, "ours=1"), AppendOptions{})
	require.ErrorIs(t, f.ResetTo(5), kerr.KafkaStorageError)
	require.NoError(t, f.dir.err())
	require.NoError(t, f.store.Delete(orders, topicID))
	f.stop()
	for path, data := range theirs {
		require.Equal(t, data, f.readFile(path))
	}
}

func TestAPartitionTakesUpTheDirectoryOfItsOwnFailedAttempt(t *testing.T) {
	f := newFixture(t)
	f.hook = func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite || op.Kind == vfs.OpRemove {
			return syscall.ENOSPC
		}
		return nil
	}
	f.refuses(kerr.KafkaStorageError, batchOf(record.NoProducer, 1, "a=1"), AppendOptions{})
	f.hook = nil
	f.put("a=2")
	f.restart()
	require.Equal(t, []string{"0:a=2"}, f.contents(ToEnd))
}

func TestANameTooLongForTheFileSystemFailsOnlyItsPartition(t *testing.T) {
	store, err := Open(Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{t.TempDir()}})
	require.NoError(t, err)
	defer store.Close(1) //nolint:errcheck // only releases the lock
	l, err := store.Log(protocol.TopicPartition{Topic: strings.Repeat("x", 249), Partition: 100_000}, topicID, DefaultConfig())
	require.NoError(t, err)
	_, err = l.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
	require.ErrorIs(t, err, kerr.KafkaStorageError)
	require.NoError(t, store.Describe()[0].Err)
}

func TestAStopIsNotCleanIfAnOfflineLogHasUnsyncedRecords(t *testing.T) {
	for synced, wantEpoch := range map[bool]int64{false: noBrokerEpoch, true: 1} {
		f := newFixture(t, smallSegments)
		f.putMany(4)
		if synced {
			require.NoError(t, f.checkpointer.flush(0))
		}
		f.hook = func(vfs.Op) error { return syscall.EIO }
		_, err := f.Read(0, ReadOptions{MaxBytes: 100})
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		f.hook = nil
		f.stop()
		f.losePower()
		require.Equal(t, synced, f.Offsets().End == 4)
		require.Equal(t, wantEpoch, f.store.CleanShutdownEpoch())
	}
}

func TestADirectoryWithNoTopicIDDoesNotMakeEveryStopUnclean(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.mem.MkdirAll("data/backup-2026"))
	f.kill()
	f.restart()
	require.EqualValues(t, 1, f.store.CleanShutdownEpoch())
}

func TestAnEmptyLogCountsAsSyncedAfterAResetThatFailed(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, errors.Join(f.ResetTo(10), f.dir.writeCheckpoints()))
	f.hook = fullDisk
	require.ErrorIs(t, f.ResetTo(20), kerr.KafkaStorageError)
	f.hook = nil
	require.NoError(t, f.checkpointer.flush(1))
	// Close repeats until this holds.
	require.EqualValues(t, 10, f.syncer.recoveryPoint.Swap(10))
}

func TestAnEpochWithNoRecordsGivesWayAcrossAGap(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.AppendReplicated(stamped(0, 5, "a=1")))
	_, err := f.BeginEpoch(7)
	require.NoError(t, err)
	require.NoError(t, f.AppendReplicated(stamped(4, 5, "b=1")))
	require.NoError(t, f.AppendReplicated(stamped(5, 8, "c=1")))
	require.Equal(t, epoch.History{{Epoch: 5}, {Epoch: 8, StartOffset: 5}}, f.mu.epochs)
}
