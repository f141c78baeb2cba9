package controller

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A broker can come back without some of its files: a disk is unmounted, wiped or put
// back from an older copy, or a folder is gone. An unclean stop costs a log only its
// tail, but such a replica may have nothing. Were it elected, the others would truncate
// their logs to match it. So it leaves the ISR, the ELR and the last known ELR too.
//
// If it was the last in those lists, the partition is lost: it gets no leader until the
// files return or an unclean election accepts the loss. Partition.Lost says in which
// directories they were, so that their return is recognized. The replica then rejoins
// the last known ELR, and the logs are compared as after any unclean stop.

// Copy says where a registering broker has a replica's files.
type Copy struct {
	protocol.PartitionID
	// Directory is zero for a replica that is whole wherever it was before: one that an
	// operator has moved to a new directory, or that is known to have had no records.
	Directory protocol.UUID
}

// replicaReport compares what a registering broker has with what its predecessor had.
type replicaReport struct {
	Registration
	predecessor protocol.UUID   // its incarnation
	earlier     []protocol.UUID // the predecessor's directories
	gone        []protocol.UUID // those that it lacks
	copies      map[protocol.PartitionID]protocol.UUID
	missing     map[protocol.PartitionID]bool
}

func newReplicaReport(r Registration, earlier *metadata.Broker) *replicaReport {
	s := &replicaReport{
		Registration: r, copies: map[protocol.PartitionID]protocol.UUID{}, missing: map[protocol.PartitionID]bool{},
	}
	if earlier != nil {
		s.predecessor, s.earlier = earlier.Incarnation, earlier.Directories
	}
	s.gone = s.lacking(s.earlier)
	for _, c := range r.Copies {
		s.copies[c.PartitionID] = c.Directory
	}
	for _, id := range r.Missing {
		s.missing[id] = true
	}
	return s
}

func (s *replicaReport) lacking(directories []protocol.UUID) []protocol.UUID {
	isPresent := func(id protocol.UUID) bool { return slices.Contains(s.Directories, id) }
	return slices.DeleteFunc(slices.Clone(directories), isPresent)
}

// applyTo marks a replica as lost if its files are gone, and undoes that if they have returned.
func (s *replicaReport) applyTo(pc *partitionChange) {
	directory, isStored := s.copies[pc.id]
	// A rebuilt log names no predecessor, and may have forgotten a directory that the broker got since.
	isWhereItWas := isStored && (directory.IsZero() || slices.Contains(s.earlier, directory) || s.predecessor.IsZero())
	switch {
	case s.missing[pc.id]:
		pc.markLost(metadata.LostCopy{Broker: s.NodeID})
	case s.hasReturned(pc):
		pc.Lost = pc.lostElsewhere(s.NodeID)
		pc.LastKnownELR = union(pc.LastKnownELR, append(pc.Behind(), s.NodeID))
	case len(s.gone) > 0 && !isWhereItWas && pc.IsTrusted(s.NodeID):
		pc.markLost(metadata.LostCopy{Broker: s.NodeID, Directories: s.gone, Incarnation: s.predecessor})
	}
}

func (s *replicaReport) hasReturned(pc *partitionChange) bool {
	directory, isStored := s.copies[pc.id]
	lost := pc.LostOn(s.NodeID)
	switch {
	case lost == nil:
		// Below Level2 nothing says where the files were, but a sole replica that has not led cannot have others.
		return pc.IsLost() && len(pc.Replicas) == 1 && isStored && !slices.Contains(s.earlier, directory)
	case len(lost.Directories) == 0:
		return isStored
	}
	return len(s.lacking(lost.Directories)) == 0 ||
		isStored && (directory.IsZero() || slices.Contains(lost.Directories, directory))
}

// markLost drops a replica whose files are gone, with one of the directories or, for none, by themselves.
func (pc *partitionChange) markLost(lost metadata.LostCopy) {
	brokerID := lost.Broker
	wasTrusted := pc.IsTrusted(brokerID)
	if !wasTrusted && pc.LostOn(brokerID) == nil {
		return
	}
	pc.removeFromISRAndELR(brokerID)
	if pc.LastKnownELR = without(pc.LastKnownELR, brokerID); containsAll(pc.Behind(), pc.LastKnownELR) {
		pc.LastKnownELR = nil
	}
	if wasTrusted && pc.IsLost() {
		pc.d.lostCopies.add(pc.topic.Name, pc.id.Partition)
	}
	if pc.d.image.Level() >= metadata.Level2 {
		pc.Lost = append(pc.lostElsewhere(brokerID), lost)
	}
}

func (pc *partitionChange) lostElsewhere(brokerID int32) []metadata.LostCopy {
	return pc.lostWhere(func(id int32) bool { return id != brokerID })
}

func (pc *partitionChange) lostWhere(keep func(brokerID int32) bool) (kept []metadata.LostCopy) {
	for _, lost := range pc.Lost {
		if keep(lost.Broker) {
			kept = append(kept, lost)
		}
	}
	return kept
}

// leastLoss chooses the leader of a lost partition: the candidate with the longest log.
// Until all have reported theirs, isSure is false and it goes by who still has its files.
func (pc *partitionChange) leastLoss(candidates []int32) (brokerID int32, isSure bool) {
	ends := map[int32]*LogEnd{}
	for _, id := range candidates {
		if ends[id] = pc.reportedEnd(id); ends[id] == nil {
			withFiles := where(candidates, func(id int32) bool { return pc.LostOn(id) == nil })
			return union(withFiles, candidates)[0], len(candidates) == 1
		}
	}
	return slices.MaxFunc(candidates, func(a, b int32) int {
		return cmp.Or(cmp.Compare(ends[a].LeaderEpoch, ends[b].LeaderEpoch), cmp.Compare(ends[a].End, ends[b].End))
	}), true
}
