package controller

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A broker can come back without some of its files: a disk is unmounted, wiped or put
// back from an older copy, or a folder is gone. Such a replica loses all its standing.
// If it was the last that had any, the partition is lost: it gets no leader until the
// files return or an unclean election accepts the loss. Partition.Lost says in which
// directories they were, so that their return is recognized.

// Copy says where a registering broker has a replica's files.
type Copy struct {
	protocol.PartitionID
	// Directory is zero for a replica that is whole wherever it was before: one that an
	// operator has moved to a new directory, or that is known to have had no records.
	Directory protocol.UUID
}

// stock compares what a registering broker has with what its predecessor had.
type stock struct {
	Registration
	predecessor protocol.UUID   // its incarnation
	earlier     []protocol.UUID // the predecessor's directories
	gone        []protocol.UUID // those that it lacks
	copies      map[protocol.PartitionID]protocol.UUID
	missing     map[protocol.PartitionID]bool
}

func takeStock(r Registration, earlier *metadata.Broker) *stock {
	s := &stock{Registration: r, copies: map[protocol.PartitionID]protocol.UUID{}, missing: map[protocol.PartitionID]bool{}}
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

func (s *stock) lacking(directories []protocol.UUID) []protocol.UUID {
	isPresent := func(id protocol.UUID) bool { return slices.Contains(s.Directories, id) }
	return slices.DeleteFunc(slices.Clone(directories), isPresent)
}

// review takes a replica's standing away if its files are gone, and gives some back if they have returned.
func (s *stock) review(e *edit) {
	directory, isStored := s.copies[e.id]
	isWhereItWas := isStored && (directory.IsZero() || slices.Contains(s.earlier, directory))
	switch {
	case s.missing[e.id]:
		e.lose(metadata.LostCopy{Broker: s.NodeID})
	case s.hasReturned(e):
		e.Lost = e.lostElsewhere(s.NodeID)
		e.LastKnownELR = union(e.LastKnownELR, []int32{s.NodeID})
	case len(s.gone) > 0 && !isWhereItWas && e.IsTrusted(s.NodeID):
		e.lose(metadata.LostCopy{Broker: s.NodeID, Directories: s.gone, Incarnation: s.predecessor})
	}
}

func (s *stock) hasReturned(e *edit) bool {
	directory, isStored := s.copies[e.id]
	lost := e.LostOn(s.NodeID)
	switch {
	case lost == nil:
		// Below Level2 nothing says where the files were, but a sole replica that has not led cannot have others.
		return e.IsLost() && len(e.Replicas) == 1 && isStored && !slices.Contains(s.earlier, directory)
	case len(lost.Directories) == 0:
		return isStored
	}
	return len(s.lacking(lost.Directories)) == 0 ||
		isStored && (directory.IsZero() || slices.Contains(lost.Directories, directory))
}

// lose drops a replica whose files are gone, with one of the directories or, for none, by themselves.
func (e *edit) lose(lost metadata.LostCopy) {
	brokerID := lost.Broker
	wasTrusted := e.IsTrusted(brokerID)
	if !wasTrusted && e.LostOn(brokerID) == nil {
		return
	}
	e.distrust(brokerID)
	e.LastKnownELR = without(e.LastKnownELR, brokerID)
	if wasTrusted && e.IsLost() {
		e.d.lostCopies.add(e.topic.Name, e.id.Partition)
	}
	if e.d.image.Level() >= metadata.Level2 {
		e.Lost = append(e.lostElsewhere(brokerID), lost)
	}
}

func (e *edit) lostElsewhere(brokerID int32) []metadata.LostCopy {
	return e.lostWhere(func(id int32) bool { return id != brokerID })
}

func (e *edit) lostWhere(keep func(brokerID int32) bool) (kept []metadata.LostCopy) {
	for _, lost := range e.Lost {
		if keep(lost.Broker) {
			kept = append(kept, lost)
		}
	}
	return kept
}

// leastLoss chooses the leader of a lost partition: the candidate with the longest log.
// Until all have reported theirs, isSure is false and it goes by who still has its files.
func (e *edit) leastLoss(candidates []int32) (brokerID int32, isSure bool) {
	ends := map[int32]*LogEnd{}
	for _, id := range candidates {
		if ends[id] = e.reportedEnd(id); ends[id] == nil {
			withFiles := where(candidates, func(id int32) bool { return e.LostOn(id) == nil })
			return union(withFiles, candidates)[0], len(candidates) == 1
		}
	}
	return slices.MaxFunc(candidates, func(a, b int32) int {
		return cmp.Or(cmp.Compare(ends[a].LeaderEpoch, ends[b].LeaderEpoch), cmp.Compare(ends[a].End, ends[b].End))
	}), true
}
