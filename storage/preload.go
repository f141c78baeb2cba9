package storage

import "github.com/klamm-io/klamm/protocol"

// Wanted is a log that is about to be asked for.
type Wanted struct {
	Partition protocol.TopicPartition
	TopicID   protocol.UUID
	Config    *Config
}

// Preload recovers stored logs, many at once: after a crash each may have a tail to scan and
// sync. Log then returns them, or their errors, and deals with every other case.
func (s *Store) Preload(wanted []Wanted) {
	s.turn.take()
	defer s.turn.give()
	if s.closed {
		return
	}
	var logs []*Log
	configs := map[*Log]*Config{}
	for _, w := range wanted {
		l := s.find(w.Partition)
		if l != nil && l.topicID == w.TopicID && !l.loaded.Load() && l.Err() == nil && configs[l] == nil {
			logs, configs[l] = append(logs, l), w.Config
		}
	}
	_ = inParallel(logs, func(l *Log) error { return l.open(configs[l]) })
}
