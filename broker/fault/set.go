package fault

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxActiveRules = 256
	// maxEndedRules is how many spent or removed rules can still be asked about.
	maxEndedRules = 1024
)

// Set is the faults of one cluster. It is safe for concurrent use.
type Set struct {
	served  map[kmsg.Key]*API
	current atomic.Pointer[Snapshot]

	mu     sync.Mutex // held to change current, and guards the rest
	ended  []*entry   // oldest first
	lastID int64
}

// Snapshot is the faults in force at one moment.
type Snapshot struct {
	set   *Set
	rules []*entry // oldest first
	// Release is nil unless the cluster pretends to be an older Kafka.
	Release *Release
}

// entry is a rule that has been checked.
type entry struct {
	Rule
	id      int64
	key     kmsg.Key
	kind    *kerr.Error // nil unless the action is Error
	fired   atomic.Int64
	removed chan struct{} // closed under Set.mu, to release the requests that the rule delays
}

// NewSet returns no faults, for a cluster that serves those APIs.
func NewSet(served []API) *Set {
	s := &Set{served: make(map[kmsg.Key]*API, len(served))}
	for i := range served {
		s.served[served[i].Key] = &served[i]
	}
	return s
}

// Current returns nil if there are no faults, as it does for a nil Set. That one
// load is all that a request pays for them.
func (s *Set) Current() *Snapshot {
	if s == nil {
		return nil
	}
	return s.current.Load()
}

// change publishes what edit makes of a copy of the current snapshot.
func (s *Set) change(edit func(next *Snapshot)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &Snapshot{set: s}
	if current := s.current.Load(); current != nil {
		next.rules, next.Release = slices.Clone(current.rules), current.Release
	}
	if edit(next); len(next.rules) == 0 && next.Release == nil {
		next = nil
	}
	s.current.Store(next)
}

// Add puts a rule in force for every request that arrives from now on.
func (s *Set) Add(rule Rule) (added Status, err error) {
	if err := cmp.Or(rule.checkAction(), rule.checkMatch()); err != nil {
		return Status{}, err
	}
	e := &entry{Rule: rule, removed: make(chan struct{})}
	if e.key, err = e.resolveAPI(s.served); err != nil {
		return Status{}, err
	}
	if e.kind, err = e.resolveError(); err != nil {
		return Status{}, err
	}
	s.change(func(next *Snapshot) {
		if len(next.rules) == maxActiveRules {
			err = fmt.Errorf("%d rules are active, which is the limit; remove some", maxActiveRules)
			return
		}
		s.lastID++
		e.id, next.rules = s.lastID, append(next.rules, e)
		added = e.status()
	})
	return added, err
}

// Rules lists the active rules, oldest first. It is never nil.
func (s *Set) Rules() []Status {
	rules := []Status{}
	if current := s.Current(); current != nil {
		for _, e := range current.rules {
			if status := e.status(); status.Active {
				rules = append(rules, status)
			}
		}
	}
	return rules
}

// Rule finds a rule that is active, or among the latest to have ended.
func (s *Set) Rule(id int64) (Status, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.ended
	if current := s.current.Load(); current != nil {
		known = slices.Concat(current.rules, known)
	}
	for _, e := range known {
		if e.id == id {
			return e.status(), true
		}
	}
	return Status{}, false
}

// Remove ends a rule, and lets the requests that it is delaying go on.
func (s *Set) Remove(id int64) { s.remove(func(e *entry) bool { return e.id == id }) }

// Clear removes every rule.
func (s *Set) Clear() { s.remove(func(*entry) bool { return true }) }

func (s *Set) remove(matches func(*entry) bool) {
	s.change(func(next *Snapshot) {
		for _, e := range slices.Concat(next.rules, s.ended) {
			if matches(e) && !e.isRemoved() {
				close(e.removed)
			}
		}
		s.dropEnded(next)
	})
}

func (s *Set) dropEnded(next *Snapshot) {
	next.rules = slices.DeleteFunc(next.rules, func(e *entry) bool {
		hasEnded := !e.status().Active
		if hasEnded {
			s.ended = append(s.ended, e)
		}
		return hasEnded
	})
	s.ended = slices.Delete(s.ended, 0, max(len(s.ended)-maxEndedRules, 0))
}

func (e *entry) isRemoved() bool {
	select {
	case <-e.removed:
		return true
	default:
		return false
	}
}

func (e *entry) status() Status {
	fired := e.fired.Load()
	isActive := !e.isRemoved() && (e.Times == 0 || fired < e.Times)
	return Status{ID: e.id, Rule: e.Rule, Fired: fired, Active: isActive, entry: e}
}
