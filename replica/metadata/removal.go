package metadata

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// That an image lacks a replica is no proof that it was removed, since the image may
// be older than the replica. So an image remembers its latest removals, and a broker
// deletes files only for one of those. Below Level2, snapshots leave them out.

// rememberedRemovals is how many are always kept. Up to twice as many may be.
const rememberedRemovals = 20_000

// Removal is a deleted topic, or one replica that was reassigned away.
type Removal struct {
	ID     protocol.PartitionID
	Broker int32
}

const wholeTopic = -1

func topicRemoval(id protocol.UUID) Removal {
	return Removal{protocol.PartitionID{Topic: id, Partition: wholeTopic}, wholeTopic}
}

// IsTopic reports whether a whole topic was deleted.
func (r Removal) IsTopic() bool { return r == topicRemoval(r.ID.Topic) }

// removalList is immutable, newest first. Nil is empty.
type removalList struct {
	Removal
	length  int32
	index   uint64 // of the entry or snapshot that brought it
	earlier *removalList
}

func (l *removalList) with(r Removal, index uint64) *removalList {
	next := &removalList{Removal: r, length: 1, index: index, earlier: l}
	if l != nil {
		next.length += l.length
	}
	return next
}

func (l *removalList) oldestFirst() (all []*removalList) {
	for ; l != nil; l = l.earlier {
		all = append(all, l)
	}
	slices.Reverse(all)
	return all
}

// trimmed comes before an entry is applied, so that none of that entry's own is dropped.
func (l *removalList) trimmed() *removalList {
	if l == nil || l.length <= 2*rememberedRemovals {
		return l
	}
	var kept *removalList
	for _, r := range l.oldestFirst()[l.length-rememberedRemovals:] {
		kept = kept.with(r.Removal, r.index)
	}
	return kept
}

// Removals is a set of removals.
type Removals map[Removal]bool

// RemovedAfter returns the remembered removals that came after an index, and perhaps others.
func (m *Image) RemovedAfter(index uint64) Removals {
	removals := Removals{}
	for l := m.removals; l != nil && l.index > index; l = l.earlier {
		removals[l.Removal] = true
	}
	return removals
}

// Covers reports whether a broker's replica was removed, by itself or with its topic.
func (r Removals) Covers(id protocol.PartitionID, brokerID int32) bool {
	return r[topicRemoval(id.Topic)] || r[Removal{id, brokerID}]
}

// RemovalsRecord carries the remembered removals in a snapshot, oldest first.
type RemovalsRecord struct{ Removals []Removal }

func (*RemovalsRecord) kind() kind { return kindRemovals }

func (r *RemovalsRecord) fields(c *codec.Codec, _ int16) {
	codec.List(c, &r.Removals, func(c *codec.Codec, removal *Removal) {
		codec.PartitionID(c, &removal.ID)
		codec.Int32(c, &removal.Broker)
	})
}

func (r *RemovalsRecord) apply(d *draft) error {
	for _, removal := range r.Removals {
		d.remember(removal)
	}
	return nil
}

func (d *draft) remember(r Removal) { d.removals = d.removals.with(r, d.index) }

func (m *Image) appendRemovalsRecord(records []Record) []Record {
	if m.removals == nil || m.level < Level2 {
		return records
	}
	record := new(RemovalsRecord)
	for _, r := range m.removals.oldestFirst() {
		record.Removals = append(record.Removals, r.Removal)
	}
	return append(records, record)
}
