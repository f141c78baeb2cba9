package node

import (
	"math"
	"runtime/debug"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// defaultBudgetBytes stands in for queued.max.request.bytes=-1, which in Kafka
	// means no bound.
	defaultBudgetBytes = 128 << 20
	// connectionBytes is about twice what an idle connection takes.
	connectionBytes = 32 << 10
	// maxGroupMembers holds whatever the settings say. Kafka's have no bound by default.
	maxGroupMembers = 100_000
)

// memoryBytes returns this node's share of Go's memory limit, or zero if there is none.
func (n *Node) memoryBytes() int {
	limit := debug.SetMemoryLimit(-1) // which only reads it
	if limit == math.MaxInt64 {
		return 0
	}
	return int(min(limit/int64(max(n.NodesInProcess, 1)), math.MaxInt))
}

func (n *Node) budgetBytes() int {
	if configured := config.QueuedMaxRequestBytes.Get(n.Settings); configured > 0 {
		return int(min(configured, math.MaxInt))
	}
	if memory := n.memoryBytes(); memory > 0 {
		return min(memory/8, defaultBudgetBytes)
	}
	return defaultBudgetBytes
}

func (n *Node) connectionLimits() server.ConnectionLimits {
	limits := server.ConnectionLimits{Total: config.MaxConnections.Get(n.Settings), PerAddress: config.MaxConnectionsPerIP.Get(n.Settings)}
	limits.Overrides, _ = config.ParseAddressLimits(config.MaxConnectionsOverrides.Get(n.Settings)) // Load has checked it
	affordable := n.shareOf(vfs.Descriptors().Connections)
	if memory := n.memoryBytes(); memory > 0 && !n.Settings.IsSet(config.MaxConnections.Name()) {
		affordable = min(affordable, memory/connectionBytes)
	}
	if affordable < limits.Total {
		limits.Total, limits.SilentGiveWay = affordable, true
	}
	return limits
}

// maxCoordinatorBatchBytes leaves out the broker's message.max.bytes, which is meant
// for producers: a classic group, a commit and a transaction's list of partitions
// must each fit in one batch. A limit on the internal topic itself holds.
func (n *Node) maxCoordinatorBatchBytes(topic string) int {
	view := n.view.Load()
	settings, limit := view.TopicSettings(topic), 100<<20
	if _, isSet := view.Image.Configs(metadata.TopicResource(topic))[config.TopicMaxMessageBytes.Name()]; isSet {
		limit = config.TopicMaxMessageBytes.Get(settings)
	}
	return min(limit, config.TopicSegmentBytes.Get(settings))
}

// shareOf returns this node's part of something that the whole process has.
func (n *Node) shareOf(whole int) int { return whole / max(n.NodesInProcess, 1) }
