package controller

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// edit is one partition being changed. Every change to an existing partition
// ends in save, which restores these rules:
//
//   - The ISR holds only usable replicas, and there is a leader, one of them,
//     exactly when it is not empty.
//   - While the ISR is below its minimum the high watermark stands still, so
//     replicas that leave it then still hold every committed record: the ELR.
//   - One that may since have lost records moves on to LastKnownELR.
//   - The three lists are disjoint and within Replicas. They are all empty only
//     while the partition is lost; see loss.go.
type edit struct {
	metadata.Partition
	d      *decision
	topic  *metadata.Topic
	id     protocol.PartitionID
	before metadata.Partition

	bumpLeaderEpoch bool // even if the leader stays
	allowUnclean    bool // whatever the topic's setting
}

func (d *decision) edit(topic *metadata.Topic, index int32) *edit {
	state := *d.partition(topic, index)
	return &edit{Partition: state, before: state, d: d, topic: topic, id: protocol.PartitionID{Topic: topic.ID, Partition: index}}
}

// editEach changes and saves the partitions of a topic that match.
func (d *decision) editEach(topic *metadata.Topic, matches func(*metadata.Partition) bool, change func(*edit)) {
	for index := range int32(len(topic.Partitions)) {
		if matches(d.partition(topic, index)) {
			e := d.edit(topic, index)
			change(e)
			e.save()
		}
	}
}

// editHosted changes and saves every partition that has a replica on a broker.
func (d *decision) editHosted(brokerID int32, change func(*edit)) {
	isHosted := func(p *metadata.Partition) bool { return slices.Contains(p.Replicas, brokerID) }
	for topic := range d.image.Topics() {
		d.editEach(topic, isHosted, change)
	}
}

// reconsider is the change that leaves everything to save.
func reconsider(*edit) {}

// isUsable reports whether a replica may lead or be in the ISR.
func (e *edit) isUsable(brokerID int32) bool {
	broker := e.d.image.Broker(brokerID)
	return broker.IsActive() && !broker.IsOffline(e.id)
}

// setISR moves the replicas that leave the ISR to the ELR, where they stay only
// if save finds the ISR below its minimum.
func (e *edit) setISR(isr []int32) {
	e.ELR = without(union(e.ELR, e.ISR), isr...)
	e.LastKnownELR = without(e.LastKnownELR, isr...)
	e.ISR = isr
	if !slices.Contains(isr, e.Leader) && e.Leader != metadata.NoLeader {
		e.Leader, e.bumpLeaderEpoch = metadata.NoLeader, true
	}
}

// retire takes a replica whose process has stopped out of the ISR.
func (e *edit) retire(brokerID int32) { e.setISR(without(e.ISR, brokerID)) }

// distrust retires a replica that may have lost records.
func (e *edit) distrust(brokerID int32) {
	if e.retire(brokerID); slices.Contains(e.ELR, brokerID) {
		e.ELR = without(e.ELR, brokerID)
		e.LastKnownELR = union(e.LastKnownELR, []int32{brokerID})
	}
}

func (e *edit) setReplicas(replicas []int32) {
	e.bumpLeaderEpoch = e.bumpLeaderEpoch || !containsAll(replicas, e.Replicas)
	e.Replicas = replicas
	e.setISR(within(e.ISR, replicas))
	e.ELR, e.LastKnownELR = within(e.ELR, replicas), within(e.LastKnownELR, replicas)
}

// save settles the partition and records it if it changed.
func (e *edit) save() {
	e.setISR(where(e.ISR, e.isUsable))
	e.elect()
	if e.completeReassignment() {
		e.elect()
	}
	if len(e.ISR) >= e.minISR() {
		e.ELR, e.LastKnownELR = nil, nil
	}
	e.Lost = e.lostWhere(func(id int32) bool { return e.Leader == metadata.NoLeader && slices.Contains(e.Replicas, id) })
	if e.bumpLeaderEpoch || e.Leader != e.before.Leader {
		e.LeaderEpoch++
	}
	if !e.Equal(&e.before) {
		e.PartitionEpoch = e.before.PartitionEpoch + 1
		e.d.putPartition(e.id, e.Partition)
	}
}
