package controller

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// partitionChange is one partition being changed, as in Kafka's PartitionChangeBuilder.
// Every change to an existing partition ends in save, which restores these rules
// (election.go has the reasons):
//
//   - The ISR holds only usable replicas, and there is a leader, one of them,
//     exactly when it is not empty.
//   - The ELR and the last known ELR are empty unless the ISR is below its minimum.
//   - The three lists are disjoint and within Replicas. They are all empty only
//     while the partition is lost; see loss.go.
type partitionChange struct {
	metadata.Partition
	d      *decision
	topic  *metadata.Topic
	id     protocol.PartitionID
	before metadata.Partition

	bumpLeaderEpoch bool // even if the leader stays
	allowUnclean    bool // whatever the topic's setting
}

func (d *decision) changePartition(topic *metadata.Topic, index int32) *partitionChange {
	state := *d.partition(topic, index)
	id := protocol.PartitionID{Topic: topic.ID, Partition: index}
	return &partitionChange{Partition: state, before: state, d: d, topic: topic, id: id}
}

// changeEach changes and saves the partitions of a topic that match.
func (d *decision) changeEach(
	topic *metadata.Topic, matches func(*metadata.Partition) bool, change func(*partitionChange),
) {
	for index := range int32(len(topic.Partitions)) {
		if matches(d.partition(topic, index)) {
			pc := d.changePartition(topic, index)
			change(pc)
			pc.save()
		}
	}
}

// changeHostedBy changes and saves every partition that has a replica on a broker.
func (d *decision) changeHostedBy(brokerID int32, change func(*partitionChange)) {
	isHosted := func(p *metadata.Partition) bool { return slices.Contains(p.Replicas, brokerID) }
	for topic := range d.image.Topics() {
		d.changeEach(topic, isHosted, change)
	}
}

// onlySave is for when a broker has changed, and save draws the consequences.
func onlySave(*partitionChange) {}

// isUsable reports whether a replica may lead or be in the ISR.
func (pc *partitionChange) isUsable(brokerID int32) bool {
	broker := pc.d.image.Broker(brokerID)
	return broker.IsActive() && !broker.IsOffline(pc.id)
}

// setISR moves the replicas that leave the ISR to the ELR, where they stay only
// if save finds the ISR below its minimum.
func (pc *partitionChange) setISR(isr []int32) {
	pc.ELR = without(union(pc.ELR, pc.ISR), isr...)
	pc.LastKnownELR = without(pc.LastKnownELR, isr...)
	pc.ISR = isr
	if !slices.Contains(isr, pc.Leader) && pc.Leader != metadata.NoLeader {
		pc.Leader, pc.bumpLeaderEpoch = metadata.NoLeader, true
	}
}

// removeFromISR is for a replica that has stopped following, but has lost nothing.
func (pc *partitionChange) removeFromISR(brokerID int32) { pc.setISR(without(pc.ISR, brokerID)) }

// removeFromISRAndELR is for a replica that may have lost records. If it would
// have been in the ELR, it goes to the last known ELR.
func (pc *partitionChange) removeFromISRAndELR(brokerID int32) {
	if pc.removeFromISR(brokerID); slices.Contains(pc.ELR, brokerID) {
		pc.ELR = without(pc.ELR, brokerID)
		pc.LastKnownELR = union(pc.LastKnownELR, []int32{brokerID})
	}
}

func (pc *partitionChange) setReplicas(replicas []int32) {
	pc.bumpLeaderEpoch = pc.bumpLeaderEpoch || !containsAll(replicas, pc.Replicas)
	pc.Replicas = replicas
	pc.setISR(within(pc.ISR, replicas))
	pc.ELR, pc.LastKnownELR = within(pc.ELR, replicas), within(pc.LastKnownELR, replicas)
}

// save elects a leader if one is needed, and records the partition if it changed.
func (pc *partitionChange) save() {
	pc.setISR(where(pc.ISR, pc.isUsable))
	pc.elect()
	if pc.completeReassignment() {
		pc.elect()
	}
	if len(pc.ISR) >= pc.minISR() {
		pc.ELR, pc.LastKnownELR = nil, nil
	}
	pc.Lost = pc.lostWhere(func(id int32) bool {
		return pc.Leader == metadata.NoLeader && slices.Contains(pc.Replicas, id)
	})
	if pc.Leader != metadata.NoLeader {
		pc.LastLeader = nil
	} else if pc.before.Leader != metadata.NoLeader && pc.d.image.Level() >= metadata.Level2 {
		pc.LastLeader = []int32{pc.before.Leader}
	}
	if pc.bumpLeaderEpoch || pc.Leader != pc.before.Leader {
		pc.LeaderEpoch++
	}
	if !pc.Equal(&pc.before) {
		pc.PartitionEpoch = pc.before.PartitionEpoch + 1
		pc.d.putPartition(pc.id, pc.Partition)
	}
}
