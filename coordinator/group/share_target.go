package group

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// updateTarget computes the target for the group's epoch, if that is due.
func (g *shareGroup) updateTarget(op *coordinator.Op) error {
	computed, err := g.target.Update(op, g)
	if computed {
		g.shard.options.rebalances.share.Add(1)
	}
	return err
}

// Assign implements target.Group. A member that had nothing and gets nothing needs no record.
func (g *shareGroup) Assign(image *metadata.Image) (iter.Seq2[string, shareAssignment], int64) {
	topics := g.assignable(image, g.members)
	parts := assignShares(g.members, topics, g.target.Of)
	maps.DeleteFunc(parts, func(id string, part shareAssignment) bool { return len(part)+len(g.target.Of(id)) == 0 })
	return maps.All(parts), topics.hash()
}

// AssignmentInterval implements target.Group. It is never zero for a large group, whose
// members would otherwise each cost an assignment of the whole group as they join together.
func (g *shareGroup) AssignmentInterval(*coordinator.Op) time.Duration {
	const largeGroupSubscriptions = 10_000
	interval := g.settings().AssignmentInterval
	if interval > 0 || len(g.members)*len(g.partitions.initialized) < largeGroupSubscriptions {
		return interval
	}
	return time.Second
}

// HasReleasedAll implements target.Group.
func (g *shareGroup) HasReleasedAll() bool {
	for _, m := range g.members {
		if len(m.current) > 0 {
			return false
		}
	}
	return true
}

// assignable returns the initialized partitions of the topics that members subscribe to.
func (g *shareGroup) assignable(image *metadata.Image, members map[string]*shareMember) shareAssignment {
	return slices.DeleteFunc(slices.Clone(g.partitions.initialized), func(topic sharedTopic) bool {
		for _, m := range members {
			if _, subscribes := slices.BinarySearch(m.subscription, topic.name); subscribes {
				return image.TopicByID(topic.id) == nil
			}
		}
		return true
	})
}

// hash is the metadata hash of assignable partitions, so the epoch rises when more get their state.
func (a shareAssignment) hash() int64 {
	return target.Hash(a, func(t sharedTopic) (protocol.UUID, int) { return t.id, len(t.partitions) })
}
