package meter

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// CountChange counts what a change of metadata did to the partitions that a broker
// leads, and forgets the traffic of deleted topics.
func (b *Broker) CountChange(brokerID int32, change metadata.Change) {
	anyDeleted := false
	for _, id := range change.Topics {
		before, after := change.Old.TopicByID(id), change.New.TopicByID(id)
		if after == nil {
			anyDeleted = true
			continue
		}
		for index, now := range after.Partitions {
			if was := before.Partition(int32(index)); was != nil && was != now && now.Leader == brokerID {
				b.countPartitionChange(was, now)
			}
		}
	}
	if anyDeleted {
		b.Traffic.Retain(func(id protocol.UUID) bool { return change.New.TopicByID(id) != nil })
	}
}

func (b *Broker) countPartitionChange(was, now *metadata.Partition) {
	if was.Leader != now.Leader {
		b.LeadershipsGained.Add(1)
	}
	if hasAnyOutside(was.ISR, now.ISR) {
		b.ISRShrinks.Add(1)
	}
	if hasAnyOutside(now.ISR, was.ISR) {
		b.ISRExpands.Add(1)
	}
}

func hasAnyOutside(brokers, set []int32) bool {
	return slices.ContainsFunc(brokers, func(id int32) bool { return !slices.Contains(set, id) })
}
