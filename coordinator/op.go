package coordinator

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// maxRecordOverheadBytes bounds what a batch adds to a record's key and value.
const maxRecordOverheadBytes = 24

// Op is what an operation can see and do besides reading its machine. It is
// valid only until the function that received it returns.
type Op struct {
	// NowMs is the time of day at which the operation began.
	NowMs int64
	began time.Time // for timers, which ignore jumps of the time of day
	shard *shard

	toleratesStale bool
}

func (s *shard) newOp() *Op {
	now := time.Now()
	return &Op{NowMs: s.clock.MsAt(now), began: now, shard: s}
}

// TolerateStale lets the operation succeed without the wait for Log.Confirm. It is
// for frequent ones, whose success does no harm if this coordinator has been replaced.
func (op *Op) TolerateStale() { op.toleratesStale = true }

// ReachedMs returns the time of day by which to expire things. After a jump of the
// clock it is earlier than NowMs.
func (op *Op) ReachedMs() int64 { return op.shard.clock.ReachedMs() }

// Image returns the cluster's metadata, which stays the same during the operation.
func (op *Op) Image() *metadata.Image { return op.shard.image }

// Partition returns the shard's partition.
func (op *Op) Partition() int32 { return op.shard.partition }

// LeaderEpoch returns the epoch of the leadership: Kafka's coordinator epoch.
func (op *Op) LeaderEpoch() int32 { return op.shard.leaderEpoch }

// MaxBatchBytes returns the size of the largest batch that the log takes.
func (op *Op) MaxBatchBytes() int { return op.shard.log.MaxBatchBytes() }

// Write appends records as one batch and then applies them to the machine. On
// an error, which is fit for a client, none of them took effect on this machine.
// If they reached the log, the shard is replaced by one that has replayed them.
func (op *Op) Write(records ...Record) error {
	return op.writeBatch(record.NoProducer, Permit{}, records)
}

// WriteTransactional is Write within a producer's transaction.
func (op *Op) WriteTransactional(producerID int64, producerEpoch int16, permit Permit, records ...Record) error {
	header := record.Header{ProducerID: producerID, ProducerEpoch: producerEpoch, Transactional: true}
	return op.writeBatch(header, permit, records)
}

// WriteMarker ends a producer's transaction in this partition.
func (op *Op) WriteMarker(m record.Marker, permit Permit) error {
	return op.append(record.NewMarkerBatch(m, op.NowMs), permit)
}

// WriteMany is Write in as many batches as the records need. An error or a
// failover may leave only the first of them in effect.
func (op *Op) WriteMany(records ...Record) error {
	const usualBatchBytes = 1 << 20
	limit := min(op.shard.log.MaxBatchBytes(), usualBatchBytes)
	first, size := 0, record.HeaderSize
	for i, r := range records {
		recordBytes := len(r.Key) + len(r.Value) + maxRecordOverheadBytes
		if size += recordBytes; size <= limit {
			continue
		}
		if err := op.Write(records[first:i]...); err != nil {
			return err
		}
		first, size = i, record.HeaderSize+recordBytes
	}
	return op.Write(records[first:]...)
}

func (op *Op) writeBatch(header record.Header, permit Permit, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	builder := record.NewBuilder(header)
	for _, r := range records {
		builder.Add(op.NowMs, r.Key, r.Value)
	}
	return op.append(builder.Finish(), permit)
}

// append is the one place where a coordinator writes: the log first, then memory.
func (op *Op) append(b record.Batch, permit Permit) error {
	s := op.shard
	if s.ctx.Err() != nil {
		return errResigned()
	}
	if limit := s.log.MaxBatchBytes(); len(b) > limit {
		return s.clientError(protocol.Errorf(kerr.MessageTooLarge,
			"it takes %d bytes, and the limit for a batch is %d", len(b), limit))
	}
	end, err := s.appendToLog(b, permit)
	if err != nil {
		err = s.clientError(err)
		if end > 0 {
			s.reload() // the batch may yet commit, and memory lacks it
		}
		return err
	}
	s.end = end
	if err := applyBatch(s.machine, b); err != nil {
		// Memory no longer matches the log, so it must not answer anyone again.
		s.logger.Error("a coordinator cannot apply a record that it wrote", zap.Error(err))
		s.reload()
		return errResigned()
	}
	return nil
}

func (s *shard) appendToLog(b record.Batch, permit Permit) (endOffset int64, err error) {
	if log, checks := s.log.(TransactionalLog); checks && b.IsTransactional() {
		return log.AppendTransactional(b, permit)
	}
	return s.log.Append(b)
}

// AfterCommit calls fn on a goroutine of its own, once all that was written so
// far is committed. fn may block. Its context ends with the leadership, after
// which fn must return, and Runtime.Do refuses it. If the leadership ends
// first, fn is not called: the next leader finds the work in Machine.Loaded.
func (op *Op) AfterCommit(fn func(context.Context)) {
	s, written := op.shard, result{end: op.shard.end}
	s.tasks.Go(func() {
		for s.awaitReply(s.ctx, written) != nil {
			if wait.Sleep(s.ctx, retryBackoff) != nil {
				return
			}
		}
		fn(s.ctx)
	})
}
