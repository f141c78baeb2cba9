package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

func runLogCommand(args ...string) (string, error) {
	var output bytes.Buffer
	root := newRootCommand()
	root.SetOut(&output)
	root.SetArgs(append([]string{"log"}, args...))
	err := root.Execute()
	return output.String(), err
}

// storeWithBatches leaves a store open on orders-0, which has five batches of 70 bytes.
func storeWithBatches(t *testing.T, dir string) *storage.Store {
	store, err := storage.Open(storage.Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{dir}})
	require.NoError(t, err)
	log, err := store.Log(protocol.TopicPartition{Topic: "orders"}, protocol.NewUUID(), storage.DefaultConfig())
	require.NoError(t, err)
	for range 5 {
		builder := record.NewBuilder(record.NoProducer)
		builder.Add(1, []byte("k"), []byte("v"))
		_, err := log.Append(builder.Finish(), storage.AppendOptions{})
		require.NoError(t, err)
	}
	return store
}

func TestLogVerifyAndRepair(t *testing.T) {
	dir := t.TempDir()
	store := storeWithBatches(t, dir)
	_, err := runLogCommand("verify", dir)
	require.ErrorContains(t, err, "another broker is using it")
	require.NoError(t, store.Close(1))

	output, err := runLogCommand("verify", dir)
	require.NoError(t, err)
	require.Equal(t, "Partitions: 1, damaged: 0. Intact records: 5, in 350 bytes.\n", output)

	segment := filepath.Join(dir, "orders-0", "00000000000000000000.log")
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	data[2*70+65] ^= 1
	require.NoError(t, os.WriteFile(segment, data, 0o600))
	finding := "orders-0: " + segment + " is damaged at byte 140: the batch at offset 2 fails its checksum\n"

	output, err = runLogCommand("verify", dir)
	require.ErrorContains(t, err, "damage was found")
	require.Equal(t, finding+"Partitions: 1, damaged: 1. Intact records: 4, in 280 bytes.\n", output)

	output, err = runLogCommand("repair", dir, "--truncate")
	require.ErrorContains(t, err, "nothing was changed")
	require.Equal(t, finding+"orders-0: repair drops offsets 2 to 4\n", output)

	output, err = runLogCommand("repair", dir, "--partition", "orders-0", "--yes")
	require.NoError(t, err)
	require.Equal(t, finding+"orders-0: repair drops offsets 2 to 2\norders-0: repaired\n", output)

	output, err = runLogCommand("repair", dir)
	require.NoError(t, err)
	require.Equal(t, "Nothing needs repair.\n", output)
}

func TestLogCommandsRefuseWrongPlaces(t *testing.T) {
	dir := t.TempDir()
	_, err := runLogCommand("verify")
	require.ErrorContains(t, err, "name the node's data directories")
	_, err = runLogCommand("verify", dir)
	require.ErrorContains(t, err, "has no meta.properties")
	require.NoFileExists(t, filepath.Join(dir, ".lock"))

	require.NoError(t, storeWithBatches(t, dir).Close(1))
	_, err = runLogCommand("repair", dir, "--partition", "orders-1", "--yes")
	require.ErrorContains(t, err, `no partition "orders-1"`)
}
