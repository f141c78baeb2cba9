// Package fetch answers Fetch requests: byte limits, long polls and incremental
// sessions. A session watches its partitions and reads only those that changed,
// so a request costs nothing for the partitions that are idle.
//
// Service.Fetch is the whole path. session.go explains sessions, and delayed_fetch.go
// has the long poll. What one partition answers is decided by replica.Partition.Read.
//
// It is not offered to other programs.
package fetch

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The first version of Fetch that has each change.
const (
	storageErrorVersion  = 6  // KIP-112: clients know KAFKA_STORAGE_ERROR
	sessionsVersion      = 7  // KIP-227
	followerReadsVersion = 11 // KIP-392: a consumer may read from a follower
	topicIDsVersion      = 13 // KIP-516: topics go by id
	replicaStateVersion  = 15 // KIP-903: a follower sends its broker epoch with its id
)

// Options configure a Service.
type Options struct {
	Image    func() *metadata.Image
	Replicas *replica.Manager
	// MaxSessions bounds the cached sessions. Clients beyond it fetch without one.
	MaxSessions int
}

// Service holds a broker's fetch sessions. It has no goroutine of its own.
type Service struct {
	options  Options
	sessions sessionCache
	arrivals atomic.Uint64 // counts followers' fetches
}

// NewService returns a Service with no sessions.
func NewService(options Options) *Service {
	return &Service{options: options, sessions: newSessionCache(options.MaxSessions)}
}

// Limits are what the broker imposes on one request.
type Limits struct {
	MaxBytes int                     // of all its records
	MayRead  func(topic string) bool // nil allows all
	// Refuse, if not nil, returns the error that a fault rule gives a partition.
	Refuse func(topic string, partition int32) error
}

// Fetch waits until the request can be answered, or ctx ends. It returns one
// region for each partition of the response, in order, which the caller must
// release.
func (s *Service) Fetch(
	ctx context.Context, request *kmsg.FetchRequest, limits Limits,
) (*kmsg.FetchResponse, []protocol.Region) {
	response := request.ResponseKind().(*kmsg.FetchResponse)
	session, err := s.sessions.checkOut(request)
	if err != nil {
		response.ErrorCode = protocol.Code(err)
		return response, nil
	}
	defer s.sessions.checkIn(session)
	response.SessionID = session.id

	if limits.Refuse != nil {
		session.activateRefused(s.options.Image(), limits.Refuse)
	}
	delayed := newDelayedFetch(s, session, request, limits)
	delayed.poll(ctx)
	delayed.confirm(ctx)
	return response, delayed.respond(response)
}

// ReplicaID returns the follower that sent a request, or a negative number for
// a consumer.
func ReplicaID(request *kmsg.FetchRequest) int32 {
	if request.Version >= replicaStateVersion {
		return request.ReplicaState.ID
	}
	return request.ReplicaID
}
