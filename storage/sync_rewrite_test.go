package storage

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

// forgetfulCache is Linux's page cache: after a failed fsync, the bytes that were
// waiting read back but reach the disk only if they are written again.
type forgetfulCache struct {
	mu             sync.Mutex
	dirty, dropped map[byteOfFile]bool
}

type byteOfFile struct {
	name     string
	position int64
}

func forgetful(f *fixture) {
	f.cache = &forgetfulCache{dirty: map[byteOfFile]bool{}, dropped: map[byteOfFile]bool{}}
}

type forgetfulFS struct {
	vfs.FS
	cache *forgetfulCache
}

type forgetfulFile struct {
	vfs.File
	cache *forgetfulCache
	name  string
}

func (fsys forgetfulFS) Open(name string) (vfs.File, error) {
	file, err := fsys.FS.Open(name)
	return forgetfulFile{file, fsys.cache, name}, err
}

func (fsys forgetfulFS) Create(name string) (vfs.File, error) {
	file, err := fsys.FS.Create(name)
	fsys.cache.truncate(name, 0)
	return forgetfulFile{file, fsys.cache, name}, err
}

func (c *forgetfulCache) truncate(name string, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isCut := func(at byteOfFile, _ bool) bool { return at.name == name && at.position >= size }
	maps.DeleteFunc(c.dirty, isCut)
	maps.DeleteFunc(c.dropped, isCut)
}

func (f forgetfulFile) Truncate(size int64) error {
	f.cache.truncate(f.name, size)
	return f.File.Truncate(size)
}

func (f forgetfulFile) WriteAt(data []byte, position int64) (int, error) {
	n, err := f.File.WriteAt(data, position)
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	for i, b := range data[:n] {
		at := byteOfFile{f.name, position + int64(i)}
		if delete(f.cache.dropped, at); b != 0 {
			f.cache.dirty[at] = true
		}
	}
	return n, err
}

func (f forgetfulFile) Sync() error {
	err := f.File.Sync()
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	for at := range f.cache.dirty {
		if at.name == f.name {
			if delete(f.cache.dirty, at); err != nil {
				f.cache.dropped[at] = true
			}
		}
	}
	return err
}

// evict makes the dropped bytes read as the disk has them.
func (f *fixture) evict() {
	for at := range f.cache.dropped {
		if file, err := f.mem.Open(at.name); err == nil {
			if size, _ := file.Size(); at.position < size {
				_, err = file.WriteAt([]byte{0}, at.position)
			}
			require.NoError(f, errors.Join(err, file.Close()))
		}
	}
	clear(f.cache.dropped)
}

func (f *fixture) reboot() {
	f.cutPower()
	f.evict()
	require.NoError(f, f.start())
}

func failingSync(suffix string, cause error) func(vfs.Op) error {
	return func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.HasSuffix(op.Name, suffix) {
			return cause
		}
		return nil
	}
}

func TestATailWhoseSyncFailedIsWrittenAgainAfterARestart(t *testing.T) {
	for _, suffix := range []string{logSuffix, topicIDName} {
		f := newFixture(t, syncing, smallSegments, forgetful)
		if suffix == logSuffix {
			f.putMany(2)
			require.NoError(t, f.checkpointer.flush(1))
		}
		f.putMany(5)
		contents := f.contents(ToEnd)
		f.hook = failingSync(suffix, syscall.EIO)
		require.ErrorContains(t, f.Sync(), "is offline")
		f.hook = nil

		f.kill()
		require.EqualValues(t, len(contents), f.DurableEnd())
		f.reboot()
		assert.Equal(t, contents, f.contents(ToEnd), suffix)
	}
}

func TestATailThatCannotBeWrittenAgainIsServedButNotCounted(t *testing.T) {
	f := newFixture(t, syncing, smallSegments)
	f.putMany(10)
	f.crash((*vfs.Mem).Kill)
	f.hook = fullDisk
	require.NoError(t, f.start())
	assert.Len(t, f.contents(ToEnd), 10)
	assert.Zero(t, f.DurableEnd())

	f.SetHighWatermark(10)
	require.NoError(t, f.AdvanceStart(9))
	require.NoError(t, retention{f.Log}.apply())
	assert.Len(t, f.files(logSuffix), 1, "retention makes room")

	f.hook = nil
	require.NoError(t, f.SyncIfDue())
	assert.EqualValues(t, 10, f.DurableEnd())
}

func TestNoSpaceAtASyncPasses(t *testing.T) {
	for _, suffix := range []string{logSuffix, topicIDName, journalNames[0]} {
		f := newFixture(t, syncing, forgetful)
		f.ack("a=1")
		f.hook = failingSync(suffix, syscall.ENOSPC)
		_, err := appendAcksAll(f.Log, "b=2")
		require.NoError(t, err)
		if suffix == journalNames[0] {
			require.NoError(t, f.SyncPromised(2), "it is synced in place")
		} else {
			require.True(t, IsShortage(f.Sync()))
			require.True(t, IsShortage(f.SyncPromised(2)))
			require.EqualValues(t, 1, f.DurableEnd())
		}
		require.NoError(t, f.Err())

		f.hook = nil
		f.ack("c=3")
		require.NoError(t, f.dir.journal.empty())
		f.reboot()
		assert.Equal(t, []string{"0:a=1", "1:b=2", "2:c=3"}, f.contents(ToEnd), suffix)
	}
}

func TestBytesThatAFailedSyncHasLostAreLeftToTheJournal(t *testing.T) {
	f := newFixture(t, syncing, forgetful)
	f.ack("a=1")
	f.hook = failingSync(logSuffix, syscall.ENOSPC)
	require.True(t, IsShortage(f.Sync()))
	f.hook = nil
	f.evict()
	require.ErrorContains(t, f.dir.journal.empty(), "is offline")
	f.reboot()
	assert.Equal(t, []string{"0:a=1"}, f.contents(ToEnd))
}

func TestASuspectLogCanBeDeletedWhileSyncsLackSpace(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.ack("a=1")
		require.True(f, IsShortage(f.Sync()))
		_ = f.store.Delete(orders, topicID) // the store goes on trying
		time.Sleep(3 * retryPause)
		assert.Empty(f, f.store.Stored())
		assert.NoError(f, f.dir.err())
	}, syncing, live, func(f *fixture) { f.hook = failingSync(logSuffix, syscall.ENOSPC) })
}

func TestNothingAcknowledgedIsLostWhileSyncsLackSpaceAtRandom(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, syncing, smallSegments, forgetful, func(f *fixture) { f.options.journalBytes = 2000 })
		acknowledged := []string{}
		for step := range 40 {
			f.hook = func(op vfs.Op) error {
				if op.Kind == vfs.OpSync && rng.IntN(4) == 0 {
					return syscall.ENOSPC
				}
				return nil
			}
			switch rng.IntN(10) {
			case 0:
				_ = f.dir.journal.empty()
			case 1:
				f.dir.syncRequested()
			case 2:
				f.hook = nil
				f.kill()
			default:
				text := fmt.Sprintf("k=%d", step)
				if appended, err := appendAcksAll(f.Log, text); err == nil && f.SyncPromised(appended.EndOffset) == nil {
					acknowledged = append(acknowledged, fmt.Sprintf("%d:%s", appended.BaseOffset, text))
				}
			}
			require.NoError(t, f.Err(), "seed %d", seed)
		}
		f.hook = nil
		f.reboot()
		require.NotEmpty(t, acknowledged)
		require.Subset(t, f.contents(ToEnd), acknowledged, "seed %d", seed)
	}
}
