package server

import "time"

const (
	// A connection is busy from about ten requests a second on.
	requestWeight = 100 * time.Millisecond
	busyBacklog   = time.Second
)

// pace tells a busy connection from a quiet one. Most of a broker's connections are quiet, so those
// wait for their next request with a small buffer, on a new goroutine whose stack has not grown.
// That halves their memory, and costs a few microseconds a request, which a busy one is spared.
type pace struct {
	// drainedAt is when a leaky bucket that each request adds to will be empty.
	drainedAt time.Time
}

// count takes note of a request.
func (p *pace) count() (isBusy bool) {
	now := time.Now()
	backlog := min(max(p.drainedAt.Sub(now), 0)+requestWeight, 2*busyBacklog)
	p.drainedAt = now.Add(backlog)
	return backlog > busyBacklog
}
