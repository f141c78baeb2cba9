package server

import (
	"context"
	"sync"
)

// unbudgetedBytes is what each connection may hold outside the budget, so that
// heartbeats and other small requests never wait behind large ones.
const unbudgetedBytes = 64 << 10

// budget bounds the memory that a node's requests hold while they are read and decoded
// (queued.max.request.bytes). Requests take memory in steps, so all of them could end up holding
// some and waiting for more. To rule that out, one at a time may overdraw.
type budget struct {
	mu        sync.Mutex // guards the rest
	freeBytes int
	// parkableBytes is a second allowance of the same size, for requests that wait on others.
	parkableBytes int
	overdrawn     *lease
	released      chan struct{} // closed on release; nil while nobody waits
}

func newBudget(bytes int) *budget { return &budget{freeBytes: bytes, parkableBytes: bytes} }

// lease is the memory that one connection holds. Its goroutine owns it.
type lease struct {
	budget       *budget
	heldBytes    int
	chargedBytes int
	parkedBytes  int
}

// take waits until the lease may hold so many more bytes.
func (l *lease) take(ctx context.Context, bytes int) error {
	l.heldBytes += bytes
	charge := l.heldBytes - unbudgetedBytes - l.chargedBytes
	if charge <= 0 {
		return nil
	}
	for {
		released := l.tryCharge(charge)
		if released == nil {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryCharge returns nil on success, or else a channel that says when to try again.
func (l *lease) tryCharge(bytes int) <-chan struct{} {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case bytes <= b.freeBytes:
		b.freeBytes -= bytes
		l.chargedBytes += bytes
	case b.overdrawn == nil || b.overdrawn == l:
		b.overdrawn = l
	default:
		if b.released == nil {
			b.released = make(chan struct{})
		}
		return b.released
	}
	return nil
}

// park moves what the lease holds out of the way of other requests, unless too much is parked already.
func (l *lease) park() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.heldBytes > unbudgetedBytes && b.parkableBytes > 0 {
		l.parkedBytes = l.heldBytes
		b.parkableBytes -= l.parkedBytes
		l.refundLocked()
	}
}

// release returns all that the lease holds.
func (l *lease) release() {
	if l.heldBytes > unbudgetedBytes {
		b := l.budget
		b.mu.Lock()
		defer b.mu.Unlock()
		b.parkableBytes += l.parkedBytes
		l.refundLocked()
	}
	l.heldBytes, l.parkedBytes = 0, 0
}

func (l *lease) refundLocked() {
	b := l.budget
	b.freeBytes, l.chargedBytes = b.freeBytes+l.chargedBytes, 0
	if b.overdrawn == l {
		b.overdrawn = nil
	}
	if b.released != nil {
		close(b.released)
		b.released = nil
	}
}
