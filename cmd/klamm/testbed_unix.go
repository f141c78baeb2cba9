//go:build unix

package main

import "syscall"

// leaveProcessGroup lets the broker outlive a kill -9 of the runner's whole group for
// long enough to delete its data.
func leaveProcessGroup() {
	_, _ = syscall.Setsid() // fails only if the process already leads a group of its own
}
