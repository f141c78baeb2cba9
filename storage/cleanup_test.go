package storage

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/offsetmap"
	"github.com/klamm-io/klamm/storage/vfs"
)

func eager(f *fixture) {
	f.live, f.cfg.MinCleanableDirtyRatio, f.cfg.DeleteRetentionMs = true, 0, 10_000
	f.options.RetentionCheckInterval, f.options.CleanerBackoff = 100*time.Millisecond, 100*time.Millisecond
}

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, test func(*fixture), adjust ...func(*fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, adjust...)) })
}

func (f *fixture) reconfigure(change func(*Config)) {
	changed := *f.cfg
	change(&changed)
	f.cfg = &changed
	f.SetConfig(f.cfg)
}

// closeSegment makes everything so far cleanable, and gives the cleaner time.
func (f *fixture) closeSegment() {
	f.mu.lockForFiles()
	_, err := f.rollLocked(f.mu.end, f.cfg)
	f.mu.Unlock()
	require.NoError(f, err)
	time.Sleep(time.Second)
}

func TestRetentionByTimeTakesTheActiveSegmentToo(t *testing.T) {
	inBubble(t, func(f *fixture) {
		var changes atomic.Int32
		f.OnChange(func() { changes.Add(1) })
		f.putMany(3)
		time.Sleep(time.Minute)
		f.putMany(2)
		f.SetHighWatermark(4)
		f.reconfigure(func(c *Config) { c.RetentionMs = 30_000 })
		time.Sleep(time.Second)
		require.Equal(f, Offsets{3, 4, 4, 5}, f.Offsets())
		require.EqualValues(f, 1, changes.Load())
		time.Sleep(time.Minute)
		require.EqualValues(f, 3, f.Offsets().Start, "nothing at or above the high watermark goes")

		f.SetHighWatermark(5)
		time.Sleep(time.Second)
		require.Empty(f, f.files(logSuffix))
		require.Empty(f, f.files(deletedSuffix))
		f.losePower()
		f.put("a=1")
		require.Equal(f, []string{"5:a=1"}, f.contents(ToEnd))
	}, smallSegments, eager)
}

func TestRetentionBySizeKeepsAtLeastTheLimit(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.putMany(10) // 74 bytes each, three to a segment
		for _, c := range [][2]int64{{7*74 + 1, 0}, {7 * 74, 3}, {1, 9}, {0, 10}} {
			f.reconfigure(func(config *Config) { config.RetentionBytes = c[0] })
			time.Sleep(time.Second)
			require.Equal(f, c[1], f.Offsets().Start)
		}
	}, smallSegments, eager)
}

func TestAdvanceStart(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.putMany(8)
		require.ErrorIs(f, f.AdvanceStart(9), kerr.OffsetOutOfRange)
		require.NoError(f, f.AdvanceStart(4))
		require.NoError(f, f.AdvanceStart(2))
		f.kill()
		_, err := f.Read(3, ReadOptions{})
		require.ErrorIs(f, err, kerr.OffsetOutOfRange)
		synctest.Wait()
		require.Len(f, f.files(logSuffix), 2)
		f.stop()
		require.Equal(f, "0\n1\norders 0 4\n", string(f.readFile("data/"+logStartsName)))
	}, smallSegments, live)
}

func TestCompactionKeepsTheNewestAndMergesSegments(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for i := range 60 {
			f.put(fmt.Sprintf("%c=%d", 'a'+i%2, i))
		}
		time.Sleep(time.Second)
		require.Equal(f, []string{"55:b=55", "56:a=56", "57:b=57", "58:a=58", "59:b=59"}, f.contents(ToEnd))
		require.EqualValues(f, 57, f.CleanedOffset())
		f.closeSegment()
		f.losePower()
		require.Equal(f, []string{"58:a=58", "59:b=59"}, f.contents(ToEnd))
		require.LessOrEqual(f, len(f.files(logSuffix)), 3)
		require.Equal(f, Offsets{0, 60, 60, 60}, f.Offsets())
	}, compacted, eager)
}

func TestACopyOfACompactedLogKnowsWhereEachEpochBegan(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.put("a=0", "a=1")
		_, err := f.BeginEpoch(1)
		require.NoError(f, err)
		for range 2 {
			f.put("a=2", "a=3")
			f.closeSegment()
		}
		require.Equal(f, []string{"5:a=3"}, f.contents(ToEnd))

		copied := newFixture(f.T)
		for _, name := range f.files(logSuffix) {
			require.NoError(f, copied.AppendReplicated(f.readFile(pathOf(name))))
		}
		_, end := copied.EpochEnd(0)
		require.EqualValues(f, 2, end)
	}, compacted, eager)
}

func TestTombstonesWaitForTheirHorizonAndTheRemovalLimit(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.put("a=1", "b=1", "a", "b")
		f.SetRemovalLimit(3)
		f.closeSegment()
		time.Sleep(8 * time.Second)
		require.Equal(f, []string{"2:a", "3:b"}, f.contents(ToEnd))
		f.restart()
		f.SetRemovalLimit(3)
		time.Sleep(2 * time.Second)
		require.Equal(f, []string{"3:b"}, f.contents(ToEnd))

		calls := f.count()
		time.Sleep(time.Second)
		require.Zero(f, calls[vfs.OpRead], "a held tombstone does not keep the cleaner busy")
		f.SetRemovalLimit(4)
		time.Sleep(time.Second)
		require.Empty(f, f.contents(ToEnd))
		require.EqualValues(f, record.HeaderSize, f.Size(), "the last header tells a consumer that it has reached the end")
	}, compacted, eager)
}

func TestANewlyOpenedLogRemovesNoTombstone(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.put("a=1", "b=1", "a", "b")
		f.closeSegment()
		time.Sleep(time.Hour)
		require.Equal(f, []string{"2:a", "3:b"}, f.contents(ToEnd))
	}, compacted, eager, func(f *fixture) { f.unassigned = true })
}

func TestCompactionOfTransactions(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.put("a=plain")
		f.putInTransaction(1, 0, "a=aborted")
		f.putInTransaction(2, 0, "b=committed")
		f.endTransaction(1, false)
		f.endTransaction(2, true)
		f.closeSegment()
		f.putInTransaction(3, 0, "b=open")
		f.put("c=1", "c=2")
		f.closeSegment()
		want := []string{"0:a=plain", "2:b=committed", "3:marker", "4:marker", "5:b=open", "6:c=1", "7:c=2"}
		time.Sleep(time.Minute)
		require.Equal(f, want, f.contents(ToEnd), "producer 1's emptied last batch keeps its marker")
		require.True(f, f.add(transactional(1, 0, 0, "a=aborted"), AppendOptions{}).Duplicate)

		f.endTransaction(3, true)
		f.putInTransaction(1, 1, "d=1")
		f.endTransaction(1, true)
		f.SetRemovalLimit(3)
		f.closeSegment()
		time.Sleep(time.Minute)
		require.Contains(f, f.contents(ToEnd), "3:marker")
		f.SetRemovalLimit(100)
		time.Sleep(time.Second)
		require.Equal(f, []string{"0:a=plain", "4:marker", "5:b=open", "7:c=2", "8:marker", "9:d=1", "10:marker"}, f.contents(ToEnd))
		require.Empty(f, f.files(abortIndexSuffix))
	}, compacted, eager)
}

func TestWhenCompactionStarts(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.reconfigure(func(c *Config) { c.MinCompactionLagMs, c.MinCleanableDirtyRatio = 60_000, 0.5 })
		f.putMany(9)
		f.closeSegment()
		require.Zero(f, f.CleanedOffset(), "min.compaction.lag.ms")
		time.Sleep(time.Minute)
		require.EqualValues(f, 9, f.CleanedOffset())

		f.putMany(4)
		time.Sleep(time.Hour / 10)
		require.EqualValues(f, 9, f.CleanedOffset(), "min.cleanable.dirty.ratio")
		f.reconfigure(func(c *Config) { c.MaxCompactionLagMs = 120_000 })
		time.Sleep(time.Second)
		require.EqualValues(f, 13, f.CleanedOffset(), "max.compaction.lag.ms reaches into the active segment")
	}, compacted, eager)
}

func TestCompactionWithMoreKeysThanTheBufferHolds(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for round := range 3 {
			var records []string
			for key := range 100 {
				records = append(records, fmt.Sprintf("%d=%d", key, round))
			}
			f.SetHighWatermark(f.add(batchOf(record.Header{ProducerID: -1, Codec: record.Zstd}, nowMs(), records...), AppendOptions{}).EndOffset)
		}
		f.closeSegment()
		contents := f.contents(ToEnd)
		require.Len(f, contents, 100)
		require.Equal(f, "200:0=2", contents[0])
	}, compacted, eager, func(f *fixture) {
		f.cfg.SegmentBytes, f.cfg.MinCleanableDirtyRatio, f.options.CleanerBufferBytes = 1<<20, 1, 20*offsetmap.SlotBytes
	})
}

func TestCompactionHoldsUpNobodyAndYieldsToTruncation(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.put("a=1", "a=2", "a=3", "a=4")
		f.hook = func(op vfs.Op) error {
			if op.Kind == vfs.OpSync && strings.HasSuffix(op.Name, logSuffix+cleanedSuffix) {
				f.hook = nil
				f.put("b=1")
				require.Len(f, f.contents(ToEnd), 5)
				require.NoError(f, f.TruncateTo(2))
			}
			return nil
		}
		_, err := cleaner{f.Log}.compact(1000)
		require.NoError(f, err)
		require.Equal(f, []string{"0:a=1", "1:a=2"}, f.contents(ToEnd))
		require.Empty(f, f.files(cleanedSuffix))
	}, compacted)
}

func TestCompactAndDeleteTogether(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.reconfigure(func(c *Config) { c.Delete, c.RetentionMs = true, 60_000 })
		f.put("a=1", "a=2")
		f.closeSegment()
		require.Equal(f, []string{"1:a=2"}, f.contents(ToEnd))
		time.Sleep(time.Minute)
		require.Equal(f, Offsets{2, 2, 2, 2}, f.Offsets())
	}, compacted, eager)
}
