package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// connection is the server.Handler of one client. It takes each request through Admit, Weigh, Decode
// and Run, doing at each step what the API's spec says, and belongs to the connection's goroutine.
type connection struct {
	backend *Backend
	session session
	call    call

	bareFrame []byte // a login message that came without a header
	sawSeeded bool
}

var connectionSerials atomic.Uint64

// NewHandler returns the handler for a new connection.
func (b *Backend) NewHandler(peer server.Peer) (server.Handler, error) {
	security := b.Security[peer.Listener]
	user, err := security.CertificateUser(peer.TLS)
	conn := &connection{backend: b}
	conn.session = session{
		serial:   connectionSerials.Add(1),
		security: security,
		login:    security.NewAuthenticator(),
		identity: auth.Identity{User: user, Host: hostOf(peer.Remote)},
		quota:    quota{quotas: b.Quotas, isExempt: b.IsInside},
		txn:      b.Transactions.NewConnection(),
	}
	conn.call = call{
		broker:    &b.Services,
		addresses: addressBook{backend: b, peer: peer},
		counter:   counter{meter: b.Meter, isInside: b.IsInside, opened: time.Now()},
		session:   &conn.session,
		principal: principal{backend: b},
	}
	return conn, err
}

func hostOf(addr net.Addr) string {
	host, _, err := net.SplitHostPort(addr.String())
	if err != nil {
		return addr.String()
	}
	return host
}

func (conn *connection) ClientID() string { return conn.call.clientID }

func (conn *connection) IsLoggedIn() bool { return conn.session.login.IsLoggedIn() }

func (conn *connection) Pause() time.Duration { return conn.session.quota.nextPause(conn.backend.View) }

// Admit lets a small request for an unserved API through, so that Decode can
// learn the client's id before refusing it.
func (conn *connection) Admit(head protocol.FrameHead) (server.Admission, error) {
	c, login := &conn.call, &conn.session.login
	c.refreshView()
	c.header, c.frameBytes = protocol.RequestHeader{Key: head.Key, Version: head.Version}, head.Size
	c.route, c.principal.Identity = nil, conn.session.identity

	route, role := routes[head.Key], auth.AfterLogin
	if route != nil {
		role = route.login
	}
	if err := login.Admit(c.view.Image, role, head.Size); err != nil || login.IsBare() {
		return server.Admission{}, err
	}
	if route == nil || !route.versions.contains(head.Version) {
		if head.Size > smallRequestBytes {
			return server.Admission{}, unservedError(head.Key)
		}
		return server.Admission{}, nil
	}
	c.route = route
	return server.Admission{Pipelined: route.isPipelined}, checkSize(c)
}

func checkSize(c *call) error {
	size, roomBytes := c.frameBytes, c.broker.Limits.requestBytes
	if c.route.checkBody != nil {
		roomBytes = c.broker.Limits.uncopiedBytes
	}
	switch limit := config.SocketRequestMaxBytes.Get(c.view.Settings); {
	case size > limit:
		return fmt.Errorf("the request has %d bytes; socket.request.max.bytes is %d", size, limit)
	case size > c.route.maxBytes:
		return fmt.Errorf("the request has %d bytes; the limit for this API is %d", size, c.route.maxBytes)
	case size > roomBytes:
		return fmt.Errorf("the request has %d bytes; the broker's memory limit leaves room for %d", size, roomBytes)
	}
	return nil
}

// Weigh spares small requests, and those that Decode checks in their own way.
func (conn *connection) Weigh(frame []byte) (decodeBytes int, err error) {
	c := &conn.call
	if len(frame) <= unweighedBytes || c.route == nil || c.route.checkBody != nil {
		return 0, nil
	}
	layout := layoutOf(c.header.Key, c.header.Version)
	body, err := conn.decodeHeader(frame, layout.IsFlexible())
	if err != nil {
		return 0, err
	}
	return weigh(layout, body, c.broker.Limits.elements)
}

func (conn *connection) Decode(frame []byte) error {
	c := &conn.call
	c.refreshView() // the frame may have been long in coming
	if conn.session.login.IsBare() {
		conn.bareFrame = frame
		return nil
	}
	if c.route == nil {
		return conn.decodeUnserved(frame)
	}
	request := kmsg.RequestForKey(c.header.Key)
	request.SetVersion(c.header.Version)
	body, err := conn.decodeHeader(frame, request.IsFlexible())
	if err != nil {
		return err
	}
	if err := conn.loadFaults(); err != nil || c.route == nil {
		return err
	}
	if check := c.route.checkBody; check != nil {
		if err := check(c, body); err != nil {
			return err
		}
	}
	// Like Kafka, ReadFrom ignores spare bytes after the body. librdkafka sends some.
	if err := request.ReadFrom(body); err != nil {
		return fmt.Errorf("the request cannot be parsed: %w", err)
	}
	if trim := c.route.dropRepeats; trim != nil {
		trim(request)
	}
	c.request = request
	return nil
}

func (conn *connection) decodeHeader(frame []byte, flexible bool) (body []byte, err error) {
	c := &conn.call
	c.header, body, err = protocol.ParseRequestHeader(frame, flexible)
	if c.clientID != string(c.header.ClientID) { // comparing does not allocate
		c.clientID = string(c.header.ClientID)
	}
	c.header.ClientID = nil // it points into the frame
	return body, err
}

// decodeUnserved closes the connection, unless the API has an answer for a version that it lacks.
func (conn *connection) decodeUnserved(frame []byte) error {
	if _, err := conn.decodeHeader(frame, false); err != nil {
		return err
	}
	key := conn.call.header.Key
	if route := routes[key]; route != nil && route.refuseVersion != nil {
		return conn.loadFaults()
	}
	return unservedError(key)
}

func unservedError(key int16) error {
	if route := routes[key]; route != nil {
		return fmt.Errorf("this version is not served; use %d to %d", route.versions.min, route.versions.max)
	}
	return errors.New("this API is not served")
}

// loadFaults finds the faults that apply to the request in hand, and refuses its version if
// the Kafka that the cluster pretends to be would. Brokers and the console are exempt.
func (conn *connection) loadFaults() error {
	c := &conn.call
	c.faults.snapshot = conn.backend.Faults.Current()
	if c.faults.snapshot != nil && (conn.backend.IsInside || fault.IsNode(c.clientID)) {
		c.faults.snapshot = nil
	}
	release := c.faults.pretended()
	if release == nil || c.header.Version <= release.MaxVersion(c.header.Key) {
		return nil
	}
	if routes[c.header.Key].refuseVersion != nil {
		c.route = nil
		return nil
	}
	return fmt.Errorf("the broker pretends to be Kafka %s, which does not serve this version", release.Name)
}

func (conn *connection) WaitsInRun() bool {
	c := &conn.call
	return c.route != nil && c.route.waitsInRun != nil && c.route.waitsInRun(c)
}

func (conn *connection) AnswersAtLength() bool {
	c := &conn.call
	if c.route != nil && c.route.hasLongReply != nil {
		return c.route.hasLongReply(c)
	}
	return isLongRequest(c)
}

func (conn *connection) Run(ctx context.Context, reply *protocol.Reply) (finish server.Finish, err error) {
	c := &conn.call
	defer func() { c.request, c.view, conn.bareFrame = nil, nil, nil }() // an idle connection pins none
	if conn.session.login.IsBare() {
		return nil, answerBareLogin(ctx, c, conn.bareFrame, reply)
	}
	if c.route == nil {
		return nil, reply.Encode(c.header.CorrelationID, routes[c.header.Key].refuseVersion(c))
	}
	if err := conn.awaitSeed(ctx); err != nil {
		return nil, err
	}
	if q := &conn.session.quota; q.time.load(c) {
		defer q.time.measure(c.header.Key, conn.backend.RequestTimes, q.quotas)()
	}
	c.stopwatch = c.counter.start(c.header.Key, c.frameBytes)
	if c.faults.snapshot == nil {
		finish, err = c.route.run(ctx, c, reply)
	} else {
		finish, err = runWithFaults(ctx, c, reply)
	}
	if finish == nil { // a Finish counts its own request
		c.stopwatch.stop(reply)
	}
	return finish, err
}

// awaitSeed keeps a client that was waiting for the broker from creating a
// declared topic in its own way, or writing ahead of its first records. Nodes
// pass, since they do the seeding; this is a matter of order, not of security.
func (conn *connection) awaitSeed(ctx context.Context) error {
	c, seeded := &conn.call, conn.backend.Prepared
	if conn.sawSeeded || seeded == nil || !c.route.awaitsSeed || fault.IsNode(c.clientID) {
		return nil
	}
	if !wait.For(ctx, seeded, wait.Forever) {
		return ctx.Err()
	}
	conn.sawSeeded = true
	c.refreshView()
	return nil
}
