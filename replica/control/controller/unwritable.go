package controller

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// A replica on a full or hung disk has lost nothing, so it is not offline: where no
// other can take its place, it stays and serves reads. That it cannot write is
// known only to its broker's session, and each heartbeat says so afresh.

// handleUnwritable has the replicas that a broker reports make way for others.
func (d *decision) handleUnwritable(brokerID int32, s *session, ids []protocol.PartitionID) {
	if s.unwritable = nil; len(ids) == 0 {
		return
	}
	s.unwritable = make(map[protocol.PartitionID]bool, len(ids))
	for _, id := range ids {
		s.unwritable[id] = true
		if p := d.image.Partition(id); p != nil && len(p.ISR) > 1 && slices.Contains(p.ISR, brokerID) {
			pc := d.changePartition(d.image.TopicByID(id.Topic), id.Partition)
			pc.moveOff(brokerID)
			pc.save()
		}
	}
}

// moveOff moves the leadership off a replica that cannot write. It leaves the ISR
// only if the rest make up the minimum: when all disks are slow, the ISR stays whole.
func (pc *partitionChange) moveOff(brokerID int32) {
	writable := where(within(pc.Replicas, pc.ISR), pc.canWrite)
	if len(writable) == 0 {
		return
	}
	if pc.Leader == brokerID {
		pc.Leader = writable[0]
	}
	if len(writable) >= pc.minISR() {
		pc.removeFromISR(brokerID)
	}
}

func (pc *partitionChange) canWrite(brokerID int32) bool {
	s := pc.d.sessions[brokerID]
	return s == nil || !s.unwritable[pc.id]
}

// mayBeInSync reports whether a proposed ISR may hold a replica.
func (pc *partitionChange) mayBeInSync(brokerID int32) bool {
	return pc.isUsable(brokerID) && (pc.canWrite(brokerID) || slices.Contains(pc.ISR, brokerID))
}
