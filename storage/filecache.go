package storage

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/storage/vfs"
)

// fileCache bounds the open files by closing those that have not been used lately. A file in
// use is never closed, so the bound can be passed by one file per goroutine.
//
// Using a file that is open takes only that file's lock, so partitions do not wait for each other.
// The list is therefore in no exact order: a use only marks the file, and eviction passes over a
// marked file once.
type fileCache struct {
	fs    vfs.FS
	open  func(name string) (vfs.File, error)
	limit int
	// isOverLimit asks whoever is done with a file to evict one.
	isOverLimit atomic.Bool

	mu             sync.Mutex
	count          int
	oldest, newest *file // all the open files
	closed         bool
	closeEnded     sync.Cond
}

// cachedHandle is the cache's part of a file.
type cachedHandle struct {
	// useMu guards these four, and is taken after fileCache.mu. A change of handle needs both.
	useMu         sync.Mutex
	handle        vfs.File
	users         int32
	closeWhenIdle bool
	isUsedLately  bool

	older, newer *file // guarded by fileCache.mu
}

func newFileCache(fsys vfs.FS, limit int) *fileCache {
	c := &fileCache{fs: fsys, open: fsys.Open, limit: limit}
	c.closeEnded.L = &c.mu
	return c
}

// surplusHandle has left the cache, and is closed outside its lock. The zero value is none.
type surplusHandle struct {
	vfs.File
	folder *folder
}

// reuse returns the file's handle, or nil if the file must be opened.
func (c *fileCache) reuse(f *file) vfs.File {
	f.useMu.Lock()
	defer f.useMu.Unlock()
	if f.handle == nil || f.closeWhenIdle {
		return nil
	}
	f.users++
	f.isUsedLately = true
	return f.handle
}

// adopt takes over a handle just opened and returns the one to use.
func (c *fileCache) adopt(f *file, handle vfs.File) (vfs.File, error) {
	var surplus surplusHandle
	defer func() { c.closeHandle(surplus) }()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		surplus = c.giveUp(f, handle)
		return nil, errStale
	}
	f.useMu.Lock()
	present := f.handle
	if f.users++; present == nil {
		f.handle = handle
	}
	f.useMu.Unlock()
	if present != nil {
		surplus = c.giveUp(f, handle)
		return present, nil
	}
	c.link(f)
	c.count++
	surplus = c.evict(c.limit)
	return handle, nil
}

func (c *fileCache) release(f *file) {
	f.useMu.Lock()
	f.users--
	isUnwanted := f.users == 0 && f.closeWhenIdle
	f.useMu.Unlock()
	if !isUnwanted && !c.isOverLimit.Load() {
		return
	}
	c.mu.Lock()
	surplus := c.detachIf(f, func() bool { return f.closeWhenIdle })
	if surplus.File == nil {
		surplus = c.evict(c.limit)
	}
	c.mu.Unlock()
	c.closeHandle(surplus)
}

// closeFile closes the file now, or when its last user is done.
func (c *fileCache) closeFile(f *file) {
	c.mu.Lock()
	surplus := c.detachWhenIdle(f)
	c.mu.Unlock()
	c.closeHandle(surplus)
}

func (c *fileCache) close() {
	var idle []surplusHandle
	c.mu.Lock()
	c.closed = true
	for f := c.oldest; f != nil; {
		next := f.newer
		idle, f = append(idle, c.detachWhenIdle(f)), next
	}
	c.mu.Unlock()
	for _, surplus := range idle {
		c.closeHandle(surplus)
	}
}

// syncDir syncs a directory. Some callers cannot undo what they did before, so
// if the process is out of descriptors it gives up idle files to get one.
func (c *fileCache) syncDir(path string) error {
	for {
		err := c.fs.SyncDir(path)
		if !vfs.IsOutOfDescriptors(err) {
			return err
		}
		c.mu.Lock()
		surplus := c.evict(0)
		c.mu.Unlock()
		if surplus.File == nil {
			return err
		}
		c.closeHandle(surplus)
	}
}

// evict gives up one idle file, if more than limit are open.
func (c *fileCache) evict(limit int) (surplus surplusHandle) {
	// This is set before the files are looked at, so that the user of one that is passed over sees it.
	c.isOverLimit.Store(c.count > c.limit)
	for tries := 2 * c.count; c.count > limit && tries > 0 && surplus.File == nil; tries-- {
		f := c.oldest
		c.unlink(f)
		c.link(f)
		surplus = c.detachIf(f, func() bool {
			wasUsed := f.isUsedLately
			f.isUsedLately = false
			return !wasUsed
		})
	}
	c.isOverLimit.Store(c.count > c.limit)
	return surplus
}

func (c *fileCache) detachWhenIdle(f *file) surplusHandle {
	f.useMu.Lock()
	f.closeWhenIdle = f.handle != nil
	f.useMu.Unlock()
	return c.detachIf(f, func() bool { return true })
}

// detachIf takes an open file that nobody uses out of the cache. It calls isDue with the file's lock.
func (c *fileCache) detachIf(f *file, isDue func() bool) surplusHandle {
	f.useMu.Lock()
	defer f.useMu.Unlock()
	handle := f.handle
	if handle == nil || f.users > 0 || !isDue() {
		return surplusHandle{}
	}
	f.handle, f.closeWhenIdle, f.isUsedLately = nil, false, false
	c.unlink(f)
	c.count--
	return c.giveUp(f, handle)
}

func (c *fileCache) giveUp(f *file, handle vfs.File) surplusHandle {
	f.folder.closing++
	return surplusHandle{handle, f.folder}
}

func (c *fileCache) link(f *file) {
	f.older = c.newest
	if c.newest != nil {
		c.newest.newer = f
	} else {
		c.oldest = f
	}
	c.newest = f
}

func (c *fileCache) unlink(f *file) {
	if f.older != nil {
		f.older.newer = f.newer
	} else {
		c.oldest = f.newer
	}
	if f.newer != nil {
		f.newer.older = f.older
	} else {
		c.newest = f.older
	}
	f.older, f.newer = nil, nil
}

// closeHandle keeps a failure for the folder's next write or sync. A network file
// system reports lost writes at the close, and an fsync of a later handle succeeds.
func (c *fileCache) closeHandle(surplus surplusHandle) {
	if surplus.File == nil {
		return
	}
	if err := surplus.Close(); err != nil {
		// The cause is not wrapped: even if it is a lack of space, this will not pass.
		failure := errors.New("written data may be lost, since a file failed to close: " + err.Error())
		surplus.folder.closeErr.CompareAndSwap(nil, &failure)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	surplus.folder.closing--
	c.closeEnded.Broadcast()
}

// closeFailure waits for the closes under way, and reports whether any of the
// folder's has ever failed. No sync proves anything without it.
func (d *folder) closeFailure() error {
	d.cache.mu.Lock()
	for d.closing > 0 {
		d.cache.closeEnded.Wait()
	}
	d.cache.mu.Unlock()
	if failure := d.closeErr.Load(); failure != nil {
		return *failure
	}
	return nil
}
