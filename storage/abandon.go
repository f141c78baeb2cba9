package storage

// Abandon closes the store as the death of its process would: nothing is flushed,
// and no checkpoint or clean-shutdown marker is written. Close then does nothing.
func (s *Store) Abandon() {
	s.turn.take()
	defer s.turn.give()
	if s.closed {
		return
	}
	s.closed = true
	s.stopBackground()
	for _, l := range s.logsIn(nil) {
		l.turn.take()
		l.mu.Lock()
		l.stopFlushTimer()
		l.retire("is closed")
		l.mu.Unlock()
		l.turn.give()
	}
	s.unlock()
}
