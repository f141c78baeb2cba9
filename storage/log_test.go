package storage

import (
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// count starts counting the calls to the file system.
func (f *fixture) count() map[vfs.OpKind]int {
	var mu sync.Mutex
	calls := map[vfs.OpKind]int{}
	f.hook = func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		calls[op.Kind]++
		return nil
	}
	return calls
}

func TestAnIdlePartitionTouchesNoFile(t *testing.T) {
	f := newFixture(t)
	calls := f.count()
	_, err := f.BeginEpoch(3)
	require.NoError(t, err)
	require.Empty(t, f.contents(ToEnd))
	require.NoError(t, f.TruncateTo(0))
	require.NoError(t, f.checkpointer.flush(1))
	require.Empty(t, calls)
	require.Empty(t, f.store.Stored())

	f.put("a=1")
	require.Equal(t, map[vfs.OpKind]int{vfs.OpStat: 1, vfs.OpMkdir: 1, vfs.OpCreate: 2, vfs.OpWrite: 2}, calls, "the first append syncs nothing")
	require.Equal(t, "version: 0\ntopic_id: AQAAAAAAAAAAAAAAAAAAAA", string(f.readFile(pathOf(topicIDName))))
}

func TestAnAppendIsOneWriteAndATailReadIsNone(t *testing.T) {
	f := newFixture(t)
	f.putMany(100)
	calls := f.count()
	f.put("a=1", "b=2")
	f.SetHighWatermark(101)
	read, err := f.Read(100, ReadOptions{MaxBytes: 1 << 20, Isolation: ToHighWatermark})
	require.NoError(t, err)
	defer read.Region.Release()
	require.Equal(t, 70, read.Region.Size)
	require.Equal(t, map[vfs.OpKind]int{vfs.OpWrite: 2}, calls)
}

func TestReadBounds(t *testing.T) {
	for name, reopen := range map[string]func(*fixture){"recent": func(*fixture) {}, "from files": (*fixture).restart} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put("a=0", "a=1", "a=2", "a=3")
			f.add(batchOf(record.NoProducer, 1, "a=4"), AppendOptions{})
			reopen(f)
			for _, c := range []struct {
				offset  int64
				options ReadOptions
				size    int
				more    bool
			}{
				{0, ReadOptions{MaxBytes: 1000}, 350, false},
				{0, ReadOptions{MaxBytes: 1000, Isolation: ToHighWatermark}, 280, false},
				{1, ReadOptions{MaxBytes: 140}, 140, true},
				{1, ReadOptions{MaxBytes: 139}, 70, true},
				{1, ReadOptions{MaxBytes: 69}, 0, true},
				{1, ReadOptions{MaxBytes: -1, AtLeastOne: true}, 70, true},
				{4, ReadOptions{MaxBytes: math.MaxInt, AtLeastOne: true, Isolation: ToLastStable}, 0, false},
				{5, ReadOptions{MaxBytes: 1000}, 0, false},
			} {
				read, err := f.Read(c.offset, c.options)
				require.NoError(t, err)
				require.Equal(t, []any{c.size, c.more}, []any{read.Region.Size, read.More}, "%+v", c)
				read.Region.Release()
			}
			for _, offset := range []int64{-1, 6} {
				read, err := f.Read(offset, ReadOptions{})
				require.ErrorIs(t, err, kerr.OffsetOutOfRange)
				require.Equal(t, Offsets{0, 4, 4, 5}, read.Offsets)
			}
		})
	}
}

func TestIndexesOfManyPagesFindEveryRecord(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.IndexIntervalBytes = 0 })
	const count = 3000
	for i := range int64(count) {
		f.add(batchOf(record.NoProducer, 10*i, "k=v"), AppendOptions{})
	}
	for _, step := range []func(){func() {}, f.restart, func() { require.NoError(t, f.TruncateTo(1500)) }, f.kill} {
		step()
		for offset := int64(0); offset < f.Offsets().End; offset += 7 {
			read, err := f.Read(offset, ReadOptions{AtLeastOne: true})
			require.NoError(t, err)
			require.Equal(t, 70*offset, read.Region.Position)
			read.Region.Release()
			found, _, err := f.OffsetForTime(10*offset-9, count)
			require.NoError(t, err)
			require.Equal(t, TimedOffset{offset, 10 * offset, 0}, found)
		}
	}
	require.Zero(t, f.logged.Len())
}

func TestRolling(t *testing.T) {
	for name, c := range map[string]struct {
		adjust func(*Config)
		want   int
	}{
		"size":           {func(c *Config) { c.SegmentBytes = 210 }, 4},
		"age":            {func(c *Config) { c.SegmentMs = 4000 }, 2},
		"compaction lag": {func(c *Config) { c.Compact, c.MaxCompactionLagMs = true, 1000 }, 5},
		"index size":     {func(c *Config) { c.IndexIntervalBytes, c.SegmentIndexBytes = 0, 48 }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, func(f *fixture) { c.adjust(f.cfg) })
			for second := range int64(10) {
				f.add(batchOf(record.NoProducer, 1000*second, "k=v"), AppendOptions{})
			}
			require.Len(t, f.files(logSuffix), c.want)
		})
	}
}

func TestOversizedBatchesAreRefused(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.SegmentBytes, f.cfg.Rules.MaxBytes = 60, 65 })
	_, err := f.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
	require.ErrorIs(t, err, kerr.RecordListTooLarge)
	_, err = f.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{Origin: FromCoordinator})
	require.ErrorIs(t, err, kerr.RecordListTooLarge)
	f.endTransaction(1, true)
}

func TestEpochEnd(t *testing.T) {
	f := newFixture(t)
	for _, epoch := range []int32{2, 3, 5, 8} {
		_, err := f.BeginEpoch(epoch)
		require.NoError(t, err)
		if epoch != 3 {
			f.putMany(10)
		}
	}
	require.NoError(t, f.AdvanceStart(4))
	for range 2 {
		for asked, want := range map[int32][2]int64{-1: {-1, -1}, 1: {1, 4}, 2: {2, 10}, 3: {2, 10}, 5: {5, 20}, 7: {5, 20}, 8: {8, 30}, 9: {-1, -1}} {
			epoch, end := f.EpochEnd(asked)
			require.Equal(t, want, [2]int64{int64(epoch), end}, "epoch %d", asked)
		}
		f.kill()
	}
	require.NoError(t, f.checkpointer.flush(0))
	require.Equal(t, "0\n3\n2 4\n5 10\n8 20\n", string(f.readFile(pathOf(epochsName))))
	_, err := f.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{LeaderEpoch: 7})
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
}

func stamped(offset int64, epoch int32, records ...string) record.Batch {
	b := batchOf(record.NoProducer, 1, records...)
	b.Stamp(offset, epoch)
	return b
}

func TestAppendReplicated(t *testing.T) {
	f := newFixture(t, smallSegments)
	_, err := f.BeginEpoch(9)
	require.NoError(t, err)
	const far = 1 << 33
	batches := slices.Concat(stamped(0, 1, "a=1"), stamped(5, 1, "b=1"), stamped(6, 2, "c=1"), stamped(9, 2, "d=1"), stamped(far, 2, "e=1"))
	require.NoError(t, f.AppendReplicated(append(batches, stamped(far+1, 2, "cut=short")[:65]...)))
	require.EqualValues(t, 2, f.EpochAt(maxOffset), "an epoch with no records gives way")
	f.kill()
	want := []string{"0:a=1", "5:b=1", "6:c=1", "9:d=1", "8589934592:e=1"}
	require.Equal(t, want, f.contents(ToEnd))

	require.ErrorIs(t, f.AppendReplicated(stamped(far, 2, "f=1")), kerr.InvalidRecord)
	require.ErrorIs(t, f.AppendReplicated(stamped(far+1, 1, "f=1")), kerr.InvalidRecord)
	require.ErrorIs(t, f.AppendReplicated(slices.Concat(stamped(far+2, 2, "f=1"), stamped(far+1, 2, "f=1"))), kerr.InvalidRecord)
	require.ErrorIs(t, f.AppendReplicated(flip(-1)(stamped(far+1, 2, "f=1"))), kerr.CorruptMessage)
	require.Equal(t, want, f.contents(ToEnd))
}

func TestAFollowerMayStartInsideABatch(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.ResetTo(11))
	require.NoError(t, f.checkpointer.flush(0))
	require.NoError(t, f.AppendReplicated(stamped(10, 1, "a=1", "b=1")))
	for _, step := range []func(){func() {}, f.kill, f.restart} {
		step()
		require.Equal(t, []string{"11:b=1"}, f.contents(ToEnd))
	}
}

func TestTruncationInsideTheFirstBatchKeepsTheStart(t *testing.T) {
	f := newFixture(t)
	f.add(batchOf(record.NoProducer, 1, "a=1", "b=1"), AppendOptions{})
	require.NoError(t, f.TruncateTo(1))
	require.Equal(t, Offsets{}, f.Offsets())
}

func TestARegionOutlivesDeletionButNotTruncation(t *testing.T) {
	f := newFixture(t, smallSegments, func(f *fixture) { f.options.MaxOpenFiles = 1 })
	f.putMany(9)
	regionAt := func(offset int64) Read {
		read, err := f.Read(offset, ReadOptions{MaxBytes: 1000})
		require.NoError(t, err)
		return read
	}
	retained, deleted, truncated := regionAt(0), regionAt(3), regionAt(6)
	require.NoError(t, f.TruncateTo(7))
	f.put("other=records")
	require.NoError(t, f.AdvanceStart(3))
	require.NoError(t, retention{f.Log}.dropBelowStart())
	require.NoError(t, f.store.Delete(orders, topicID))
	require.False(t, f.store.dirs[0].reaper.reap())

	for offset, read := range map[int64]Read{0: retained, 3: deleted} {
		data, err := read.Region.AppendTo(nil)
		require.NoError(t, err)
		require.Equal(t, offset, record.Batch(data).BaseOffset())
		read.Region.Release()
	}
	_, err := truncated.Region.AppendTo(nil)
	require.ErrorIs(t, err, errStale)
	truncated.Region.Release()
	require.True(t, f.store.dirs[0].reaper.reap())
	require.Equal(t, []string{lockName, metaName}, slices.DeleteFunc(f.entries("data"), isCheckpoint))
	require.Zero(t, f.store.dirs[0].cache.count)
}

func TestWritersShareASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(f *fixture) { f.cfg.FlushMessages = 1 })
		f.put("a=1")
		require.Zero(t, f.DurableEnd())
		require.NoError(t, f.SyncIfDue())
		syncs := 0
		f.hook = func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				syncs++
				time.Sleep(time.Millisecond)
			}
			return nil
		}
		var writers sync.WaitGroup
		for range 50 {
			writers.Go(func() {
				appended := f.add(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
				require.NoError(t, f.SyncIfDue())
				require.GreaterOrEqual(t, f.DurableEnd(), appended.EndOffset)
			})
		}
		writers.Wait()
		require.LessOrEqual(t, syncs, 2)
		f.losePower()
		require.Len(t, f.contents(ToEnd), 51)
	})
}

func TestWhenRecordsSurviveAPowerLoss(t *testing.T) {
	for name, c := range map[string]struct {
		adjust func(*Config)
		wait   time.Duration
		want   int
	}{
		"by default not at once": {func(*Config) {}, 59 * time.Second, 0},
		"after a checkpoint":     {func(*Config) {}, 61 * time.Second, 5},
		"flush.messages":         {func(c *Config) { c.FlushMessages = 2 }, 0, 4},
		"before flush.ms":        {func(c *Config) { c.FlushMs = 100 }, 99 * time.Millisecond, 0},
		"after flush.ms":         {func(c *Config) { c.FlushMs = 100 }, 101 * time.Millisecond, 5},
		"flush.ms=0":             {func(c *Config) { c.FlushMs = 0 }, 0, 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, live, func(f *fixture) { c.adjust(f.cfg) })
				for range 5 {
					f.put("k=v")
					require.NoError(t, f.SyncIfDue())
				}
				time.Sleep(c.wait)
				f.losePower()
				require.Len(t, f.contents(ToEnd), c.want)
			})
		})
	}
}

// TestEverythingAtOnce is for the race detector: a writer and readers run
// against retention, compaction and checkpoints on real time.
func TestEverythingAtOnce(t *testing.T) {
	f := newFixture(t, live, func(f *fixture) {
		f.cfg.SegmentBytes, f.cfg.Compact, f.cfg.RetentionBytes, f.cfg.MinCleanableDirtyRatio = 2000, true, 20_000, 0
		f.options.RetentionCheckInterval, f.options.CleanerBackoff, f.options.CheckpointInterval = time.Millisecond, time.Millisecond, time.Millisecond
		f.options.MaxOpenFiles = 4
	})
	done := make(chan struct{})
	var readers sync.WaitGroup
	for isolation := range ToLastStable + 1 {
		readers.Go(func() {
			for {
				last := int64(-1)
				err := eachFetched(f.Log, ReadOptions{MaxBytes: 500, Isolation: isolation}, func(b record.Batch) {
					assert.Greater(t, b.BaseOffset(), last)
					last = b.LastOffset()
				})
				if err != nil {
					assert.ErrorIs(t, err, kerr.OffsetOutOfRange)
				}
				_, _, err = f.OffsetOfMaxTimestamp(math.MaxInt64)
				assert.NoError(t, err)
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for i := int32(0); i < 1000 || f.Offsets().Start == 0; i++ {
		f.putMany(1)
		f.putInTransaction(1, i, "k=v")
		f.endTransaction(1, i%2 == 0)
	}
	close(done)
	readers.Wait()
	require.Zero(t, f.logged.Len())
}

func TestTruncationLowersTheCheckpointedHighWatermark(t *testing.T) {
	f := newFixture(t)
	f.putMany(3)
	f.store.dirs[0].checkpointHighWatermarks()
	require.NoError(t, f.TruncateTo(1))
	f.add(batchOf(record.NoProducer, 1, "never=1", "committed=1"), AppendOptions{})
	f.kill()
	require.Equal(t, Offsets{0, 1, 1, 3}, f.Offsets())
}
