package group

import (
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol/codec"
)

// The kinds of record that make up a share group.
const (
	keyShareMember      = 10
	keyShareEpoch       = 11
	keyShareTargetEpoch = 12
	keyShareTarget      = 13
	keyShareCurrent     = 14
	keySharePartitions  = 15
)

type shareKey struct {
	kind          int16
	group, member string
}

func (k *shareKey) isMembers() bool {
	return k.kind == keyShareMember || k.kind == keyShareTarget || k.kind == keyShareCurrent
}

func (k *shareKey) fields(c *codec.Codec) {
	if codec.String(c, &k.group); k.isMembers() {
		codec.String(c, &k.member)
	}
}

// record returns a tombstone if fields is nil.
func (g *shareGroup) record(kind int16, member string, fields func(*codec.Codec)) coordinator.Record {
	key := shareKey{kind, g.id, member}
	record := coordinator.Record{Key: codec.Key(kind, key.fields)}
	if fields != nil {
		record.Value = codec.Value(0, fields)
	}
	return record
}

func (g *shareGroup) epochRecord(epoch int32, metadataHash int64) coordinator.Record {
	return g.record(keyShareEpoch, "", (&shareGroup{epoch: epoch, metadataHash: metadataHash}).epochFields)
}

func (g *shareGroup) epochFields(c *codec.Codec) {
	codec.Int32(c, &g.epoch)
	codec.Int64(c, &g.metadataHash)
	codec.Tags(c)
}

func (g *shareGroup) targetEpochRecord(epoch int32, timeMs int64) coordinator.Record {
	return g.record(keyShareTargetEpoch, "", (&shareGroup{targetEpoch: epoch, targetMs: timeMs}).targetEpochFields)
}

func (g *shareGroup) targetEpochFields(c *codec.Codec) {
	codec.Int32(c, &g.targetEpoch)
	codec.Tags(c, codec.Tag{Present: g.targetMs != 0, Fields: func(c *codec.Codec) { codec.Int64(c, &g.targetMs) }})
}

func (m *shareMember) metadataFields(c *codec.Codec) {
	codec.NullableString(c, &m.rack)
	codec.String(c, &m.clientID)
	codec.String(c, &m.clientHost)
	codec.List(c, &m.subscription, codec.String)
	codec.Tags(c)
}

func (m *shareMember) targetFields(c *codec.Codec) {
	m.target.fields(c)
	codec.Tags(c)
}

func (m *shareMember) currentFields(c *codec.Codec) {
	codec.Int32(c, &m.epoch)
	codec.Int32(c, &m.previousEpoch)
	codec.Int8(c, new(int8)) // its state, which is always stable
	m.current.fields(c)
	codec.Tags(c)
}

func (a *shareAssignment) fields(c *codec.Codec) {
	codec.List(c, (*[]sharedTopic)(a), func(c *codec.Codec, topic *sharedTopic) {
		codec.UUID(c, &topic.id)
		codec.List(c, &topic.partitions, codec.Int32)
		codec.Tags(c)
	})
}

func (t *statePartitions) fields(c *codec.Codec) {
	for _, list := range []*shareAssignment{&t.initializing, &t.initialized, &t.deleting} {
		codec.List(c, (*[]sharedTopic)(list), func(c *codec.Codec, topic *sharedTopic) {
			codec.UUID(c, &topic.id)
			codec.String(c, &topic.name)
			if list != &t.deleting {
				codec.List(c, &topic.partitions, codec.Int32)
			}
			codec.Tags(c)
		})
	}
	codec.Tags(c)
}

func (g *shareGroup) memberTombstones(id string) []coordinator.Record {
	return []coordinator.Record{g.record(keyShareCurrent, id, nil), g.record(keyShareTarget, id, nil), g.record(keyShareMember, id, nil)}
}

func (g *shareGroup) tombstones() []coordinator.Record {
	var records []coordinator.Record
	for id := range g.members {
		records = append(records, g.memberTombstones(id)...)
	}
	return append(records, g.record(keyShareTargetEpoch, "", nil), g.record(keySharePartitions, "", nil), g.record(keyShareEpoch, "", nil))
}

func (s *shard) applyShare(kind int16, record coordinator.Record) error {
	key := shareKey{kind: kind}
	if err := codec.ReadKey(record.Key, key.fields); err != nil {
		return err
	}
	g, exists := s.groups[key.group].(*shareGroup)
	if record.Value == nil {
		if exists {
			g.applyTombstone(key)
		}
		return nil
	}
	if !exists {
		g = newShareGroup(s, key.group)
		s.groups[key.group] = g
	}
	return codec.ReadValue(record.Value, 0, g.fieldsOf(key))
}

// fieldsOf returns the part of the group that a record replaces.
func (g *shareGroup) fieldsOf(key shareKey) func(*codec.Codec) {
	if key.isMembers() && g.members[key.member] == nil {
		g.members[key.member] = &shareMember{}
	}
	switch m := g.members[key.member]; key.kind {
	case keyShareMember:
		return m.metadataFields
	case keyShareTarget:
		return m.targetFields
	case keyShareCurrent:
		return m.currentFields
	case keyShareEpoch:
		return g.epochFields
	case keyShareTargetEpoch:
		g.targetMs = 0
		return g.targetEpochFields
	default:
		g.hashedAt = 0
		return g.partitions.fields
	}
}

// applyTombstone ignores those that are followed by their member's or group's own.
func (g *shareGroup) applyTombstone(key shareKey) {
	switch key.kind {
	case keyShareMember:
		delete(g.members, key.member)
	case keySharePartitions:
		g.partitions = statePartitions{}
	case keyShareEpoch:
		g.shard.forget(g.id)
	}
}
