package coordinator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/wait"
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
	loaded chan struct{} // closed once machine is set
	// committed is the highest offset that the high watermark is known to have reached.
	committed atomic.Int64

	// turn is held while an operation runs, and guards the fields below. Whoever has an
	// Op holds it. It is not a mutex because an append may wait for the disk.
	turn    wait.Turn
	machine Machine // nil until loaded
	image   *metadata.Image
	end     int64 // the offset after the last record applied
	timers  map[any]*timer
}

// retire waits for the last operation, and keeps the turn for good.
func (s *shard) retire() {
	s.turn.Take()
	for _, t := range s.timers {
		t.clock.Stop()
	}
}

// takeTurn fails, without the turn, once the request or the leadership has ended.
func (s *shard) takeTurn(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		if s.ctx.Err() == nil && ctx.Err() == nil {
			return nil
		}
		s.turn.Give()
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return s.clientError(ctx.Err())
}

// result is how an operation ended.
type result struct {
	end int64 // what must be committed before anyone hears of it
	err error
	// needsConfirm is set if it rests on this broker still leading, and wrote nothing to show that.
	needsConfirm bool
}

// run gives fn the turn, if the shard has loaded. Its own error means that fn did not run.
func (s *shard) run(ctx context.Context, fn func(*Op) error) (result, error) {
	if err := s.takeTurn(ctx); err != nil {
		return result{}, err
	}
	defer s.turn.Give()
	if s.machine == nil {
		return result{}, errLoading()
	}
	op, endBefore := s.newOp(), s.end
	s.catchUp(op)
	err := fn(op)
	// A client asks again after a retriable error, so a stale one misleads nobody.
	isHarmless := kerr.IsRetriable(err) || err == nil && op.toleratesStale
	return result{end: s.end, err: err, needsConfirm: s.end == endBefore && !isHarmless}, nil
}

// do is run followed by the wait for the high watermark.
func (s *shard) do(ctx context.Context, fn func(*Op) error) error {
	outcome, err := s.run(ctx, fn)
	if err != nil {
		return err
	}
	return s.awaitReply(ctx, outcome)
}

// catchUp moves the shard to the latest image. The caller holds the turn.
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
	default: // it has missed some
		watcher.ImageChanged(op, metadata.Diff(seen, latest.New))
	}
}

// awaitReply returns an operation's error once its outcome can survive a failover.
// The caller has given up the turn.
func (s *shard) awaitReply(ctx context.Context, outcome result) error {
	if outcome.needsConfirm {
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
