package internaltopics

import (
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// anyEpoch makes a shard resign whichever leader epoch it has.
const anyEpoch = -1

// Apply makes each coordinator follow the leadership of its topic: it loads a shard for
// each partition that this broker has come to lead, and drops the others. The replicas
// must have applied the change first.
func (m *Manager) Apply(change metadata.Change) {
	for _, t := range m.topics {
		t.shards.ImageChanged(change)
		before, after := change.Old.Topic(t.name), change.New.Topic(t.name)
		if before == after {
			continue
		}
		if before != nil && (after == nil || after.ID != before.ID) { // deleted, and perhaps made again
			for index := range before.Partitions {
				t.shards.Resign(int32(index), anyEpoch)
			}
			before = nil
		}
		if after != nil {
			for index, now := range after.Partitions {
				id := protocol.PartitionID{Topic: after.ID, Partition: int32(index)}
				m.followLeader(t, id, before.Partition(id.Partition), now)
			}
		}
	}
}

func (m *Manager) followLeader(t *topic, id protocol.PartitionID, before, after *metadata.Partition) {
	o := &m.options
	wasLeader, isLeader := before != nil && before.Leader == o.NodeID, after.Leader == o.NodeID
	switch {
	case wasLeader && !isLeader:
		t.shards.Resign(id.Partition, after.LeaderEpoch)
	case isLeader && (!wasLeader || before.LeaderEpoch != after.LeaderEpoch):
		partition, err := o.Replicas.Partition(id)
		if err != nil {
			o.Logger.Error("cannot coordinate from a partition",
				zap.String("topic", t.name), zap.Int32("partition", id.Partition), zap.Error(err))
			t.shards.Resign(id.Partition, anyEpoch)
			return
		}
		t.shards.Lead(id.Partition, after.LeaderEpoch, &shardLog{
			replicas: o.Replicas, view: o.View, topic: t.name, partition: partition, leaderEpoch: after.LeaderEpoch,
		})
	}
}
