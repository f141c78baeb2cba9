package group

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/assignor"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// consumerTarget gives each member a list of partitions, in the order of metadata.ComparePartitionIDs.
type consumerTarget = target.Engine[[]protocol.PartitionID, target.NoExtra]

// refreshTopics raises the epoch if the topics that the group reads have changed. While a
// target is already due there is no need to look, since it will be computed from the latest.
func (g *consumerGroup) refreshTopics(op *coordinator.Op) error {
	if !g.target.IsCurrent() {
		return nil
	}
	return g.target.Refresh(op, false, func() int64 { return hashTopics(g.subscribedTopics(op.Image())) })
}

// updateTarget computes the target for the group's epoch and topics, if that is due.
func (g *consumerGroup) updateTarget(op *coordinator.Op) error {
	if g.target.IsWithheld(g) {
		return nil
	}
	if err := g.refreshTopics(op); err != nil {
		return err
	}
	computed, err := g.target.Update(op, g)
	if computed {
		g.shard.options.rebalances.consumer.Add(1)
	}
	return err
}

// bump returns the record that raises the group epoch. It leaves the hash to the next
// target, so that a crowd of joining members does not cost one each.
func (g *consumerGroup) bump() coordinator.Record { return g.target.Bump(g.target.Metadata().Hash) }

// AssignmentInterval implements target.Group.
func (g *consumerGroup) AssignmentInterval(op *coordinator.Op) time.Duration {
	return g.timing(op).AssignmentInterval
}

// HasReleasedAll implements target.Group. It does not wait for a static member that is away.
func (g *consumerGroup) HasReleasedAll() bool {
	for _, m := range g.members {
		if m.epoch != staticLeaveEpoch && len(m.assigned)+len(m.pendingRevocation) > 0 {
			return false
		}
	}
	return true
}

// Assign implements target.Group.
func (g *consumerGroup) Assign(image *metadata.Image) (iter.Seq2[string, []protocol.PartitionID], int64) {
	// Static members come first, in an order that survives their restarts.
	members := g.sortedMembers()
	slices.SortStableFunc(members, func(a, b *consumerMember) int {
		if (a.instanceID == nil) != (b.instanceID == nil) {
			return cmp.Compare(orEmpty(b.instanceID), orEmpty(a.instanceID))
		}
		return cmp.Compare(orEmpty(a.instanceID), orEmpty(b.instanceID))
	})
	topics := g.subscribedTopics(image)
	assigned := assignor.ByName(g.preferredAssignor(g.assignorVotes))(g.assignorInput(topics, members))
	return func(yield func(string, []protocol.PartitionID) bool) {
		for i, m := range members {
			if !yield(m.id, assigned[i]) {
				return
			}
		}
	}, hashTopics(topics)
}

func (g *consumerGroup) assignorInput(topics []*metadata.Topic, members []*consumerMember) assignor.Group {
	var input assignor.Group
	topicIndex := make(map[string]int, len(topics))
	for i, topic := range topics {
		topicIndex[topic.Name] = i
		input.Topics = append(input.Topics, assignor.Topic{ID: topic.ID, Partitions: len(topic.Partitions)})
	}
	known := map[string]int{}
	subscription := 0
	for i, m := range members {
		if i == 0 || m.pattern != members[i-1].pattern || !slices.Equal(m.topics, members[i-1].topics) {
			indexes := g.topicIndexes(m, topicIndex)
			var key []byte
			for _, index := range indexes {
				key = append(strconv.AppendInt(key, int64(index), 36), ' ')
			}
			var isKnown bool
			if subscription, isKnown = known[string(key)]; !isKnown {
				subscription, input.Subscriptions = len(input.Subscriptions), append(input.Subscriptions, indexes)
				known[string(key)] = subscription
			}
		}
		input.Members = append(input.Members, assignor.Member{Subscription: subscription, Previous: g.target.Of(m.id)})
	}
	return input
}

// topicIndexes returns the ascending indexes of those of a member's topics that exist.
func (g *consumerGroup) topicIndexes(m *consumerMember, topicIndex map[string]int) []int {
	var indexes []int
	for _, names := range [][]string{m.topics, g.matches(m.pattern)} {
		for _, name := range names {
			if index, exists := topicIndex[name]; exists {
				indexes = append(indexes, index)
			}
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func (g *consumerGroup) subscribes(m *consumerMember, topic string) bool {
	return hasName(m.topics, topic) || hasName(g.matches(m.pattern), topic)
}

// subscribedTopics returns the topics that exist and that some member reads, by id.
func (g *consumerGroup) subscribedTopics(image *metadata.Image) []*metadata.Topic {
	names := slices.Collect(maps.Keys(g.topicSubscribers))
	for pattern := range g.patternSubscribers {
		names = append(names, g.matches(pattern)...)
	}
	return existingTopics(image, names)
}

// existingTopics returns each of the named topics that exists, once, by id.
func existingTopics(image *metadata.Image, names []string) []*metadata.Topic {
	var topics []*metadata.Topic
	for _, name := range names {
		if topic := image.Topic(name); topic != nil {
			topics = append(topics, topic)
		}
	}
	slices.SortFunc(topics, func(a, b *metadata.Topic) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return slices.Compact(topics)
}

// hashTopics is the metadata hash of topics whose every partition can be assigned.
func hashTopics(topics []*metadata.Topic) int64 {
	return target.Hash(topics, func(t *metadata.Topic) (protocol.UUID, int) { return t.ID, len(t.Partitions) })
}
