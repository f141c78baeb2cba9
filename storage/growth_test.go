package storage

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

func allocatedBytes(fn func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestProducerStateIsNeverHeldTwice(t *testing.T) {
	const producers, entryBytes = 20_000, 192
	options := Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{t.TempDir()}}
	var store *Store
	var l *Log
	start := func() {
		var err error
		store, err = open(options)
		require.NoError(t, err)
		l, err = store.Log(orders, topicID, DefaultConfig())
		require.NoError(t, err)
	}
	start()
	var batches []byte
	for id := range int64(producers) {
		b := idempotent(id, 0, 0, "k=v")
		b.Stamp(id, 0)
		batches = append(batches, b...)
	}
	require.NoError(t, l.AppendReplicated(batches))
	want := l.Producers()
	require.Less(t, allocatedBytes(func() { require.NoError(t, store.Close(1)) }), producers*entryBytes/4)
	require.Less(t, allocatedBytes(start), producers*entryBytes*3/2)
	require.Equal(t, want, l.Producers())
	require.NoError(t, store.Close(1))
}

func TestAnOpenTransactionHoldsBackManyDecidedOnes(t *testing.T) {
	f := newFixture(t)
	f.putInTransaction(1, 0, "k=open")
	for sequence := range int32(100) {
		f.putInTransaction(2, sequence, "k=v")
		f.endTransaction(2, true)
	}
	require.Zero(t, f.Offsets().LastStable)
	f.endTransaction(1, false)
	require.Equal(t, f.Offsets().End, f.Offsets().LastStable)
}

// withSegments returns a log whose closed segments each hold one record and one aborted transaction.
func withSegments(t *testing.T, count int) *fixture {
	f := newFixture(t, compacted)
	for i := range count {
		f.putInTransaction(1, int32(i), "k=aborted")
		f.endTransaction(1, false)
		f.put(fmt.Sprintf("k%05d=v", i))
	}
	require.Len(t, f.mu.segments.all, count)
	return f
}

func TestTenTimesTheSegmentsCostTenTimesAsMuch(t *testing.T) {
	costs := func(count int) map[string]int {
		f, costs := withSegments(t, count), map[string]int{}
		costs["allocated to read"] = allocatedBytes(func() { require.Len(t, f.contents(ToLastStable), count) })

		require.NoError(t, f.checkpointer.flush(0))
		f.stop()
		for _, name := range f.files(abortIndexSuffix) {
			require.NoError(t, f.mem.Remove(pathOf(name)))
		}
		f.hook = func(op vfs.Op) error {
			if op.Kind == vfs.OpRead && strings.HasSuffix(op.Name, logSuffix) {
				costs["read to reindex and compact"] += op.Bytes
			} else if op.Kind == vfs.OpWrite {
				costs["written to compact"] += op.Bytes
			}
			return nil
		}
		require.NoError(t, f.start())
		_, err := cleaner{f.Log}.compact(1 << 20)
		require.NoError(t, err)
		f.hook = nil
		require.Len(t, f.contents(ToLastStable), count)
		require.Equal(t, 1, strings.Count(strings.Join(f.contents(ToEnd), " "), "aborted"))
		return costs
	}
	small, large := costs(60), costs(600)
	for name, cost := range small {
		// A read's buffers come from pools, which the collector may have emptied.
		require.Less(t, large[name], 13*cost+1<<20*strings.Count(name, "allocated"), name)
	}
}

func TestTimesAreFoundAmongManySegments(t *testing.T) {
	f := newFixture(t, smallSegments)
	var times []int64
	for i := range int64(200) {
		times = append(times, i*37%101+i/2)
		f.SetHighWatermark(f.add(batchOf(record.NoProducer, times[i], "k=v"), AppendOptions{}).EndOffset)
	}
	for _, start := range []int{0, 31, 140} {
		require.NoError(t, f.AdvanceStart(int64(start)))
		for below := start + 1; below <= len(times); below++ {
			found, _, err := f.OffsetOfMaxTimestamp(int64(below))
			require.NoError(t, err)
			require.EqualValues(t, start+slices.Index(times[start:], slices.Max(times[start:below])), found.Offset)
			found, _, err = f.OffsetForTime(times[below-1], math.MaxInt64)
			require.NoError(t, err)
			require.EqualValues(t, start+slices.IndexFunc(times[start:], func(t int64) bool { return t >= times[below-1] }), found.Offset)
		}
		require.NoError(t, retention{f.Log}.dropBelowStart())
		require.Equal(t, totalSize(f.mu.segments.all), f.Size())
	}
}
