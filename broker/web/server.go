// Package web serves the HTTP port: the health routes, and the checks that
// stand before every other route. It is not offered to other programs.
package web

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/klamm-io/klamm/storage/vfs"
)

// DefaultAddress is where the broker listens, and commands look, unless told otherwise.
const DefaultAddress = "localhost:9080"

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = time.Minute
	readyTimeout   = 5 * time.Second
	// closeGrace lets replies in flight finish before their connections are cut.
	closeGrace = time.Second
)

// Options say where to listen and who may come in.
type Options struct {
	Address string // HOST:PORT
	// Token, if set, is asked of every request but those for the health routes.
	// One is generated if the address is beyond loopback or NeedsToken is set.
	Token      string
	NeedsToken bool
	// MetricsToken opens /metrics and nothing else. With one, all else needs Token.
	MetricsToken string
	TLS          *tls.Config // nil means plain HTTP
	Logger       *zap.Logger // nil means none
}

// Server is the HTTP port. It listens before the broker is ready, so that a
// probe can tell a slow start from a dead process.
type Server struct {
	guard   guard
	port    int
	routes  *http.ServeMux
	open    *http.ServeMux // the routes that need no token
	ready   atomic.Pointer[func(context.Context) error]
	server  *http.Server
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// Listen serves /healthz and /readyz at once. Other routes answer 503 until Open.
func Listen(options Options) (*Server, error) {
	host, port, err := splitAddress(options.Address)
	if err != nil {
		return nil, err
	}
	sockets, err := bind(host, port)
	if err != nil {
		return nil, err
	}
	bound := sockets[0].Addr().(*net.TCPAddr)
	if options.Token == "" && (options.NeedsToken || options.MetricsToken != "" || !bound.IP.IsLoopback()) {
		options.Token = rand.Text()
	}
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	errorLog, _ := zap.NewStdLogAt(options.Logger, zap.WarnLevel) // fails only for an unknown level
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		guard: guard{host: host, token: options.Token, metricsToken: options.MetricsToken}, port: bound.Port,
		routes: http.NewServeMux(), open: http.NewServeMux(), cancel: cancel,
	}
	s.server = &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          errorLog,
	}
	for _, socket := range sockets {
		socket = netutil.LimitListener(socket, vfs.Descriptors().HTTPConnections/len(sockets))
		if options.TLS != nil {
			socket = tls.NewListener(socket, options.TLS)
		}
		s.serving.Go(func() {
			if err := s.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
				options.Logger.Warn("the HTTP port stopped serving", zap.Error(err))
			}
		})
	}
	return s, nil
}

// Handle adds a route, with a pattern of net/http, behind the Host, Origin and token checks.
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// HandleOpen adds a route for Kafka's clients, which have no token. Pages of other sites are
// still kept out, and the handler decides who else may come in.
func (s *Server) HandleOpen(pattern string, handler http.Handler) { s.open.Handle(pattern, handler) }

// Open lets requests through to the routes, and has /readyz answer as ready does.
// A later call replaces ready.
func (s *Server) Open(ready func(context.Context) error) { s.ready.Store(&ready) }

// Address returns the HOST:PORT at which a program on this machine reaches the server.
func (s *Server) Address() string {
	return net.JoinHostPort(dialable(s.guard.host), strconv.Itoa(s.port))
}

// Token returns the token that requests need, or "" if they need none.
func (s *Server) Token() string { return s.guard.token }

// Close cancels the contexts of running requests, so that streams end, and stops serving.
func (s *Server) Close() error {
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = s.server.Shutdown(ctx) // whatever outlasts the grace is cut next
	err := s.server.Close()
	s.serving.Wait()
	return err
}

var errStarting = errors.New("the broker is starting")

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Frame-Options", "DENY")
	w.Header().Set("Referrer-Policy", "same-origin")
	isHealth := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
	routes, check := s.routes, s.guard.checkSource
	if _, pattern := s.open.Handler(r); pattern != "" && !isHealth {
		routes, check = s.open, s.guard.checkOpenSource
	}
	if err := check(r); err != nil {
		WriteError(w, http.StatusForbidden, err)
		return
	}
	switch {
	case isHealth:
		s.serveHealth(w, r)
	case routes != s.open && !s.guard.admit(w, r):
	case s.ready.Load() == nil:
		w.Header().Set("Retry-After", "1")
		WriteError(w, http.StatusServiceUnavailable, errStarting)
	default:
		routes.ServeHTTP(w, r)
	}
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		WriteError(w, http.StatusMethodNotAllowed, fmt.Errorf("%s takes GET or HEAD", r.URL.Path))
		return
	}
	if r.URL.Path == "/readyz" {
		if err := s.checkReady(r); err != nil {
			WriteError(w, http.StatusServiceUnavailable, err)
			return
		}
	}
	WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (s *Server) checkReady(r *http.Request) error {
	ready := s.ready.Load()
	if ready == nil {
		return errStarting
	}
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	err := (*ready)(ctx)
	if err != nil && !s.guard.isTrusted(r) { // the reason may name a topic
		return errors.New("the broker is not ready; send the token to learn why")
	}
	return err
}
