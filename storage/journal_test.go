package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

func syncing(f *fixture) { f.cfg.SyncBeforeAck = true }

var firstJournal = filepath.Join("data", journalNames[0])

func appendAcksAll(l *Log, text string) (Appended, error) {
	return l.Append(batchOf(record.NoProducer, nowMs(), text), AppendOptions{AcksAll: true})
}

// ack writes each record with acks=all, and waits for its sync.
func (f *fixture) ack(records ...string) {
	f.Helper()
	for _, text := range records {
		appended := f.add(batchOf(record.NoProducer, nowMs(), text), AppendOptions{AcksAll: true})
		require.NoError(f, f.SyncPromised(appended.EndOffset))
		require.Equal(f, appended.EndOffset, f.DurableEnd())
	}
}

func (f *fixture) partitions(count int) (logs []*Log) {
	for i := range int32(count) {
		l, err := f.store.Log(protocol.TopicPartition{Topic: "many", Partition: i}, topicID, f.cfg)
		require.NoError(f, err)
		logs = append(logs, l)
	}
	return logs
}

// syncsDuring returns the names of the files and directories that do syncs.
func (f *fixture) syncsDuring(do func()) (names []string) {
	var mu sync.Mutex
	f.hook = func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
			names = append(names, filepath.Base(op.Name))
		}
		return nil
	}
	do()
	f.hook = nil
	return names
}

func (f *fixture) cutPower() { f.crash(func(m *vfs.Mem) *vfs.Mem { return m.PowerLoss(nil) }) }

func (f *fixture) openError() error {
	_, err := open(Options{FS: f.mem, Dirs: f.options.Dirs, NodeID: 1})
	return err
}

func TestOneSyncServesManyNewPartitions(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("the=journal is made")
	logs := f.partitions(100)
	assert.Equal(t, []string{journalNames[0]}, f.syncsDuring(func() {
		for _, l := range logs {
			_, err := appendAcksAll(l, "k=v")
			require.NoError(t, err)
			require.Zero(t, l.DurableEnd())
		}
		for _, l := range logs {
			require.NoError(t, l.SyncPromised(1))
		}
	}))

	f.losePower()
	for _, f.Log = range f.partitions(100) {
		require.Equal(t, []string{"0:k=v"}, f.contents(ToEnd))
	}
}

func TestALargeBatchIsSyncedInPlaceAndNoted(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1")
	require.NoError(t, f.Sync())
	large := "b=" + strings.Repeat("x", defaultMaxCopiedBytes)
	assert.Equal(t, []string{offsetName(0, logSuffix)}, f.syncsDuring(func() { f.ack(large) }))
	f.dir.journal.copies.runUnattended()
	assert.Less(t, len(f.readFile(firstJournal)), len(large))

	f.cutPower()
	f.edit(pathOf(offsetName(0, logSuffix)), func(data []byte) []byte { return data[:len(data)-1] })
	assert.Error(t, f.start(), "a short file is damage below the point that the journal proves")
}

func TestThereIsAJournalOnlyWhileItIsNeeded(t *testing.T) {
	f := newFixture(t, syncing)
	format := func() string { return strings.Fields(string(f.readFile(filepath.Join("data", metaName))))[1] }
	assert.Empty(t, f.syncsDuring(func() { f.put("acks=1") }))
	assert.NotContains(t, f.entries("data"), journalNames[0])
	assert.Equal(t, "klamm.format=1", format())

	f.ack("acks=all")
	assert.Equal(t, "klamm.format=2", format())
	f.store.dirs[0].checkpointAll()
	assert.Empty(t, f.syncsDuring(f.store.dirs[0].checkpointAll), "at rest")

	f.ack("one=more")
	f.stop()
	assert.NotContains(t, f.entries("data"), journalNames[0])
	assert.Equal(t, "klamm.format=1", format())
	f.losePower()
	assert.Equal(t, []string{"0:acks=1", "1:acks=all", "2:one=more"}, f.contents(ToEnd))
}

func TestWithoutSyncBeforeAckNothingIsSynced(t *testing.T) {
	f := newFixture(t)
	assert.Empty(t, f.syncsDuring(func() { f.ack("a=1") }))
	assert.NotContains(t, f.entries("data"), journalNames[0])
}

func TestReplayBringsBackNothingThatWasCutOrDeleted(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1", "b=2")
	require.NoError(t, f.TruncateTo(1))
	f.put("c=3")
	f.kill()
	assert.Equal(t, []string{"0:a=1", "1:c=3"}, f.contents(ToEnd))

	f.ack("d=4")
	require.NoError(t, f.store.Delete(orders, topicID))
	f.store.dirs[0].reaper.reap()
	f.losePower()
	assert.Empty(t, f.store.Stored())
}

func TestATornJournalIsToldFromADamagedOne(t *testing.T) {
	crashWith := func(t *testing.T, spoiled string) *fixture {
		f := newFixture(t, syncing)
		f.ack("a=first", "b=middle", "c=last")
		_, err := appendAcksAll(f.partitions(1)[0], "d=other")
		require.NoError(t, err)
		f.dir.journal.copies.runUnattended()
		f.cutPower()
		f.edit(firstJournal, func(data []byte) []byte { return flip(bytes.Index(data, []byte(spoiled)))(data) })
		return f
	}
	t.Run("torn", func(t *testing.T) {
		f := crashWith(t, "other")
		require.NoError(t, f.start())
		assert.Equal(t, []string{"0:a=first", "1:b=middle", "2:c=last"}, f.contents(ToEnd))
	})
	t.Run("damaged", func(t *testing.T) {
		f := crashWith(t, "middle")
		require.ErrorContains(t, f.openError(), "intact ones follow")
		_, err := OpenOffline(f.mem, f.options.Dirs)
		require.ErrorContains(t, err, "klamm log repair")

		repaired, err := RepairJournals(f.mem, f.options.Dirs)
		require.NoError(t, err)
		assert.Len(t, repaired, 1)
		assert.Contains(t, strings.Join(f.entries("data"), " "), droppedSuffix)
		offline, err := OpenOffline(f.mem, f.options.Dirs)
		require.NoError(t, err)
		defer offline.Close()
		report, err := offline.Verify(orders)
		require.NoError(t, err)
		assert.Equal(t, []Loss{{1, 2}}, report.Losses)
	})
	t.Run("without its header", func(t *testing.T) {
		f := crashWith(t, "other")
		f.edit(firstJournal, flip(10))
		assert.ErrorContains(t, f.openError(), "its header fails its checksum")
	})
	t.Run("missing", func(t *testing.T) {
		f := crashWith(t, "other")
		require.NoError(t, f.mem.Remove(firstJournal))
		assert.ErrorContains(t, f.openError(), "the file is missing")
	})
	t.Run("damaged at the end of the older file", func(t *testing.T) {
		f := newFixture(t, syncing, func(f *fixture) { f.options.journalBytes = journalHeaderBytes + 200 })
		f.ack("a=first", "b=middle", "c=last")
		f.cutPower()
		f.edit(firstJournal, func(data []byte) []byte { return flip(bytes.Index(data, []byte("middle")))(data) })
		assert.ErrorContains(t, f.openError(), "its last frames")
	})
}

func TestAFolderThatOnlyTheJournalKnowsToBeGoneIsLost(t *testing.T) {
	f := newFixture(t, syncing)
	f.put("a=1")
	require.NoError(t, f.Sync())
	f.ack("b=2")
	f.cutPower()
	require.NoError(t, f.mem.RemoveAll(pathOf("")))
	assert.ErrorContains(t, f.start(), "is missing")
	assert.True(t, f.warned("kept a copy of a journal"))
}

func TestALogThatWentOfflineKeepsWhatItAcknowledged(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1")
	_ = f.fail(syscall.EIO)
	require.NoError(t, f.dir.journal.empty())
	f.losePower()
	assert.Equal(t, []string{"0:a=1"}, f.contents(ToEnd))
}

func TestAFailedSyncOfTheJournalAcknowledgesNothing(t *testing.T) {
	f := newFixture(t, syncing)
	f.ack("a=1")
	f.hook = func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && op.Name == firstJournal {
			return syscall.EIO
		}
		return nil
	}
	_, err := appendAcksAll(f.Log, "b=2")
	require.NoError(t, err)
	assert.ErrorContains(t, f.SyncPromised(2), "is offline")
	assert.EqualValues(t, 1, f.DurableEnd())
}

func TestAFullDiskDoesNotKeepAJournaledLogFromBeingDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isFull atomic.Bool
		f := newFixture(t, syncing, live, func(f *fixture) {
			f.hook = func(op vfs.Op) error {
				if op.Kind == vfs.OpWrite && isFull.Load() {
					return syscall.ENOSPC
				}
				return nil
			}
		})
		f.ack("a=1")
		isFull.Store(true)
		require.Error(t, f.store.Delete(orders, topicID))
		time.Sleep(3 * retryPause)
		assert.Empty(t, f.store.Stored())
	})
}

// Writers of many sizes share rounds while the journal fills and is emptied, until the power goes.
func TestConcurrentWritersLoseNothingAcknowledged(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			const writers, partitions = 16, 4
			rng := rand.New(rand.NewPCG(seed, 0))
			var syncs, acks atomic.Int64
			f := newFixture(t, syncing, live, func(f *fixture) {
				f.cfg.SegmentBytes, f.options.journalBytes, f.options.maxCopiedBytes = 20_000, 30_000, 3000
				f.hook = func(op vfs.Op) error {
					if op.Kind == vfs.OpSync && strings.Contains(op.Name, "journal") {
						syncs.Add(1)
						time.Sleep(time.Millisecond)
					}
					return nil
				}
			})
			logs := f.partitions(partitions)
			var acknowledged [writers][]string
			var running sync.WaitGroup
			for w := range writers {
				running.Go(func() {
					for l, i := logs[w%partitions], 0; ; i++ {
						text := fmt.Sprintf("%d.%d=%s", w, i, strings.Repeat("x", 1+max(0, (i+w)%40-38)*3000))
						appended, err := appendAcksAll(l, text)
						if err != nil || l.SyncPromised(appended.EndOffset) != nil || i == 200 {
							return
						}
						acks.Add(1)
						acknowledged[w] = append(acknowledged[w], fmt.Sprintf("%d:%s", appended.BaseOffset, text))
					}
				})
			}
			time.Sleep(time.Duration(20_000+rng.IntN(60_000)) * time.Microsecond)
			survivor := f.mem.PowerLoss(rng)
			running.Wait()
			assert.Less(t, 4*syncs.Load(), acks.Load())

			f.crash(func(*vfs.Mem) *vfs.Mem { return survivor })
			require.NoError(t, f.start())
			for p, l := range f.partitions(partitions) {
				f.Log = l
				stored := map[string]bool{}
				for _, text := range f.contents(ToEnd) {
					stored[text] = true
				}
				for w := p; w < writers; w += partitions {
					for _, text := range acknowledged[w] {
						require.True(t, stored[text], "seed %d lost %.20s", seed, text)
					}
				}
			}
		})
	}
}

// FuzzJournal starts on any journal file, and on a frame with any entries and the right checksum.
func FuzzJournal(f *testing.F) {
	const salt = 7
	fileOf := func(entries []byte) []byte {
		frame := append(make([]byte, frameHeaderBytes), entries...)
		sealFrame(frame, salt, 0)
		header := sealed.Encode(journalHeader{Generation: 1, Salt: salt})
		return slices.Concat(header, make([]byte, journalHeaderBytes-len(header)), frame)
	}
	batch := batchOf(record.NoProducer, 1, "k=v")
	entry := journalEntry{folder: orders.String(), topicID: topicID, end: 1}
	entries := append(entry.appendHead(nil, int64(len(batch))), batch...)
	entry.kind = entryVoid
	f.Add(entries, true)
	f.Add(entry.appendHead(entries, 0), true)
	f.Add(fileOf(entries), false)

	f.Fuzz(func(t *testing.T, data []byte, isEntries bool) {
		if isEntries {
			data = fileOf(data)
		}
		mem := vfs.NewMem()
		require.NoError(t, mem.MkdirAll("data"))
		for name, content := range map[string][]byte{
			metaName:        identity{directoryID: topicID, hasJournal: true}.encode(),
			journalNames[0]: data, journalNames[1]: nil,
		} {
			require.NoError(t, writeFile(mem, filepath.Join("data", name), content, true))
		}
		if store, err := open(Options{FS: mem, Dirs: []string{"data"}}); err == nil {
			if l, err := store.Log(orders, topicID, DefaultConfig()); err == nil {
				require.NoError(t, eachFetched(l, ReadOptions{MaxBytes: 1 << 20}, func(record.Batch) {}))
			}
			require.NoError(t, store.Close(1))
		}
		outside, err := mem.ReadDir(".")
		require.NoError(t, err)
		require.Len(t, outside, 1)
	})
}
