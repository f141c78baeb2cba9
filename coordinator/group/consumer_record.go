package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// The kinds of a consumer group's records, with Kafka's names for them.
const (
	keyConsumerEpoch       = 3  // ConsumerGroupMetadata
	keyConsumerMember      = 5  // ConsumerGroupMemberMetadata
	keyConsumerTargetEpoch = 6  // ConsumerGroupTargetAssignmentMetadata
	keyConsumerTarget      = 7  // ConsumerGroupTargetAssignmentMember
	keyConsumerCurrent     = 8  // ConsumerGroupCurrentMemberAssignment
	keyConsumerPattern     = 16 // ConsumerGroupRegularExpression
)

var consumerFormat = target.Format[[]protocol.PartitionID, target.NoExtra]{
	MetadataKind: keyConsumerEpoch, AssignmentEpochKind: keyConsumerTargetEpoch, MemberKind: keyConsumerTarget,
	MetadataFields: func(c *codec.Codec, m *target.Metadata[target.NoExtra]) {
		codec.Int32(c, &m.Epoch)
		codec.Tags(c, codec.Tag{Present: m.Hash != 0, Fields: func(c *codec.Codec) { codec.Int64(c, &m.Hash) }})
	},
	Encode: encodePartitions, Decode: decodePartitions, Equal: slices.Equal[[]protocol.PartitionID],
}

func (p *memberMetadata) fields(c *codec.Codec) {
	codec.NullableString(c, &p.instanceID)
	codec.NullableString(c, &p.rackID)
	codec.String(c, &p.clientID)
	codec.String(c, &p.clientHost)
	codec.List(c, &p.topics, codec.String)
	pattern := new(p.pattern)
	codec.NullableString(c, &pattern)
	p.pattern = orEmpty(pattern)
	codec.Int32(c, &p.rebalanceTimeoutMs)
	codec.NullableString(c, &p.assignor)
	codec.Tags(c, codec.Tag{Present: p.classic != nil, Fields: func(c *codec.Codec) {
		isPresent := int8(1)
		if codec.Int8(c, &isPresent); isPresent > 0 {
			p.classic = cmp.Or(p.classic, &classicMetadata{})
			p.classic.fields(c)
		}
	}})
}

func (p *classicMetadata) fields(c *codec.Codec) {
	codec.Int32(c, &p.sessionTimeoutMs)
	codec.List(c, (*[]memberProtocol)(&p.protocols), func(c *codec.Codec, p *memberProtocol) {
		codec.String(c, &p.name)
		codec.Bytes(c, &p.metadata)
		codec.Tags(c)
	})
	codec.Tags(c)
}

func memberRecord(groupID, memberID string, p memberMetadata) coordinator.Record {
	return target.NamedKey(keyConsumerMember, groupID, memberID).Record(p.fields)
}

// storedTopic is some partitions of a topic, in a current assignment with their epochs.
type storedTopic struct {
	id                 protocol.UUID
	partitions, epochs []int32
}

func storedTopicFields(c *codec.Codec, t *storedTopic) {
	codec.UUID(c, &t.id)
	codec.List(c, &t.partitions, codec.Int32)
	epochs := func(c *codec.Codec) { codec.List(c, &t.epochs, codec.Int32) }
	codec.Tags(c, codec.Tag{Present: t.epochs != nil, Fields: epochs})
}

type targetValue struct{ topics []storedTopic }

func (v *targetValue) fields(c *codec.Codec) {
	codec.List(c, &v.topics, storedTopicFields)
	codec.Tags(c)
}

func encodePartitions(sorted []protocol.PartitionID) []byte {
	var value targetValue
	for id, partitions := range byTopic(sorted) {
		value.topics = append(value.topics, storedTopic{id: id, partitions: partitions})
	}
	return target.Value(value.fields)
}

func decodePartitions(data []byte) ([]protocol.PartitionID, error) {
	var value targetValue
	err := target.ReadValue(data, value.fields)
	return loadEpochs(value.topics, 0).sorted(), err
}

type currentAssignmentValue struct {
	epoch, previousEpoch        int32
	state                       int8
	assigned, pendingRevocation []storedTopic
}

func (v *currentAssignmentValue) fields(c *codec.Codec) {
	codec.Int32(c, &v.epoch)
	codec.Int32(c, &v.previousEpoch)
	codec.Int8(c, &v.state)
	codec.List(c, &v.assigned, storedTopicFields)
	codec.List(c, &v.pendingRevocation, storedTopicFields)
	codec.Tags(c)
}

func currentAssignmentRecord(groupID, memberID string, h currentAssignment) coordinator.Record {
	value := currentAssignmentValue{
		h.epoch, h.previousEpoch, int8(h.state), storeEpochs(h.assigned), storeEpochs(h.pendingRevocation),
	}
	return target.NamedKey(keyConsumerCurrent, groupID, memberID).Record(value.fields)
}

func storeEpochs(epochs partitionEpochs) []storedTopic {
	var topics []storedTopic
	for id, partitions := range byTopic(epochs.sorted()) {
		topic := storedTopic{id: id, partitions: partitions}
		for _, partition := range partitions {
			topic.epochs = append(topic.epochs, epochs[protocol.PartitionID{Topic: id, Partition: partition}])
		}
		topics = append(topics, topic)
	}
	return topics
}

// loadEpochs gives the fallback to partitions that are stored without an epoch.
func loadEpochs(topics []storedTopic, fallback int32) partitionEpochs {
	epochs := partitionEpochs{}
	for _, topic := range topics {
		for i, partition := range topic.partitions {
			epoch := fallback
			if i < len(topic.epochs) {
				epoch = topic.epochs[i]
			}
			epochs[protocol.PartitionID{Topic: topic.id, Partition: partition}] = epoch
		}
	}
	return epochs
}

func (p *resolvedPattern) fields(c *codec.Codec) {
	codec.List(c, &p.topics, codec.String)
	codec.Int64(c, &p.imageIndex)
	codec.Int64(c, &p.scannedMs)
	codec.Tags(c)
}

func patternRecord(groupID, pattern string, resolved resolvedPattern) coordinator.Record {
	return target.NamedKey(keyConsumerPattern, groupID, pattern).Record(resolved.fields)
}

func patternTombstone(groupID, pattern string) coordinator.Record {
	return target.NamedKey(keyConsumerPattern, groupID, pattern).Tombstone()
}

func (g *consumerGroup) memberTombstones(id string) []coordinator.Record {
	return []coordinator.Record{
		target.NamedKey(keyConsumerCurrent, g.id, id).Tombstone(),
		g.target.MemberTombstone(id),
		target.NamedKey(keyConsumerMember, g.id, id).Tombstone(),
	}
}

func (g *consumerGroup) tombstones() []coordinator.Record {
	var records []coordinator.Record
	for _, m := range g.sortedMembers() {
		records = append(records, g.memberTombstones(m.id)...)
	}
	for _, pattern := range slices.Sorted(maps.Keys(g.patterns)) {
		records = append(records, patternTombstone(g.id, pattern))
	}
	return append(records, g.target.Tombstones()...)
}

func (s *shard) applyConsumerGroup(kind int16, r coordinator.Record) error {
	key, err := target.ReadKey(r.Key, kind, kind != keyConsumerEpoch && kind != keyConsumerTargetEpoch)
	if err != nil {
		return err
	}
	g, isConsumer := s.groups[key.Group].(*consumerGroup)
	if r.Value == nil {
		if isConsumer {
			return g.applyTombstone(key)
		}
		return nil
	}
	if !isConsumer {
		g = newConsumerGroup(s, key.Group)
		s.groups[key.Group] = g
	}
	return g.applyValue(key, r.Value)
}

// applyValue may leave the group in any state if it fails, since the shard is
// then thrown away.
func (g *consumerGroup) applyValue(key target.Key, data []byte) (err error) {
	switch key.Kind {
	case keyConsumerPattern:
		resolved := &resolvedPattern{}
		err = target.ReadValue(data, resolved.fields)
		resolved.topics, g.patterns[key.Name] = sortedNames(resolved.topics), resolved
	case keyConsumerMember:
		m := g.restoredMember(key.Name)
		g.countMember(m, -1)
		m.memberMetadata = memberMetadata{}
		err = target.ReadValue(data, m.fields)
		m.topics = sortedNames(m.topics)
		g.countMember(m, 1)
	case keyConsumerCurrent:
		var value currentAssignmentValue
		err = target.ReadValue(data, value.fields)
		since := max(value.epoch, 0)
		g.setCurrentAssignment(g.restoredMember(key.Name), currentAssignment{
			value.epoch, value.previousEpoch, memberState(value.state),
			loadEpochs(value.assigned, since), loadEpochs(value.pendingRevocation, since),
		})
	default:
		err = g.target.Apply(key, data)
	}
	return err
}

// restoredMember makes a member on the first record about it, which after
// compaction need not be its metadata.
func (g *consumerGroup) restoredMember(id string) *consumerMember {
	if g.members[id] == nil {
		g.members[id] = &consumerMember{id: id, currentAssignment: currentAssignment{previousEpoch: -1}}
	}
	return g.members[id]
}

func (g *consumerGroup) applyTombstone(key target.Key) error {
	switch key.Kind {
	case keyConsumerEpoch:
		g.shard.forget(g.id)
	case keyConsumerPattern:
		delete(g.patterns, key.Name)
	case keyConsumerMember, keyConsumerCurrent:
		if m := g.members[key.Name]; m != nil {
			g.setCurrentAssignment(m, currentAssignment{previousEpoch: -1})
			if key.Kind == keyConsumerMember {
				g.countMember(m, -1)
				delete(g.members, m.id)
			}
		}
	default:
		return g.target.Apply(key, nil)
	}
	return nil
}
