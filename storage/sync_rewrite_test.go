package storage

import (
	"errors"
	"maps"
	"strings"
	"sync"
	"syscall"
	"testing"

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
