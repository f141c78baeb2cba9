package probe

import (
	"context"
	"slices"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica"
)

// uncommitted is a partition whose leader holds records above the high watermark.
type uncommitted struct {
	name          protocol.TopicPartition
	replica       *replica.Partition
	highWatermark int64
}

// findStalls returns the partitions that this broker leads, that have records waiting,
// and whose high watermark does not move before ctx ends.
//
// That catches every cause alike: a follower that is cut off but still in the ISR, a sync
// that hangs, a successor of which this broker has not heard. It costs the write path
// nothing, and returns within one round of replication if all is well.
func (p Probe) findStalls(ctx context.Context, unwritable []protocol.PartitionID) health.Partitions {
	waiting := p.uncommittedPartitions(unwritable)
	_ = wait.Poll(ctx, func() (bool, error) { // Those that are left when it gives up are the result.
		waiting = slices.DeleteFunc(waiting, func(u uncommitted) bool {
			now := p.View().Image.Topic(u.name.Topic).Partition(u.name.Partition)
			return now == nil || now.Leader != p.NodeID || u.replica.Offsets().HighWatermark != u.highWatermark
		})
		return len(waiting) == 0, nil
	})
	stalled := health.Partitions{}
	for _, u := range waiting {
		stalled[u.name.Topic] = append(stalled[u.name.Topic], u.name.Partition)
	}
	return stalled
}

// uncommittedPartitions leaves the unwritable ones alone: a write that hangs holds its log's lock.
func (p Probe) uncommittedPartitions(unwritable []protocol.PartitionID) (found []uncommitted) {
	isUnwritable := map[protocol.PartitionID]bool{}
	for _, id := range unwritable {
		isUnwritable[id] = true
	}
	for topic := range p.View().Image.Topics() {
		for index, state := range topic.Partitions {
			id := protocol.PartitionID{Topic: topic.ID, Partition: int32(index)}
			if state.Leader != p.NodeID || isUnwritable[id] || p.Replicas.IsDormant(id) {
				continue
			}
			partition, err := p.Replicas.Partition(id)
			if err != nil {
				continue // The controller is about to take it away.
			}
			if offsets := partition.Offsets(); offsets.HighWatermark < offsets.End {
				name := protocol.TopicPartition{Topic: topic.Name, Partition: id.Partition}
				found = append(found, uncommitted{name, partition, offsets.HighWatermark})
			}
		}
	}
	return found
}
