package storage

import (
	"errors"
	"sync"

	"github.com/klamm-io/klamm/storage/vfs"
)

// fileCache bounds the open files by closing the least recently used. A file in
// use is never closed, so the bound can be passed by one file per goroutine.
type fileCache struct {
	fs    vfs.FS
	open  func(name string) (vfs.File, error)
	limit int

	mu             sync.Mutex
	count          int
	oldest, newest *file // the open files that nobody uses
	closed         bool
	closeEnded     sync.Cond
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.handle == nil || f.closeWhenIdle {
		return nil
	}
	return c.addUser(f)
}

// adopt takes over a handle just opened and returns the one to use.
func (c *fileCache) adopt(f *file, handle vfs.File) (vfs.File, error) {
	var surplus surplusHandle
	defer func() { c.closeHandle(surplus) }()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		surplus = c.giveUp(f, handle)
		return nil, errStale
	case f.handle != nil:
		surplus = c.giveUp(f, handle)
		return c.addUser(f), nil
	}
	f.handle, f.users = handle, 1
	c.count++
	surplus = c.evict()
	return handle, nil
}

func (c *fileCache) release(f *file) {
	var surplus surplusHandle
	c.mu.Lock()
	switch f.users--; {
	case f.users > 0:
	case f.closeWhenIdle || c.closed:
		surplus = c.detach(f)
	default:
		c.link(f)
		surplus = c.evict()
	}
	c.mu.Unlock()
	c.closeHandle(surplus)
}

// closeFile closes the file now, or when its last user is done.
func (c *fileCache) closeFile(f *file) {
	var surplus surplusHandle
	c.mu.Lock()
	if f.users > 0 {
		f.closeWhenIdle = true
	} else if f.handle != nil {
		c.unlink(f)
		surplus = c.detach(f)
	}
	c.mu.Unlock()
	c.closeHandle(surplus)
}

func (c *fileCache) close() {
	var idle []surplusHandle
	c.mu.Lock()
	c.closed, c.limit = true, 0
	for c.oldest != nil {
		idle = append(idle, c.evict())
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
		victim := c.oldest
		c.mu.Unlock()
		if victim == nil {
			return err
		}
		c.closeFile(victim)
	}
}

func (c *fileCache) addUser(f *file) vfs.File {
	if f.users == 0 {
		c.unlink(f)
	}
	f.users++
	return f.handle
}

func (c *fileCache) evict() surplusHandle {
	victim := c.oldest
	if c.count <= c.limit || victim == nil {
		return surplusHandle{}
	}
	c.unlink(victim)
	return c.detach(victim)
}

func (c *fileCache) detach(f *file) surplusHandle {
	handle := f.handle
	f.handle, f.closeWhenIdle = nil, false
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
