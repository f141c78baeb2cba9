package meter

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
)

// MaxTopics is how many topics are counted apart. Later ones share one count.
const MaxTopics = 500

// Traffic counts the records that pass through a broker.
type Traffic struct {
	// Other counts for the topics beyond MaxTopics.
	Other Topic
	// ReplicatedBytes went to followers.
	ReplicatedBytes atomic.Uint64

	topics  atomic.Pointer[map[protocol.UUID]*Topic] // replaced, never changed
	mu      sync.Mutex                               // held to replace topics, and for deleted
	deleted Totals
}

// Topic counts what clients wrote to a topic and read from it.
type Topic struct {
	ProducedRecords, ProducedBytes, FetchedBytes atomic.Uint64
}

// Topics returns the topics that are counted apart. The map must not be changed.
func (t *Traffic) Topics() map[protocol.UUID]*Topic {
	if topics := t.topics.Load(); topics != nil {
		return *topics
	}
	return nil
}

// Topic returns where to count a topic's traffic.
func (t *Traffic) Topic(id protocol.UUID) *Topic {
	if topic := t.find(id); topic != nil {
		return topic
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if topic := t.find(id); topic != nil {
		return topic
	}
	topics := map[protocol.UUID]*Topic{id: {}}
	maps.Copy(topics, t.Topics())
	t.topics.Store(&topics)
	return topics[id]
}

// find returns nil for a topic that is still to be given its place.
func (t *Traffic) find(id protocol.UUID) *Topic {
	topics := t.Topics()
	if topic := topics[id]; topic != nil || len(topics) < MaxTopics {
		return topic
	}
	return &t.Other
}

// Retain frees the places of the topics that no longer exist.
func (t *Traffic) Retain(exists func(protocol.UUID) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := map[protocol.UUID]*Topic{}
	for id, topic := range t.Topics() {
		if exists(id) {
			kept[id] = topic
		} else {
			t.deleted.add(topic)
		}
	}
	t.topics.Store(&kept)
}
