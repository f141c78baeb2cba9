package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// garbageBytes is about the least that may be allocated between two collections.
	garbageBytes = 12 << 20
	// Go's default, and the value at which its smallest heap is 16 MiB.
	leastGCPercent, mostGCPercent = 100, 400
)

// spaceOutCollections raises GOGC while the heap is small, unless GOGC is set. A broker's live heap
// is often a MiB or two, so under load Go would collect dozens of times a second, and that would
// set the 99th percentile of latency. A memory limit still has the last word.
func spaceOutCollections() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(mostGCPercent)
		adjustAfterCollection(mostGCPercent)
	}
}

func adjustAfterCollection(percent int) {
	runtime.AddCleanup(new(*byte), func(percent int) {
		scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		metrics.Read(scanned)
		next := gcPercentFor(scanned[0].Value.Uint64() + scanned[1].Value.Uint64())
		if next != percent { // setting it stops the world
			debug.SetGCPercent(next)
		}
		adjustAfterCollection(next)
	}, percent)
}

// gcPercentFor moves in steps of 100, so that a steady heap keeps its value.
func gcPercentFor(liveBytes uint64) int {
	return int(min(max(garbageBytes/max(liveBytes, 1)*100, leastGCPercent), mostGCPercent))
}
