package controller

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// A replica on a full or hung disk has lost nothing, so it is not offline: where no
// other can take its place, it stays and serves reads. That it cannot write is
// known only to its broker's session, and each heartbeat says so afresh.

// takeUnwritable has the replicas that a broker reports make way for others.
func (d *decision) takeUnwritable(brokerID int32, s *session, ids []protocol.PartitionID) {
	if s.unwritable = nil; len(ids) == 0 {
		return
	}
	s.unwritable = make(map[protocol.PartitionID]bool, len(ids))
	for _, id := range ids {
		s.unwritable[id] = true
		if p := d.image.Partition(id); p != nil && len(p.ISR) > 1 && slices.Contains(p.ISR, brokerID) {
			e := d.edit(d.image.TopicByID(id.Topic), id.Partition)
			e.relieve(brokerID)
			e.save()
		}
	}
}

// relieve moves the leadership off a replica that cannot write. It leaves the ISR
// only if the rest make up the minimum: when all disks are slow, the ISR stays whole.
func (e *edit) relieve(brokerID int32) {
	writable := where(within(e.Replicas, e.ISR), e.canWrite)
	if len(writable) == 0 {
		return
	}
	if e.Leader == brokerID {
		e.Leader = writable[0]
	}
	if len(writable) >= e.minISR() {
		e.retire(brokerID)
	}
}

func (e *edit) canWrite(brokerID int32) bool {
	s := e.d.sessions[brokerID]
	return s == nil || !s.unwritable[e.id]
}

// mayBeInSync reports whether a proposed ISR may hold a replica.
func (e *edit) mayBeInSync(brokerID int32) bool {
	return e.isUsable(brokerID) && (e.canWrite(brokerID) || slices.Contains(e.ISR, brokerID))
}
