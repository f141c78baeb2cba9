package storage

import (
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
}

func newFileCache(fsys vfs.FS, limit int) *fileCache {
	return &fileCache{fs: fsys, open: fsys.Open, limit: limit}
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
	var surplus vfs.File
	defer func() { closeHandle(surplus) }()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		surplus = handle
		return nil, errStale
	case f.handle != nil:
		surplus = handle
		return c.addUser(f), nil
	}
	f.handle, f.users = handle, 1
	c.count++
	surplus = c.evict()
	return handle, nil
}

func (c *fileCache) release(f *file) {
	var surplus vfs.File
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
	closeHandle(surplus)
}

// closeFile closes the file now, or when its last user is done.
func (c *fileCache) closeFile(f *file) {
	var surplus vfs.File
	c.mu.Lock()
	if f.users > 0 {
		f.closeWhenIdle = true
	} else if f.handle != nil {
		c.unlink(f)
		surplus = c.detach(f)
	}
	c.mu.Unlock()
	closeHandle(surplus)
}

func (c *fileCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed, c.limit = true, 0
	for c.oldest != nil {
		closeHandle(c.evict())
	}
}

// syncDir syncs a directory. Some callers cannot undo what they did before, so
// if the process is out of descriptors it gives up idle files to get one.
func (c *fileCache) syncDir(path string) error {
	for {
		err := c.fs.SyncDir(path)
		if !isOutOfDescriptors(err) {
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

func (c *fileCache) evict() vfs.File {
	victim := c.oldest
	if c.count <= c.limit || victim == nil {
		return nil
	}
	c.unlink(victim)
	return c.detach(victim)
}

func (c *fileCache) detach(f *file) vfs.File {
	handle := f.handle
	f.handle, f.closeWhenIdle = nil, false
	c.count--
	return handle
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

// closeHandle ignores the result: nothing counts as durable before an fsync,
// which reports the same failures.
func closeHandle(handle vfs.File) {
	if handle != nil {
		_ = handle.Close()
	}
}
