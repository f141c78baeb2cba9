//go:build unix

package storage

import "syscall"

// descriptorLimit returns how many files the process may hold open, up to a
// number beyond which keeping more gains nothing.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 256
	}
	return int(min(limit.Cur, 1<<16))
}
