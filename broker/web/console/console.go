// Package console serves the web console: an embedded page, and the routes under
// /console/ that feed it. Those routes are private to the page.
//
// Each request makes a Kafka client of its own and closes it, so nothing of the
// console runs, or holds memory, while nobody looks.
//
// It is not offered to other programs.
package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/web"
)

const (
	// clientID is that of a node, so that the fault rules of other processes pass the console over.
	clientID = "klamm-broker-console"

	maxRequests    = 8
	maxTails       = 8
	requestTimeout = time.Minute
	// patience is short, because a page would rather show that a broker is away than wait for it.
	patience = 5 * time.Second
)

type console struct {
	cluster *launch.Cluster
	// These have a slot for each request, and each live tail, that may run at once.
	requests, tails chan struct{}
}

// Mount adds the console to a server.
func Mount(server *web.Server, cluster *launch.Cluster) {
	c := &console{cluster: cluster, requests: make(chan struct{}, maxRequests), tails: make(chan struct{}, maxTails)}
	server.Handle("GET /{$}", http.HandlerFunc(servePage))
	server.Handle("GET "+pagePrefix, http.HandlerFunc(servePage))
	server.Handle("GET /console/tail", http.HandlerFunc(c.tail))
	for pattern, answer := range map[string]route{
		"GET /console/cluster":  c.describeCluster,
		"GET /console/traffic":  measureTraffic,
		"GET /console/topics":   listTopics,
		"GET /console/topic":    describeTopic,
		"POST /console/records": browse,
		"GET /console/record":   wholeRecord,
		"POST /console/produce": produce,
		"GET /console/groups":   listGroups,
		"GET /console/group":    describeGroup,
		"POST /console/seek":    seek,
		"GET /console/doctor":   examine,
	} {
		server.Handle(pattern, c.serve(answer))
	}
}

// route answers a request with a value for JSON.
type route func(ctx context.Context, client *kgo.Client, r *http.Request) (any, error)

func (c *console) serve(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		value, err := c.run(ctx, answer, r)
		if err != nil {
			web.WriteError(w, statusOf(err), err)
			return
		}
		web.WriteJSON(w, http.StatusOK, value)
	}
}

func (c *console) run(ctx context.Context, answer route, r *http.Request) (any, error) {
	select {
	case c.requests <- struct{}{}:
		defer func() { <-c.requests }()
	case <-ctx.Done():
		return nil, errors.New("the console is busy with other requests")
	}
	client, err := c.newClient(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return answer(ctx, client, r)
}

func (c *console) newClient(ctx context.Context) (*kgo.Client, error) {
	return kgo.NewClient(
		kgo.WithContext(ctx), kgo.SeedBrokers(launch.InsideAddress), kgo.ClientID(clientID), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(patience), kgo.MetadataMinAge(250*time.Millisecond),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return c.cluster.DialInside(ctx, address)
		}),
	)
}

// badRequest marks an error in what the page sent.
type badRequest struct{ error }

func badRequestf(format string, args ...any) error { return badRequest{fmt.Errorf(format, args...)} }

func readBody(r *http.Request, into any) error {
	if err := web.ReadJSON(r, into); err != nil {
		return badRequest{err}
	}
	return nil
}

func statusOf(err error) int {
	_, isBad := errors.AsType[badRequest](err)
	refusal, isRefused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, tools.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, tools.ErrGroupActive):
		return http.StatusConflict
	case isBad, isRefused && !refusal.Retriable:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}
