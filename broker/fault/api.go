package fault

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// API is what rules must know of a served API, beyond the shape of its messages. Most
// need only a key. The rest is given where the API is registered, in package api.
type API struct {
	Key kmsg.Key
	// KafkaName is set where kmsg calls the API something else. A rule may use either.
	KafkaName Name
	// IsHandshake spares the API unless a rule names it. A client would otherwise
	// never get as far as the requests that the rule is about.
	IsHandshake bool
	// IsBackground spares it too. Clients send it by themselves and hide its errors, so it would
	// use up a rule unnoticed.
	IsBackground bool
	// ImpliesPartitions says that Request.Implied may return some.
	ImpliesPartitions bool
	// KeysAreGroups reports whether a request's coordinator keys are group ids.
	KeysAreGroups func(kmsg.Request) bool

	// IsRefusedInPlace says that the handler asks Verdict.ErrorFor about each topic and
	// partition. It is for requests that cannot be cut in two, because they have a
	// session to keep in step, or a reply that says more than was asked.
	IsRefusedInPlace bool
	// TopLevelErrors are those that clients read at the top of such an API's reply,
	// from TopLevelErrorsVersion on.
	TopLevelErrors        []*kerr.Error
	TopLevelErrorsVersion int16

	// FitRefusal corrects the reply that Verdict.Refuse has built for any other API.
	FitRefusal func(kmsg.Response)
}

func (a *API) isTopLevel(kind *kerr.Error, version int16) bool {
	return version >= a.TopLevelErrorsVersion && slices.Contains(a.TopLevelErrors, kind)
}
