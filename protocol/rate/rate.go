// Package rate measures how far clients have run ahead of their quotas. It reads no clock.
//
// Kafka adds up what a client did in windows of samples. Here each client has one number: the
// time by which all that it did will have been paid for at its rate. That is a token bucket.
//
// It is not offered to other programs.
package rate

import (
	"maps"
	"sync"
	"time"
)

const maxMeters = 100_000

// Limit is a quota.
type Limit struct {
	PerSecond float64 // positive
	// Burst is how far ahead of the rate a client may get unthrottled.
	Burst time.Duration
	// MaxExcess is the most that is remembered beyond that.
	MaxExcess time.Duration
}

// Meters holds the debt of each client that has one. The zero value is ready, and safe for concurrent use.
type Meters[Client comparable] struct {
	mu     sync.Mutex // guards the rest
	meters map[Client]meter
	// sweepAt is the number of meters at which those without debt are dropped.
	sweepAt int
}

type meter struct {
	perSecond float64
	paidUntil time.Time
}

// Charge adds to a client's debt, and returns by how long that now exceeds the burst.
// An amount of zero only asks, and a negative one takes a charge back.
func (m *Meters[Client]) Charge(client Client, limit Limit, amount float64, now time.Time) (excess time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, known := m.meters[client]
	if !known && !m.makeRoomLocked(now) {
		client = *new(Client) // the overflow shares one meter
		old = m.meters[client]
	}
	// A debt is an amount, so a new rate pays it off at its own pace.
	owed := max(old.paidUntil.Sub(now).Seconds(), 0)*old.perSecond + amount
	debtSeconds := min(max(owed, 0)/limit.PerSecond, (limit.Burst + limit.MaxExcess).Seconds())
	debt := time.Duration(debtSeconds * float64(time.Second))
	m.meters[client] = meter{limit.PerSecond, now.Add(debt)}
	return max(debt-limit.Burst, 0)
}

func (m *Meters[Client]) makeRoomLocked(now time.Time) bool {
	if m.meters == nil {
		m.meters = map[Client]meter{}
	}
	if len(m.meters) >= m.sweepAt {
		maps.DeleteFunc(m.meters, func(_ Client, old meter) bool { return !old.paidUntil.After(now) })
		m.sweepAt = min(2*len(m.meters)+64, maxMeters)
	}
	return len(m.meters) < maxMeters
}
