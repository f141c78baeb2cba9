package replica

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// signal wakes one goroutine. Notifications that it has not seen yet merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

// Notify never blocks.
func (s signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// forever is a wait without a time limit.
const forever time.Duration = -1

// wait returns after a notification or the given time, or false once ctx has
// ended. A nil signal only sleeps.
func (s signal) wait(ctx context.Context, limit time.Duration) bool {
	var expired <-chan time.Time
	if limit != forever {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-s:
	case <-expired:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func sleep(ctx context.Context, duration time.Duration) { signal(nil).wait(ctx, duration) }

// firstBackoff is short because most failures only mean that the other side is
// a moment behind in applying the same metadata.
const firstBackoff = 2 * time.Millisecond

// backoff returns the pause after the given number of failures in a row.
func backoff(failures int, limit time.Duration) time.Duration {
	return min(firstBackoff<<min(failures-1, 30), limit)
}

// maxParallel bounds how many logs a fetcher syncs at once.
const maxParallel = 16

// inParallel calls fn for each item and returns when all calls have.
func inParallel[T any](items []T, fn func(T)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
			fn(items[i-1])
		}
	}
	var helpers sync.WaitGroup
	for range min(len(items), maxParallel) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
