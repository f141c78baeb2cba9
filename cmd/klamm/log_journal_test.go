package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// crashWithJournal leaves orders-0 with three records of 70 bytes that only the journal has.
func crashWithJournal(t *testing.T) (dir string) {
	dir = t.TempDir()
	store, err := storage.Open(storage.Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{dir}})
	require.NoError(t, err)
	config := storage.DefaultConfig()
	config.SyncBeforeAck = true
	log, err := store.Log(protocol.TopicPartition{Topic: "orders"}, protocol.NewUUID(), config)
	require.NoError(t, err)
	for range 3 {
		builder := record.NewBuilder(record.NoProducer)
		builder.Add(1, []byte("k"), []byte("v"))
		appended, err := log.Append(builder.Finish(), storage.AppendOptions{AcksAll: true})
		require.NoError(t, err)
		require.NoError(t, log.SyncPromised(appended.EndOffset))
	}
	store.Abandon()
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "orders-0")))
	return dir
}

func TestLogVerifyCountsRecordsInTheJournal(t *testing.T) {
	dir := crashWithJournal(t)
	output, err := runLogCommand("verify", dir)
	require.NoError(t, err)
	require.Contains(t, output, "Partitions: 1, damaged: 0. Intact records: 3, in 210 bytes.\n")

	_, err = runLogCommand("repair", dir)
	require.NoError(t, err)
	require.NoDirExists(t, filepath.Join(dir, "orders-0"), "neither command changes anything")
	require.FileExists(t, filepath.Join(dir, "klamm.journal.0"))
}

func TestLogRepairRestoresWhatADamagedJournalHasIntact(t *testing.T) {
	dir := crashWithJournal(t)
	journal := filepath.Join(dir, "klamm.journal.0")
	data, err := os.ReadFile(journal)
	require.NoError(t, err)
	data[512+140+100] ^= 1 // in the second frame
	require.NoError(t, os.WriteFile(journal, data, 0o600))

	for _, command := range []string{"verify", "repair"} {
		_, err = runLogCommand(command, dir)
		require.ErrorContains(t, err, journal+" is damaged at byte 652")
	}
	output, err := runLogCommand("repair", dir, "--yes")
	require.NoError(t, err)
	require.Contains(t, output, "journal: restored the records that are intact")
	require.Contains(t, output, "orders-0: repair drops offsets 1 to 1\n")

	output, err = runLogCommand("verify", dir)
	require.NoError(t, err)
	require.Contains(t, output, "damaged: 0. Intact records: 2,")
}
