package tools

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const dumpedTransactions = 100

// writeLog stores transactions of three records, in every codec, and aborts
// every fourth. It returns the partition's directory.
func writeLog(t *testing.T, compact bool) string {
	dir, tp := t.TempDir(), protocol.TopicPartition{Topic: "dumped"}
	store, err := storage.Open(storage.Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{dir}, CleanerBackoff: 10 * time.Millisecond})
	require.NoError(t, err)
	config := storage.DefaultConfig()
	config.SegmentBytes, config.IndexIntervalBytes, config.Compact, config.MinCleanableDirtyRatio = 5000, 300, compact, 0
	log, err := store.Log(tp, protocol.NewUUID(), config)
	require.NoError(t, err)
	for i := range int32(dumpedTransactions) {
		timestamp := firstTimestamp.UnixMilli() + int64(i)
		builder := record.NewBuilder(record.Header{ProducerID: 7, BaseSequence: 3 * i, Transactional: true, Codec: record.Codec(i % 5)})
		builder.Add(timestamp, fmt.Append(nil, "once-", i), []byte("value"))
		builder.Add(timestamp-5, []byte("often"), []byte("value"))
		builder.Add(timestamp, fmt.Append(nil, "deleted-", i%10), nil)
		guard, _, err := log.TransactionGuard(7, 0, 3*i, false)
		require.NoError(t, err)
		_, err = log.Append(builder.Finish(), storage.AppendOptions{Guard: guard})
		require.NoError(t, err)
		marker := record.NewMarkerBatch(record.Marker{ProducerID: 7, Commit: i%4 != 0, CoordinatorEpoch: 2}, timestamp)
		appended, err := log.Append(marker, storage.AppendOptions{Origin: storage.FromCoordinator})
		require.NoError(t, err)
		log.SetHighWatermark(appended.EndOffset)
	}
	programs.Eventually(t, func() error {
		if cleaned := log.CleanedOffset(); compact && cleaned < 300 {
			return fmt.Errorf("compacted up to %d", cleaned)
		}
		return nil
	})
	require.NoError(t, store.Close(1))
	return filepath.Join(dir, tp.String())
}

func dumpLog(t *testing.T, dir string, suffixes []string, args ...string) (output string, files int) {
	var paths []string
	for _, suffix := range suffixes {
		found, _ := filepath.Glob(filepath.Join(dir, "*"+suffix))
		require.NotEmpty(t, found, suffix)
		paths = append(paths, found...)
	}
	printed, err := reference.Command(t.Context(), "kafka-dump-log.sh", append(args, "--files", strings.Join(paths, ","))...).CombinedOutput()
	require.NoError(t, err, "%s", printed)
	// The tool exits with 0 whatever it finds.
	for _, complaint := range []string{"mismatch", "out of order", "not indexed", "invalid", "isvalid: false", "exception"} {
		require.NotContains(t, strings.ToLower(string(printed)), complaint)
	}
	return string(printed), len(paths)
}

func TestDumpLog(t *testing.T) {
	programs.Begin(t)
	for _, compact := range []bool{false, true} {
		dir := writeLog(t, compact)
		output, _ := dumpLog(t, dir, []string{".log", ".index", ".timeindex", ".txnindex", ".snapshot"}, "--deep-iteration", "--print-data-log")
		require.Contains(t, output, "key: once-1 payload: value")
		require.Contains(t, output, "version: 0 producerId: 7 firstOffset: 384 lastOffset: 387 lastStableOffset: 388")
		require.Regexp(t, `producerId: 7 producerEpoch: 0 coordinatorEpoch: 2 .* firstSequence: \d+ lastSequence: \d+ lastOffset: \d+ offsetDelta: 2`, output)
		require.Regexp(t, `(?m)^offset: \d+ position: [1-9]`, output)
		require.Regexp(t, `(?m)^timestamp: \d+ offset: [1-9]`, output)
		if compact {
			require.NotContains(t, output, "key: once-0 ", "it was aborted")
			require.Regexp(t, `deleteHorizonMs: OptionalLong\[\d+\]`, output)
		} else {
			require.Equal(t, 4*dumpedTransactions, strings.Count(output, "\n| offset: "))
			// The tool says "-1 is followed by" of any segment that does not start at 0.
			require.NotRegexp(t, ` \d+ is followed by`, output)
		}
		output, files := dumpLog(t, dir, []string{".index", ".timeindex"}, "--index-sanity-check")
		require.Equal(t, files, strings.Count(output, "passed sanity check"))
	}
}
