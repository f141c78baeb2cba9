//go:build !unix

package storage

// descriptorLimit stands in for a limit that the system does not set.
func descriptorLimit() int { return 1 << 13 }

// allocateLarge returns zeroed memory and the function that frees it.
func allocateLarge(bytes int) (memory []byte, free func()) { return make([]byte, bytes), func() {} }
