package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// stopped returns a cleanly stopped log of nine 74-byte batches in three segments.
func stopped(t *testing.T) (f *fixture, contents []string) {
	f = newFixture(t, smallSegments)
	f.putMany(9)
	contents = f.contents(ToEnd)
	f.stop()
	return f, contents
}

func segmentPath(base int64) string { return pathOf(offsetName(base, logSuffix)) }

// startAndRead returns the first error that a consumer of the whole log meets.
func (f *fixture) startAndRead() error {
	if err := f.start(); err != nil {
		return err
	}
	return eachFetched(f.Log, ReadOptions{MaxBytes: 100}, func(record.Batch) {})
}

func (f *fixture) inspect(fsys vfs.FS, use func(*Offline, *Report)) {
	offline, err := OpenOffline(fsys, f.options.Dirs)
	require.NoError(f, err)
	defer offline.Close()
	report, err := offline.Verify(orders)
	require.NoError(f, err)
	use(offline, report)
}

var damageCases = map[string]struct {
	harm     func(*fixture)
	base     int64
	position int
	lost     Loss
}{
	"a record":        {func(f *fixture) { f.edit(segmentPath(3), flip(74+70)) }, 3, 74, Loss{4, 5}},
	"a length":        {func(f *fixture) { f.edit(segmentPath(3), flip(74+9)) }, 3, 74, Loss{4, 5}},
	"an offset":       {func(f *fixture) { f.edit(segmentPath(3), flip(74+7)) }, 3, 74, Loss{4, 5}},
	"the last batch":  {func(f *fixture) { f.edit(segmentPath(6), flip(-1)) }, 6, 148, Loss{8, 9}},
	"a short file":    {func(f *fixture) { f.edit(segmentPath(3), func(b []byte) []byte { return b[:148] }) }, 3, 148, Loss{5, 6}},
	"a missing file":  {func(f *fixture) { require.NoError(f, f.mem.Remove(segmentPath(3))) }, 3, 0, Loss{3, 6}},
	"the first file":  {func(f *fixture) { require.NoError(f, f.mem.Remove(segmentPath(0))) }, 0, 0, Loss{0, 3}},
	"the newest file": {func(f *fixture) { require.NoError(f, f.mem.Remove(segmentPath(6))) }, 6, 0, Loss{6, 9}},
	"a record and the manifest": {func(f *fixture) {
		f.edit(segmentPath(3), flip(74+70))
		f.edit(pathOf(manifestName), flip(20))
	}, 3, 74, Loss{4, 5}},
}

func TestDamageTakesOnePartitionOfflineUntilRepaired(t *testing.T) {
	for name, c := range damageCases {
		for _, mode := range []RepairMode{KeepIntact, TruncateAtDamage} {
			t.Run(fmt.Sprint(name, mode), func(t *testing.T) {
				f, contents := stopped(t)
				c.harm(f)
				damaged, _ := vfs.ReadFile(f.mem, segmentPath(c.base))
				for range 2 {
					err := f.startAndRead()
					require.ErrorIs(t, err, kerr.KafkaStorageError)
					require.ErrorContains(t, err, fmt.Sprintf("%s is damaged at byte %d", offsetName(c.base, logSuffix), c.position))
					other, err := f.store.Log(payments, topicID, f.cfg)
					require.NoError(t, err)
					_, err = other.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
					require.NoError(t, err)
					f.stop()
				}
				kept, _ := vfs.ReadFile(f.mem, segmentPath(c.base))
				require.Equal(t, damaged, kept)

				dropped, end := c.lost, int64(9)
				if mode == TruncateAtDamage {
					dropped.To, end = 9, c.lost.From
				}
				f.inspect(f.mem, func(offline *Offline, report *Report) {
					require.Equal(t, []Loss{dropped}, report.Drops(mode))
					require.NoError(t, offline.Repair(report, mode))
				})
				f.mem = f.mem.PowerLoss(nil)
				f.inspect(f.mem, func(_ *Offline, report *Report) { require.Empty(t, report.Damage) })
				require.NoError(t, f.start())
				require.EqualValues(t, noBrokerEpoch, f.store.CleanShutdownEpoch())
				f.put("new=1")
				want := append(slices.Delete(contents, int(dropped.From), int(dropped.To)), fmt.Sprintf("%d:new=1", end))
				require.Equal(t, want, f.contents(ToEnd))
			})
		}
	}
}

func TestAnInterruptedRepairCanBeRepeated(t *testing.T) {
	for fuse, finished := 1, false; !finished; fuse++ {
		f, contents := stopped(t)
		f.edit(segmentPath(3), flip(74+70))
		damaged := f.readFile(segmentPath(3))[74:148]
		left := fuse
		f.inspect(vfs.WithFaults(f.mem, func(op vfs.Op) error {
			if op.Mutates() && op.Kind != vfs.OpLock {
				if left--; left == 0 {
					f.mem = f.mem.PowerLoss(rand.New(rand.NewPCG(uint64(fuse), 0)))
				}
			}
			return nil
		}), func(offline *Offline, report *Report) { finished = offline.Repair(report, KeepIntact) == nil })
		f.inspect(f.mem, func(offline *Offline, report *Report) { require.NoError(t, offline.Repair(report, KeepIntact)) })
		require.NoError(t, f.start(), "crash %d", fuse)
		require.Equal(t, slices.Delete(contents, 4, 5), f.contents(ToEnd), "crash %d", fuse)
		require.True(t, slices.ContainsFunc(f.files(droppedSuffix), func(name string) bool {
			return slices.Equal(damaged, f.readFile(pathOf(name)))
		}), "crash %d", fuse)
	}
}

func TestWhatIsDerivedIsRebuilt(t *testing.T) {
	harms := map[string]func(f *fixture, path string){
		"removed": func(f *fixture, path string) { require.NoError(f, f.mem.Remove(path)) },
		"flipped": func(f *fixture, path string) { f.edit(path, flip(-2)) },
		"halved":  func(f *fixture, path string) { f.edit(path, func(b []byte) []byte { return b[:len(b)/2] }) },
	}
	for _, suffix := range []string{offsetIndexSuffix, timeIndexSuffix, abortIndexSuffix, producersSuffix, manifestName} {
		for name, harm := range harms {
			t.Run(suffix+" "+name, func(t *testing.T) {
				f := newFixture(t, smallSegments)
				f.putInTransaction(1, 0, "k=aborted")
				f.putMany(6)
				f.endTransaction(1, false)
				f.putMany(1)
				contents, producers := f.contents(ToLastStable), f.Producers()
				f.stop()
				require.NotEmpty(t, f.files(suffix))
				for _, name := range f.files(suffix) {
					harm(f, pathOf(name))
				}
				f.inspect(f.mem, func(_ *Offline, report *Report) { require.Empty(t, report.Damage) })

				require.NoError(t, f.start())
				require.Equal(t, contents, f.contents(ToLastStable))
				require.Equal(t, producers, f.Producers())
				found, _, err := f.OffsetForTime(0, 9)
				require.NoError(t, err)
				require.Zero(t, found.Offset)
				require.NoError(t, f.checkpointer.flush(0))
				f.stop()
				f.inspect(f.mem, func(_ *Offline, report *Report) { require.Empty(t, report.Notices) })
			})
		}
	}
}

func TestATornTailIsCutAndLogged(t *testing.T) {
	f, contents := stopped(t)
	f.edit(segmentPath(6), func(b []byte) []byte { return append(b, stamped(9, 0, "k=v")[:65]...) })
	f.inspect(f.mem, func(_ *Offline, report *Report) {
		require.Empty(t, report.Damage)
		require.Equal(t, []string{"00000000000000000006.log has an unfinished write at byte 222, which will be cut off"}, report.Notices)
	})
	require.NoError(t, f.start())
	require.Equal(t, contents, f.contents(ToEnd))
	require.Len(t, f.readFile(segmentPath(6)), 222)
	require.True(t, f.warned("cutting off"))
}

func TestALostDirectoryDoesNotLookEmpty(t *testing.T) {
	f, _ := stopped(t)
	require.NoError(t, f.mem.RemoveAll(pathOf("")))
	for range 2 {
		require.ErrorIs(t, f.start(), kerr.KafkaStorageError)
		require.EqualValues(t, noBrokerEpoch, f.store.CleanShutdownEpoch())
		f.stop()
	}
	f.inspect(f.mem, func(offline *Offline, report *Report) {
		require.Equal(t, []Loss{{0, 9}}, report.Drops(KeepIntact))
		require.NoError(t, offline.Repair(report, KeepIntact))
	})
	require.NoError(t, f.start())
	require.Equal(t, Offsets{}, f.Offsets())
}

func TestALostTopicIDIsRestoredFromTheManifest(t *testing.T) {
	f, contents := stopped(t)
	require.NoError(t, f.mem.Remove(pathOf(topicIDName)))
	require.ErrorContains(t, f.start(), "does not hold a topic id")
	f.stop()
	f.inspect(f.mem, func(offline *Offline, report *Report) { require.NoError(t, offline.Repair(report, KeepIntact)) })
	require.NoError(t, f.start())
	require.Equal(t, contents, f.contents(ToEnd))
}

func fullDisk(op vfs.Op) error {
	if op.Kind == vfs.OpWrite {
		return vfs.ShortWrite{Bytes: op.Bytes / 2, Err: syscall.ENOSPC}
	}
	return nil
}

func TestAFullDiskRefusesWritesUntilRetentionMakesRoom(t *testing.T) {
	f := newFixture(t, smallSegments)
	f.putMany(7)
	contents := f.contents(ToEnd)
	f.hook = fullDisk
	for range 3 {
		f.refuses(kerr.KafkaStorageError, idempotent(1, 0, 0, "k=v"), AppendOptions{})
	}
	require.Equal(t, 1, f.logged.Len())
	require.NoError(t, f.Err())
	require.Equal(t, contents, f.contents(ToEnd))

	f.reconfigure(func(c *Config) { c.RetentionBytes = 1 })
	require.NoError(t, retention{f.Log}.apply())
	f.store.dirs[0].reaper.reap()
	require.Equal(t, []string{offsetName(6, logSuffix)}, f.files(logSuffix))
	require.Empty(t, f.files(deletedSuffix))
	f.kill()

	f.hook = nil
	require.Equal(t, Appended{7, 8, -1, false}, f.add(idempotent(1, 0, 0, "k=v"), AppendOptions{}))
	require.Equal(t, []string{contents[6], "7:k=v"}, f.contents(ToEnd))
}

func TestDeletingATopicFreesAFullDisk(t *testing.T) {
	f, _ := stopped(t)
	f.hook = fullDisk
	require.NoError(t, f.start())
	require.NoError(t, f.store.Delete(orders, topicID))
	require.False(t, f.store.dirs[0].reaper.reap())
	require.Empty(t, f.entries(f.folder.join("")))
	f.kill()
	require.Equal(t, Offsets{}, f.Offsets())
}

func TestADeletionIsFinishedOnceItsDirectoryCanBeRenamed(t *testing.T) {
	for _, refusal := range []error{syscall.ENOSPC, syscall.EBUSY} {
		for _, isAssignedAgain := range []bool{false, true} {
			f := newFixture(t)
			f.put("k=v")
			f.hook = func(op vfs.Op) error {
				if op.Kind == vfs.OpRename {
					return refusal
				}
				return nil
			}
			require.Error(t, f.store.Delete(orders, topicID))
			require.False(t, f.store.dirs[0].reaper.retryDeletions())
			require.NoError(t, f.store.Describe()[0].Err)

			f.hook = nil
			if isAssignedAgain {
				again, err := f.store.Log(orders, topicID, f.cfg)
				require.NoError(t, err)
				require.Equal(t, Offsets{}, again.Offsets())
				defer func() { require.NoError(t, again.Err()) }()
			}
			require.True(t, f.store.dirs[0].reaper.retryDeletions())
			require.True(t, f.store.dirs[0].reaper.reap())
			require.NotContains(t, strings.Join(f.entries("data"), " "), orders.String())
		}
	}
}

func TestAnIOErrorTakesOneDirectoryOffline(t *testing.T) {
	for _, kind := range []vfs.OpKind{vfs.OpWrite, vfs.OpSync, vfs.OpSyncDir} {
		inBubble(t, func(f *fixture) {
			elsewhere, err := f.store.Log(payments, topicID, f.cfg)
			require.NoError(f, err)
			neighbour, err := f.store.Log(protocol.TopicPartition{Topic: "orders", Partition: 1}, topicID, f.cfg)
			require.NoError(f, err)
			var told atomic.Bool
			neighbour.OnChange(func() { told.Store(true) })
			f.hook = func(op vfs.Op) error {
				if op.Kind == kind && strings.HasPrefix(op.Name, "data") {
					return syscall.EIO
				}
				return nil
			}
			_, err = f.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
			require.ErrorIs(f, errors.Join(err, f.checkpointer.flush(1000)), kerr.KafkaStorageError)
			f.hook = nil
			synctest.Wait()
			require.True(f, told.Load())
			require.ErrorIs(f, neighbour.Err(), kerr.KafkaStorageError)
			require.Error(f, f.store.Describe()[0].Err)
			_, err = elsewhere.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
			require.NoError(f, err)

			time.Sleep(2 * time.Minute)
			require.Error(f, f.store.Close(1))
			require.NoError(f, f.start())
			require.EqualValues(f, noBrokerEpoch, f.store.CleanShutdownEpoch())
		}, live, func(f *fixture) { f.options.Dirs = []string{"data", "other"} })
	}
}

func TestACompactedLogSurvivesTheLossOfItsManifest(t *testing.T) {
	f := newFixture(t, compacted)
	f.put("a=1", "b=1", "b=2", "b=3", "c=1", "b=4", "d=1")
	_, err := cleaner{f.Log}.compact(1000)
	require.NoError(t, err)
	f.stop()
	require.NoError(t, f.mem.Remove(pathOf(manifestName)))
	f.inspect(f.mem, func(_ *Offline, report *Report) { require.Empty(t, report.Damage) })
	require.NoError(t, f.start())
	require.Equal(t, []string{"0:a=1", "4:c=1", "5:b=4", "6:d=1"}, f.contents(ToEnd))
}
