// Package server turns streams into requests: it accepts connections, reads
// frames within a memory budget, and sends replies in request order. What a
// request means is its Handler's business. It is what SocketServer is in Kafka.
//
// Kafka passes requests from network threads to a pool of handler threads. Here each
// connection has a goroutine that does both jobs. Start at connection.serveRequest.
//
// Clients cannot exhaust the node, because of three bounds: on the number and rate of connections
// (connection_quotas.go, connection_rates.go), on the memory of requests (budget.go), and on the memory of
// replies that list what the cluster holds (long_replies.go).
//
// It is not offered to other programs.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Peer describes the two ends of a connection.
type Peer struct {
	Listener string // the name of the listener that accepted it
	Local    net.Addr
	Remote   net.Addr
	TLS      *tls.ConnectionState // nil unless it is encrypted
}

// Handler serves one connection, from one goroutine. For each request the
// server calls Admit, Weigh, Decode and Run in turn. An error from any of them
// closes the connection without a reply, once earlier replies have been sent.
type Handler interface {
	// Admit judges a request before its body is read.
	Admit(head protocol.FrameHead) (Admission, error)
	// Weigh returns about the most memory that decoding and answering a frame take.
	Weigh(frame []byte) (decodeBytes int, err error)
	// Decode parses the frame, which stays valid until Run returns.
	Decode(frame []byte) error
	// WaitsInRun reports whether a decoded request must wait for other requests
	// before it can have a Finish, though it is pipelined.
	WaitsInRun() bool
	// AnswersAtLength reports whether a decoded request may have a long reply. It
	// then takes turns, and stays in the budget unless it turns out to wait.
	AnswersAtLength() bool
	// Run carries the request out and encodes its reply, if it has one. A
	// pipelined request may instead return a Finish. ctx ends when the server
	// closes or the client goes away.
	Run(ctx context.Context, reply *protocol.Reply) (Finish, error)
	// ClientID is the id in the latest request, for logs.
	ClientID() string
	// Pause is how long the connection must rest after the latest request. It is
	// asked again after each rest.
	Pause() time.Duration
	// IsLoggedIn is false while the client still has to prove who it is.
	IsLoggedIn() bool
}

// AfterReply makes an error from Run close the connection only once the reply
// that Run encoded has been sent.
func AfterReply(reason error) error { return farewellError{reason} }

type farewellError struct{ error }

// Admission says how to treat a request.
type Admission struct {
	// Pipelined requests run while earlier ones are still finishing, and must
	// leave long waits to their Finish. All others run alone.
	Pipelined bool
}

// Finish waits for a request's outcome and encodes its reply. It runs on another
// goroutine, after the replies before it, and must not use the request's frame.
type Finish func(ctx context.Context, reply *protocol.Reply) error

// Options configure a Server.
type Options struct {
	NewHandler func(Peer) (Handler, error)
	Logger     *zap.Logger
	// BudgetBytes bounds the memory of requests being read and decoded. Long
	// replies that wait to be read may take as much again.
	BudgetBytes int
	// IdleTimeout closes a connection that sends nothing, or reads nothing of a
	// reply, for this long. Zero or less means never.
	IdleTimeout time.Duration
	// Connections is asked about each new connection, so limits may change while the server runs.
	Connections func(listener string, address netip.Addr) ConnectionLimits
}

// Server owns the goroutines of its listeners and connections.
type Server struct {
	options Options
	budget  *budget
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	quotas  connectionQuotas
	rates   connectionRates
	refused atomic.Uint64

	longReplies *longReplies
}

// New returns a server with no listeners.
func New(options Options) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{
		options: options, budget: newBudget(options.BudgetBytes), ctx: ctx, cancel: cancel,
		longReplies: newLongReplies(options.BudgetBytes),
		quotas:      connectionQuotas{byListener: map[string]int{}, byAddress: map[netip.Addr]int{}},
	}
}

// Serve takes a listener over and accepts its connections until Close.
func (s *Server) Serve(name string, listener net.Listener) {
	s.running.Go(func() { s.accept(name, listener) })
	s.running.Go(func() {
		<-s.ctx.Done()
		listener.Close()
	})
}

// Close ends every listener and connection, and waits for their requests.
func (s *Server) Close() {
	s.cancel()
	s.running.Wait()
}

// acceptRetryDelay keeps a lack of file descriptors from becoming a busy loop.
const acceptRetryDelay = 100 * time.Millisecond

func (s *Server) accept(name string, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			s.start(name, conn)
			continue
		}
		if s.ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		s.options.Logger.Warn("cannot accept a connection", zap.String("listener", name), zap.Error(err))
		if wait.Sleep(s.ctx, acceptRetryDelay) != nil {
			return
		}
	}
}

func (s *Server) start(listener string, conn net.Conn) {
	socket := conn
	if encrypted, ok := conn.(*tls.Conn); ok {
		socket = encrypted.NetConn() // closing it sends nothing, and so never waits
	}
	slot := &slot{conn: socket, listener: listener, address: addressOf(conn)}
	limits := s.options.Connections(listener, slot.address)
	if delay, err := s.rates.admit(slot.address, limits.AddressRate); err != nil {
		s.refuse(socket, delay, err)
		return
	}
	if pause := s.rates.pause(listener, limits); pause > 0 && wait.Sleep(s.ctx, pause) != nil {
		socket.Close()
		return
	}
	displaced, err := s.quotas.enter(slot, limits)
	if displaced != nil {
		displaced.Close()
	}
	if err != nil {
		s.refuse(socket, 0, err)
		return
	}
	s.running.Go(func() {
		handler, err := s.greet(listener, conn)
		if err == nil {
			newConnection(s, conn, handler, slot).start()
			return
		}
		conn.Close()
		s.quotas.leave(slot)
		if s.ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) { // a port check is no news
			s.options.Logger.Warn("refused a connection",
				zap.String("listener", listener), zap.Stringer("client", conn.RemoteAddr()), zap.Error(err))
		}
	})
}

// refuse closes a connection that is over a limit, after the delay if few others are waiting for theirs.
func (s *Server) refuse(socket net.Conn, delay time.Duration, reason error) {
	s.refused.Add(1)
	s.options.Logger.Warn("refused a connection over a limit",
		zap.Stringer("client", socket.RemoteAddr()), zap.Error(reason))
	if delay == 0 || s.rates.delayed.Load() >= maxDelayedRefusals {
		socket.Close()
		return
	}
	s.rates.delayed.Add(1)
	s.running.Go(func() {
		defer s.rates.delayed.Add(-1)
		_ = wait.Sleep(s.ctx, delay) // it is closed either way
		socket.Close()
	})
}

// greet completes the TLS handshake, if there is one, and makes the handler.
func (s *Server) greet(listener string, conn net.Conn) (Handler, error) {
	peer := Peer{Listener: listener, Local: conn.LocalAddr(), Remote: conn.RemoteAddr()}
	if encrypted, ok := conn.(*tls.Conn); ok {
		ctx, cancel := context.WithTimeout(s.ctx, stallTimeout)
		defer cancel()
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("this listener needs TLS, and the handshake failed: %w", err)
		}
		peer.TLS = new(encrypted.ConnectionState())
	}
	return s.options.NewHandler(peer)
}
