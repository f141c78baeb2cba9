package server

import (
	"context"
	"sync"
)

// unbudgetedBytes is what each connection may hold outside the budget, so that
// heartbeats and other small requests never wait behind large ones.
const unbudgetedBytes = 64 << 10

// budget bounds the memory that a node's requests hold while they are read and
// decoded. Requests take memory in steps, so all of them could end up holding
// some and waiting for more. To rule that out, one at a time may overdraw.
type budget struct {
	mu        sync.Mutex
	freeBytes int
	overdrawn *lease
	released  chan struct{} // closed on release; nil while nobody waits
}

func newBudget(bytes int) *budget { return &budget{freeBytes: bytes} }

// lease is the memory that one connection holds. Its goroutine owns it.
type lease struct {
	budget       *budget
	heldBytes    int
	chargedBytes int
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

// release returns all that the lease holds.
func (l *lease) release() {
	held, charged := l.heldBytes, l.chargedBytes
	l.heldBytes, l.chargedBytes = 0, 0
	if held <= unbudgetedBytes {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.freeBytes += charged
	if b.overdrawn == l {
		b.overdrawn = nil
	}
	if b.released != nil {
		close(b.released)
		b.released = nil
	}
}
