package group

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Options configure a Service.
type Options struct {
	Logger        *zap.Logger
	Clock         *clock.Wall
	CommitTimeout time.Duration // offsets.commit.timeout.ms

	MinSessionTimeout     time.Duration // group.min.session.timeout.ms
	MaxSessionTimeout     time.Duration // group.max.session.timeout.ms
	InitialRebalanceDelay time.Duration // group.initial.rebalance.delay.ms
	MaxSize               int           // group.max.size
	// MissingTopicDelay is how long an empty classic group's first rebalance may go on
	// waiting, in rounds of InitialRebalanceDelay, while a subscribed topic does not exist.
	MissingTopicDelay time.Duration

	OffsetsRetention       time.Duration // offsets.retention.minutes
	RetentionCheckInterval time.Duration // offsets.retention.check.interval.ms
	MetadataMaxBytes       int           // offset.metadata.max.bytes

	// EndOffsets asks the partitions' leaders where they end, which lag is measured
	// against. It has an entry for each partition, and may block.
	EndOffsets func(context.Context, []protocol.PartitionID) map[protocol.PartitionID]EndOffset

	Consumer ConsumerOptions
	Share    ShareOptions
	Streams  StreamsOptions

	rebalances *rebalanceCounts // set by New
}

// Client is who sent a request.
type Client struct {
	ID   string
	Host string // as Kafka shows it: "/127.0.0.1"
	// Connection numbers this broker's connections in the order of their opening.
	Connection uint64
	// MayRead and MayDescribe authorize topics. They must not block. Nil allows all.
	MayRead, MayDescribe func(topic string) bool
}

func (c Client) mayRead(topic string) bool     { return c.MayRead == nil || c.MayRead(topic) }
func (c Client) mayDescribe(topic string) bool { return c.MayDescribe == nil || c.MayDescribe(topic) }

// Service coordinates the groups whose partitions this broker leads. Its
// methods block until their answer is due or their context ends. The caller has
// authorized the group.
type Service struct {
	options Options
	runtime *coordinator.Runtime[*shard]
}

// New returns a service that leads nothing yet.
func New(options Options) *Service {
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	options.rebalances = new(rebalanceCounts)
	s := &Service{options: options}
	s.runtime = coordinator.New(coordinator.Options[*shard]{
		Topic:         protocol.OffsetsTopic,
		NewMachine:    func(int32) *shard { return newShard(&s.options) },
		CommitTimeout: options.CommitTimeout,
		Logger:        options.Logger,
		Clock:         options.Clock,
	})
	return s
}

// Lead implements coordinator.Shards.
func (s *Service) Lead(partition, leaderEpoch int32, log coordinator.Log) {
	s.runtime.Lead(partition, leaderEpoch, log)
}

// Resign implements coordinator.Shards.
func (s *Service) Resign(partition, leaderEpoch int32) { s.runtime.Resign(partition, leaderEpoch) }

// ImageChanged implements coordinator.Shards.
func (s *Service) ImageChanged(change metadata.Change) { s.runtime.ImageChanged(change) }

// Close fails the requests that are waiting and stops all timers.
func (s *Service) Close() { s.runtime.Close() }

// do runs an operation on the shard that holds a group.
func (s *Service) do(ctx context.Context, groupID string, fn func(*shard, *coordinator.Op) error) error {
	if len(groupID) > maxNameBytes {
		return checkGroupID(groupID)
	}
	return s.runtime.Do(ctx, s.runtime.PartitionOf(groupID), func(sh *shard, op *coordinator.Op) error {
		defer sh.scheduleExpiry(op)
		return fn(sh, op)
	})
}

// await is do for an answer that may depend on other members.
func await[T any](
	ctx context.Context, s *Service, groupID string, fn func(*shard, *coordinator.Op, *coordinator.Promise[T]) error,
) (T, error) {
	return coordinator.Await(ctx, s.runtime, s.runtime.PartitionOf(groupID),
		func(sh *shard, op *coordinator.Op, reply *coordinator.Promise[T]) error {
			defer sh.scheduleExpiry(op)
			return fn(sh, op, reply)
		})
}

// maxNameBytes is the longest string that Kafka's record formats can hold.
const maxNameBytes = math.MaxInt16

// checkGroupID applies to requests about membership. Offsets may be kept under
// the empty id, as old clients do.
func checkGroupID(id string) error {
	if id == "" || len(id) > maxNameBytes {
		return protocol.Errorf(kerr.InvalidGroupID, "a group id takes 1 to %d bytes, not %d", maxNameBytes, len(id))
	}
	return nil
}

// checkNames refuses strings that a request can carry and a record cannot.
func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxNameBytes {
			return protocol.Errorf(kerr.InvalidRequest,
				"the request has a name of %d bytes; the limit is %d", len(name), maxNameBytes)
		}
	}
	return nil
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// orEmpty reads a nullable string for which null and empty mean the same.
func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// orNull is the reverse of orEmpty.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
