package replica

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol/wait"
)

// catchUps brings this broker up to date with the controller, on demand. One
// trip is under way at a time, and all who ask meanwhile share the next.
type catchUps struct {
	trip func(context.Context) error
	wake wait.Signal

	mu      sync.Mutex // guards next and beganAt
	next    *catchUp   // nil unless somebody waits for a trip that has not begun
	beganAt time.Time  // of the trip under way, or zero
}

// catchUp is one trip. done closes only if it succeeds.
type catchUp struct{ done chan struct{} }

func (c *catchUp) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func newCatchUps(trip func(context.Context) error) *catchUps {
	return &catchUps{trip: trip, wake: wait.NewSignal()}
}

// join returns a trip that begins after this call.
func (c *catchUps) join() *catchUp {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &catchUp{done: make(chan struct{})}
		c.wake.Notify()
	}
	return c.next
}

// waited returns how long the controller has kept the present trip waiting.
func (c *catchUps) waited() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.beganAt.IsZero() {
		return 0
	}
	return time.Since(c.beganAt)
}

func (c *catchUps) run(ctx context.Context) {
	for wait.For(ctx, c.wake, wait.Forever) {
		c.mu.Lock()
		current := c.next
		c.next, c.beganAt = nil, time.Now()
		c.mu.Unlock()

		err := c.trip(ctx)
		c.mu.Lock()
		c.beganAt = time.Time{}
		c.mu.Unlock()
		if err == nil {
			close(current.done)
		}
	}
}
