package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ReplicasMark is a resource, named for an internal topic, that notes the cluster size
// which the topic was last fitted to. When it changes, the controller adds the replicas.
// It needs Level2.
const ReplicasMark kmsg.ConfigResourceType = 101

// MarkedReplicas is the setting of a ReplicasMark that holds the count.
const MarkedReplicas = "replicas"

// IsMark reports whether a resource type is one that only nodes may use. Such a type
// is none of Kafka's, and is refused to clients.
func IsMark(t kmsg.ConfigResourceType) bool { return t == level1SeedType || t == ReplicasMark }

// CanAddReplicas reports whether a topic can be brought to that many replicas now: no
// partition is on the move, and any that has fewer has a leader to copy from and
// enough running brokers to copy to.
func (m *Image) CanAddReplicas(topic *Topic, replicas int) bool {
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
