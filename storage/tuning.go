package storage

import (
	"sync/atomic"
	"time"
)

// minCleanerBackoff keeps an idle cleaner from spinning.
const minCleanerBackoff = 10 * time.Millisecond

// Tuning holds those of the Options that may change while the store is open.
type Tuning struct {
	CleanerBackoff     time.Duration
	CleanerBufferBytes int64
	ProducerExpiry     time.Duration
}

type tuner struct {
	current atomic.Pointer[Tuning] // nil until the first Tune
	changed chan struct{}
}

func newTuner() *tuner { return &tuner{changed: make(chan struct{}, 1)} }

// Tune replaces the tuning from the next round of work on. If nothing changes, it costs nothing.
func (s *Store) Tune(tuning Tuning) {
	if tuning == s.tuning() {
		return
	}
	s.tuner.current.Store(new(tuning))
	select {
	case s.tuner.changed <- struct{}{}:
	default:
	}
}

func (s *Store) tuning() Tuning {
	if tuned := s.tuner.current.Load(); tuned != nil {
		return *tuned
	}
	return Tuning{s.options.CleanerBackoff, s.options.CleanerBufferBytes, s.options.ProducerExpiry}
}

// runCleaner begins its rest anew on a change, so that a shorter one applies at once.
func (s *Store) runCleaner() {
	for {
		select {
		case <-s.stop:
			return
		case <-s.tuner.changed:
		case <-time.After(max(s.tuning().CleanerBackoff, minCleanerBackoff)):
			s.compactAll()
		}
	}
}
