package fetch

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	openingEpoch = 0  // asks for a new session
	closingEpoch = -1 // asks for no session

	// abandonedAfter is how long a session must be unused before the next new one
	// ends it. Until then it keeps its partitions in memory, even deleted ones.
	abandonedAfter = 2 * time.Minute
	// maxCachedPartitions bounds the entries of all sessions together.
	maxCachedPartitions = 1 << 20
)

// sessionCache keeps sessions between requests. Sessions are not tied to a
// connection, so they stay until their client closes or abandons them.
type sessionCache struct {
	maxSessions int

	// mu guards the rest. A fetch that leaves its session's size alone only reads under it.
	mu         sync.RWMutex
	byID       map[int32]*session
	partitions int
}

func newSessionCache(maxSessions int) sessionCache {
	return sessionCache{maxSessions: maxSessions, byID: map[int32]*session{}}
}

func isIncremental(request *kmsg.FetchRequest) bool {
	epoch := request.SessionEpoch
	return request.Version >= sessionsVersion && epoch != openingEpoch && epoch != closingEpoch
}

// checkOut returns the request's session, brought up to date, for the caller's
// sole use until checkIn.
func (c *sessionCache) checkOut(request *kmsg.FetchRequest) (*session, error) {
	if isIncremental(request) {
		return c.resume(request)
	}
	s := newSession(len(request.Topics))
	s.update(&kmsg.FetchRequest{Topics: request.Topics})
	s.checkedOut, s.evicted = true, true
	if request.Version < sessionsVersion || request.SessionID == 0 && request.SessionEpoch == closingEpoch {
		return s, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if replaced := c.byID[request.SessionID]; replaced != nil {
		c.evictLocked(replaced)
	}
	if request.SessionEpoch == openingEpoch {
		s.usesTopicIDs, s.isFollower = request.Version >= topicIDsVersion, ReplicaID(request) >= 0
		c.admitLocked(s)
	}
	return s, nil
}

func (c *sessionCache) resume(request *kmsg.FetchRequest) (*session, error) {
	s, err := c.checkOutCached(request)
	if err != nil {
		return nil, err
	}
	if s.update(request); len(s.entries) == s.countedSize && s.countedSize > 0 {
		return s, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.evicted {
		c.partitions += len(s.entries) - s.countedSize
		s.countedSize = len(s.entries)
	}
	if len(s.entries) == 0 {
		c.evictLocked(s)
		s.id = 0
	} else if c.partitions > maxCachedPartitions {
		c.evictLocked(s) // this response is still right; the next request starts over
	}
	return s, nil
}

func (c *sessionCache) checkOutCached(request *kmsg.FetchRequest) (*session, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.byID[request.SessionID]
	if s == nil {
		return nil, kerr.FetchSessionIDNotFound
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.nextEpoch != request.SessionEpoch || s.checkedOut:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.usesTopicIDs != (request.Version >= topicIDsVersion):
		return nil, kerr.FetchSessionTopicIDError
	}
	s.checkedOut = true
	s.nextEpoch = s.nextEpoch%math.MaxInt32 + 1
	return s, nil
}

func (c *sessionCache) checkIn(s *session) {
	c.mu.RLock()
	s.mu.Lock()
	s.checkedOut, s.lastUsed = false, time.Now()
	evicted := s.evicted
	s.mu.Unlock()
	c.mu.RUnlock()
	if evicted {
		s.close()
	}
}

// admitLocked caches a new session if there is room for it, or room can be made.
func (c *sessionCache) admitLocked(s *session) {
	abandonedBefore := time.Now().Add(-abandonedAfter)
	for _, other := range c.byID {
		if !other.checkedOut && other.lastUsed.Before(abandonedBefore) {
			c.evictLocked(other)
		}
	}
	for len(c.byID) >= c.maxSessions || c.partitions+len(s.entries) > maxCachedPartitions {
		victim := c.victimForLocked(s)
		if victim == nil {
			return
		}
		c.evictLocked(victim)
	}
	for s.id == 0 || c.byID[s.id] != nil {
		s.id = rand.Int32()
	}
	s.nextEpoch, s.evicted, s.countedSize, s.lastUsed = 1, false, len(s.entries), time.Now()
	c.byID[s.id] = s
	c.partitions += s.countedSize
}

// victimForLocked picks the longest unused session that may make way: one that has long
// been waiting, or a consumer's for a follower, since replication matters most.
func (c *sessionCache) victimForLocked(newcomer *session) *session {
	var victim *session
	abandonedBefore := time.Now().Add(-abandonedAfter)
	for _, s := range c.byID {
		mayGo := s.lastUsed.Before(abandonedBefore) || newcomer.isFollower && !s.isFollower
		if mayGo && (victim == nil || s.lastUsed.Before(victim.lastUsed)) {
			victim = s
		}
	}
	return victim
}

// evictLocked removes a session. One that is checked out is closed at checkIn.
func (c *sessionCache) evictLocked(s *session) {
	if s.evicted {
		return
	}
	s.evicted = true
	delete(c.byID, s.id)
	c.partitions -= s.countedSize
	if !s.checkedOut {
		s.close()
	}
}
