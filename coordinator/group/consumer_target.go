package group

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/assignor"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// updateTarget notices changes to the topics that the group reads, and computes the
// target for the group's epoch if that is due.
func (g *consumerGroup) updateTarget(op *coordinator.Op) error {
	if g.withholds() {
		return nil
	}
	image := op.Image()
	if g.targetEpoch >= g.epoch && g.hashedAt != image.Index() {
		if hash := hashTopics(g.subscribedTopics(image)); hash != g.metadataHash {
			if err := op.Write(epochRecord(g.id, g.epoch+1, hash)); err != nil {
				return err
			}
		}
		g.hashedAt = image.Index()
	}
	if g.targetEpoch >= g.epoch {
		return nil
	}
	// The age is negative if an earlier coordinator's clock was ahead of ours.
	if ageMs := op.NowMs - g.targetMs; g.targetMs != 0 && ageMs >= 0 && ageMs < g.timing(op).AssignmentInterval.Milliseconds() {
		return nil
	}
	// The target's epoch comes last, so a target that is cut short is computed again.
	if err := op.WriteMany(g.assign(image, op.NowMs)...); err != nil {
		return err
	}
	g.shard.options.rebalances.consumer.Add(1)
	g.hashedAt = image.Index()
	return nil
}

// assign returns the records of a new target. Members whose part stays the same get none.
func (g *consumerGroup) assign(image *metadata.Image, nowMs int64) []coordinator.Record {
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
	var records []coordinator.Record
	for i, m := range members {
		if previous, hasTarget := g.targets[m.id]; !hasTarget || !slices.Equal(previous, assigned[i]) {
			records = append(records, targetRecord(g.id, m.id, assigned[i]))
		}
	}
	if hash := hashTopics(topics); hash != g.metadataHash {
		records = append(records, epochRecord(g.id, g.epoch, hash))
	}
	return append(records, targetEpochRecord(g.id, g.epoch, nowMs))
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
		input.Members = append(input.Members, assignor.Member{Subscription: subscription, Previous: g.targets[m.id]})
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

// hashTopics sums up what an assignment depends on. It is 0 for no topics.
func hashTopics(topics []*metadata.Topic) int64 {
	if len(topics) == 0 {
		return 0
	}
	hash, buffer := fnv.New64a(), make([]byte, 0, len(protocol.UUID{})+4)
	for _, topic := range topics {
		_, _ = hash.Write(binary.BigEndian.AppendUint32(append(buffer, topic.ID[:]...), uint32(len(topic.Partitions)))) // it never fails
	}
	return int64(hash.Sum64())
}
