package vfs

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	fileMode       = 0o644
	dirMode        = 0o755
	privateDirMode = 0o700
)

// OS returns the operating system's file system. Its files implement
// syscall.Conn. On every platform an open file can be renamed, replaced and
// removed; Windows refuses to rename a directory while a file in it is open.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return wrap(openFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC))
}

func (osFS) Open(name string) (File, error)            { return wrap(openFile(name, os.O_RDWR)) }
func (osFS) OpenReadOnly(name string) (File, error)    { return wrap(openFile(name, os.O_RDONLY)) }
func (osFS) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (osFS) ReadDir(dir string) ([]fs.DirEntry, error) { return os.ReadDir(dir) }
func (osFS) RemoveAll(name string) error               { return os.RemoveAll(name) }

// MkdirAll tries the usual case first, in which only the last part is missing.
func (osFS) MkdirAll(dir string) error {
	if os.Mkdir(dir, dirMode) == nil {
		return nil
	}
	return os.MkdirAll(dir, dirMode)
}

func (osFS) MkdirPrivate(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), dirMode); err != nil {
		return err
	}
	return os.MkdirAll(dir, privateDirMode)
}

func (osFS) Lock(name string) (io.Closer, error) {
	file, err := openFile(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := lockFile(file); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return file, nil
}

type osFile struct{ *os.File }

func wrap(file *os.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
