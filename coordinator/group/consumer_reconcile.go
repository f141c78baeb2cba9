package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// progress says how far a member is on the way to its target. The numbers are Kafka's.
type progress int8

const (
	settled  progress = 0
	revoking progress = 1 // it has yet to confirm that it gave partitions up
	awaiting progress = 2 // others have yet to give up partitions of its target
)

// holding is the partitions that a member may be reading. No partition is in
// the holdings of two members. Its maps are never modified.
type holding struct {
	epoch, previousEpoch int32
	progress             progress
	assigned, revoking   partitionEpochs
}

func (h holding) hasReached(targetEpoch int32) bool {
	return h.progress == settled && h.epoch == targetEpoch
}

func (h holding) equal(other holding) bool {
	return h.epoch == other.epoch && h.previousEpoch == other.previousEpoch && h.progress == other.progress &&
		maps.Equal(h.assigned, other.assigned) && maps.Equal(h.revoking, other.revoking)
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

// ownership is the partitions that a member says it is reading. It is nil if the
// member did not say.
type ownership map[protocol.PartitionID]bool

// mayInclude reports whether the member could still be reading one of the partitions.
func (o ownership) mayInclude(partitions partitionEpochs) bool {
	for p := range partitions {
		if o == nil || o[p] {
			return true
		}
	}
	return false
}

func (o ownership) isWithin(partitions partitionEpochs) bool {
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
func (g *consumerGroup) reconcile(image *metadata.Image, m *consumerMember, owned ownership, resubscribed bool) *holding {
	isBehind := m.progress == revoking && owned.mayInclude(m.revoking)
	if !resubscribed && (isBehind || m.hasReached(g.targetEpoch)) {
		return nil
	}
	// The target may be older than the member's subscription.
	subscribes := func(p protocol.PartitionID) bool {
		topic := image.TopicByID(p.Topic)
		return topic != nil && g.subscribes(m, topic.Name)
	}
	next := holding{epoch: m.epoch, previousEpoch: m.epoch, progress: revoking}
	if isBehind {
		next.assigned, next.revoking = m.assigned.split(subscribes)
		maps.Copy(next.revoking, m.revoking)
	} else {
		wanted, _ := epochsOf(g.targets[m.id], g.targetEpoch).split(subscribes)
		next.assigned, next.revoking = m.assigned.split(func(p protocol.PartitionID) bool { _, ok := wanted[p]; return ok })
		if !owned.mayInclude(next.revoking) {
			next.epoch, next.revoking = g.targetEpoch, nil
			next.progress = g.take(m, next.assigned, wanted)
		}
	}
	if next.equal(m.holding) {
		return nil
	}
	return &next
}

// take adds to assigned those of the wanted partitions that no other member holds.
func (g *consumerGroup) take(m *consumerMember, assigned, wanted partitionEpochs) progress {
	reached := settled
	for p, epoch := range wanted {
		if _, has := assigned[p]; has {
			continue
		}
		if owner := g.owners[p]; owner == nil || owner == m {
			assigned[p] = epoch
		} else {
			reached = awaiting
		}
	}
	return reached
}

// isBlocked reports whether another member still holds a part of m's target.
func (g *consumerGroup) isBlocked(m *consumerMember) bool {
	return slices.ContainsFunc(g.targets[m.id], func(p protocol.PartitionID) bool { return g.owners[p] != nil && g.owners[p] != m })
}
