package vfs

import "golang.org/x/sys/unix"

// blockBytes is the unit of the block counts. Bsize is only the preferred size of a
// transfer, which FUSE and network mounts make far larger.
func blockBytes(stat *unix.Statfs_t) int64 {
	return int64(stat.Frsize) //nolint:unconvert // the field's type differs by architecture
}
