package api

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

// Caps on a request's size.
const (
	// smallRequestBytes is for requests of a few fields.
	smallRequestBytes = 128 << 10
	// listRequestBytes is for requests that list topics, partitions, groups or
	// settings. They have no cap of their own: Weigh bounds what they cost.
	listRequestBytes = math.MaxInt32
)

// versions is a range that includes both its ends.
type versions struct{ min, max int16 }

func (v versions) contains(version int16) bool { return v.min <= version && version <= v.max }

// spec is all that the broker knows of an API besides its handler. Every API sets versions and
// maxBytes. The zero value of each other field is what most APIs need.
type spec struct {
	versions versions
	maxBytes int
	// isAdvertisedFromV0 has ApiVersions list old versions that are refused.
	isAdvertisedFromV0 bool
	// refuseVersion answers a version that is not served. Without it the connection is closed.
	refuseVersion func(*call) kmsg.Response

	// login says when a SASL listener accepts the API.
	login auth.Role
	// awaitsSeed holds a client's request until the declared topics have their first records.
	awaitsSeed bool

	// checkBody takes the place of weighing, for a request whose bytes are used where they
	// lie and never copied. Such a request may be larger than others.
	checkBody func(c *call, body []byte) error
	// dropRepeats trims a decoded request in which one small entry earns a large answer.
	dropRepeats func(kmsg.Request)
	// hasLongReply picks the requests that take turns, because they list what the cluster holds
	// (see server.Handler.AnswersAtLength). Without it, those do that are long themselves.
	hasLongReply func(*call) bool

	// isPipelined lets the connection run its next request while this one's reply waits in a
	// server.Finish. Only a handler of registerEncoding can return one.
	isPipelined bool
	// waitsInRun picks the pipelined requests whose handler itself may wait.
	waitsInRun func(*call) bool

	// txn is for the APIs that are steps of a transaction.
	txn txnVersions

	// faults says where fault rules must treat the API specially. Its key, and what
	// follows from the fields here, are filled in by NewFaultSet.
	faults fault.API
	// impliedSubjects lists what a request is about without naming it, for fault rules to match.
	impliedSubjects func(*call) []fault.Subject
}

func always(*call) bool { return true }

func never(*call) bool { return false }

// withRequest makes a hook of a spec from a function that takes the API's own type of request.
func withRequest[Request kmsg.Request, Result any](hook func(*call, Request) Result) func(*call) Result {
	return func(c *call) Result { return hook(c, c.request.(Request)) }
}

// route is a registered API.
type route struct {
	spec
	run func(context.Context, *call, *protocol.Reply) (server.Finish, error)
}

// routes and features are filled by init functions, and only read afterwards.
var (
	routes   = map[int16]*route{}
	features = map[string]int16{}
)

// register serves and advertises the API whose request the handler takes.
func register[Request kmsg.Request, Response kmsg.Response](
	handle func(context.Context, *call, Request) Response, s spec,
) {
	registerEncoding(func(ctx context.Context, c *call, request Request, reply *protocol.Reply) (server.Finish, error) {
		response := handle(replica.WithRequestScope(ctx), c, request)
		response.SetVersion(c.header.Version)
		c.session.quota.reportThrottle(response)
		return nil, reply.Encode(c.header.CorrelationID, response)
	}, s)
}

// registerEncoding is register for a handler that encodes its own reply. It may also send none,
// leave the reply to a server.Finish, or close the connection by returning an error.
func registerEncoding[Request kmsg.Request](
	handle func(context.Context, *call, Request, *protocol.Reply) (server.Finish, error), s spec,
) {
	var kind Request
	routes[kind.Key()] = &route{s, func(ctx context.Context, c *call, reply *protocol.Reply) (server.Finish, error) {
		return handle(ctx, c, c.request.(Request), reply)
	}}
}

// registerFeature advertises a feature level (KIP-584). Clients switch protocol on
// these, so each is registered beside the handlers that implement it.
func registerFeature(name string, level int16) { features[name] = level }

// API describes one served API.
type API struct {
	Key                    int16
	Name                   string
	MinVersion, MaxVersion int16
}

// Served lists the served APIs by key.
func Served() []API {
	served := make([]API, 0, len(routes))
	for _, key := range slices.Sorted(maps.Keys(routes)) {
		versions := routes[key].versions
		served = append(served, API{key, kmsg.NameForKey(key), versions.min, versions.max})
	}
	return served
}
