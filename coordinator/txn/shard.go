package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// endingHeadroomBytes is kept free in the record of an open transaction, for the
// batch around it and the fields that ending adds. A transaction that could be
// opened can therefore be ended.
const endingHeadroomBytes = 160

// maxIDsPerShard refuses only new ids: a log that holds more still loads.
const maxIDsPerShard = 200_000

// shard holds the transactional ids of one partition of __transaction_state: Kafka's
// TransactionStateManager. Its fields are guarded by the runtime's turn.
type shard struct {
	service      *Service
	transactions map[string]transaction
	// completed has a channel for each id whose markers are under way. It closes
	// when they are in, or this broker stops being the coordinator.
	completed map[string]<-chan struct{}
	// newestConnection has the serial of the newest that each id has used since loadedAt.
	newestConnection map[string]int64
	loadedAt         int64
}

// Keys of a shard's timers.
type (
	timeoutOf   string
	expirySweep struct{}
)

func (s *shard) get(id string) transaction {
	if t, found := s.transactions[id]; found {
		return t
	}
	return unknownTransaction
}

// Apply implements coordinator.Machine.
func (s *shard) Apply(entry coordinator.Entry) error {
	id, t, err := decode(entry.Record)
	switch {
	case err != nil:
		return err
	case !t.exists():
		delete(s.transactions, id)
		delete(s.newestConnection, id)
	default:
		if s.transactions == nil {
			s.transactions, s.completed = map[string]transaction{}, map[string]<-chan struct{}{}
			s.newestConnection = map[string]int64{}
		}
		s.transactions[id] = t
	}
	return nil
}

// Loaded implements coordinator.Machine. It takes up what the last coordinator
// left unfinished.
func (s *shard) Loaded(op *coordinator.Op) {
	for id := range s.transactions {
		s.followUp(op, id)
	}
}

// store writes an id's next state, and starts what follows from it.
func (s *shard) store(op *coordinator.Op, id string, t transaction) error {
	if len(s.transactions) >= maxIDsPerShard && !s.get(id).exists() {
		return protocol.Errorf(kerr.PolicyViolation, "this id's partition of %s has its limit of %d ids",
			protocol.TransactionStateTopic, maxIDsPerShard)
	}
	r := encode(id, t)
	if t.state == ongoing && len(r.Key)+len(r.Value)+endingHeadroomBytes > op.MaxBatchBytes() {
		return protocol.Errorf(kerr.UnknownServerError, "a list of %d partitions does not fit in a batch of %s",
			len(t.partitions), protocol.TransactionStateTopic)
	}
	if err := op.Write(r); err != nil {
		return err
	}
	s.followUp(op, id)
	return nil
}

// followUp starts whatever an id's state calls for.
func (s *shard) followUp(op *coordinator.Op, id string) {
	switch t := s.get(id); {
	case t.state == ongoing && !op.IsScheduled(timeoutOf(id)):
		s.startTimeout(op, id, t)
	case t.isCompleting():
		op.Cancel(timeoutOf(id))
		s.startCompletion(op, id, t)
	}
	if !op.IsScheduled(expirySweep{}) {
		op.Schedule(expirySweep{}, s.service.options.ExpirationCheckInterval, s.expire)
	}
}

func (s *shard) startTimeout(op *coordinator.Op, id string, opened transaction) {
	// The start may come from another broker's clock, which must not extend the timeout.
	elapsedMs := min(max(0, op.NowMs-opened.startMs), int64(opened.timeoutMs))
	left := time.Duration(int64(opened.timeoutMs)-elapsedMs) * time.Millisecond
	op.Schedule(timeoutOf(id), left, func(op *coordinator.Op) error {
		// The abort leaves the shard's turn, since it may need a producer id.
		op.AfterCommit(func(ctx context.Context) { s.service.abortTimedOut(ctx, id, opened) })
		return nil
	})
}

func (s *Service) abortTimedOut(ctx context.Context, id string, opened transaction) {
	s.untilDone(ctx, func() bool {
		result, err := s.decide(ctx, id, func(t transaction, m moment) (*transaction, error) {
			return t.timeOut(opened, m)
		})
		if err == nil && result.changed {
			s.options.Logger.Info("aborted a transaction that outlasted its timeout",
				zap.String("transactionalId", id), zap.Int32("timeoutMs", opened.timeoutMs))
		}
		return err == nil
	})
}

// startCompletion sends the markers once the decision is committed, and then
// records that it has. Nothing else changes the id meanwhile.
func (s *shard) startCompletion(op *coordinator.Op, id string, decided transaction) {
	partition, coordinatorEpoch := op.Partition(), op.LeaderEpoch()
	completed, release := context.WithCancel(context.Background())
	s.completed[id] = completed.Done()
	op.AfterCommit(func(ctx context.Context) {
		defer release()
		if !s.service.sendMarkers(ctx, id, decided, coordinatorEpoch) {
			return
		}
		s.service.untilDone(ctx, func() (stored bool) {
			// Only the append matters. If it is lost in a failover, the next
			// coordinator sends the markers again.
			_ = s.service.runtime.Do(ctx, partition, func(current *shard, op *coordinator.Op) error {
				if stored = current != s; stored { // the shard has reloaded, and its successor does this
					return nil
				}
				err := s.store(op, id, *decided.complete(moment{nowMs: op.NowMs}))
				if stored = err == nil; stored {
					delete(s.completed, id)
					release()
				}
				return err
			})
			return stored
		})
	})
}

// expire forgets ids that have been at rest for too long.
func (s *shard) expire(op *coordinator.Op) error {
	options, reachedMs := &s.service.options, op.ReachedMs()
	var tombstones []coordinator.Record
	for id, t := range s.transactions {
		if t.isAtRest() && reachedMs-t.updatedMs >= options.IDExpiration.Milliseconds() {
			tombstones = append(tombstones, coordinator.Record{Key: encodeKey(id)})
		}
	}
	err := op.WriteMany(tombstones...)
	if len(s.transactions) > 0 {
		op.Schedule(expirySweep{}, options.ExpirationCheckInterval, s.expire)
	}
	return err
}
