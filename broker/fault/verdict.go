package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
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

// selects spares a connection's first steps unless the rule names them. A client
// would otherwise never get as far as the requests that the rule is about.
func (e *entry) selects(request Request) bool {
	key := kmsg.Key(request.Message.Key())
	isHandshake := key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
	return (e.key == key || e.key == anyAPI && !isHandshake) &&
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
		needsTopic := isRefusedInPlace(v.request.Message) && !isAboutRequest(v.request.Message, e.kind)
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
		select {
		case <-time.After(time.Duration(e.DelayMillis) * time.Millisecond):
		case <-e.removed:
		case <-ctx.Done():
		}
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

// isRefusedInPlace reports whether the request's handler asks ErrorFor about each
// topic and partition. These requests have sessions to keep in step, or replies
// that say more than was asked, so they cannot be cut in two.
func isRefusedInPlace(request kmsg.Request) bool {
	switch kmsg.Key(request.Key()) {
	case kmsg.Produce, kmsg.Fetch, kmsg.Metadata, kmsg.ShareFetch, kmsg.ShareAcknowledge:
		return true
	}
	return false
}

// isAboutRequest reports whether clients read an error at the top of the reply to
// a request that is otherwise refused in place.
func isAboutRequest(request kmsg.Request, kind *kerr.Error) bool {
	var kinds []*kerr.Error
	switch key, version := kmsg.Key(request.Key()), request.GetVersion(); {
	case key == kmsg.Fetch && version >= 7:
		kinds = append(kinds, kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError)
	case key == kmsg.Metadata && version >= 13:
		kinds = append(kinds, kerr.RebootstrapRequired)
	case key == kmsg.ShareFetch || key == kmsg.ShareAcknowledge:
		kinds = append(kinds, kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached,
			kerr.GroupAuthorizationFailed, kerr.UnknownMemberID)
	}
	return slices.Contains(kinds, kind)
}
