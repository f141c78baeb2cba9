package api

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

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

// spec says what an API accepts.
type spec struct {
	minVersion, maxVersion int16
	maxBytes               int
}

// route is a registered API.
type route struct {
	spec
	run func(ctx context.Context, c *caller, reply *protocol.Reply) (server.Finish, error)
}

// routes and features are filled by init functions, and only read afterwards.
var (
	routes   = map[int16]*route{}
	features = map[string]int16{}
)

// register serves an API whose handler returns its whole response.
func register[Request kmsg.Request, Response kmsg.Response](s spec, handle func(context.Context, *caller, Request) Response) {
	registerEncoding(s, func(ctx context.Context, c *caller, request Request, reply *protocol.Reply) (server.Finish, error) {
		response := handle(replica.WithRequestScope(ctx), c, request)
		response.SetVersion(c.header.Version)
		return nil, reply.Encode(c.header.CorrelationID, response)
	})
}

// registerEncoding serves an API whose handler encodes its own reply.
func registerEncoding[Request kmsg.Request](s spec, handle func(context.Context, *caller, Request, *protocol.Reply) (server.Finish, error)) {
	var kind Request
	routes[kind.Key()] = &route{spec: s, run: func(ctx context.Context, c *caller, reply *protocol.Reply) (server.Finish, error) {
		return handle(ctx, c, c.request.(Request), reply)
	}}
}

// registerFeature advertises a feature level. Clients switch protocol on these,
// so each is registered beside the handlers that implement it.
func registerFeature(name string, level int16) { features[name] = level }

// API describes one served API.
type API struct {
	Key                    int16
	Name                   string
	MinVersion, MaxVersion int16
	MaxRequestBytes        int
}

// Served lists the served APIs by key.
func Served() []API {
	served := make([]API, 0, len(routes))
	for _, key := range slices.Sorted(maps.Keys(routes)) {
		r := routes[key]
		served = append(served, API{key, kmsg.NameForKey(key), r.minVersion, r.maxVersion, r.maxBytes})
	}
	return served
}
