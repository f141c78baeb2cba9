package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// OpKind names a call of FS or File.
type OpKind string

// The calls that WithFaults reports. Close is not one of them.
const (
	OpCreate   OpKind = "create"
	OpOpen     OpKind = "open" // also OpenReadOnly
	OpStat     OpKind = "stat" // also Size and Space
	OpReadDir  OpKind = "readdir"
	OpMkdir    OpKind = "mkdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove" // also RemoveAll
	OpSyncDir  OpKind = "syncdir"
	OpLock     OpKind = "lock"
	OpRead     OpKind = "read"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
)

// Op is a call that is about to be made.
type Op struct {
	Kind OpKind
	// Name is the old name for a rename, and for a call on a File the name that
	// it was opened by.
	Name string
	// Bytes is the length of a read or write.
	Bytes int
}

// Mutates reports whether the call can change what a crash leaves behind.
func (op Op) Mutates() bool {
	return op.Kind != OpOpen && op.Kind != OpStat && op.Kind != OpReadDir && op.Kind != OpRead
}

// ShortWrite is an error for a hook to return: the write stores its first Bytes
// bytes and then fails with Err. With syscall.ENOSPC it is a disk filling up.
type ShortWrite struct {
	Bytes int
	Err   error
}

func (s ShortWrite) Error() string { return "short write: " + s.Err.Error() }
func (s ShortWrite) Unwrap() error { return s.Err }

// WithFaults calls hook before each call to fsys or its files, on the caller's
// goroutine. If hook returns an error, the call is not made and fails with it.
// A hook that blocks is a slow disk.
func WithFaults(fsys FS, hook func(Op) error) FS { return &faultFS{fsys, hook} }

type faultFS struct {
	inner FS
	hook  func(Op) error
}

func (f *faultFS) check(kind OpKind, name string, bytes int) error {
	if err := f.hook(Op{Kind: kind, Name: name, Bytes: bytes}); err != nil {
		return &fs.PathError{Op: string(kind), Path: name, Err: err}
	}
	return nil
}

// checked makes a call that takes a name, unless the hook fails it.
func checked[T any](f *faultFS, kind OpKind, name string, call func(string) (T, error)) (T, error) {
	if err := f.check(kind, name, 0); err != nil {
		var none T
		return none, err
	}
	return call(name)
}

func (f *faultFS) do(kind OpKind, name string, call func(string) error) error {
	if err := f.check(kind, name, 0); err != nil {
		return err
	}
	return call(name)
}

func (f *faultFS) open(kind OpKind, name string, call func(string) (File, error)) (File, error) {
	file, err := checked(f, kind, name, call)
	if err != nil {
		return nil, err
	}
	return &faultFile{File: file, fsys: f, name: name}, nil
}

func (f *faultFS) Create(name string) (File, error) { return f.open(OpCreate, name, f.inner.Create) }
func (f *faultFS) Open(name string) (File, error)   { return f.open(OpOpen, name, f.inner.Open) }
func (f *faultFS) MkdirPrivate(dir string) error    { return f.do(OpMkdir, dir, f.inner.MkdirPrivate) }
func (f *faultFS) MkdirAll(dir string) error        { return f.do(OpMkdir, dir, f.inner.MkdirAll) }
func (f *faultFS) Remove(name string) error         { return f.do(OpRemove, name, f.inner.Remove) }
func (f *faultFS) RemoveAll(name string) error      { return f.do(OpRemove, name, f.inner.RemoveAll) }
func (f *faultFS) SyncDir(dir string) error         { return f.do(OpSyncDir, dir, f.inner.SyncDir) }

func (f *faultFS) OpenReadOnly(name string) (File, error) {
	return f.open(OpOpen, name, f.inner.OpenReadOnly)
}

func (f *faultFS) Stat(name string) (fs.FileInfo, error) {
	return checked(f, OpStat, name, f.inner.Stat)
}

func (f *faultFS) ReadDir(dir string) ([]fs.DirEntry, error) {
	return checked(f, OpReadDir, dir, f.inner.ReadDir)
}

func (f *faultFS) Lock(name string) (io.Closer, error) {
	return checked(f, OpLock, name, f.inner.Lock)
}

func (f *faultFS) Rename(oldName, newName string) error {
	return f.do(OpRename, oldName, func(string) error { return f.inner.Rename(oldName, newName) })
}

func (f *faultFS) Space(dir string) (totalBytes, usableBytes int64, err error) {
	if err := f.check(OpStat, dir, 0); err != nil {
		return 0, 0, err
	}
	return f.inner.Space(dir)
}

type faultFile struct {
	File
	fsys *faultFS
	name string
}

func (f *faultFile) ReadAt(p []byte, position int64) (int, error) {
	if err := f.fsys.check(OpRead, f.name, len(p)); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, position)
}

func (f *faultFile) WriteAt(p []byte, position int64) (int, error) {
	fault := f.fsys.check(OpWrite, f.name, len(p))
	if fault == nil {
		return f.File.WriteAt(p, position)
	}
	short, ok := errors.AsType[ShortWrite](fault)
	if !ok {
		return 0, fault
	}
	n, err := f.File.WriteAt(p[:min(max(short.Bytes, 0), len(p))], position)
	return n, errors.Join(fault, err)
}

func (f *faultFile) Size() (int64, error) {
	return checked(f.fsys, OpStat, f.name, func(string) (int64, error) { return f.File.Size() })
}

func (f *faultFile) Truncate(size int64) error {
	return f.fsys.do(OpTruncate, f.name, func(string) error { return f.File.Truncate(size) })
}

func (f *faultFile) Sync() error {
	return f.fsys.do(OpSync, f.name, func(string) error { return f.File.Sync() })
}
