// Package vfs is the seam between stored data and the file system: the real
// one, or one in memory that can lose unsynced data and fail chosen calls.
//
// It is not offered to other programs.
package vfs

import (
	"io"
	"io/fs"
)

// FS is a file system with POSIX durability: a file's bytes are safe after
// File.Sync, and its name after SyncDir on its parent. Errors match
// fs.ErrNotExist, fs.ErrExist and ErrLocked; IsNoSpace recognizes a full disk.
type FS interface {
	// Create makes an empty file, replacing the content of an existing one.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// OpenReadOnly opens an existing file without needing write permission.
	OpenReadOnly(name string) (File, error)
	Stat(name string) (fs.FileInfo, error)
	// ReadDir lists a directory in order of name.
	ReadDir(dir string) ([]fs.DirEntry, error)
	MkdirAll(dir string) error
	// MkdirPrivate is MkdirAll for a directory that only its owner may enter.
	MkdirPrivate(dir string) error
	// Rename moves a file or directory, replacing a file at the new name.
	Rename(oldName, newName string) error
	Remove(name string) error
	RemoveAll(name string) error
	SyncDir(dir string) error
	// Lock takes an exclusive lock, creating the file if need be. It does not
	// wait, and the lock ends with the process.
	Lock(name string) (io.Closer, error)
	// Space reports the size of the volume that holds dir.
	Space(dir string) (totalBytes, usableBytes int64, err error)
}

// File is an open file. It has no cursor, and is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}
