package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

// A follower cannot add a partition to a fetch that is in flight. So that a new
// partition does not wait out a long poll, the leader ends the poll: each fetch
// says which metadata its sender has acted on, and a leader that has since
// given the sender something new to fetch does not keep it waiting.

// assignments remembers when each follower last got a partition to fetch from
// this broker.
type assignments struct {
	mu        sync.Mutex
	followers map[int32]*assignment
}

type assignment struct {
	index uint64
	at    instant
	next  chan struct{} // closed at the follower's next assignment or fetch
}

// FollowerWait returns how long a follower's fetch may wait for records, and a
// channel that closes if it must be answered sooner.
//
// A follower has one fetch in flight, so this ends the wait of any earlier one,
// on a connection that it has given up. Two that reported different positions
// would wake each other without end.
func (m *Manager) FollowerWait(follower int32, request *kmsg.FetchRequest) (time.Duration, <-chan struct{}) {
	wait := time.Duration(request.MaxWaitMillis) * time.Millisecond
	knownIndex := uint64(readTag(&request.UnknownTags, tagMetadataIndex))
	m.assignments.mu.Lock()
	defer m.assignments.mu.Unlock()
	last := m.assignments.followers[follower]
	if last == nil || knownIndex == 0 {
		return wait, nil
	}
	if knownIndex < last.index {
		// The longer its metadata has lagged, the less often it is asked to look.
		wait = min(wait, max(firstBackoff, (m.now()-last.at)/4))
	}
	close(last.next)
	last.next = make(chan struct{})
	return wait, last.next
}

// announceAssignments ends the polls of followers that have a new partition or
// a new leader epoch to fetch, or whose next fetch may admit them to an ISR.
func (m *Manager) announceAssignments(transitions []transition, change metadata.Change) {
	a := &m.assignments
	a.mu.Lock()
	defer a.mu.Unlock()
	if change.Brokers {
		a.keepRegistered(change.New)
		for _, broker := range change.New.Brokers() {
			if broker.IsActive() && !change.Old.Broker(broker.ID).IsActive() {
				a.followers[broker.ID].renew(change.New.Index(), m.now())
			}
		}
	}
	for _, t := range transitions {
		if t.state.Leader != m.options.NodeID {
			continue
		}
		before := change.Old.Partition(t.partition.id)
		for _, id := range t.state.Replicas {
			isKnown := before != nil && before.LeaderEpoch == t.state.LeaderEpoch && slices.Contains(before.Replicas, id)
			if last := a.followers[id]; !isKnown && last != nil {
				last.renew(change.New.Index(), m.now())
			}
		}
	}
}

func (a *assignment) renew(index uint64, now instant) {
	if a.index != index {
		close(a.next)
		*a = assignment{index: index, at: now, next: make(chan struct{})}
	}
}

// keepRegistered leaves one entry for each registered broker.
func (a *assignments) keepRegistered(image *metadata.Image) {
	followers := make(map[int32]*assignment, len(image.Brokers()))
	for _, broker := range image.Brokers() {
		if followers[broker.ID] = a.followers[broker.ID]; followers[broker.ID] == nil {
			followers[broker.ID] = &assignment{next: make(chan struct{})}
		}
	}
	a.followers = followers
}
