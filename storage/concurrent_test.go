package storage

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Real files and a cache of two descriptors, so that every rename, swap and
// deletion can meet a reader that has to open the file again.
func TestReadersAndBackgroundWorkRaceWithAWriter(t *testing.T) {
	const rounds, keys = 1500, 7
	options := Options{
		FS: vfs.NoSync(vfs.OS()), Dirs: []string{t.TempDir()}, MaxOpenFiles: 2,
		RetentionCheckInterval: time.Millisecond, CheckpointInterval: time.Millisecond, CleanerBackoff: time.Millisecond,
	}
	config := DefaultConfig()
	config.SegmentBytes, config.IndexIntervalBytes, config.Compact, config.MinCleanableDirtyRatio = 1000, 100, true, 0
	store, err := Open(options)
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close(1)) }()
	l, err := store.Log(orders, topicID, config)
	require.NoError(t, err)

	// A record's value is its offset, so bytes from the wrong place show.
	newest := func(l *Log) (map[string]int64, error) {
		offsets := map[string]int64{}
		var wrong error
		err := eachFetched(l, ReadOptions{MaxBytes: 300, Isolation: ToLastStable}, func(b record.Batch) {
			wrong = errors.Join(wrong, b.Each(func(r *record.Record) error {
				if offsets[string(r.Key)] = r.Offset; string(r.Value) != fmt.Sprint(r.Offset) {
					return fmt.Errorf("offset %d holds %q", r.Offset, r.Value)
				}
				return nil
			}))
		})
		if wrong != nil {
			return nil, wrong
		}
		return offsets, err
	}
	var done atomic.Bool
	var readers sync.WaitGroup
	stopReaders := func() { done.Store(true); readers.Wait() }
	defer stopReaders()
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				_, err := newest(l)
				if errors.Is(err, errStale) || errors.Is(err, kerr.OffsetOutOfRange) {
					continue // a truncation or a new log start has overtaken the reader
				}
				_, _, timeErr := l.OffsetOfMaxTimestamp(l.Offsets().HighWatermark)
				if err := errors.Join(err, timeErr); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}

	write := func(key, value any) {
		_, err := l.Append(batchOf(record.NoProducer, nowMs(), fmt.Sprintf("%v=%v", key, value)), AppendOptions{})
		require.NoError(t, err)
	}
	want := map[string]int64{}
	for offset := range int64(rounds) {
		if offset%97 == 96 {
			write(0, "uncommitted")
			require.NoError(t, l.TruncateTo(offset))
		}
		write(offset%keys, offset)
		want[fmt.Sprint(offset%keys)] = offset
		l.SetHighWatermark(offset + 1)
		if offset%250 == 249 {
			require.NoError(t, l.AdvanceStart(offset-100))
		}
	}
	stopReaders()

	require.NoError(t, store.Close(1))
	store, err = Open(options)
	require.NoError(t, err)
	l, err = store.Log(orders, topicID, config)
	require.NoError(t, err)
	got, err := newest(l)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
