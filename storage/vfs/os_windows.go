package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// The calls here go through os.Root because, unlike the functions of package
// os, it opens files with FILE_SHARE_DELETE and asks for POSIX semantics when it
// renames or removes. That lets a segment be deleted while it is being read.

// IsNoSpace reports whether err means a full disk or an exhausted quota.
func IsNoSpace(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED) || errors.Is(err, syscall.ENOSPC)
}

// IsInUse reports whether a rename was refused because something has the files open.
func IsInUse(err error) bool {
	return errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) ||
		errors.Is(err, syscall.EBUSY)
}

func inRoot(dir string, fn func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // a directory handle has nothing to flush
	return fn(root)
}

func openFile(name string, flag int) (file *os.File, err error) {
	err = inRoot(filepath.Dir(name), func(root *os.Root) error {
		file, err = root.OpenFile(filepath.Base(name), flag, fileMode)
		return err
	})
	return file, err
}

func lockFile(file *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func (osFS) Rename(oldName, newName string) error {
	dir := filepath.Dir(oldName)
	if dir != filepath.Dir(newName) {
		return os.Rename(oldName, newName)
	}
	return inRoot(dir, func(root *os.Root) error {
		return root.Rename(filepath.Base(oldName), filepath.Base(newName))
	})
}

func (osFS) Remove(name string) error {
	return inRoot(filepath.Dir(name), func(root *os.Root) error { return root.Remove(filepath.Base(name)) })
}

// SyncDir only checks that dir exists: Windows has no documented way to flush a
// directory, and NTFS journals changes of names.
func (osFS) SyncDir(dir string) error {
	_, err := os.Stat(dir)
	return err
}

func (osFS) Space(dir string) (totalBytes, usableBytes int64, err error) {
	var usable, total uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &usable, &total, nil)
	}
	if err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(total), int64(usable), nil
}

// descriptorLimit stands in for a limit that the system does not set.
func descriptorLimit() int { return 1 << 24 }
