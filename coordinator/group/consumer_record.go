package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/coordinator"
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

	consumerValueVersion = 0
)

// consumerKey is a group's id, and for some kinds a member's id or a pattern.
type consumerKey struct {
	kind        int16
	group, name string
}

func (k *consumerKey) fields(c *codec.Codec) {
	codec.String(c, &k.group)
	if k.kind != keyConsumerEpoch && k.kind != keyConsumerTargetEpoch {
		codec.String(c, &k.name)
	}
}

func (k consumerKey) tombstone() coordinator.Record {
	return coordinator.Record{Key: codec.Key(k.kind, k.fields)}
}

func (k consumerKey) record(fields func(*codec.Codec)) coordinator.Record {
	return coordinator.Record{Key: codec.Key(k.kind, k.fields), Value: codec.Value(consumerValueVersion, fields)}
}

// epochValue is the value of both the group's epoch, with its hash of topics,
// and the target's, with its time.
type epochValue struct {
	epoch  int32
	detail int64
}

func (v *epochValue) fields(c *codec.Codec) {
	codec.Int32(c, &v.epoch)
	codec.Tags(c, codec.Tag{Present: v.detail != 0, Fields: func(c *codec.Codec) { codec.Int64(c, &v.detail) }})
}

func epochRecord(groupID string, epoch int32, metadataHash int64) coordinator.Record {
	return consumerKey{keyConsumerEpoch, groupID, ""}.record((&epochValue{epoch, metadataHash}).fields)
}

func targetEpochRecord(groupID string, epoch int32, nowMs int64) coordinator.Record {
	return consumerKey{keyConsumerTargetEpoch, groupID, ""}.record((&epochValue{epoch, nowMs}).fields)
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
	return consumerKey{keyConsumerMember, groupID, memberID}.record(p.fields)
}

// storedTopic is some partitions of a topic, in a holding with their epochs.
type storedTopic struct {
	id                 protocol.UUID
	partitions, epochs []int32
}

func storedTopicFields(c *codec.Codec, t *storedTopic) {
	codec.UUID(c, &t.id)
	codec.List(c, &t.partitions, codec.Int32)
	codec.Tags(c, codec.Tag{Present: t.epochs != nil, Fields: func(c *codec.Codec) { codec.List(c, &t.epochs, codec.Int32) }})
}

type targetValue struct{ topics []storedTopic }

func (v *targetValue) fields(c *codec.Codec) {
	codec.List(c, &v.topics, storedTopicFields)
	codec.Tags(c)
}

func targetRecord(groupID, memberID string, sorted []protocol.PartitionID) coordinator.Record {
	var value targetValue
	for id, partitions := range byTopic(sorted) {
		value.topics = append(value.topics, storedTopic{id: id, partitions: partitions})
	}
	return consumerKey{keyConsumerTarget, groupID, memberID}.record(value.fields)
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
	value := currentAssignmentValue{h.epoch, h.previousEpoch, int8(h.state), storeEpochs(h.assigned), storeEpochs(h.pendingRevocation)}
	return consumerKey{keyConsumerCurrent, groupID, memberID}.record(value.fields)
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
	return consumerKey{keyConsumerPattern, groupID, pattern}.record(resolved.fields)
}

func patternTombstone(groupID, pattern string) coordinator.Record {
	return consumerKey{keyConsumerPattern, groupID, pattern}.tombstone()
}

func memberTombstones(groupID, memberID string) []coordinator.Record {
	return []coordinator.Record{
		consumerKey{keyConsumerCurrent, groupID, memberID}.tombstone(),
		consumerKey{keyConsumerTarget, groupID, memberID}.tombstone(),
		consumerKey{keyConsumerMember, groupID, memberID}.tombstone(),
	}
}

func (g *consumerGroup) tombstones() []coordinator.Record {
	var records []coordinator.Record
	for _, m := range g.sortedMembers() {
		records = append(records, memberTombstones(g.id, m.id)...)
	}
	for _, pattern := range slices.Sorted(maps.Keys(g.patterns)) {
		records = append(records, patternTombstone(g.id, pattern))
	}
	return append(records, consumerKey{keyConsumerTargetEpoch, g.id, ""}.tombstone(), consumerKey{keyConsumerEpoch, g.id, ""}.tombstone())
}

func (s *shard) applyConsumerGroup(kind int16, r coordinator.Record) error {
	key := consumerKey{kind: kind}
	if err := codec.ReadKey(r.Key, key.fields); err != nil {
		return err
	}
	g, isConsumer := s.groups[key.group].(*consumerGroup)
	if r.Value == nil {
		if isConsumer {
			g.applyTombstone(key)
		}
		return nil
	}
	if !isConsumer {
		g = newConsumerGroup(s, key.group)
		s.groups[key.group] = g
	}
	return g.applyValue(key, func(fields func(*codec.Codec)) error { return codec.ReadValue(r.Value, consumerValueVersion, fields) })
}

// applyValue may leave the group in any state if read fails, since the shard is
// then thrown away.
func (g *consumerGroup) applyValue(key consumerKey, read func(fields func(*codec.Codec)) error) (err error) {
	switch key.kind {
	case keyConsumerEpoch:
		var value epochValue
		err = read(value.fields)
		g.epoch, g.metadataHash = value.epoch, value.detail
	case keyConsumerTargetEpoch:
		var value epochValue
		err = read(value.fields)
		g.targetEpoch, g.targetMs = value.epoch, value.detail
	case keyConsumerTarget:
		var value targetValue
		err = read(value.fields)
		g.targets[key.name] = loadEpochs(value.topics, 0).sorted()
	case keyConsumerPattern:
		resolved := &resolvedPattern{}
		err = read(resolved.fields)
		resolved.topics, g.patterns[key.name] = sortedNames(resolved.topics), resolved
	case keyConsumerMember:
		m := g.restoredMember(key.name)
		g.countMember(m, -1)
		m.memberMetadata = memberMetadata{}
		err = read(m.fields)
		m.topics = sortedNames(m.topics)
		g.countMember(m, 1)
	case keyConsumerCurrent:
		var value currentAssignmentValue
		err = read(value.fields)
		since := max(value.epoch, 0)
		g.setCurrentAssignment(g.restoredMember(key.name), currentAssignment{
			value.epoch, value.previousEpoch, memberState(value.state), loadEpochs(value.assigned, since), loadEpochs(value.pendingRevocation, since),
		})
	}
	return err
}

// restoredMember makes a member on the first record about it, which after
// compaction need not be its profile.
func (g *consumerGroup) restoredMember(id string) *consumerMember {
	if g.members[id] == nil {
		g.members[id] = &consumerMember{id: id, currentAssignment: currentAssignment{previousEpoch: -1}}
	}
	return g.members[id]
}

func (g *consumerGroup) applyTombstone(key consumerKey) {
	m := g.members[key.name]
	switch {
	case key.kind == keyConsumerEpoch:
		g.shard.forget(g.id)
	case key.kind == keyConsumerTargetEpoch:
		g.targetEpoch, g.targetMs = firstEpoch, 0
	case key.kind == keyConsumerTarget:
		delete(g.targets, key.name)
	case key.kind == keyConsumerPattern:
		delete(g.patterns, key.name)
	case m != nil:
		g.setCurrentAssignment(m, currentAssignment{previousEpoch: -1})
		if key.kind == keyConsumerMember {
			g.countMember(m, -1)
			delete(g.members, m.id)
		}
	}
}
