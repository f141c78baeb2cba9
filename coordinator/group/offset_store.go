package group

import (
	"iter"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// storedOffset is one partition's committed position.
type storedOffset struct {
	offset      int64
	leaderEpoch int32
	metadata    string
	topicID     protocol.UUID // zero in records of old versions
	commitMs    int64
	expiryMs    int64 // noExpiry unless the client chose a retention
	logOffset   int64 // of its record: the later of two records wins
}

// isOrphaned reports whether the topic that the offset was committed for is gone.
func (o storedOffset) isOrphaned(image *metadata.Image, topicName string) bool {
	topic := image.Topic(topicName)
	return topic == nil || !o.topicID.IsZero() && o.topicID != topic.ID
}

type offsetTable map[protocol.TopicPartition]storedOffset

// groupOffsets holds at least one offset.
type groupOffsets struct {
	committed offsetTable
	pending   map[int64]offsetTable // of open transactions, by producer id
	// pendingCounts says how many of those have each partition.
	pendingCounts map[protocol.TopicPartition]int
}

// isPending reports whether an open transaction has an offset for tp.
func (o *groupOffsets) isPending(tp protocol.TopicPartition) bool { return o.pendingCounts[tp] > 0 }

// all yields the committed offsets and then the pending ones.
func (o *groupOffsets) all() iter.Seq2[protocol.TopicPartition, storedOffset] {
	return func(yield func(protocol.TopicPartition, storedOffset) bool) {
		tables := []offsetTable{o.committed}
		for _, table := range o.pending {
			tables = append(tables, table)
		}
		for _, table := range tables {
			for tp, stored := range table {
				if !yield(tp, stored) {
					return
				}
			}
		}
	}
}

// offsetStore holds a shard's offsets. The zero value is empty.
type offsetStore struct {
	groups         map[string]*groupOffsets
	committedCount int
	// transactions lists, by producer id, the groups that may have pending offsets.
	transactions map[int64]map[string]bool
}

// of returns a group's offsets for reading.
func (s *offsetStore) of(groupID string) *groupOffsets {
	if offsets := s.groups[groupID]; offsets != nil {
		return offsets
	}
	return &groupOffsets{}
}

func (s *offsetStore) put(groupID string, tp protocol.TopicPartition, stored storedOffset, producerID int64) {
	offsets := s.groups[groupID]
	if offsets == nil {
		offsets = &groupOffsets{committed: offsetTable{}}
		setIn(&s.groups, groupID, offsets)
	}
	if producerID == coordinator.NoProducer {
		s.commit(offsets, tp, stored)
		return
	}
	if offsets.pending[producerID] == nil {
		setIn(&offsets.pending, producerID, offsetTable{})
	}
	if _, replaces := offsets.pending[producerID][tp]; !replaces {
		setIn(&offsets.pendingCounts, tp, offsets.pendingCounts[tp]+1)
	}
	offsets.pending[producerID][tp] = stored
	if s.transactions[producerID] == nil {
		setIn(&s.transactions, producerID, map[string]bool{})
	}
	s.transactions[producerID][groupID] = true
}

func (s *offsetStore) commit(offsets *groupOffsets, tp protocol.TopicPartition, stored storedOffset) {
	before := len(offsets.committed)
	offsets.committed[tp] = stored
	s.committedCount += len(offsets.committed) - before
}

// remove deletes pending offsets too: compaction would drop their records in
// favour of the tombstone.
func (s *offsetStore) remove(groupID string, tp protocol.TopicPartition) {
	offsets := s.of(groupID)
	before := len(offsets.committed)
	delete(offsets.committed, tp)
	s.committedCount += len(offsets.committed) - before
	if offsets.isPending(tp) {
		delete(offsets.pendingCounts, tp)
		for producerID, table := range offsets.pending {
			if delete(table, tp); len(table) == 0 {
				delete(offsets.pending, producerID)
			}
		}
	}
	s.prune(groupID)
}

func (s *offsetStore) complete(producerID int64, commit bool) {
	for groupID := range s.transactions[producerID] {
		offsets := s.of(groupID)
		for tp, stored := range offsets.pending[producerID] {
			count(offsets.pendingCounts, tp, -1)
			if current, ok := offsets.committed[tp]; commit && (!ok || current.logOffset < stored.logOffset) {
				s.commit(offsets, tp, stored)
			}
		}
		delete(offsets.pending, producerID)
		s.prune(groupID)
	}
	delete(s.transactions, producerID)
}

func (s *offsetStore) prune(groupID string) {
	if offsets := s.of(groupID); len(offsets.committed)+len(offsets.pending) == 0 {
		delete(s.groups, groupID)
	}
}

// tombstones returns the records that delete a group's offsets in each
// partition for which isDeleted holds of all it has, committed or pending.
func (s *offsetStore) tombstones(
	groupID string, isDeleted func(protocol.TopicPartition, storedOffset) bool,
) []coordinator.Record {
	offsets := s.of(groupID)
	var deleted map[protocol.TopicPartition]bool
	for tp, stored := range offsets.all() {
		if isDeleted(tp, stored) {
			setIn(&deleted, tp, true)
		}
	}
	if deleted == nil {
		return nil
	}
	for tp, stored := range offsets.all() {
		if !isDeleted(tp, stored) {
			delete(deleted, tp)
		}
	}
	records := make([]coordinator.Record, 0, len(deleted))
	for tp := range deleted {
		records = append(records, coordinator.Record{Key: offsetKey(groupID, tp)})
	}
	return records
}

// setIn stores a value in a map that is made on first use.
func setIn[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
