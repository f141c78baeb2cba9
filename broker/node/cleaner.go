package node

import "github.com/klamm-io/klamm/broker/config"

// cleanerBufferBytes bounds compaction's key map. That lies outside Go's heap, so
// the collector makes no room for it. A smaller one costs more passes.
func (n *Node) cleanerBufferBytes(settings *config.Values) int64 {
	bytes := config.LogCleanerBufferBytes.Get(settings)
	if memory := n.memoryBytes(); memory > 0 && !settings.IsSet(config.LogCleanerBufferBytes.Name()) {
		return min(bytes, int64(memory/8))
	}
	return bytes
}
