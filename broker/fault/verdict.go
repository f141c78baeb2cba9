package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// NoPartition is the Partition of a Subject that is more than one.
const NoPartition = -1

// Subject is a part of a request: the whole, a group, a topic or a partition.
// What it does not name is empty.
type Subject struct {
	Group, Topic string
	Partition    int32
}

// Request is what rules are matched against.
type Request struct {
	Message  kmsg.Request
	ClientID string
	Broker   int32
	// TopicName returns "" for an unknown id.
	TopicName func(protocol.UUID) string
	// Implied returns the subjects that the message does not spell out, such as
	// the partitions of its fetch session.
	Implied func() []Subject

	api *API // set by Judge
}

// Verdict is what the rules do to one request.
type Verdict struct {
	request  Request
	delays   []*entry
	refusals []*entry
	cut      *entry // a rule that closes the connection
}

// Judge fires the rules that hit a request, oldest first, and returns nil if none
// does. Delays add up. Each part of the request takes the first error that covers
// it. A rule that closes the connection shares a request only with delays, so
// that rules for the same requests take turns.
func (s *Snapshot) Judge(request Request) *Verdict {
	request.api = s.set.served[kmsg.Key(request.Message.Key())]
	v := &Verdict{request: request}
	subjects := sync.OnceValue(func() []Subject { return append(request.leaves(), request.Implied()...) })
	for _, e := range s.rules {
		if !e.selects(request) || !v.hasRoomFor(e, subjects) || !s.set.fire(e) {
			continue
		}
		switch e.Action {
		case Delay:
			v.delays = append(v.delays, e)
		case Error:
			v.refusals = append(v.refusals, e)
		default:
			v.cut = e
		}
	}
	if v.delays == nil && v.refusals == nil && v.cut == nil {
		return nil
	}
	return v
}

func (e *entry) selects(request Request) bool {
	return (e.key == request.api.Key || e.key == anyAPI && !request.api.IsHandshake && !request.api.IsBackground) &&
		(e.ClientID == "" || e.ClientID == request.ClientID) &&
		(e.Broker == nil || *e.Broker == request.Broker)
}

func (v *Verdict) hasRoomFor(e *entry, subjects func() []Subject) bool {
	switch {
	case e.Action == Delay:
	case v.cut != nil:
		return false
	case e.Action != Error && v.refusals != nil:
		return false
	case e.Action == Error:
		// With these APIs, most errors have no place but a topic or partition.
		api := v.request.api
		needsTopic := api.IsRefusedInPlace && !api.isTopLevel(e.kind, v.request.Message.GetVersion())
		return slices.ContainsFunc(subjects(), func(s Subject) bool {
			return e.covers(s) && v.ErrorFor(s) == nil && (s.Topic != "" || !needsTopic)
		})
	}
	return slices.ContainsFunc(subjects(), e.covers)
}

// fire counts one hit, unless chance or the rule's limit is against it.
func (s *Set) fire(e *entry) bool {
	if e.Probability != nil && rand.Float64() >= *e.Probability {
		return false
	}
	for {
		fired := e.fired.Load()
		if e.Times > 0 && fired == e.Times {
			return false
		}
		if e.fired.CompareAndSwap(fired, fired+1) {
			if fired+1 == e.Times {
				s.change(s.dropEnded)
			}
			return true
		}
	}
}

// Wait sits out the delays. One ends early if its rule is removed.
func (v *Verdict) Wait(ctx context.Context) {
	for _, e := range v.delays {
		wait.For(ctx, e.removed, time.Duration(e.DelayMillis)*time.Millisecond)
	}
}

// Cut returns why the connection must close if a rule with that action fired,
// and otherwise nil.
func (v *Verdict) Cut(action Action) error {
	if v.cut == nil || v.cut.Action != action {
		return nil
	}
	return fmt.Errorf("fault rule %d fired: %s", v.cut.id, action)
}

// ErrorFor returns the error with which to answer a part of the request, or nil
// if it is to be served. v may be nil.
func (v *Verdict) ErrorFor(subject Subject) error {
	if v != nil {
		for _, e := range v.refusals {
			if e.covers(subject) {
				return e.failure()
			}
		}
	}
	return nil
}

func (e *entry) failure() error {
	return protocol.Errorf(e.kind, "injected by fault rule %d", e.id)
}
