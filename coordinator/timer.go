package coordinator

import (
	"time"

	"go.uber.org/zap"
)

// timer is an operation that waits for its time. It is guarded by the shard's turn.
type timer struct {
	due   time.Time
	fn    func(*Op) error
	clock *time.Timer
}

// Schedule runs fn as an operation on this shard after delay, in place of
// whatever was scheduled under key, which must be comparable. If fn fails, it
// runs again shortly, unless it has scheduled something under key itself.
func (op *Op) Schedule(key any, delay time.Duration, fn func(*Op) error) {
	s := op.shard
	if t := s.timers[key]; t != nil {
		t.due, t.fn = op.began.Add(delay), fn
		t.clock.Reset(delay)
		return
	}
	if s.timers == nil {
		s.timers = map[any]*timer{}
	}
	s.timers[key] = &timer{due: op.began.Add(delay), fn: fn, clock: time.AfterFunc(delay, func() {
		// An error means that the shard is gone, and its timers with it.
		_, _ = s.run(s.ctx, func(op *Op) error {
			op.fire(key)
			return nil
		})
	})}
}

func (op *Op) fire(key any) {
	t := op.shard.timers[key]
	if t == nil {
		return // canceled while it waited for its turn
	}
	if op.began.Before(t.due) {
		t.clock.Reset(t.due.Sub(op.began)) // put off while it waited for its turn
		return
	}
	op.Cancel(key)
	if err := t.fn(op); err != nil && !op.IsScheduled(key) {
		op.shard.logger.Debug("a coordinator's timer failed and will run again", zap.Error(err))
		op.Schedule(key, retryBackoff, t.fn)
	}
}

// Cancel forgets what is scheduled under key, if anything.
func (op *Op) Cancel(key any) {
	if t := op.shard.timers[key]; t != nil {
		t.clock.Stop()
		delete(op.shard.timers, key)
	}
}

// IsScheduled reports whether something is still to run under key.
func (op *Op) IsScheduled(key any) bool { return op.shard.timers[key] != nil }

// SweepDelay is how long to gather reasons for a look at all of so many entries,
// which keeps such sweeps to a small share of the time however often they are due.
func SweepDelay(entries int) time.Duration { return time.Duration(entries/200) * 10 * time.Millisecond }
