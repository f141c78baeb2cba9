package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Reconciliation
//
// The target assignment says where each partition belongs. A member's current
// assignment says what it may be reading now. Reconciliation moves the second to the
// first, one heartbeat at a time, and never lets two members have the same partition.
// Unlike a classic rebalance, it has no moment at which all members wait.
//
// A member whose epoch is behind the target's takes up to three steps:
//
//  1. It has partitions outside its target. The answer leaves them out, and they are
//     pending revocation: still its own, so that it can commit their offsets. Its epoch
//     stays. If it keeps them past its rebalance timeout, it is removed.
//  2. A heartbeat no longer lists them as owned. They are free, and the member moves to
//     the target's epoch. It gets those partitions of its target that nobody has.
//  3. It gets the others at later heartbeats, as their owners take step 2.
//
// What a member keeps is never interrupted. Each step is in the log before the member
// hears of it, so a new coordinator goes on from there.
// testdata/transcripts/consumer_reconciliation tells the story.

// memberState says how far a member is on the way to its target. The numbers are Kafka's.
type memberState int8

const (
	memberStable         memberState = 0
	unrevokedPartitions  memberState = 1 // it has yet to confirm that it gave partitions up
	unreleasedPartitions memberState = 2 // others have yet to give up partitions of its target
)

// currentAssignment is the partitions that a member may be reading. No partition is in
// the current assignments of two members. Its maps are never modified.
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

// reconcile returns a member's current assignment after its next step, or nil if there
// is none to take. Topics that it has unsubscribed from are revoked at once, without
// waiting for a target.
func (g *consumerGroup) reconcile(
	image *metadata.Image, m *consumerMember, owned ownedPartitions, resubscribed bool,
) *currentAssignment {
	isRevoking := m.state == unrevokedPartitions && owned.mayInclude(m.pendingRevocation)
	if !resubscribed && (isRevoking || m.isReconciledTo(g.target.AssignmentEpoch())) {
		return nil
	}
	// The target may be older than the member's subscription.
	subscribes := func(p protocol.PartitionID) bool {
		topic := image.TopicByID(p.Topic)
		return topic != nil && g.subscribes(m, topic.Name)
	}
	next := currentAssignment{epoch: m.epoch, previousEpoch: m.epoch, state: unrevokedPartitions}
	if isRevoking {
		next.assigned, next.pendingRevocation = m.assigned.split(subscribes)
		maps.Copy(next.pendingRevocation, m.pendingRevocation)
	} else {
		wanted, _ := epochsOf(g.target.Of(m.id), g.target.AssignmentEpoch()).split(subscribes)
		isWanted := func(p protocol.PartitionID) bool { _, ok := wanted[p]; return ok }
		next.assigned, next.pendingRevocation = m.assigned.split(isWanted)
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
	return slices.ContainsFunc(g.target.Of(m.id), func(p protocol.PartitionID) bool {
		return g.owners[p] != nil && g.owners[p] != m
	})
}
