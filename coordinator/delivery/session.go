package delivery

import (
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// The session epochs by which a request opens or closes its session.
const (
	initialEpoch int32 = 0
	finalEpoch   int32 = -1
)

const (
	maxMemberIDBytes = 36
	// maxUnknownPartitions is how many more partitions a session may name than
	// the cluster has.
	maxUnknownPartitions = 10_000
)

// session is one member's share session: the partitions that it fetches from this
// broker, which its requests then need not repeat. It is guarded by Service.mu.
type session struct {
	epoch      int32                  // that the next request must carry
	partitions []protocol.PartitionID // replaced, never modified
	// unreported has a key for each partition. It is true for those that the next
	// response must mention even without records: new ones, and those whose last
	// answer was an error.
	unreported map[protocol.PartitionID]bool
	unwatch    func() bool // stops watching the connection
}

type memberKey struct{ group, member string }

func checkMember(groupID, memberID *string) (memberKey, error) {
	switch {
	case groupID == nil:
		return memberKey{}, protocol.Errorf(kerr.InvalidRequest, "the request has no group id")
	case memberID == nil || *memberID == "" || len(*memberID) > maxMemberIDBytes:
		return memberKey{}, protocol.Errorf(kerr.InvalidRequest, "a member id takes 1 to %d bytes", maxMemberIDBytes)
	}
	return memberKey{*groupID, *memberID}, nil
}

// session returns nil if there is none. The caller holds s.mu.
func (s *Service) session(key memberKey) *session {
	if g := s.groups[key.group]; g != nil {
		return g.sessions[key.member]
	}
	return nil
}

// SessionPartitions returns the partitions that a request reads because its session has them.
func (s *Service) SessionPartitions(request *kmsg.ShareFetchRequest) []protocol.PartitionID {
	key, err := checkMember(request.GroupID, request.MemberID)
	if err != nil || request.ShareSessionEpoch <= initialEpoch || request.IsRenewAck {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.session(key); found != nil {
		return found.partitions
	}
	return nil
}

// openSession replaces any earlier session of the member, which keeps its locks.
func (s *Service) openSession(connection context.Context, key memberKey) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.session(key); earlier != nil {
		earlier.unwatch()
		s.sessionCount--
	} else if s.sessionCount >= s.options.MaxSessions {
		return nil, protocol.Errorf(kerr.ShareSessionLimitReached,
			"this broker has %d share sessions, which is group.share.max.share.sessions", s.sessionCount)
	}
	g := s.groups[key.group]
	if g == nil {
		g = &group{sessions: map[string]*session{}, partitions: map[protocol.PartitionID]*sharePartition{}}
		s.groups[key.group] = g
	}
	// A session that outlived its membership may have kept partitions loaded
	// while their offsets were altered. A write finds that out.
	for _, p := range g.partitions {
		p.revalidate()
	}
	opened := &session{epoch: initialEpoch + 1, unreported: map[protocol.PartitionID]bool{}}
	opened.unwatch = context.AfterFunc(connection, func() { s.closeSession(key, opened) })
	g.sessions[key.member] = opened
	s.sessionCount++
	return opened, nil
}

// continueSession checks a request's place in its session.
func (s *Service) continueSession(key memberKey, epoch int32) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.session(key)
	switch {
	case found == nil:
		return nil, errNoSession(key)
	case epoch == finalEpoch:
	case epoch != found.epoch:
		return nil, protocol.Errorf(kerr.InvalidShareSessionEpoch,
			"the session expects epoch %d, not %d", found.epoch, epoch)
	default:
		found.epoch = epoch%math.MaxInt32 + 1
	}
	return found, nil
}

// closeSession releases the member's records, unless a newer session has taken over.
func (s *Service) closeSession(key memberKey, closing *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session(key) != closing {
		return
	}
	closing.unwatch()
	g := s.groups[key.group]
	delete(g.sessions, key.member)
	s.sessionCount--

	settings := s.options.Settings(key.group)
	var writes []*stateWrite
	for _, p := range g.partitions {
		writes = append(writes, p.releaseMember(key.member, &settings))
	}
	if len(g.sessions) == 0 {
		s.unloadWhenStored(key.group, g, writes)
	}
}

// changePartitions returns the session's partitions after a request's changes.
func (s *Service) changePartitions(
	changing *session, added, forgotten []protocol.PartitionID,
) ([]protocol.PartitionID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNew := func(id protocol.PartitionID) bool { _, known := changing.unreported[id]; return !known }
	if len(forgotten) == 0 && !slices.ContainsFunc(added, isNew) {
		return changing.partitions, nil
	}
	limit := s.options.Image().PartitionCount() + maxUnknownPartitions
	if max(len(changing.partitions), len(added)) > limit {
		return nil, protocol.Errorf(kerr.InvalidRequest, "a share session may name at most %d partitions", limit)
	}
	partitions := slices.Clone(changing.partitions)
	for _, id := range added {
		if isNew(id) {
			partitions, changing.unreported[id] = append(partitions, id), true
		}
	}
	for _, id := range forgotten {
		delete(changing.unreported, id)
	}
	changing.partitions = slices.DeleteFunc(partitions, isNew)
	return changing.partitions, nil
}

// noteResults marks the results that the response must carry. If the member left
// while its fetch was waiting, it gives back what that acquired.
func (r *shareRequest) noteResults(answered *session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session(r.key) == nil {
		for _, res := range r.results {
			if len(res.acquired) > 0 {
				res.partition.releaseMember(r.key.member, &r.settings)
			}
		}
		return errNoSession(r.key)
	}
	for _, res := range r.results {
		if unreported, known := answered.unreported[res.id]; known && res.fetched {
			res.isUnreported = unreported
			answered.unreported[res.id] = res.err != nil
		}
	}
	return nil
}

func errNoSession(key memberKey) error {
	return protocol.Errorf(kerr.ShareSessionNotFound, "member %q has no share session on this broker", key.member)
}
