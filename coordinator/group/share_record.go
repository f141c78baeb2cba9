package group

import (
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol/codec"
)

// The kinds of a share group's records, with Kafka's names for them.
const (
	keyShareMember      = 10 // ShareGroupMemberMetadata
	keyShareEpoch       = 11 // ShareGroupMetadata
	keyShareTargetEpoch = 12 // ShareGroupTargetAssignmentMetadata
	keyShareTarget      = 13 // ShareGroupTargetAssignmentMember
	keyShareCurrent     = 14 // ShareGroupCurrentMemberAssignment
	keySharePartitions  = 15 // ShareGroupStatePartitionMetadata
)

var shareFormat = target.Format[shareAssignment, target.NoExtra]{
	MetadataKind: keyShareEpoch, AssignmentEpochKind: keyShareTargetEpoch, MemberKind: keyShareTarget,
	MetadataFields: func(c *codec.Codec, m *target.Metadata[target.NoExtra]) {
		codec.Int32(c, &m.Epoch)
		codec.Int64(c, &m.Hash)
		codec.Tags(c)
	},
	Encode: func(a shareAssignment) []byte { return target.Value(a.targetFields) },
	Decode: func(value []byte) (a shareAssignment, err error) {
		err = target.ReadValue(value, a.targetFields)
		return a, err
	},
	Equal: shareAssignment.equal,
}

func (m *shareMember) metadataFields(c *codec.Codec) {
	codec.NullableString(c, &m.rack)
	codec.String(c, &m.clientID)
	codec.String(c, &m.clientHost)
	codec.List(c, &m.subscription, codec.String)
	codec.Tags(c)
}

func (a *shareAssignment) targetFields(c *codec.Codec) {
	a.fields(c)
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

func (g *shareGroup) partitionsRecord(partitions statePartitions) coordinator.Record {
	return target.GroupKey(keySharePartitions, g.id).Record(partitions.fields)
}

func (g *shareGroup) memberTombstones(id string) []coordinator.Record {
	return []coordinator.Record{
		target.NamedKey(keyShareCurrent, g.id, id).Tombstone(),
		g.target.MemberTombstone(id),
		target.NamedKey(keyShareMember, g.id, id).Tombstone(),
	}
}

func (g *shareGroup) tombstones() []coordinator.Record {
	var records []coordinator.Record
	for id := range g.members {
		records = append(records, g.memberTombstones(id)...)
	}
	return append(records, g.target.Tombstones(target.GroupKey(keySharePartitions, g.id).Tombstone())...)
}

func (s *shard) applyShareGroup(kind int16, r coordinator.Record) error {
	key, err := target.ReadKey(r.Key, kind, kind == keyShareMember || kind == keyShareTarget || kind == keyShareCurrent)
	if err != nil {
		return err
	}
	g, isShare := s.groups[key.Group].(*shareGroup)
	if r.Value == nil {
		if isShare {
			return g.applyTombstone(key)
		}
		return nil
	}
	if !isShare {
		g = newShareGroup(s, key.Group)
		s.groups[key.Group] = g
	}
	return g.applyValue(key, r.Value)
}

func (g *shareGroup) applyValue(key target.Key, data []byte) error {
	switch key.Kind {
	case keyShareMember:
		return target.ReadValue(data, g.restoredMember(key.Name).metadataFields)
	case keyShareCurrent:
		return target.ReadValue(data, g.restoredMember(key.Name).currentFields)
	case keySharePartitions:
		g.target.ExpireHash()
		return target.ReadValue(data, g.partitions.fields)
	}
	return g.target.Apply(key, data)
}

// restoredMember makes a member on the first record about it, which after
// compaction need not be its metadata.
func (g *shareGroup) restoredMember(id string) *shareMember {
	if g.members[id] == nil {
		g.members[id] = &shareMember{}
	}
	return g.members[id]
}

func (g *shareGroup) applyTombstone(key target.Key) error {
	switch key.Kind {
	case keyShareEpoch:
		g.shard.forget(g.id)
	case keySharePartitions:
		g.partitions = statePartitions{}
	case keyShareMember:
		delete(g.members, key.Name)
	case keyShareCurrent: // the member's own follows
	default:
		return g.target.Apply(key, nil)
	}
	return nil
}
