package storage

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

func TestReplayWritesAgainWhatAFailedSyncMayHaveDropped(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1", "b=2")
	f.hook = func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && op.Name == segmentPath(0) {
			return syscall.EIO
		}
		return nil
	}
	require.Error(t, f.dir.journal.empty())
	size, written := f.Size(), int64(0)
	f.crash((*vfs.Mem).Kill)
	f.hook = func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite && op.Name == segmentPath(0) {
			written += int64(op.Bytes)
		}
		return nil
	}
	require.NoError(t, f.start())
	assert.Equal(t, size, written)
}

func TestAKilledNodeStartsOnAFullDisk(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1")
	f.crash((*vfs.Mem).Kill)
	f.hook = fullDisk
	require.NoError(t, f.start())
	assert.Equal(t, []string{"0:a=1"}, f.contents(ToEnd))
}

func TestALogThatTheJournalRestoredOpensWithoutASync(t *testing.T) {
	f := newFixture(t, syncing)
	for _, f.Log = range f.partitions(20) {
		f.ack("a=1")
	}
	f.kill()
	assert.Empty(t, f.syncsDuring(func() { f.partitions(20) }))
}

func TestVerifyingThroughAnOverlayReplaysWithoutWriting(t *testing.T) {
	f := newFixture(t, syncing, smallSegments)
	f.ack("a=1")
	require.NoError(t, f.Sync())
	f.ack("b=2", "c=3", "d=4", "e=5")
	f.Log = f.partitions(1)[0]
	f.ack("new=folder")
	f.cutPower()

	offline, err := OpenOffline(vfs.Overlay(vfs.WithFaults(f.mem, func(op vfs.Op) error {
		assert.False(t, op.Mutates() && op.Kind != vfs.OpLock, "%+v", op)
		return nil
	})), f.options.Dirs)
	require.NoError(t, err)
	defer offline.Close()
	var records []int64
	for _, tp := range offline.Partitions() {
		report, err := offline.Verify(tp)
		require.NoError(t, err)
		assert.Empty(t, report.Damage)
		records = append(records, report.Records)
	}
	assert.Equal(t, []int64{1, 5}, records)
}
