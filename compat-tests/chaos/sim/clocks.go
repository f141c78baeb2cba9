package sim

import (
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol/clock"
)

const day = 24 * time.Hour

// wallClock is how far a machine's time of day is ahead of the clients'. Its
// monotonic clock is everyone's.
type wallClock struct {
	usual time.Duration
	jump  atomic.Int64 // a time.Duration
}

func (c *wallClock) skew() time.Duration { return c.usual + time.Duration(c.jump.Load()) }

// jumpClock sets the clock of one machine or of all forward or back, and later
// right again. Sometimes the victim restarts on it, as after a reboot.
func jumpClock(sizes ...time.Duration) func(*blow) func() {
	return func(b *blow) func() {
		jump := pick(b.rng, sizes...)
		jump = pick(b.rng, jump, -jump)
		machines := pick(b.rng, []*machine{b.victim}, []*machine{b.victim}, b.machines)
		b.fired(strings.Join(hostsOf(machines...), " "), "by", jump.String())
		set := func(to time.Duration) {
			for _, m := range machines {
				m.clock.jump.Store(int64(to))
			}
		}
		set(jump)
		if b.rng.IntN(3) == 0 {
			b.halt("start it on that clock")
		}
		return func() { set(0) }
	}
}

// setClockIfNew is the one thing asked of an operator: a node that has no record of
// the time must start on a clock that is roughly right.
func (m *machine) setClockIfNew() {
	hasRecord := slices.ContainsFunc(m.logDirs, func(dir string) bool { return exists(m.disk, path.Join(dir, "klamm.clock")) })
	if !hasRecord && m.clock.skew().Abs() > clock.Tolerance {
		m.cluster.journal.note("setting the clock of %s, which is new", m.host)
		m.clock.jump.Store(0)
	}
}
