package vfs

import (
	"errors"
	"io"
	"path/filepath"
)

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("locked by another process")

// TempSuffix ends the name of the file that WriteAtomic fills before it renames
// it. A crash can leave one behind; the next WriteAtomic replaces it.
const TempSuffix = ".tmp"

// ReadFile returns the whole content of a file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	file, err := fsys.OpenReadOnly(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

// WriteAtomic replaces a file durably. A crash at any point leaves either the
// old content or the new. Calls for one name must not overlap.
func WriteAtomic(fsys FS, name string, data []byte) error {
	temp := name + TempSuffix
	err := writeSynced(fsys, temp, data)
	if err == nil {
		err = fsys.Rename(temp, name)
	}
	if err != nil {
		_ = fsys.Remove(temp) // gives the space back; the first error is the one to report
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}

func writeSynced(fsys FS, name string, data []byte) error {
	file, err := fsys.Create(name)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
