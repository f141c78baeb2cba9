//go:build !unix

package storage

// descriptorLimit stands in for a limit that the system does not set.
func descriptorLimit() int { return 1 << 13 }
