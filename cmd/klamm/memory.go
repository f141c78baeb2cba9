package main

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// heapShare leaves a part of a container's memory to the program's code and the kernel's buffers.
const heapShare = 0.8

// adoptContainerMemoryLimit makes a cgroup's limit Go's, unless GOMEMLIMIT has
// spoken. The broker sizes its own limits by Go's.
func adoptContainerMemoryLimit() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	// It fails where there is no cgroup or no limit, and then there is nothing to adopt.
	if bytes, err := memlimit.FromCgroup(); err == nil && bytes > 0 && bytes < math.MaxInt64 {
		debug.SetMemoryLimit(int64(float64(bytes) * heapShare))
	}
}
