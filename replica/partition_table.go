package replica

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// partitionTable is where requests find a broker's replicas, without a lock.
// Topics and partitions change only in the Manager's turn.
type partitionTable struct {
	topics sync.Map // of *hostedTopic by protocol.UUID

	// hasOffline spares requests the lock while all replicas are in service.
	hasOffline atomic.Bool
	mu         sync.Mutex // guards offline
	offline    map[protocol.PartitionID]struct{}
}

// hostedTopic is a topic of which this broker has at least one replica.
type hostedTopic struct {
	settings *topicSettings // guarded by the Manager's turn
	// partitions is by index, and nil where there is no replica here. It is replaced to grow.
	partitions atomic.Pointer[[]atomic.Pointer[Partition]]
}

func (t *hostedTopic) slots() []atomic.Pointer[Partition] {
	if t == nil {
		return nil
	}
	return *t.partitions.Load()
}

func (t *hostedTopic) partition(index int32) *Partition {
	if slots := t.slots(); index >= 0 && int(index) < len(slots) {
		return slots[index].Load()
	}
	return nil
}

func (t *hostedTopic) all(yield func(*Partition) bool) {
	slots := t.slots()
	for i := range slots {
		if p := slots[i].Load(); p != nil && !yield(p) {
			return
		}
	}
}

// topic returns nil unless the topic is hosted.
func (t *partitionTable) topic(id protocol.UUID) *hostedTopic {
	found, _ := t.topics.Load(id)
	hosted, _ := found.(*hostedTopic)
	return hosted
}

func (t *partitionTable) get(id protocol.PartitionID) (p *Partition, isOffline bool) {
	if t.hasOffline.Load() {
		t.mu.Lock()
		defer t.mu.Unlock()
		_, isOffline = t.offline[id]
	}
	return t.topic(id.Topic).partition(id.Partition), isOffline
}

func (t *partitionTable) topicIDs(yield func(protocol.UUID) bool) {
	t.topics.Range(func(id, _ any) bool { return yield(id.(protocol.UUID)) })
}

func (t *partitionTable) all(yield func(*Partition) bool) {
	for _, topic := range t.topics.Range {
		for p := range topic.(*hostedTopic).all {
			if !yield(p) {
				return
			}
		}
	}
}

// addTopic returns the topic's entry, with room for all its partitions.
func (t *partitionTable) addTopic(topic *metadata.Topic) *hostedTopic {
	hosted := t.topic(topic.ID)
	if len(hosted.slots()) >= len(topic.Partitions) {
		return hosted
	}
	grown := make([]atomic.Pointer[Partition], len(topic.Partitions))
	for p := range hosted.all {
		grown[p.id.Partition].Store(p)
	}
	if hosted == nil {
		hosted = new(hostedTopic)
		defer t.topics.Store(topic.ID, hosted)
	}
	hosted.partitions.Store(&grown)
	return hosted
}

func (t *partitionTable) removeTopic(id protocol.UUID) { t.topics.Delete(id) }

func (t *partitionTable) put(p *Partition) { t.topic(p.id.Topic).slots()[p.id.Partition].Store(p) }

func (t *partitionTable) remove(id protocol.PartitionID) {
	t.topic(id.Topic).slots()[id.Partition].Store(nil)
	t.setOffline(id, false)
}

func (t *partitionTable) setOffline(id protocol.PartitionID, isOffline bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isOffline {
		t.offline[id] = struct{}{}
	} else {
		delete(t.offline, id)
	}
	t.hasOffline.Store(len(t.offline) > 0)
}

func (t *partitionTable) offlineIDs() []protocol.PartitionID {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Keys(t.offline), metadata.ComparePartitionIDs)
}
