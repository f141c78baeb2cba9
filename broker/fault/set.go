package fault

import "sync/atomic"

// Set is the faults of one cluster.
type Set struct {
	rules atomic.Pointer[[]Status]
}

// Rules lists the active rules, oldest first. It is never nil.
func (s *Set) Rules() []Status {
	if rules := s.rules.Load(); rules != nil {
		return *rules
	}
	return []Status{}
}
