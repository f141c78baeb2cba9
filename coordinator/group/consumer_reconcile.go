package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// memberState says how far a member is on the way to its target. The numbers are Kafka's.
type memberState int8

const (
	memberStable         memberState = 0
	unrevokedPartitions  memberState = 1 // it has yet to confirm that it gave partitions up
	unreleasedPartitions memberState = 2 // others have yet to give up partitions of its target
)

// currentAssignment is the partitions that a member may be reading. No partition is in
// the holdings of two members. Its maps are never modified.
type currentAssignment struct {
	epoch, previousEpoch        int32
	state                       memberState
	assigned, pendingRevocation partitionEpochs
}

func (h currentAssignment) isReconciledTo(targetEpoch int32) bool {
	return h.state == memberStable && h.epoch == targetEpoch
}

func (h currentAssignment) equal(other currentAssignment) bool {
	return h.epoch == other.epoch && h.previousEpoch == other.previousEpoch && h.state == other.state &&
		maps.Equal(h.assigned, other.assigned) && maps.Equal(h.pendingRevocation, other.pendingRevocation)
}

// partitionEpochs gives each partition the member epoch at which it was assigned.
type partitionEpochs map[protocol.PartitionID]int32

func epochsOf(partitions []protocol.PartitionID, epoch int32) partitionEpochs {
	epochs := make(partitionEpochs, len(partitions))
	for _, p := range partitions {
		epochs[p] = epoch
	}
	return epochs
}

func (e partitionEpochs) sorted() []protocol.PartitionID {
	return slices.SortedFunc(maps.Keys(e), metadata.ComparePartitionIDs)
}

// split returns the partitions that pass keep, and the others.
func (e partitionEpochs) split(keep func(protocol.PartitionID) bool) (kept, others partitionEpochs) {
	kept, others = partitionEpochs{}, partitionEpochs{}
	for p, epoch := range e {
		if keep(p) {
			kept[p] = epoch
		} else {
			others[p] = epoch
		}
	}
	return kept, others
}

// byTopic yields the partition numbers of each topic in a sorted list.
func byTopic(sorted []protocol.PartitionID) iter.Seq2[protocol.UUID, []int32] {
	return func(yield func(protocol.UUID, []int32) bool) {
		var numbers []int32
		for i, p := range sorted {
			numbers = append(numbers, p.Partition)
			if i+1 == len(sorted) || sorted[i+1].Topic != p.Topic {
				if !yield(p.Topic, numbers) {
					return
				}
				numbers = nil
			}
		}
	}
}

// ownedPartitions is the partitions that a member says it is reading. It is nil if the
// member did not say.
type ownedPartitions map[protocol.PartitionID]bool

// mayInclude reports whether the member could still be reading one of the partitions.
func (o ownedPartitions) mayInclude(partitions partitionEpochs) bool {
	for p := range partitions {
		if o == nil || o[p] {
			return true
		}
	}
	return false
}

func (o ownedPartitions) isWithin(partitions partitionEpochs) bool {
	for p := range o {
		if _, ok := partitions[p]; !ok {
			return false
		}
	}
	return o != nil
}

// reconcile returns a member's next step toward its target, or nil if there is
// none to take. A member first gives up what it must, at its old epoch. Only then
// does it move to the target's epoch and take partitions that nobody holds. What
// it keeps is never interrupted.
func (g *consumerGroup) reconcile(image *metadata.Image, m *consumerMember, owned ownedPartitions, resubscribed bool) *currentAssignment {
	isBehind := m.state == unrevokedPartitions && owned.mayInclude(m.pendingRevocation)
	if !resubscribed && (isBehind || m.isReconciledTo(g.target.AssignmentEpoch())) {
		return nil
	}
	// The target may be older than the member's subscription.
	subscribes := func(p protocol.PartitionID) bool {
		topic := image.TopicByID(p.Topic)
		return topic != nil && g.subscribes(m, topic.Name)
	}
	next := currentAssignment{epoch: m.epoch, previousEpoch: m.epoch, state: unrevokedPartitions}
	if isBehind {
		next.assigned, next.pendingRevocation = m.assigned.split(subscribes)
		maps.Copy(next.pendingRevocation, m.pendingRevocation)
	} else {
		wanted, _ := epochsOf(g.target.Of(m.id), g.target.AssignmentEpoch()).split(subscribes)
		next.assigned, next.pendingRevocation = m.assigned.split(func(p protocol.PartitionID) bool { _, ok := wanted[p]; return ok })
		if !owned.mayInclude(next.pendingRevocation) {
			next.epoch, next.pendingRevocation = g.target.AssignmentEpoch(), nil
			next.state = g.takeReleased(m, next.assigned, wanted)
		}
	}
	if next.equal(m.currentAssignment) {
		return nil
	}
	return &next
}

// takeReleased adds to assigned those of the wanted partitions that no other member holds.
func (g *consumerGroup) takeReleased(m *consumerMember, assigned, wanted partitionEpochs) memberState {
	reached := memberStable
	for p, epoch := range wanted {
		if _, has := assigned[p]; has {
			continue
		}
		if owner := g.owners[p]; owner == nil || owner == m {
			assigned[p] = epoch
		} else {
			reached = unreleasedPartitions
		}
	}
	return reached
}

// isBlocked reports whether another member still holds a part of m's target.
func (g *consumerGroup) isBlocked(m *consumerMember) bool {
	return slices.ContainsFunc(g.target.Of(m.id), func(p protocol.PartitionID) bool { return g.owners[p] != nil && g.owners[p] != m })
}
