package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Settings are the settings in force for one group.
type Settings struct {
	LockDuration  time.Duration // share.record.lock.duration.ms
	DeliveryLimit int16         // share.delivery.count.limit
	MaxLocks      int64         // share.partition.max.record.locks
	CommittedOnly bool          // share.isolation.level
	MayRenew      bool          // share.renew.acknowledge.enable
	// HasDeadLetterTopic is true if errors.deadletterqueue.topic.name is set.
	HasDeadLetterTopic bool
	// StartAt says where to begin in a partition that is new to the group, as a
	// timestamp of ListOffsets.
	StartAt func() int64
}

// Log is a partition that this broker leads, at one leader epoch.
type Log interface {
	// Read returns whole batches from the one that holds offset: at least one, if
	// any is readable, and otherwise no more than maxBytes.
	Read(offset int64, maxBytes int, committedOnly bool) (Chunk, error)
	// ListOffset returns -1 if no record is as late as the timestamp.
	ListOffset(timestamp int64) (int64, error)
	// Watch has notify, which must not block, called whenever more may be readable.
	Watch(notify func()) (stop func())
}

// The timestamps by which ListOffsets asks for the ends of a log.
const (
	Latest   int64 = -1
	Earliest int64 = -2
)

// Chunk is the result of a read. Its receiver releases the region.
type Chunk struct {
	Region  protocol.Region
	More    bool // readable batches follow the region
	Aborted []AbortedTransaction
}

// AbortedTransaction is one that overlaps a chunk.
type AbortedTransaction struct{ ProducerID, FirstOffset int64 }

// Options configure a Service.
type Options struct {
	NodeID      int32
	Logger      *zap.Logger
	MaxSessions int
	Image       func() *metadata.Image
	Settings    func(group string) Settings
	OpenLog     func(id protocol.PartitionID, leaderEpoch int32) (Log, error)
	State       *share.Client
	// WriteDeadLetters tries once to write letters for the first of the records, at least
	// one. Those below end then have theirs committed.
	WriteDeadLetters func(context.Context, DeadRecords) (end int64, err error)
}

// Caller is who sent a request. It may read the group.
type Caller struct {
	// Connection ends when the client goes away. Its session then closes, and the
	// records that it holds are released.
	Connection context.Context
	// MayRead authorizes a topic. Nil allows all.
	MayRead func(topic string) bool
	// Refuse, if not nil, returns the error that a fault rule gives a partition.
	Refuse func(topic string, partition int32) error
}

// Service serves ShareFetch and ShareAcknowledge. It holds a group's share partitions
// only while the group has a session here, or they have dead letters to write.
type Service struct {
	options Options
	ctx     context.Context
	cancel  context.CancelFunc
	tasks   sync.WaitGroup

	// mu guards the fields below, and every group and session in them. No task starts
	// once closed is set.
	mu           sync.Mutex
	groups       map[string]*group
	sessionCount int
	closed       bool
}

// group is what one share group has on this broker.
type group struct {
	sessions   map[string]*session // by member
	partitions map[protocol.PartitionID]*sharePartition
}

// New returns a service without sessions.
func New(options Options) *Service {
	s := &Service{options: options, groups: map[string]*group{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close fails the requests that are waiting, and returns when nothing is running.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	for _, g := range s.groups {
		for _, p := range g.partitions {
			p.close(kerr.NotLeaderForPartition)
		}
	}
	s.mu.Unlock()
	s.cancel()
	s.tasks.Wait()
}

// ImageChanged lets go of the partitions that were deleted or have a new leader epoch.
func (s *Service) ImageChanged(change metadata.Change) {
	if len(change.Topics) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		for id, p := range g.partitions {
			if now := change.New.Partition(id); now == nil || now.LeaderEpoch > p.leaderEpoch {
				g.unload(p)
			}
		}
	}
}

// check refuses a partition that does not exist or that the caller may not read.
func (c Caller) check(image *metadata.Image, id protocol.PartitionID) error {
	switch topic := image.TopicByID(id.Topic); {
	case topic == nil:
		return kerr.UnknownTopicID
	case c.MayRead != nil && !c.MayRead(topic.Name):
		return kerr.TopicAuthorizationFailed
	case topic.Partition(id.Partition) == nil:
		return kerr.UnknownTopicOrPartition
	case c.Refuse != nil:
		return c.Refuse(topic.Name, id.Partition)
	}
	return nil
}

// loaded returns a group's partition if this broker holds it, or nil.
func (s *Service) loaded(groupID string, id protocol.PartitionID) *sharePartition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.groups[groupID]; g != nil {
		return g.partitions[id]
	}
	return nil
}

// load returns a group's partition, and begins to read its state if it is new.
func (s *Service) load(groupID string, id protocol.PartitionID) (*sharePartition, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, assigned := s.groups[groupID], s.options.Image().Partition(id)
	switch {
	case assigned == nil:
		return nil, kerr.UnknownTopicOrPartition
	case assigned.Leader != s.options.NodeID || s.closed:
		return nil, kerr.NotLeaderForPartition
	case g == nil || len(g.sessions) == 0:
		return nil, kerr.ShareSessionNotFound
	}
	if p := g.partitions[id]; p != nil {
		if p.leaderEpoch == assigned.LeaderEpoch && !p.isClosed() {
			return p, nil
		}
		p.close(kerr.NotLeaderForPartition)
	}
	log, err := s.options.OpenLog(id, assigned.LeaderEpoch)
	if err != nil {
		return nil, err
	}
	g.partitions[id] = s.openPartition(groupID, id, assigned.LeaderEpoch, log)
	return g.partitions[id], nil
}

// unloadWhenStored lets go of a group that has no session left, once its last
// changes are stored. The next session then sees offsets that were altered or
// deleted meanwhile. The caller holds s.mu.
func (s *Service) unloadWhenStored(groupID string, g *group, writes []*stateWrite) {
	if s.closed {
		return
	}
	s.tasks.Go(func() {
		for _, w := range writes {
			_ = w.await(s.ctx) // a failure has closed the partition already
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.groups[groupID] == g && len(g.sessions) == 0 {
			for _, p := range g.partitions {
				if !p.isSendingDeadLetters() {
					g.unload(p)
				}
			}
			if len(g.partitions) == 0 {
				delete(s.groups, groupID)
			}
		}
	})
}

func (g *group) unload(p *sharePartition) {
	p.close(kerr.NotLeaderForPartition)
	delete(g.partitions, p.id)
}

// rotated returns ids starting from another one each time, so that no partition
// always comes last for a fetch's limits.
func rotated(ids []protocol.PartitionID, round int32) []protocol.PartitionID {
	if len(ids) == 0 {
		return nil
	}
	first := int(round) % len(ids)
	return slices.Concat(ids[first:], ids[:first])
}
