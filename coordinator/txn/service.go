package txn

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/wait"
)

// maxMarkerWait is how long a request waits for the previous transaction's markers
// before its client is told CONCURRENT_TRANSACTIONS. They normally take a round
// of replication, far less than a client's back-off.
const maxMarkerWait = time.Second

// Options configure a Service.
type Options struct {
	NodeID int32
	Logger *zap.Logger
	Clock  *clock.Wall
	// MaxTimeout is the longest transaction timeout that a producer may ask for.
	MaxTimeout time.Duration
	// An id is forgotten at the first check after it has been unused for IDExpiration.
	IDExpiration, ExpirationCheckInterval time.Duration
	NextProducerID                        func(context.Context) (int64, error)
	// Send makes one request of a broker. This broker is asked only to write markers.
	Send func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error)
}

// Service is one broker's transaction coordinator, and its way to the others.
// It implements coordinator.Shards, and is safe for concurrent use.
type Service struct {
	options   Options
	runtime   *coordinator.Runtime[*shard]
	serials   serials
	nextImage imageWatch
}

// New returns a coordinator that leads nothing yet.
func New(options Options) *Service {
	s := &Service{options: options}
	s.runtime = coordinator.New(coordinator.Options[*shard]{
		Topic:      protocol.TransactionStateTopic,
		NewMachine: func(int32) *shard { return &shard{service: s, loadedAt: s.serials.next()} },
		Logger:     options.Logger,
		Clock:      options.Clock,
	})
	return s
}

// Lead implements coordinator.Shards.
func (s *Service) Lead(partition, leaderEpoch int32, log coordinator.Log) {
	s.runtime.Lead(partition, leaderEpoch, log)
}

// Resign implements coordinator.Shards.
func (s *Service) Resign(partition, leaderEpoch int32) { s.runtime.Resign(partition, leaderEpoch) }

// Close stops all work. The next coordinator finishes what is under way.
func (s *Service) Close() { s.runtime.Close() }

// InitProducer answers InitProducerId. It returns the producer that now holds id,
// having fenced any earlier one and aborted its transaction. from is the caller's
// present id and epoch (KIP-360), or NoProducer.
func (s *Service) InitProducer(ctx context.Context, id string, from Producer, timeoutMs int32) (Producer, error) {
	if id != "" && (timeoutMs <= 0 || int64(timeoutMs) > s.options.MaxTimeout.Milliseconds()) {
		return NoProducer, protocol.Errorf(kerr.InvalidTransactionTimeout,
			"the timeout is %d ms; it must be from 1 to transaction.max.timeout.ms, which is %d",
			timeoutMs, s.options.MaxTimeout.Milliseconds())
	}
	result, err := s.decide(ctx, id, func(t transaction, m moment) (*transaction, error) {
		return t.initialize(from, timeoutMs, m)
	})
	if err != nil {
		return NoProducer, err
	}
	return result.producer, nil
}

// AddPartitions makes partitions part of the producer's transaction.
func (s *Service) AddPartitions(
	ctx context.Context, id string, from Producer, partitions []protocol.TopicPartition, p Protocol,
) error {
	_, err := s.decide(ctx, id, func(t transaction, m moment) (*transaction, error) {
		return t.add(from, partitions, p, m)
	})
	return err
}

// End answers EndTxn: it commits or aborts, and returns the producer for the next transaction.
func (s *Service) End(ctx context.Context, id string, from Producer, commit bool, p Protocol) (Producer, error) {
	end := transaction.endExplicit
	if p == V2 {
		end = transaction.endV2
	}
	result, err := s.decide(ctx, id, func(t transaction, m moment) (*transaction, error) {
		return end(t, from, commit, m)
	})
	if err != nil {
		return NoProducer, err
	}
	if result.completed != nil && len(s.runtime.Image().Brokers()) == 1 {
		// On a lone broker the markers are a few local writes. Waiting for them lets
		// a test read its transaction as soon as it has committed.
		wait.For(ctx, result.completed, maxMarkerWait)
	}
	return result.completedProducer(), nil
}

// outcome is an id's state after a decision.
type outcome struct {
	transaction
	changed   bool
	completed <-chan struct{} // set while markers are under way
}

// decide makes a decision about id and stores its result. When it returns, all
// that the outcome shows is committed.
//
// An operation may not block. So if the decision needs a producer id, or the last
// transaction's markers, decide waits for that outside the shard's turn, and decides anew.
func (s *Service) decide(ctx context.Context, id string, d decision) (outcome, error) {
	if id == "" || len(id) > math.MaxInt16 {
		return outcome{}, protocol.Errorf(kerr.InvalidRequest,
			"a transactional id must have from 1 to %d bytes", math.MaxInt16)
	}
	spareID, waitEnds := int64(none), time.Now().Add(maxMarkerWait)
	for {
		result, err := s.decideOnce(ctx, id, d, spareID)
		if result.changed {
			spareID = none // it may be in use now
		}
		switch {
		case errors.Is(err, errNeedsID):
			if spareID, err = s.options.NextProducerID(ctx); err != nil {
				return outcome{}, err
			}
		case errors.Is(err, errCompleting):
			if left := time.Until(waitEnds); left <= 0 || !wait.For(ctx, result.completed, left) {
				return result, err
			}
		default:
			return result, err
		}
	}
}

func (s *Service) decideOnce(ctx context.Context, id string, d decision, spareID int64) (result outcome, err error) {
	connection, _ := ctx.Value(connectionKey{}).(*Connection)
	err = s.runtime.Do(ctx, s.runtime.PartitionOf(id), func(shard *shard, op *coordinator.Op) error {
		next, verdict := d(shard.get(id), moment{nowMs: op.NowMs, spareID: spareID})
		if err := shard.checkConnection(connection, id, next); err != nil {
			return err
		}
		if next != nil {
			if err := shard.store(op, id, *next); err != nil {
				return err
			}
		}
		if verdict == nil {
			shard.noteConnection(connection, id)
		}
		result = outcome{transaction: shard.get(id), changed: next != nil, completed: shard.completed[id]}
		return verdict
	})
	return result, err
}
