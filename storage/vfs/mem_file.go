package vfs

import (
	"io"
	"io/fs"
	"time"
)

// memFile is an open file of a Mem. It keeps working after its name is gone.
type memFile struct {
	mem       *Mem
	node      *node
	name      string
	writable  bool
	holdsLock bool
	closed    bool
}

func (f *memFile) check(op string, writes bool, position int64) error {
	switch {
	case f.closed:
		return pathError(op, f.name, fs.ErrClosed)
	case f.mem.root == nil:
		return pathError(op, f.name, ErrCrashed)
	case writes && !f.writable:
		return pathError(op, f.name, fs.ErrPermission)
	case position < 0:
		return pathError(op, f.name, fs.ErrInvalid)
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, position int64) (int, error) {
	f.mem.mu.RLock()
	defer f.mem.mu.RUnlock()
	if err := f.check("read", false, position); err != nil {
		return 0, err
	}
	n := f.node.content.read(p, position)
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memFile) WriteAt(p []byte, position int64) (int, error) {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("write", true, position); err != nil {
		return 0, err
	}
	f.node.content.write(p, position)
	f.node.modified = time.Now()
	return len(p), nil
}

func (f *memFile) Size() (int64, error) {
	f.mem.mu.RLock()
	defer f.mem.mu.RUnlock()
	if err := f.check("stat", false, 0); err != nil {
		return 0, err
	}
	return f.node.content.size, nil
}

func (f *memFile) Truncate(size int64) error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("truncate", true, size); err != nil {
		return err
	}
	f.node.content.truncate(size)
	f.node.modified = time.Now()
	return nil
}

func (f *memFile) Sync() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("sync", false, 0); err != nil {
		return err
	}
	f.node.content.sync()
	return nil
}

func (f *memFile) Close() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, fs.ErrClosed)
	}
	if f.holdsLock {
		delete(f.mem.locked, f.node)
	}
	f.closed, f.node = true, nil
	return nil
}

type memInfo struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func (n *node) info(name string) memInfo {
	if n.dir != nil {
		return memInfo{name: name, mode: fs.ModeDir | dirMode, modified: n.modified}
	}
	return memInfo{name: name, size: n.content.size, mode: fileMode, modified: n.modified}
}

func (i memInfo) Name() string       { return i.name }
func (i memInfo) Size() int64        { return i.size }
func (i memInfo) Mode() fs.FileMode  { return i.mode }
func (i memInfo) ModTime() time.Time { return i.modified }
func (i memInfo) IsDir() bool        { return i.mode.IsDir() }
func (i memInfo) Sys() any           { return nil }
