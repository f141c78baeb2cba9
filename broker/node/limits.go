package node

import (
	"math"
	"runtime/debug"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// defaultBudgetBytes stands in for queued.max.request.bytes=-1, which in Kafka
	// means no bound.
	defaultBudgetBytes = 128 << 20
	// maxGroupMembers holds whatever the settings say. Kafka's have no bound by default.
	maxGroupMembers = 100_000
)

// limits fits one node into its share of the process's memory and file descriptors.
type limits struct{ nodesInProcess int }

// memoryBytes returns this node's share of Go's memory limit, or zero if there is none.
func (l limits) memoryBytes() int {
	limit := debug.SetMemoryLimit(-1) // which only reads it
	if limit == math.MaxInt64 {
		return 0
	}
	return int(min(limit/int64(l.nodesInProcess), math.MaxInt))
}

func (l limits) requestBudgetBytes(settings *config.Values) int {
	if configured := config.QueuedMaxRequestBytes.Get(settings); configured > 0 {
		return int(min(configured, math.MaxInt))
	}
	if memory := l.memoryBytes(); memory > 0 {
		return min(memory/8, defaultBudgetBytes)
	}
	return defaultBudgetBytes
}

// cleanerBufferBytes bounds compaction's key map. That lies outside Go's heap, so
// the collector makes no room for it. A smaller one costs more passes.
func (l limits) cleanerBufferBytes(settings *config.Values) int64 {
	bytes := config.LogCleanerBufferBytes.Get(settings)
	if memory := l.memoryBytes(); memory > 0 && !settings.IsSet(config.LogCleanerBufferBytes.Name()) {
		return min(bytes, int64(memory/8))
	}
	return bytes
}

func (l limits) openFiles() int { return max(vfs.Descriptors().CachedFiles/l.nodesInProcess, 8) }
