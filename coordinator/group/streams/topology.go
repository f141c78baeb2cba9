// Package streams holds the decisions of a streams group (KIP-1071) that need no log, clock
// or members: whether a topology is sound, which topics and tasks follow from it
// ([Topology.Configure]), and who runs each task ([Assign]).
//
// A topology is a Kafka Streams application as the coordinator sees it. Each subtopology
// reads some topics, and has one task for each partition number. It may write to repartition
// topics, which other subtopologies read, and keeps its state in changelog topics. Those two
// kinds are the application's internal topics, and the broker makes them.
//
// It is not offered to other programs.
package streams

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// What one group may have. All of MaxTasks fit one member's record.
const (
	MaxSubtopologies = 2_000
	MaxTasks         = 100_000
	maxMentions      = 20_000    // of topics, in all the lists of a topology
	maxInputs        = 1_000_000 // partitions, each counted for every subtopology that reads it
	maxIDBytes       = 255       // a subtopology's id is repeated in each of its tasks' offsets
)

type (
	// Subtopology is as a member sends it.
	Subtopology      = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	copartitionGroup = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup
)

// Topology is never modified once it is made or read.
type Topology struct {
	Epoch         int32
	Subtopologies []Subtopology // in the order of compareIDs

	readers map[string][]string // the subtopologies that read each topic
}

// NewTopology takes a member's topology, which has yet to pass Check.
func NewTopology(sent *kmsg.StreamsGroupHeartbeatRequestTopology) *Topology {
	t := &Topology{Epoch: sent.Epoch, Subtopologies: slices.Clone(sent.Subtopologies)}
	t.index()
	return t
}

func (t *Topology) index() {
	slices.SortFunc(t.Subtopologies, func(a, b Subtopology) int { return compareIDs(a.SubtopologyID, b.SubtopologyID) })
	t.readers = map[string][]string{}
	for _, s := range t.Subtopologies {
		for _, topic := range inputs(s) {
			t.readers[topic] = append(t.readers[topic], s.SubtopologyID)
		}
	}
}

// compareIDs puts the ids of subtopologies, which are numbers in practice, in numeric order.
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// inputs has each topic once, however often the subtopology lists it.
func inputs(s Subtopology) []string {
	topics := slices.Concat(s.SourceTopics, topicNames(s.RepartitionSourceTopics))
	slices.Sort(topics)
	return slices.Compact(topics)
}

func topicNames(topics []kmsg.TopicInfo) []string {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Topic
	}
	return names
}

// Readers returns the ids of the subtopologies that read a topic.
func (t *Topology) Readers(topic string) []string { return t.readers[topic] }

// Inputs returns the topics that a subtopology reads.
func (t *Topology) Inputs(id string) []string {
	at, found := slices.BinarySearchFunc(t.Subtopologies, id, func(s Subtopology, id string) int {
		return compareIDs(s.SubtopologyID, id)
	})
	if !found {
		return nil
	}
	return inputs(t.Subtopologies[at])
}

// Topics returns every topic that the topology names, sorted and once.
func (t *Topology) Topics() []string {
	var names []string
	for _, s := range t.Subtopologies {
		names = append(names, slices.Concat(inputs(s), s.RepartitionSinkTopics, topicNames(s.StateChangelogTopics))...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Equal reports whether two topologies are the same in every detail.
func (t *Topology) Equal(other *Topology) bool {
	return bytes.Equal(codec.Value(0, t.Fields), codec.Value(0, other.Fields))
}

func errInvalid(format string, args ...any) error {
	return protocol.Errorf(kerr.StreamsInvalidTopology, format, args...)
}

// CheckTopicNames refuses a topology that names a topic which no application can have.
func (t *Topology) CheckTopicNames() error {
	for _, topic := range t.Topics() {
		if protocol.IsInternalTopic(topic) {
			return errInvalid("a topology may not use the broker's own topic %s", topic)
		}
		if protocol.ValidateTopicName(topic) != nil {
			return errInvalid("the topology has %.300q, which cannot be the name of a topic", topic)
		}
	}
	return nil
}

// Check refuses a topology that is malformed, whatever topics there are.
func (t *Topology) Check() error {
	switch {
	case t.Epoch < 0:
		return errInvalid("the topology's epoch is negative")
	case len(t.Subtopologies) > MaxSubtopologies:
		return errInvalid("the topology has %d subtopologies; the limit is %d", len(t.Subtopologies), MaxSubtopologies)
	case t.mentions() > maxMentions:
		return errInvalid("the topology names topics %d times; the limit is %d", t.mentions(), maxMentions)
	}
	for i, s := range t.Subtopologies {
		if i > 0 && s.SubtopologyID == t.Subtopologies[i-1].SubtopologyID {
			return errInvalid("two subtopologies have the id %.100q", s.SubtopologyID)
		}
		if err := checkSubtopology(s); err != nil {
			return err
		}
	}
	return nil
}

func (t *Topology) mentions() (count int) {
	for _, s := range t.Subtopologies {
		count += len(s.SourceTopics) + len(s.RepartitionSourceTopics) + len(s.RepartitionSinkTopics)
		count += len(s.StateChangelogTopics)
		for _, group := range s.CopartitionGroups {
			count += max(1, len(group.SourceTopics)+len(group.RepartitionSourceTopics))
		}
	}
	return count
}

func checkSubtopology(s Subtopology) error {
	if len(s.SubtopologyID) > maxIDBytes {
		return errInvalid("a subtopology's id has %d bytes; the limit is %d", len(s.SubtopologyID), maxIDBytes)
	}
	if len(s.SourceTopicRegex) > 0 {
		return protocol.Errorf(kerr.InvalidRequest,
			"a streams group cannot read topics by pattern; name them, or use group.protocol=classic")
	}
	for _, topic := range s.StateChangelogTopics {
		if topic.NumPartitions != 0 {
			return errInvalid("the changelog %s asks for %d partitions, but gets one for each task",
				topic.Topic, topic.NumPartitions)
		}
	}
	for _, topic := range s.RepartitionSourceTopics {
		if topic.NumPartitions < 0 {
			return errInvalid("the repartition topic %s asks for %d partitions", topic.Topic, topic.NumPartitions)
		}
	}
	for _, group := range s.CopartitionGroups {
		if isBeyond(group.SourceTopics, len(s.SourceTopics)) ||
			isBeyond(group.RepartitionSourceTopics, len(s.RepartitionSourceTopics)) {
			return errInvalid("subtopology %.100q copartitions a topic that it does not read", s.SubtopologyID)
		}
	}
	return nil
}

func isBeyond(indexes []int16, length int) bool {
	return slices.ContainsFunc(indexes, func(i int16) bool { return i < 0 || int(i) >= length })
}

// Fields is Kafka's StreamsGroupTopologyValue.
func (t *Topology) Fields(c *codec.Codec) {
	codec.Int32(c, &t.Epoch)
	codec.List(c, &t.Subtopologies, subtopologyFields)
	if codec.Tags(c); c.IsReading() {
		t.index()
	}
}

func subtopologyFields(c *codec.Codec, s *Subtopology) {
	codec.String(c, &s.SubtopologyID)
	codec.List(c, &s.SourceTopics, codec.String)
	codec.List(c, &s.SourceTopicRegex, codec.String)
	codec.List(c, &s.StateChangelogTopics, topicFields)
	codec.List(c, &s.RepartitionSinkTopics, codec.String)
	codec.List(c, &s.RepartitionSourceTopics, topicFields)
	codec.List(c, &s.CopartitionGroups, func(c *codec.Codec, group *copartitionGroup) {
		codec.List(c, &group.SourceTopics, codec.Int16)
		codec.List(c, &group.SourceTopicRegex, codec.Int16)
		codec.List(c, &group.RepartitionSourceTopics, codec.Int16)
		codec.Tags(c)
	})
	codec.Tags(c)
}

func topicFields(c *codec.Codec, topic *kmsg.TopicInfo) {
	codec.String(c, &topic.Topic)
	codec.Int32(c, &topic.NumPartitions)
	codec.Int16(c, &topic.ReplicationFactor)
	codec.List(c, &topic.Configs, func(c *codec.Codec, setting *kmsg.TopicInfoConfig) {
		codec.String(c, &setting.Key)
		codec.String(c, &setting.Value)
		codec.Tags(c)
	})
	codec.Tags(c)
}
