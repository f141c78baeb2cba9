package group

import (
	"slices"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// statePartitions lists the partitions for which the share coordinator may hold a
// group's state. A partition is listed before its state is made and until that is
// deleted, so none is left behind. It is assigned only while it is initialized.
type statePartitions struct {
	initializing, initialized shareAssignment
	deleting                  shareAssignment // whole topics, without partitions
}

// changed returns a with some partitions added and others dropped. The topics
// that the image does not have are dropped too.
func (a shareAssignment) changed(
	image *metadata.Image, added []protocol.PartitionID, drop func(protocol.PartitionID) bool,
) shareAssignment {
	next := newShareAssignment(slices.DeleteFunc(append(a.ids(), added...), func(id protocol.PartitionID) bool {
		return image.TopicByID(id.Topic) == nil || drop != nil && drop(id)
	}))
	for at := range next {
		next[at].name = image.TopicByID(next[at].id).Name
	}
	return next
}

func (a shareAssignment) withoutTopics(drop func(protocol.UUID) bool) shareAssignment {
	return slices.DeleteFunc(slices.Clone(a), func(t sharedTopic) bool { return drop(t.id) })
}

func (a shareAssignment) hasTopic(id protocol.UUID) bool {
	_, found := a.search(id)
	return found
}

func idsOf(items []share.Item) []protocol.PartitionID {
	var ids []protocol.PartitionID
	for _, item := range items {
		if item.Err == nil {
			ids = append(ids, item.PartitionID)
		}
	}
	return ids
}

// uninitialized returns the partitions of topics that have no state yet, with their
// starts. A partition that is added to a topic in use is read from its beginning.
//
// Their state epoch is 0, so initializing them never replaces existing state.
func (g *shareGroup) uninitialized(image *metadata.Image, names []string) []share.Item {
	var items []share.Item
	for _, name := range names {
		topic := image.Topic(name)
		if topic == nil || len(g.partitions.initialized.of(topic.ID)) == len(topic.Partitions) {
			continue
		}
		start := share.NoStartOffset
		if g.partitions.initialized.hasTopic(topic.ID) {
			start = 0
		}
		for index := range int32(len(topic.Partitions)) {
			if id := (protocol.PartitionID{Topic: topic.ID, Partition: index}); !g.partitions.initialized.has(id) {
				items = append(items, share.Item{PartitionID: id, State: share.State{StartOffset: start}})
			}
		}
	}
	return items
}

// initializingRecords announce that the items' state is about to be made.
func (g *shareGroup) initializingRecords(image *metadata.Image, items []share.Item) []coordinator.Record {
	next := g.partitions
	next.initializing = next.initializing.changed(image, idsOf(items), next.initialized.has)
	next.deleting = next.deleting.withoutTopics(next.initializing.hasTopic)
	return g.partitionsRecords(next)
}

// initializedRecords mark the items that succeeded, unless they were deleted meanwhile.
func (g *shareGroup) initializedRecords(image *metadata.Image, items []share.Item) []coordinator.Record {
	next := g.partitions
	done := slices.DeleteFunc(idsOf(items), func(id protocol.PartitionID) bool { return !next.initializing.has(id) })
	if len(done) == 0 {
		return nil
	}
	next.initialized = next.initialized.changed(image, done, nil)
	next.initializing = next.initializing.changed(image, nil, next.initialized.has)
	return g.partitionsRecords(next)
}

func (g *shareGroup) partitionsRecords(next statePartitions) []coordinator.Record {
	if next.initializing.equal(g.partitions.initializing) && next.initialized.equal(g.partitions.initialized) &&
		next.deleting.equal(g.partitions.deleting) {
		return nil
	}
	return []coordinator.Record{g.partitionsRecord(next)}
}
