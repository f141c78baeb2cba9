package storage

import (
	"math"
	"sync"
	"time"
)

const (
	// maxPieceBytes is the most that a move copies at a time, unless one batch is larger.
	maxPieceBytes = 1 << 20
	// throttleStep is how much of its rate a throttle grants at a time, and how soon a new rate applies.
	throttleStep = 100 * time.Millisecond
)

// moveThrottle limits the bytes that all of a store's moves copy. A batch may overdraw it, and
// later ones then wait until the debt is paid. The zero value sets no limit.
type moveThrottle struct {
	mu             sync.Mutex // guards the rest
	isLimited      bool
	bytesPerSecond int64
	debtBytes      float64 // as of countedAt
	countedAt      time.Time
}

// SetMoveRate sets replica.alter.log.dirs.io.max.bytes.per.second. Zero holds all copying up.
func (s *Store) SetMoveRate(bytesPerSecond int64) {
	t := &s.moves.throttle
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isLimited, t.bytesPerSecond = bytesPerSecond < math.MaxInt64, bytesPerSecond
}

// allowance returns how much may be copied now, or else when to ask again.
func (t *moveThrottle) allowance() (bytes int64, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isLimited {
		t.debtBytes = 0
		return maxPieceBytes, 0
	}
	// One step's worth is saved up, which makes up for the time that copying takes.
	rate := float64(t.bytesPerSecond)
	stepBytes := rate * throttleStep.Seconds()
	t.debtBytes = max(t.debtBytes-rate*time.Since(t.countedAt).Seconds(), -stepBytes)
	t.countedAt = time.Now()
	switch {
	case rate == 0 || t.debtBytes >= stepBytes:
		return 0, throttleStep
	case t.debtBytes > 0:
		return 0, time.Duration(t.debtBytes/rate*float64(time.Second)) + time.Millisecond
	}
	return int64(min(stepBytes+1, maxPieceBytes)), 0
}

func (t *moveThrottle) spend(bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isLimited {
		t.debtBytes += float64(bytes)
	}
}
