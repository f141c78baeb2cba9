package vfs

import (
	"errors"
	"syscall"
)

// IsOutOfDescriptors reports whether err means that no file can be opened until another is closed.
func IsOutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
