package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Marks are resources, named for a topic, in which the cluster keeps notes of its
// own. Their types are none of Kafka's, and clients cannot reach them.
const (
	// SeedMark notes that the topic has its first records.
	SeedMark kmsg.ConfigResourceType = 100
	// ReplicasMark notes the cluster size that an internal topic was last fitted
	// to. When it changes, the controller adds the replicas. It needs Level2.
	ReplicasMark kmsg.ConfigResourceType = 101
)

// MarkedReplicas is the setting of a ReplicasMark that holds the count.
const MarkedReplicas = "replicas"

// IsMark reports whether a resource type is one of the marks.
func IsMark(t kmsg.ConfigResourceType) bool { return t == SeedMark || t == ReplicasMark }

// MayWiden reports whether a topic can be brought to that many replicas now: no
// partition is on the move, and any that has fewer has a leader to copy from and
// enough running brokers to copy to.
func (m *Image) MayWiden(topic *Topic, replicas int) bool {
	active := 0
	for _, broker := range m.brokers {
		if broker.IsActive() {
			active++
		}
	}
	return !slices.ContainsFunc(topic.Partitions, func(p *Partition) bool {
		return p.IsReassigning() || len(p.Replicas) < replicas && (p.Leader == NoLeader || active < replicas)
	})
}
