package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// withoutMarkers leaves one record each of producers 1 to 3 in orders-0, with zeros
// for their markers. The coordinator's log has the commit of producer 1.
func withoutMarkers(t *testing.T) (dir string) {
	dir = t.TempDir()
	store, err := storage.Open(storage.Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{dir}})
	require.NoError(t, err)
	write := func(topic string, batches ...record.Batch) {
		log, err := store.Log(protocol.TopicPartition{Topic: topic}, protocol.NewUUID(), storage.DefaultConfig())
		require.NoError(t, err)
		for offset, b := range batches {
			b.Stamp(int64(offset), 0)
			require.NoError(t, log.AppendReplicated(b))
		}
	}
	batch := func(header record.Header, value []byte) record.Batch {
		builder := record.NewBuilder(header)
		builder.Add(1, []byte("k"), value)
		return builder.Finish()
	}
	var records, markers []record.Batch
	for id := int64(1); id <= 3; id++ {
		records = append(records, batch(record.Header{ProducerID: id, Transactional: true}, []byte("v")))
		markers = append(markers, record.NewMarkerBatch(record.Marker{ProducerID: id, ProducerEpoch: 1, Commit: true}, 1))
	}
	write("orders", append(records, markers...)...)
	state := kmsg.NewTxnMetadataValue()
	state.Version, state.ClientTransactionVersion = 1, 2
	state.ProducerID, state.ProducerEpoch, state.State = 1, 1, kmsg.TransactionStateCompleteCommit
	write(protocol.TransactionStateTopic, batch(record.NoProducer, state.AppendTo(nil)))
	require.NoError(t, store.Close(1))

	segment := filepath.Join(dir, "orders-0", "00000000000000000000.log")
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	clear(data[3*70:])
	require.NoError(t, os.WriteFile(segment, data, 0o600))
	return dir
}

func TestLogRepairDecidesTransactionsThatLostTheirMarkers(t *testing.T) {
	dir := withoutMarkers(t)
	output, err := runLogCommand("repair", dir, "--commit", "orders-0:2", "--yes")
	require.NoError(t, err)
	const lost = " may have lost their transaction marker; repair "
	require.Contains(t, output, "producer 1 from offset 0 to 0"+lost+"commits them, as their coordinator did\n")
	require.Contains(t, output, "producer 2 from offset 1 to 1"+lost+"aborts them, unless you add --commit orders-0:1\n")
	require.Contains(t, output, "producer 3 from offset 2 to 2"+lost+"commits them, as --commit asks\n")

	data, err := os.ReadFile(filepath.Join(dir, "orders-0", "00000000000000000000.log"))
	require.NoError(t, err)
	committed := map[int64]bool{}
	for rest := data[3*70:]; len(rest) > 0; {
		var b record.Batch
		b, rest, err = record.Next(rest)
		require.NoError(t, err)
		marker, err := b.Marker()
		require.NoError(t, err)
		committed[marker.ProducerID] = marker.Commit
	}
	require.Equal(t, map[int64]bool{1: true, 2: false, 3: true}, committed)
}

func TestLogRepairChangesNothingAfterAMistakenCommit(t *testing.T) {
	dir := withoutMarkers(t)
	for _, name := range []string{"orders-0:7", "order-0:1", "1"} {
		_, err := runLogCommand("repair", dir, "--commit", name, "--yes")
		require.ErrorContains(t, err, "names no undecided records")
	}
	_, err := runLogCommand("verify", dir)
	require.ErrorContains(t, err, "damage was found")
}
