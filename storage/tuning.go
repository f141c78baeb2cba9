package storage

import "time"

// minCleanerBackoff keeps an idle cleaner from spinning.
const minCleanerBackoff = 10 * time.Millisecond

// Tuning holds those of the Options that may change while the store is open.
type Tuning struct {
	CleanerBackoff     time.Duration
	CleanerBufferBytes int64
	ProducerExpiry     time.Duration
}

// Tune replaces the tuning from the next round of work on. If nothing changes, it costs nothing.
func (s *Store) Tune(tuning Tuning) {
	if tuning == s.tuning() {
		return
	}
	s.tuned.Store(new(tuning))
	for _, d := range s.dirs {
		d.work.retuned.Notify()
	}
}

func (s *Store) tuning() Tuning {
	if tuned := s.tuned.Load(); tuned != nil {
		return *tuned
	}
	return Tuning{s.options.CleanerBackoff, s.options.CleanerBufferBytes, s.options.ProducerExpiry}
}

// runCleaner begins its rest anew on a change, so that a shorter one applies at once.
func (d *logDir) runCleaner() {
	for {
		select {
		case <-d.store.stop:
			return
		case <-d.work.retuned:
		case <-time.After(max(d.store.tuning().CleanerBackoff, minCleanerBackoff)):
			d.compactAll()
		}
	}
}
