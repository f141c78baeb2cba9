package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// caller is one connection and the request in hand. It belongs to the
// connection's goroutine.
type caller struct {
	*Backend
	peer        server.Peer
	opened      time.Time
	clientID    string
	security    *auth.Listener
	identity    auth.Identity
	login       loginState
	sawPrepared bool
	justCreated justCreated
	line        txn.Connection

	view       *View
	header     protocol.RequestHeader
	route      *route // nil when the API or its version is not served
	request    kmsg.Request
	frameBytes int
	stopwatch  stopwatch
	bareFrame  []byte // a login message that came without a header
	throttling throttling
	faults     *fault.Snapshot // nil unless there are some, and they apply to this client
	verdict    *fault.Verdict  // nil unless a rule has hit the request
}

// NewHandler returns the handler for a new connection.
func (b *Backend) NewHandler(peer server.Peer) (server.Handler, error) {
	security := b.Security[peer.Listener]
	user, err := security.CertificateUser(peer.TLS)
	return &caller{
		Backend: b, peer: peer, opened: time.Now(), line: b.Transactions.NewConnection(),
		security: security, identity: auth.Identity{User: user, Host: hostOf(peer.Remote)},
	}, err
}

func (c *caller) ClientID() string { return c.clientID }

// Admit lets a small request for an unserved API through, so that Decode can
// learn the client's id before refusing it.
func (c *caller) Admit(head protocol.FrameHead) (server.Admission, error) {
	c.view = c.View()
	c.header = protocol.RequestHeader{Key: head.Key, Version: head.Version}
	c.frameBytes = head.Size
	if err := c.checkLoggedIn(head); err != nil || c.login.isBare {
		return server.Admission{}, err
	}
	c.route = routes[head.Key]
	if c.route == nil || head.Version < c.route.minVersion || head.Version > c.route.maxVersion {
		if c.route = nil; head.Size > smallRequestBytes {
			return server.Admission{}, unservedError(head.Key)
		}
		return server.Admission{}, nil
	}
	if limit := config.SocketRequestMaxBytes.Get(c.view.Settings); head.Size > limit {
		return server.Admission{}, fmt.Errorf("the request has %d bytes; socket.request.max.bytes is %d", head.Size, limit)
	}
	if head.Size > c.route.maxBytes {
		return server.Admission{}, fmt.Errorf("the request has %d bytes; the limit for this API is %d", head.Size, c.route.maxBytes)
	}
	return c.admitWithinMemory(kmsg.Key(head.Key), head.Size)
}

func (c *caller) admitWithinMemory(key kmsg.Key, size int) (server.Admission, error) {
	admission, limit := server.Admission{Pipelined: key == kmsg.Produce}, c.Limits.requestBytes
	if admission.Pipelined {
		limit = c.Limits.produceBytes
	}
	if size > limit {
		return server.Admission{}, fmt.Errorf("the request has %d bytes; the broker's memory limit leaves room for %d", size, limit)
	}
	return admission, nil
}

func (c *caller) Decode(frame []byte) error {
	c.view = c.View() // the frame may have been long in coming
	if c.login.isBare {
		c.bareFrame = frame
		return nil
	}
	if c.route == nil {
		return c.decodeUnserved(frame)
	}
	request := kmsg.RequestForKey(c.header.Key)
	request.SetVersion(c.header.Version)
	body, err := c.decodeHeader(frame, request.IsFlexible())
	if err != nil {
		return err
	}
	if err := c.loadFaults(); err != nil || c.route == nil {
		return err
	}
	if c.header.Key == kmsg.Produce.Int16() {
		if err := checkProduceShape(body, c.header.Version, min(c.Limits.elements, maxProduceElements)); err != nil {
			return err
		}
	}
	// Like Kafka, ReadFrom ignores spare bytes after the body. librdkafka sends some.
	if err := request.ReadFrom(body); err != nil {
		return fmt.Errorf("the request cannot be parsed: %w", err)
	}
	dropRepeats(request)
	c.request = request
	return nil
}

func (c *caller) decodeHeader(frame []byte, flexible bool) (body []byte, err error) {
	c.header, body, err = protocol.ParseRequestHeader(frame, flexible)
	if c.clientID != string(c.header.ClientID) {
		c.clientID = string(c.header.ClientID)
	}
	c.header.ClientID = nil // it points into the frame
	return body, err
}

// decodeUnserved refuses all but ApiVersions, which is how a client finds out
// what is served.
func (c *caller) decodeUnserved(frame []byte) error {
	if _, err := c.decodeHeader(frame, false); err != nil {
		return err
	}
	if c.header.Key == kmsg.ApiVersions.Int16() {
		return c.loadFaults()
	}
	return unservedError(c.header.Key)
}

func unservedError(key int16) error {
	if r := routes[key]; r != nil {
		return fmt.Errorf("this version is not served; use %d to %d", r.minVersion, r.maxVersion)
	}
	return errors.New("this API is not served")
}

func (c *caller) Run(ctx context.Context, reply *protocol.Reply) (server.Finish, error) {
	defer func() { c.request, c.bareFrame, c.view = nil, nil, nil }() // an idle connection pins none
	if c.login.isBare {
		return nil, c.answerBareLogin(ctx, c.bareFrame, reply)
	}
	if c.route == nil {
		return nil, reply.Encode(c.header.CorrelationID, c.unsupportedAPIVersions())
	}
	if err := c.awaitPrepared(ctx); err != nil {
		return nil, err
	}
	c.stopwatch = c.startStopwatch()
	finish, err := c.runRoute(ctx, reply)
	if finish == nil { // a Finish counts its own request
		c.countRequest(c.stopwatch, reply)
	}
	return finish, err
}

func (c *caller) runRoute(ctx context.Context, reply *protocol.Reply) (server.Finish, error) {
	if c.faults != nil {
		return c.runWithFaults(ctx, reply)
	}
	return c.route.run(ctx, c, reply)
}
