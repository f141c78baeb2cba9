// Package registry serves Confluent's Schema Registry API for a cluster.
//
// A request becomes a call (call.go), which knows who is asking (login.go) and what they may do
// (access.go). Its route (routes.go) puts a question to the catalog, which holds the state and the
// rules, through the store, which keeps it in the topic _schemas. Package schema knows the formats.
//
// It is not offered to other programs.
package registry

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/registry/store"
)

// maxLargeBodies bounds the memory that requests hold.
const maxLargeBodies = 8

// Patterns returns those that a port which serves other things too must leave to the registry.
// Clients try /associations, and take a 404 to mean that there are none.
func Patterns() (patterns []string) {
	for _, root := range []string{
		"/subjects", "/schemas", "/config", "/mode", "/compatibility", "/contexts", "/associations", "/v1/metadata",
	} {
		patterns = append(patterns, root, root+"/")
	}
	return patterns
}

// Registry does nothing, and holds next to nothing, until its first request.
type Registry struct {
	cluster     *launch.Cluster
	store       *store.Store
	routes      func() *http.ServeMux
	largeBodies chan struct{} // has a slot for each that may be in memory
	lifetime    context.Context
	close       func()
}

// New returns the registry of a cluster, which must have a broker in this process.
func New(cluster *launch.Cluster) *Registry {
	lifetime, end := context.WithCancel(context.Background())
	r := &Registry{
		cluster: cluster, store: store.New(cluster), routes: sync.OnceValue(newRoutes),
		largeBodies: make(chan struct{}, maxLargeBodies), lifetime: lifetime,
	}
	r.close = sync.OnceFunc(func() {
		end()
		r.store.Close()
	})
	return r
}

// Close ends the requests under way. It may be called more than once.
func (r *Registry) Close() { r.close() }

// ServeHTTP serves whoever the Kafka port would let in. It is for a port of the registry's own.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.serve(w, request, logIn)
}

// Beside is the handler for a port that was opened for something else. It also turns away a
// request that comes to an address at which Kafka's clients cannot connect.
func (r *Registry) Beside() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.serve(w, request, logInBeside) })
}

// Inside serves a client in this process, such as the console, which may do everything.
func (r *Registry) Inside() http.RoundTripper { return inside{r} }

type inside struct{ registry *Registry }

func (in inside) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.Body == nil {
		request.Body = http.NoBody
	}
	defer request.Body.Close()
	body := new(bytes.Buffer)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(body), Request: request}
	in.registry.serve(responseWriter{body, response}, request, trustFully)
	return response, nil
}

type responseWriter struct {
	io.Writer
	response *http.Response
}

func (w responseWriter) Header() http.Header    { return w.response.Header }
func (w responseWriter) WriteHeader(status int) { w.response.StatusCode = status }
