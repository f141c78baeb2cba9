package fetch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica"
)

// How a fetch session works (KIP-227).
//
// A client that reads a thousand partitions would list them all in every request, and get
// them all back, though few have news. With a session the broker remembers the list:
//
//   - A request with epoch 0 lists everything, and its response gives the session's id.
//   - Each later one has the next epoch, and lists only the partitions that are new or whose
//     position has moved, and those to forget. Its response has only the partitions with
//     records, an error, or offsets that the client has not been told.
//   - After a lost response or an eviction the id or epoch no longer fits. The request
//     fails as a whole, and the client begins again at 0. Epoch -1 asks for no session.
//
// Kafka saves the bytes, but still reads every partition for each request. Here a partition
// tells the sessions that watch it when it changes (Notify), which makes it active, and a
// request reads only the active ones. A partition stays active while it has more to give.

// session is the set of partitions that one client reads. A request without a
// session gets one too, for its own duration. Apart from notified and the
// cache's fields, a session belongs to the request that has checked it out.
type session struct {
	entries map[partitionKey]*cachedPartition
	// active holds the entries that the next response may have to mention. The
	// client already knows all there is to know about the others.
	active    []*cachedPartition
	lastOrder uint64

	mu       sync.Mutex         // guards notified, which appends add to from their own goroutines
	notified []*cachedPartition // each at most once, so no longer than entries
	wake     wait.Signal

	// Changing these needs the cache's mutex: for writing, or for reading together with mu.
	id           int32 // 0 unless cached
	nextEpoch    int32
	usesTopicIDs bool
	isFollower   bool
	checkedOut   bool
	evicted      bool
	lastUsed     time.Time
	countedSize  int
}

// partitionKey names a partition as the client does: by topic id or by name.
type partitionKey struct {
	topicID   protocol.UUID
	topic     string
	partition int32
}

// position is where, and how much, the client wants to read.
type position struct {
	offset             int64
	logStart           int64
	maxBytes           int32
	currentLeaderEpoch int32
	lastFetchedEpoch   int32
	follower           replica.FollowerState
}

// cachedPartition is one entry of a session.
type cachedPartition struct {
	key      partitionKey
	session  *session
	position position
	// order is its place among the reads. An entry that got data goes to the back, so that a busy
	// partition cannot use up the byte limit of every response.
	order     uint64
	watched   *replica.Partition
	isQueued  atomic.Bool // in session.notified
	isActive  bool        // in session.active
	isStale   bool        // changed since result was read
	forgotten bool

	result replica.ReadResult
	err    error
	// isCrowdedOut means that some bytes were allowed, but too few for the next batch.
	isCrowdedOut bool
	// What the client was last told; -1 before the first response.
	toldHighWatermark, toldLogStart int64
}

func newSession(partitions int) *session {
	return &session{entries: make(map[partitionKey]*cachedPartition, partitions), wake: wait.NewSignal()}
}

// update applies a request's additions, new positions and removals.
func (s *session) update(request *kmsg.FetchRequest) {
	for i := range request.Topics {
		topic := &request.Topics[i]
		for j := range topic.Partitions {
			partition := &topic.Partitions[j]
			e := s.entryFor(partitionKey{topicID: topic.TopicID, topic: topic.Topic, partition: partition.Partition})
			e.position = positionOf(partition)
			s.activate(e)
		}
	}
	for _, topic := range request.ForgottenTopics {
		for _, partition := range topic.Partitions {
			s.forget(partitionKey{topicID: topic.TopicID, topic: topic.Topic, partition: partition})
		}
	}
}

func positionOf(p *kmsg.FetchRequestTopicPartition) position {
	return position{
		offset:             p.FetchOffset,
		logStart:           p.LogStartOffset,
		maxBytes:           p.PartitionMaxBytes,
		currentLeaderEpoch: p.CurrentLeaderEpoch,
		lastFetchedEpoch:   p.LastFetchedEpoch,
		follower:           replica.FollowerStateOf(p),
	}
}

func (s *session) entryFor(key partitionKey) *cachedPartition {
	e := s.entries[key]
	if e == nil {
		e = &cachedPartition{key: key, session: s, toldHighWatermark: -1, toldLogStart: -1}
		s.sendToBack(e)
		s.entries[key] = e
	}
	return e
}

func (s *session) sendToBack(e *cachedPartition) {
	s.lastOrder++
	e.order = s.lastOrder
}

func (s *session) activate(e *cachedPartition) {
	e.isStale = true
	if !e.isActive {
		e.isActive = true
		s.active = append(s.active, e)
	}
}

func (s *session) forget(key partitionKey) {
	if e := s.entries[key]; e != nil {
		e.forgotten = true
		e.watch(nil)
		delete(s.entries, key)
	}
}

// collectNotified activates the entries whose partitions have changed.
func (s *session) collectNotified() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.notified {
		e.isQueued.Store(false) // before the read, so a later change queues it again
		s.activate(e)
	}
	clear(s.notified)
	s.notified = s.notified[:0]
}

func (s *session) close() {
	for _, e := range s.entries {
		e.watch(nil)
	}
}

// watch moves the entry's subscription to a partition, or ends it for nil.
func (e *cachedPartition) watch(partition *replica.Partition) {
	if e.watched == partition {
		return
	}
	if e.watched != nil {
		e.watched.Unwatch(e)
	}
	if e.watched = partition; partition != nil {
		partition.Watch(e)
	}
}

// Notify implements replica.Watcher.
func (e *cachedPartition) Notify() {
	if e.isQueued.Swap(true) {
		return
	}
	s := e.session
	s.mu.Lock()
	s.notified = append(s.notified, e)
	s.mu.Unlock()
	s.wake.Notify()
}
