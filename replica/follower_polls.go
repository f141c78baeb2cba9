package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

// maxFollowerDirs bounds the fetchers of one follower whose polls can be ended early.
const maxFollowerDirs = 1024

// followerPolls lets a leader end its followers' long polls.
//
// A follower cannot add a partition to a fetch that is in flight. So that a new
// partition does not wait out a long poll, the leader ends the poll: each fetch
// says which metadata its sender has acted on, and a leader that has since
// given the sender something new to fetch does not keep it waiting.
type followerPolls struct {
	mu        sync.Mutex // guards followers and their fields
	followers map[int32]*followerPoll
}

// followerPoll is when a follower last got something new to fetch from this broker.
type followerPoll struct {
	metadataIndex uint64
	at            instant
	// inFlight has a channel for each of its log directories, to close at the next news or fetch.
	inFlight map[uint64]chan struct{}
}

// FollowerWait returns how long a follower's fetch may wait for records, and a
// channel that closes if it must be answered sooner.
func (m *Manager) FollowerWait(follower int32, request *kmsg.FetchRequest) (time.Duration, <-chan struct{}) {
	return m.followerPolls.begin(follower, request, m.now())
}

// begin also ends the wait of the same fetcher's earlier request, on a connection that it
// has given up. Two that reported different positions would wake each other without end.
func (fp *followerPolls) begin(id int32, request *kmsg.FetchRequest, now instant) (time.Duration, <-chan struct{}) {
	maxWait := time.Duration(request.MaxWaitMillis) * time.Millisecond
	dirIndex, knownIndex := readFetcherTags(&request.UnknownTags)
	fp.mu.Lock()
	defer fp.mu.Unlock()
	poll := fp.followers[id]
	if poll == nil || knownIndex == 0 || dirIndex >= maxFollowerDirs {
		return maxWait, nil
	}
	if knownIndex < poll.metadataIndex {
		// The longer its metadata has lagged, the less often it is asked to look.
		maxWait = min(maxWait, max(firstBackoff, (now-poll.at)/4))
	}
	if earlier := poll.inFlight[dirIndex]; earlier != nil {
		close(earlier)
	}
	ended := make(chan struct{})
	poll.inFlight[dirIndex] = ended
	return maxWait, ended
}

// imageChanged ends the polls of followers that have a new partition or a new leader
// epoch to fetch from the leader, or whose next fetch may admit them to an ISR.
func (fp *followerPolls) imageChanged(change metadata.Change, transitions []transition, leader int32, now instant) {
	fp.mu.Lock()
	defer fp.mu.Unlock()
	if change.Brokers {
		fp.keepRegisteredLocked(change.New)
		for _, broker := range change.New.Brokers() {
			if broker.IsActive() && !change.Old.Broker(broker.ID).IsActive() {
				fp.followers[broker.ID].end(change.New.Index(), now)
			}
		}
	}
	for _, t := range transitions {
		if t.state.Leader != leader {
			continue
		}
		before := change.Old.Partition(t.partition.id)
		isSameEpoch := before != nil && before.LeaderEpoch == t.state.LeaderEpoch
		for _, id := range t.state.Replicas {
			if poll := fp.followers[id]; poll != nil && (!isSameEpoch || !slices.Contains(before.Replicas, id)) {
				poll.end(change.New.Index(), now)
			}
		}
	}
}

func (p *followerPoll) end(metadataIndex uint64, now instant) {
	if p.metadataIndex == metadataIndex {
		return
	}
	p.metadataIndex, p.at = metadataIndex, now
	for _, ended := range p.inFlight {
		close(ended)
	}
	clear(p.inFlight)
}

// keepRegisteredLocked leaves one entry for each registered broker.
func (fp *followerPolls) keepRegisteredLocked(image *metadata.Image) {
	followers := make(map[int32]*followerPoll, len(image.Brokers()))
	for _, broker := range image.Brokers() {
		if followers[broker.ID] = fp.followers[broker.ID]; followers[broker.ID] == nil {
			followers[broker.ID] = &followerPoll{inFlight: map[uint64]chan struct{}{}}
		}
	}
	fp.followers = followers
}
