package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

// shard is one partition for the length of one leadership.
type shard struct {
	partition     int32
	leaderEpoch   int32
	log           Log
	change        *atomic.Pointer[metadata.Change]
	tasks         *sync.WaitGroup
	commitTimeout time.Duration
	logger        *zap.Logger
	clock         *clock.Wall
	reload        func() // replaces this shard by one that replays the log afresh

	ctx    context.Context // ends with the leadership
	cancel context.CancelFunc
	loaded chan struct{}
	// committed is the highest offset that the high watermark is known to have reached.
	committed atomic.Int64

	// turn holds a token while an operation runs, and guards the fields below.
	// It is not a mutex because an append may wait for the disk.
	turn    chan struct{}
	machine Machine // nil until loaded
	image   *metadata.Image
	end     int64 // the offset after the last record applied
	timers  map[any]*timer
}

func errResigned() error {
	return protocol.Errorf(kerr.NotCoordinator, "this broker has stopped being the coordinator")
}

// load replays the log, trying again for as long as the leadership lasts.
func (s *shard) load(slots chan struct{}, newMachine func() Machine) {
	for backoff := retryBackoff; ; backoff = min(2*backoff, maxReloadBackoff) {
		select {
		case slots <- struct{}{}:
		case <-s.ctx.Done():
			return
		}
		machine := newMachine()
		end, err := s.replay(machine)
		<-slots
		if err == nil {
			s.begin(machine, end)
			return
		}
		if s.ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			s.logger.Error("cannot load a coordinator's partition; its clients must wait", zap.Error(err))
		}
		if !sleep(s.ctx, backoff) {
			return
		}
	}
}

func (s *shard) replay(machine Machine) (end int64, err error) {
	err = s.log.Replay(s.ctx, func(b record.Batch) error {
		end = b.LastOffset() + 1
		return applyBatch(machine, b)
	})
	return end, err
}

// applyBatch is the one way from the log into a machine, live or in replay.
func applyBatch(machine Machine, b record.Batch) error {
	if b.IsControl() {
		return applyMarker(machine, b)
	}
	entry := Entry{ProducerID: NoProducer}
	if b.IsTransactional() {
		entry.ProducerID = b.ProducerID()
	}
	return b.Each(func(r *record.Record) error {
		entry.Key, entry.Value, entry.Offset = r.Key, r.Value, r.Offset
		if err := machine.Apply(entry); err != nil {
			return fmt.Errorf("record at offset %d: %w", r.Offset, err)
		}
		return nil
	})
}

func applyMarker(machine Machine, b record.Batch) error {
	transactional, ok := machine.(Transactional)
	if !ok || b.Count() == 0 { // compaction may leave a marker's batch empty
		return nil
	}
	marker, err := b.Marker()
	if err != nil {
		return fmt.Errorf("marker at offset %d: %w", b.BaseOffset(), err)
	}
	transactional.ApplyMarker(marker)
	return nil
}

// begin puts a replayed machine into service.
func (s *shard) begin(machine Machine, end int64) {
	if s.acquire(s.ctx) != nil {
		return
	}
	defer s.release()
	s.machine, s.end, s.image = machine, end, s.change.Load().New
	machine.Loaded(s.newOp())
	close(s.loaded)
}

func (s *shard) awaitLoad(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	default:
	}
	patience := time.NewTimer(loadPatience)
	defer patience.Stop()
	select {
	case <-s.loaded:
		return nil
	case <-s.ctx.Done():
		return errResigned()
	case <-patience.C:
	case <-ctx.Done():
	}
	return protocol.Errorf(kerr.CoordinatorLoadInProgress, "the coordinator is still reading its log")
}

// retire waits for the last operation, and keeps the turn for good.
func (s *shard) retire() {
	s.turn <- struct{}{}
	for _, t := range s.timers {
		t.clock.Stop()
	}
}

func (s *shard) acquire(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		if s.ctx.Err() == nil && ctx.Err() == nil {
			return nil
		}
		s.release()
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return s.clientError(ctx.Err())
}

func (s *shard) release() { <-s.turn }

// result is how an operation ended.
type result struct {
	end int64 // what must be committed before anyone hears of it
	err error
	// unproven means that it rests on this broker still leading, and wrote nothing to show that.
	unproven bool
}

// run gives fn the turn, if the shard has loaded. Its own error means that fn did not run.
func (s *shard) run(ctx context.Context, fn func(*Op) error) (result, error) {
	if err := s.acquire(ctx); err != nil {
		return result{}, err
	}
	defer s.release()
	if s.machine == nil {
		return result{}, protocol.Errorf(kerr.CoordinatorLoadInProgress, "the coordinator is still reading its log")
	}
	op, endBefore := s.newOp(), s.end
	s.catchUp(op)
	err := fn(op)
	isHarmless := kerr.IsRetriable(err) || err == nil && op.toleratesStale
	return result{end: s.end, err: err, unproven: s.end == endBefore && !isHarmless}, nil
}

// do is run followed by the wait for the high watermark.
func (s *shard) do(ctx context.Context, fn func(*Op) error) error {
	outcome, err := s.run(ctx, fn)
	if err != nil {
		return err
	}
	return s.settle(ctx, outcome)
}

// catchUp moves the shard to the latest image.
func (s *shard) catchUp(op *Op) {
	latest, seen := s.change.Load(), s.image
	if latest.New == seen {
		return
	}
	s.image = latest.New
	watcher, watches := s.machine.(ImageWatcher)
	switch {
	case !watches:
	case latest.Old == seen:
		watcher.ImageChanged(op, *latest)
	default:
		watcher.ImageChanged(op, metadata.Diff(seen, latest.New))
	}
}

// settle returns an operation's error once its outcome can survive a failover.
func (s *shard) settle(ctx context.Context, outcome result) error {
	if outcome.unproven {
		if err := s.log.Confirm(ctx); err != nil {
			return s.clientError(err)
		}
	}
	if s.committed.Load() >= outcome.end {
		return outcome.err
	}
	if err := s.awaitCommit(ctx, outcome.end); err != nil {
		return s.clientError(err)
	}
	for {
		known := s.committed.Load()
		if known >= outcome.end || s.committed.CompareAndSwap(known, outcome.end) {
			return outcome.err
		}
	}
}

func (s *shard) awaitCommit(ctx context.Context, end int64) error {
	if s.log.IsCommitted(end) { // as on a sole replica, which so needs no timer
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.commitTimeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	return s.log.AwaitCommit(ctx, end)
}

// clientError turns a failure of the log into an error on which clients of a
// coordinator know what to do.
func (s *shard) clientError(err error) error {
	is := func(kinds ...error) bool {
		for _, kind := range kinds {
			if errors.Is(err, kind) {
				return true
			}
		}
		return false
	}
	switch {
	case s.ctx.Err() != nil || is(kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch):
		return errResigned()
	case is(kerr.KafkaStorageError):
		return protocol.Errorf(kerr.NotCoordinator, "the coordinator cannot write to its log: %s", *protocol.Message(err))
	case is(context.DeadlineExceeded, context.Canceled, kerr.RequestTimedOut):
		return protocol.Errorf(kerr.CoordinatorNotAvailable, "the coordinator's log was not replicated in time")
	case is(kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.UnknownTopicOrPartition):
		return protocol.Errorf(kerr.CoordinatorNotAvailable, "the coordinator's log takes no writes: %s", *protocol.Message(err))
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return protocol.Errorf(kerr.UnknownServerError, "the change is too large for the coordinator's log: %s", *protocol.Message(err))
	}
	return err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	pause := time.NewTimer(d)
	defer pause.Stop()
	select {
	case <-pause.C:
		return true
	case <-ctx.Done():
		return false
	}
}
