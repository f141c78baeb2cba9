package replica

import (
	"maps"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// partitionTable is where requests find a broker's replicas.
type partitionTable struct {
	// mu guards both maps and each topic's partitions. Topics and partitions change only
	// in the Manager's turn, so whoever has that may read them without mu.
	mu      sync.RWMutex
	topics  map[protocol.UUID]*hostedTopic
	offline map[protocol.PartitionID]struct{}
}

// hostedTopic is a topic of which this broker has at least one replica.
type hostedTopic struct {
	settings   *topicSettings // guarded by the Manager's turn
	partitions []*Partition   // by index; nil where there is no replica here
}

func (t *hostedTopic) partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[index]
}

func (t *partitionTable) get(id protocol.PartitionID) (p *Partition, isOffline bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, isOffline = t.offline[id]
	return t.topics[id.Topic].partition(id.Partition), isOffline
}

// all holds mu during the loop, whose body must take no partition's lock.
func (t *partitionTable) all(yield func(*Partition) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, topic := range t.topics {
		for _, p := range topic.partitions {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}

// addTopic returns the topic's entry, with room for all its partitions.
func (t *partitionTable) addTopic(topic *metadata.Topic) *hostedTopic {
	t.mu.Lock()
	defer t.mu.Unlock()
	hosted := t.topics[topic.ID]
	if hosted == nil {
		hosted = &hostedTopic{}
		t.topics[topic.ID] = hosted
	}
	added := max(0, len(topic.Partitions)-len(hosted.partitions))
	hosted.partitions = append(hosted.partitions, make([]*Partition, added)...)
	return hosted
}

func (t *partitionTable) removeTopic(id protocol.UUID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.topics, id)
}

func (t *partitionTable) put(p *Partition) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topics[p.id.Topic].partitions[p.id.Partition] = p
}

func (t *partitionTable) remove(id protocol.PartitionID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topics[id.Topic].partitions[id.Partition] = nil
	delete(t.offline, id)
}

func (t *partitionTable) setOffline(id protocol.PartitionID, isOffline bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isOffline {
		t.offline[id] = struct{}{}
	} else {
		delete(t.offline, id)
	}
}

func (t *partitionTable) offlineIDs() []protocol.PartitionID {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(t.offline), metadata.ComparePartitionIDs)
}
