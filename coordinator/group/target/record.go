package target

import (
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol/codec"
)

// valueVersion is the only version that Kafka has of these groups' records.
const valueVersion = 0

// Format is how one type of group stores the engine's three records.
type Format[A, X any] struct {
	// The kinds of key. Kafka's names end in GroupMetadata, TargetAssignmentMetadata
	// and TargetAssignmentMember.
	MetadataKind, AssignmentEpochKind, MemberKind int16

	// MetadataFields lists the fields of the group epoch's record. Reading starts from
	// DefaultExtra, which so stands for the tagged fields that are absent.
	MetadataFields func(*codec.Codec, *Metadata[X])
	DefaultExtra   X

	// Encode and Decode convert a member's part and its record's value.
	Encode func(A) []byte
	Decode func(value []byte) (A, error)
	Equal  func(a, b A) bool
}

// Key is the key of any record of such a group, the engine's or not.
type Key struct {
	Kind  int16
	Group string
	// Name is what tells a group's records of one kind apart, usually a member id.
	Name    string
	HasName bool
}

// GroupKey returns a key of a kind of which each group has one record.
func GroupKey(kind int16, groupID string) Key { return Key{Kind: kind, Group: groupID} }

// NamedKey returns a key of a kind of which each group has many.
func NamedKey(kind int16, groupID, name string) Key { return Key{kind, groupID, name, true} }

// ReadKey reads a key whose kind is known.
func ReadKey(data []byte, kind int16, hasName bool) (Key, error) {
	key := Key{Kind: kind, HasName: hasName}
	err := codec.ReadKey(data, key.fields)
	return key, err
}

func (k *Key) fields(c *codec.Codec) {
	if codec.String(c, &k.Group); k.HasName {
		codec.String(c, &k.Name)
	}
}

// Record returns the record that gives the key a value.
func (k Key) Record(fields func(*codec.Codec)) coordinator.Record {
	return coordinator.Record{Key: codec.Key(k.Kind, k.fields), Value: Value(fields)}
}

// Tombstone returns the record that deletes the key.
func (k Key) Tombstone() coordinator.Record {
	return coordinator.Record{Key: codec.Key(k.Kind, k.fields)}
}

// Value encodes the value of any record of such a group.
func Value(fields func(*codec.Codec)) []byte { return codec.Value(valueVersion, fields) }

// ReadValue is the reverse of Value.
func ReadValue(value []byte, fields func(*codec.Codec)) error {
	return codec.ReadValue(value, valueVersion, fields)
}

// MetadataRecord returns the record of the group's epoch. It also makes the group.
func (e *Engine[A, X]) MetadataRecord(m Metadata[X]) coordinator.Record {
	return GroupKey(e.format.MetadataKind, e.groupID).Record(func(c *codec.Codec) { e.format.MetadataFields(c, &m) })
}

func (e *Engine[A, X]) epochRecord(epoch int32, metadataHash int64) coordinator.Record {
	return e.MetadataRecord(Metadata[X]{epoch, metadataHash, e.metadata.Extra})
}

// AssignmentEpochRecord returns the record that completes a target.
func (e *Engine[A, X]) AssignmentEpochRecord(epoch int32, assignedMs int64) coordinator.Record {
	return GroupKey(e.format.AssignmentEpochKind, e.groupID).Record(assignmentEpochFields(&epoch, &assignedMs))
}

func assignmentEpochFields(epoch *int32, assignedMs *int64) func(*codec.Codec) {
	return func(c *codec.Codec) {
		codec.Int32(c, epoch)
		codec.Tags(c, codec.Tag{Present: *assignedMs != 0, Fields: func(c *codec.Codec) { codec.Int64(c, assignedMs) }})
	}
}

// MemberRecord returns the record of one member's part.
func (e *Engine[A, X]) MemberRecord(memberID string, part A) coordinator.Record {
	return coordinator.Record{Key: e.MemberTombstone(memberID).Key, Value: e.format.Encode(part)}
}

// MemberTombstone deletes one member's part.
func (e *Engine[A, X]) MemberTombstone(memberID string) coordinator.Record {
	return NamedKey(e.format.MemberKind, e.groupID, memberID).Tombstone()
}

// Tombstones returns the last records in the deletion of a group: those of its two
// epochs, with the group's own between them. The very last one deletes the group.
func (e *Engine[A, X]) Tombstones(own ...coordinator.Record) []coordinator.Record {
	records := append([]coordinator.Record{GroupKey(e.format.AssignmentEpochKind, e.groupID).Tombstone()}, own...)
	return append(records, GroupKey(e.format.MetadataKind, e.groupID).Tombstone())
}

// Apply makes a record of one of the format's three kinds take effect, live or in
// replay. A nil value is a tombstone. After compaction the records come in any
// order, so each only replaces what it names.
func (e *Engine[A, X]) Apply(key Key, value []byte) (err error) {
	switch key.Kind {
	case e.format.MetadataKind:
		if e.metadata = (Metadata[X]{Epoch: FirstEpoch, Extra: e.format.DefaultExtra}); value != nil {
			err = ReadValue(value, func(c *codec.Codec) { e.format.MetadataFields(c, &e.metadata) })
		}
	case e.format.AssignmentEpochKind:
		if e.assignmentEpoch, e.assignedMs = FirstEpoch, 0; value != nil {
			err = ReadValue(value, assignmentEpochFields(&e.assignmentEpoch, &e.assignedMs))
		}
	case e.format.MemberKind:
		if delete(e.parts, key.Name); value != nil {
			e.parts[key.Name], err = e.format.Decode(value)
		}
	}
	return err
}
