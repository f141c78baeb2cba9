package replica

import (
	"bytes"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

const (
	fetchVersion = 18
	// maxPartitionsPerFetch bounds each of a request's two lists, so that together
	// they fit in protocol.PeerListBytes. A session takes in the rest from later requests.
	maxPartitionsPerFetch = 750
)

// partitionFetchState is a fetcher's record of one partition.
type partitionFetchState struct {
	partition *Partition
	position  position // as the leader has it, or will with the next request
	stale     bool     // in fetchSession.stale
	unsent    bool     // in fetchSession.unsent

	throttled bool
	keptUp    bool // its last answer left it with all that was committed, so the leader waits for it
	syncErr   error
	failures  int
	resumeAt  instant
}

// fetchSession is the follower's half of an incremental fetch session: the
// partitions that the leader holds, and what it has yet to be told.
// Package fetch has the leader's half, and explains sessions.
type fetchSession struct {
	id    int32
	epoch int32 // 0 while the next request has to list every partition

	partitions map[protocol.PartitionID]*partitionFetchState
	stale      []*partitionFetchState // whose position may have changed
	unsent     []*partitionFetchState // whose position has changed, longest waiting first
	forgotten  map[protocol.PartitionID]struct{}

	request     kmsg.FetchRequest // reused, with the arrays behind it
	entries     []kmsg.FetchRequestTopicPartition
	dirIndex    int    // of its fetcher
	taggedIndex uint64 // the metadata index in the request's tags
}

func newFetchSession(dirIndex int) fetchSession {
	return fetchSession{
		dirIndex:   dirIndex,
		partitions: map[protocol.PartitionID]*partitionFetchState{},
		forgotten:  map[protocol.PartitionID]struct{}{},
		request:    kmsg.NewFetchRequest(),
	}
}

// hasWork reports whether there is a partition to fetch, or one to forget.
func (s *fetchSession) hasWork() bool {
	return len(s.partitions) > 0 || s.epoch > 0 && len(s.forgotten) > 0
}

// hasUnsent reports whether the last request left something for the next.
func (s *fetchSession) hasUnsent() bool { return len(s.unsent) > 0 || len(s.forgotten) > 0 }

func (s *fetchSession) markStale(entry *partitionFetchState) {
	if !entry.stale {
		entry.stale = true
		s.stale = append(s.stale, entry)
	}
}

// takeStale's result is valid until the next markStale.
func (s *fetchSession) takeStale() []*partitionFetchState {
	taken := s.stale
	for _, entry := range taken {
		entry.stale = false
	}
	s.stale = s.stale[:0]
	return taken
}

func (s *fetchSession) put(entry *partitionFetchState, at position) {
	id := entry.partition.id
	if s.partitions[id] == entry && entry.position == at {
		return
	}
	s.partitions[id], entry.position = entry, at
	delete(s.forgotten, id)
	s.markUnsent(entry)
}

func (s *fetchSession) markUnsent(entry *partitionFetchState) {
	if !entry.unsent {
		entry.unsent = true
		s.unsent = append(s.unsent, entry)
	}
}

func (s *fetchSession) remove(id protocol.PartitionID) {
	if s.partitions[id] != nil {
		delete(s.partitions, id)
		s.forgotten[id] = struct{}{}
	}
}

// restart makes the next request a full one. It keeps the id, so that the leader
// drops the session being replaced.
func (s *fetchSession) restart() { s.epoch = 0 }

// answered advances the session. A leader that keeps no session answers with id 0.
func (s *fetchSession) answered(id int32) {
	s.id = id
	switch {
	case id == 0:
		s.epoch = 0
	case s.epoch == math.MaxInt32:
		s.epoch = 1
	default:
		s.epoch++
	}
}

// nextRequest returns a request with what the leader does not know yet, or as
// much of it as fits. It is valid until the next call.
func (s *fetchSession) nextRequest(partitionMaxBytes int32, metadataIndex uint64) *kmsg.FetchRequest {
	if s.epoch == 0 {
		clear(s.forgotten)
		for _, entry := range s.partitions {
			s.markUnsent(entry)
		}
	}
	if s.taggedIndex != metadataIndex {
		s.taggedIndex = metadataIndex
		writeFetcherTags(&s.request.UnknownTags, s.dirIndex, metadataIndex)
	}
	s.request.Version, s.request.SessionID, s.request.SessionEpoch = fetchVersion, s.id, s.epoch
	s.request.Topics = s.appendUnsent(s.request.Topics[:0], partitionMaxBytes)
	s.request.ForgottenTopics = s.takeForgotten()
	return &s.request
}

func (s *fetchSession) appendUnsent(topics []kmsg.FetchRequestTopic, partitionMaxBytes int32) []kmsg.FetchRequestTopic {
	taken := s.unsent[:min(len(s.unsent), maxPartitionsPerFetch)]
	slices.SortFunc(taken, func(a, b *partitionFetchState) int {
		return bytes.Compare(a.partition.id.Topic[:], b.partition.id.Topic[:])
	})
	s.entries = slices.Grow(s.entries[:0], len(taken))
	for _, entry := range taken {
		entry.unsent = false
		id := entry.partition.id
		if s.partitions[id] != entry {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].TopicID != id.Topic {
			topics = append(topics, kmsg.FetchRequestTopic{TopicID: id.Topic})
		}
		s.entries = append(s.entries, entry.position.encode(id.Partition, partitionMaxBytes))
		topic := &topics[len(topics)-1]
		topic.Partitions = s.entries[len(s.entries)-len(topic.Partitions)-1:]
	}
	s.unsent = slices.Delete(s.unsent, 0, len(taken))
	return topics
}

func (s *fetchSession) takeForgotten() (topics []kmsg.FetchRequestForgottenTopic) {
	if len(s.forgotten) == 0 {
		return nil
	}
	byTopic := map[protocol.UUID][]int32{}
	room := maxPartitionsPerFetch
	for id := range s.forgotten {
		byTopic[id.Topic] = append(byTopic[id.Topic], id.Partition)
		delete(s.forgotten, id)
		if room--; room == 0 {
			break
		}
	}
	for topic, partitions := range byTopic {
		topics = append(topics, kmsg.FetchRequestForgottenTopic{TopicID: topic, Partitions: partitions})
	}
	if len(s.forgotten) == 0 {
		s.forgotten = map[protocol.PartitionID]struct{}{} // a map keeps its largest size
	}
	return topics
}

func (at position) encode(partition, maxBytes int32) kmsg.FetchRequestTopicPartition {
	entry := kmsg.NewFetchRequestTopicPartition()
	entry.Partition, entry.PartitionMaxBytes = partition, maxBytes
	entry.CurrentLeaderEpoch, entry.LastFetchedEpoch = at.leaderEpoch, at.lastRecordEpoch
	entry.LogStartOffset, entry.FetchOffset, entry.HighWatermark = at.start, at.end, at.HighWatermark
	writeTag(&entry.UnknownTags, tagCleanedOffset, at.CleanedOffset)
	writeTag(&entry.UnknownTags, tagRemovalLimit, at.RemovalLimit)
	if at.Unwritable {
		writeTag(&entry.UnknownTags, tagUnwritable, 1)
	}
	return entry
}
