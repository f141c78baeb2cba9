//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// IsNoSpace reports whether err means a full disk or an exhausted quota.
func IsNoSpace(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

// IsInUse reports whether a rename was refused because something has the files open.
func IsInUse(err error) bool { return errors.Is(err, unix.EBUSY) }

// openFile is os.OpenFile without the four system calls with which that offers each file to the
// network poller, in vain.
func openFile(name string, flag int) (*os.File, error) {
	for {
		fd, err := unix.Open(name, flag|unix.O_CLOEXEC, fileMode)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

func lockFile(file *os.File) error {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func (osFS) Rename(oldName, newName string) error { return os.Rename(oldName, newName) }
func (osFS) Remove(name string) error             { return os.Remove(name) }

func (osFS) SyncDir(dir string) error {
	file, err := openFile(dir, os.O_RDONLY)
	if err != nil {
		return err
	}
	err = file.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOTSUP) {
		// Some network and container mounts have no way to sync a directory.
		err = nil
	}
	return errors.Join(err, file.Close())
}

func (osFS) Space(dir string) (totalBytes, usableBytes int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	totalBytes, usableBytes = space(&stat)
	return totalBytes, usableBytes, nil
}

func space(stat *unix.Statfs_t) (totalBytes, usableBytes int64) {
	return int64(stat.Blocks) * blockBytes(stat), int64(stat.Bavail) * blockBytes(stat)
}

// descriptorLimit returns how many files and sockets the process may hold open.
func descriptorLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 256
	}
	return int(min(limit.Cur, math.MaxInt32))
}
