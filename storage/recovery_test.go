package storage

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

const putBytes = 74 // of a batch from putMany

// killed returns a log of batches that nothing has synced, after the death of its process.
func killed(t *testing.T, batches int, adjust ...func(*fixture)) (f *fixture, contents []string) {
	f = newFixture(t, adjust...)
	f.putMany(batches)
	contents = f.contents(ToEnd)
	f.crash((*vfs.Mem).Kill)
	return f, contents
}

func (f *fixture) repairWith(mode RepairMode) {
	f.inspect(f.mem, func(offline *Offline, report *Report) {
		require.NotEmpty(f, report.Damage)
		require.NoError(f, offline.Repair(report, mode))
	})
	require.NoError(f, f.start())
}

func (f *fixture) droppedBytes() (dropped []byte) {
	for _, name := range f.files(droppedSuffix) {
		dropped = append(dropped, f.readFile(pathOf(name))...)
	}
	return dropped
}

func TestAChangedByteAboveTheRecoveryPointIsDamage(t *testing.T) {
	// Batch 6 crosses a sector boundary, batch 83 starts 2 bytes before one, and 84 is the last.
	for _, batch := range []int{0, 6, 83, 84} {
		for at := range putBytes {
			if isOffsetOrEpoch := at < 8 || 12 <= at && at < 16; isOffsetOrEpoch && batch == 84 {
				continue
			}
			t.Run(fmt.Sprint(batch, at), func(t *testing.T) {
				f, contents := killed(t, 85)
				f.edit(segmentPath(0), flip(batch*putBytes+at))
				before := f.readFile(segmentPath(0))
				require.ErrorContains(t, f.start(), "is damaged at byte")
				f.stop()
				require.Equal(t, before, f.readFile(segmentPath(0)))
				f.repairWith(KeepIntact)
				require.Equal(t, slices.Delete(contents, batch, batch+1), f.contents(ToEnd))
				require.EqualValues(t, 85, f.Offsets().End)
			})
		}
	}
}

func TestWhatACrashLeavesIsCutAndKept(t *testing.T) {
	zero := func(from, to int) func([]byte) []byte {
		return func(b []byte) []byte { clear(b[from:to]); return b }
	}
	nested := batchOf(record.NoProducer, 1, "k="+string(stamped(41, 0, "k=v"))+"and more")
	nested.Stamp(40, 0)
	for name, c := range map[string]struct {
		harm func([]byte) []byte
		kept int
	}{
		"a short batch":                     {func(b []byte) []byte { return b[:len(b)-5] }, 39},
		"a short header":                    {func(b []byte) []byte { return b[:len(b)-50] }, 39},
		"a hole before intact batches":      {zero(512, 1024), 6},
		"a hole from an earlier end":        {zero(5*putBytes, 512), 5},
		"zeros at the end":                  {func(b []byte) []byte { return append(b, make([]byte, 300)...) }, 40},
		"stale bytes at the end":            {func(b []byte) []byte { return append(b, bytes.Repeat([]byte("stale"), 40)...) }, 40},
		"a short batch that holds a batch ": {func(b []byte) []byte { return append(b, nested[:len(nested)-3]...) }, 40},
	} {
		t.Run(name, func(t *testing.T) {
			f, contents := killed(t, 40)
			f.edit(segmentPath(0), c.harm)
			cut := f.readFile(segmentPath(0))[c.kept*putBytes:]
			f.inspect(f.mem, func(_ *Offline, report *Report) { require.Empty(t, report.Damage) })
			require.NoError(t, f.start())
			require.Equal(t, contents[:c.kept], f.contents(ToEnd))
			f.crash(func(m *vfs.Mem) *vfs.Mem { return m.Kill() })
			require.Equal(t, cut, f.droppedBytes())
		})
	}
}

func TestSegmentsBehindATornOneAreKept(t *testing.T) {
	f, contents := killed(t, 9, smallSegments)
	f.edit(segmentPath(0), func(b []byte) []byte { return b[:100] })
	cut := slices.Concat(f.readFile(segmentPath(0))[putBytes:], f.readFile(segmentPath(3)), f.readFile(segmentPath(6)))
	require.NoError(t, f.start())
	require.Equal(t, contents[:1], f.contents(ToEnd))
	require.Equal(t, cut, f.droppedBytes())
}

func TestBytesOfAnInterruptedCutDoNotComeBackAsDamage(t *testing.T) {
	for seed := range uint64(40) {
		f := newFixture(t)
		f.putMany(100)
		require.NoError(t, f.Sync())
		f.hook = func(op vfs.Op) error {
			if op.Kind == vfs.OpSync && op.Name == segmentPath(0) {
				f.hook, f.mem = nil, f.mem.Kill()
			}
			return nil
		}
		require.Error(t, f.TruncateTo(2))
		_ = f.store.Close(1)
		require.NoError(t, f.start())
		for range 50 {
			f.put("k=another length")
		}
		contents := f.contents(ToEnd)
		f.crash(func(m *vfs.Mem) *vfs.Mem { return m.PowerLoss(rand.New(rand.NewPCG(seed, 0))) })
		require.NoError(t, f.start(), "seed %d", seed)
		require.Subset(t, contents, f.contents(ToEnd), "seed %d", seed)
	}
}

func TestAFullDiskDoesNotKeepATornWriteFromBeingCut(t *testing.T) {
	f, contents := killed(t, 3)
	f.edit(segmentPath(0), func(b []byte) []byte { return b[:len(b)-5] })
	f.hook = fullDisk
	require.NoError(t, f.start())
	require.Equal(t, contents[:2], f.contents(ToEnd))
	require.Empty(t, f.files(droppedSuffix))
}

func TestBytesThatChangeWhileTheLogIsOpenAreNotServed(t *testing.T) {
	for _, at := range []int{7, 15, 70} { // the offset, the leader epoch, a record
		for _, batch := range []int{2, 99} { // the last is found without the file
			inBubble(t, func(f *fixture) {
				f.putMany(100)
				time.Sleep(briefValidityMs * time.Millisecond)
				require.Len(f, f.contents(ToEnd), 100)
				f.edit(segmentPath(0), flip(batch*putBytes+at))
				time.Sleep(briefValidityMs * time.Millisecond)
				_, err := f.Read(int64(batch), ReadOptions{MaxBytes: 1000})
				require.ErrorContains(f, err, fmt.Sprintf("is damaged at byte %d", batch*putBytes))
				require.Error(f, f.Err())
			})
		}
	}
}

func TestAChangedOffsetOrEpochIsCaughtWhereItKeepsTheOrder(t *testing.T) {
	for name, c := range map[string]struct{ batch, at, value int }{
		"an offset rises in a gap":           {1, 7, 11},
		"an offset falls to close a gap":     {1, 7, 1},
		"an offset opens a gap":              {3, 7, 22},
		"an epoch rises to the next":         {1, 15, 4},
		"an epoch falls to the one before":   {2, 15, 2},
		"the epoch of the last batch rises ": {4, 15, 5},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			require.NoError(t, f.AppendReplicated(slices.Concat(stamped(0, 2, "k0000=v"), stamped(10, 2, "k0001=v"),
				stamped(20, 4, "k0002=v"), stamped(21, 4, "k0003=v"), stamped(30, 4, "k0004=v"))))
			contents := f.contents(ToEnd)
			require.NoError(t, f.checkpointer.flush(0))
			f.stop()
			f.edit(segmentPath(0), func(b []byte) []byte { b[c.batch*putBytes+c.at] = byte(c.value); return b })
			require.ErrorContains(t, f.startAndRead(), fmt.Sprintf("is damaged at byte %d", c.batch*putBytes))
			f.stop()
			f.repairWith(KeepIntact)
			require.Equal(t, slices.Delete(contents, c.batch, c.batch+1), f.contents(ToEnd))
		})
	}
}

func TestTheRecoveryPointVouchesForTheLastOffset(t *testing.T) {
	f := newFixture(t)
	f.putMany(3)
	f.stop()
	require.Empty(t, f.files(manifestName))
	f.edit(segmentPath(0), flip(2*putBytes+6))
	require.ErrorContains(t, f.start(), "is damaged at byte 148")
}

// withRecordBytes returns a batch with a sound checksum, and other bytes for its records.
func withRecordBytes(b record.Batch, codec record.Codec, records []byte) record.Batch {
	var parsed kmsg.RecordBatch
	if err := parsed.ReadFrom(b); err != nil {
		panic(err)
	}
	parsed.Attributes, parsed.Records, parsed.Length = int16(codec), records, int32(49+len(records))
	parsed.CRC = int32(crc32.Checksum(parsed.AppendTo(nil)[checkedFrom:], castagnoli))
	return parsed.AppendTo(nil)
}

// level22 returns a batch whose frame declares a window of 128 MiB, as zstd's level 22 does.
func level22(t *testing.T, b record.Batch) record.Batch {
	var frame bytes.Buffer
	w, err := zstd.NewWriter(&frame, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	require.NoError(t, err)
	_, err = w.Write(b[record.HeaderSize:])
	require.NoError(t, errors.Join(err, w.Flush(), w.Close()))
	const windowAt = 5
	frame.Bytes()[windowAt] = (27 - 10) << 3
	return withRecordBytes(b, record.Zstd, frame.Bytes())
}

func TestAStoredBatchIsReadWhateverTheMemoryLimit(t *testing.T) {
	for _, valueBytes := range []int{10, 6 << 20, 9 << 20} {
		f := newFixture(t, compacted, func(f *fixture) { f.cfg.SegmentBytes = 1 << 20 })
		sent := level22(t, batchOf(record.NoProducer, 2000, "a=1", "b="+strings.Repeat("x", valueBytes)))
		b, err := f.Validate(slices.Clone(sent), true)
		require.NoError(t, err)
		f.add(batchOf(record.NoProducer, 1000, "c=1"), AppendOptions{})
		f.add(b, AppendOptions{})
		f.add(batchOf(record.NoProducer, 3000, "a=2"), AppendOptions{})
		f.put("d=1") // whose time rolls the segment
		f.restart()

		restore := debug.SetMemoryLimit(64 << 20)
		_, refusal := f.Validate(sent, true)
		found, _, lookupErr := f.OffsetForTime(1500, math.MaxInt64)
		_, compactErr := cleaner{f.Log}.compact(1000)
		debug.SetMemoryLimit(restore)

		require.Equal(t, valueBytes > 8<<20, refusal != nil, "a client's batch is refused only for the memory that it takes")
		require.NoError(t, errors.Join(lookupErr, compactErr, f.Err()))
		require.Equal(t, TimedOffset{Offset: 1, Timestamp: 2000}, found)
		require.Len(t, f.contents(ToEnd), 4)
		require.NotContains(t, f.contents(ToEnd), "1:a=1")
	}
}

func TestABatchThatCannotBeDecodedIsNoDamage(t *testing.T) {
	f := newFixture(t, compacted)
	f.add(withRecordBytes(batchOf(record.NoProducer, 1000, "a=1"), record.Zstd, []byte("unknown")), AppendOptions{})
	f.put("a=2")
	_, _, err := f.OffsetForTime(0, math.MaxInt64)
	require.ErrorContains(t, err, "cannot decode the batch at offset 0")
	_, err = cleaner{f.Log}.compact(1000)
	require.ErrorContains(t, err, "cannot decode the batch at offset 0")
	require.True(t, f.warned("compaction stopped"))
	require.NoError(t, f.Err())
	require.Empty(t, f.files(damageName))
}

func TestTheFirstReleasesMarkOnABatchThatItCouldNotDecodeIsLifted(t *testing.T) {
	f, contents := stopped(t)
	note := "0.log is damaged at byte 0: the records of a batch cannot be read: window size exceeded\n"
	require.NoError(t, writeFile(f.mem, pathOf(damageName), []byte(note), true))
	require.NoError(t, f.start())
	require.Equal(t, contents, f.contents(ToEnd))
	require.Empty(t, f.files(damageName))
}

type failsToClose struct{ vfs.File }

func (f failsToClose) Close() error { return errors.Join(f.File.Close(), syscall.ENOSPC) }

func TestAFailedCloseIsNotCoveredByALaterSync(t *testing.T) {
	for _, next := range []func(f *fixture) error{
		func(f *fixture) error { return f.Sync() },
		func(f *fixture) error {
			_, err := f.Append(batchOf(record.NoProducer, nowMs(), "k=v"), AppendOptions{})
			return errors.Join(err, f.Sync())
		},
	} {
		f := newFixture(t)
		f.put("k=v")
		segment := f.mu.segments.active().log
		segment.handle = failsToClose{segment.handle}
		f.store.dirs[0].cache.closeFile(segment)
		require.ErrorIs(t, next(f), kerr.KafkaStorageError)
		require.ErrorContains(t, f.dir.err(), "failed to close")
		require.Zero(t, f.syncer.recoveryPoint.Load())
	}
}
