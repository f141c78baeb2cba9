// Package wait has the few ways in which Klamm's goroutines wait for each other. All of
// them block on channels and timers, never on a mutex, so that a fake clock can move on
// while they wait.
//
// It is not offered to other programs.
package wait

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Forever is a limit that is never reached.
const Forever time.Duration = -1

// For waits for an event until the limit passes or ctx ends, and reports whether it came.
func For(ctx context.Context, event <-chan struct{}, limit time.Duration) bool {
	var expired <-chan time.Time
	if limit != Forever {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-event:
		return true
	case <-expired:
	case <-ctx.Done():
	}
	return false
}

// Sleep returns nil after the duration, or the cause if ctx has ended by then.
func Sleep(ctx context.Context, duration time.Duration) error {
	For(ctx, nil, max(duration, 0))
	return context.Cause(ctx)
}

// Signal wakes one goroutine. Notifications that it has not seen yet merge.
type Signal chan struct{}

// NewSignal returns one that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Turn is a lock that may be held across a wait, such as a sync or a round of Raft.
// Those who wait for it are served in the order in which they came.
type Turn chan struct{}

// NewTurn returns one that nobody holds.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn.
func (t Turn) Take() { t <- struct{}{} }

// TakeWithin waits for the turn, or returns ctx's error without it.
func (t Turn) TakeWithin(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryTake takes the turn only if nobody holds it.
func (t Turn) TryTake() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

// Give passes the turn on.
func (t Turn) Give() { <-t }

// InParallel calls work for every item, on at most limit goroutines of which the
// caller's is one. It returns when all calls have, with their errors joined.
func InParallel[T any](items []T, limit int, work func(T) error) error {
	errs := make([]error, len(items))
	var taken atomic.Int64
	run := func() {
		for n := taken.Add(1); n <= int64(len(items)); n = taken.Add(1) {
			errs[n-1] = work(items[n-1])
		}
	}
	var others sync.WaitGroup
	for range min(limit, len(items)) - 1 {
		others.Go(run)
	}
	run()
	others.Wait()
	return errors.Join(errs...)
}
