package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

func init() {
	registerEncoding(spec{0, 1, auth.MaxLoginBytes}, saslHandshake)
	registerEncoding(spec{0, 2, auth.MaxLoginBytes}, saslAuthenticate)
}

// loginState is where a connection on a SASL listener stands.
type loginState struct {
	mechanism string    // empty until the first login has succeeded
	expires   time.Time // zero if the login lasts as long as the connection
	basis     auth.Basis
	pending   *auth.Login // between a handshake and the end of its exchange
	// isBare says that the exchange follows a version 0 handshake, so its messages
	// come in frames of their own, with no Kafka header.
	isBare           bool
	pendingMechanism string
}

func (c *caller) IsLoggedIn() bool { return c.security.SASL == nil || c.login.mechanism != "" }

// checkLoggedIn is the one gate between a SASL listener and every handler.
func (c *caller) checkLoggedIn(head protocol.FrameHead) error {
	key, login := kmsg.Key(head.Key), &c.login
	switch {
	case c.security.SASL == nil:
		return nil
	case login.mechanism != "" && login.pending == nil:
		if key != kmsg.SASLHandshake && !login.expires.IsZero() && time.Now().After(login.expires) {
			return errors.New("the login has expired, and the client did not repeat it")
		}
		if login.basis.IsRemoved(c.view.Image) {
			return errors.New("the credential or token of the login has been removed")
		}
		return nil
	case head.Size > auth.MaxLoginBytes:
		return fmt.Errorf("the client has not logged in, and sent %d bytes; the limit is %d", head.Size, auth.MaxLoginBytes)
	case login.pending != nil && (login.isBare || key == kmsg.SASLAuthenticate):
		return nil
	case login.pending == nil && (key == kmsg.ApiVersions || key == kmsg.SASLHandshake):
		return nil
	}
	return errors.New("the client has not logged in; this listener needs SASL")
}

func saslHandshake(_ context.Context, c *caller, request *kmsg.SASLHandshakeRequest, reply *protocol.Reply) (server.Finish, error) {
	response := &kmsg.SASLHandshakeResponse{Version: request.Version}
	sasl, login := c.security.SASL, &c.login
	if sasl == nil || login.mechanism != "" && request.Version == 0 {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return nil, reply.Encode(c.header.CorrelationID, response)
	}
	response.SupportedMechanisms = sasl.Mechanisms
	if login.pending = sasl.Begin(request.Mechanism); login.pending == nil {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return nil, c.farewell(reply, response, fmt.Errorf("the SASL mechanism %.40q is not enabled", request.Mechanism))
	}
	login.isBare, login.pendingMechanism = request.Version == 0, request.Mechanism
	return nil, reply.Encode(c.header.CorrelationID, response)
}

func saslAuthenticate(ctx context.Context, c *caller, request *kmsg.SASLAuthenticateRequest, reply *protocol.Reply) (server.Finish, error) {
	response := &kmsg.SASLAuthenticateResponse{Version: request.Version, SASLAuthBytes: []byte{}}
	if c.login.pending == nil {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way")
		return nil, reply.Encode(c.header.CorrelationID, response)
	}
	answer, lifetime, err := c.stepLogin(ctx, request.SASLAuthBytes)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+errors.Unwrap(err).Error())
		return nil, c.farewell(reply, response, err)
	}
	response.SASLAuthBytes, response.SessionLifetimeMillis = answer, lifetime.Milliseconds()
	return nil, reply.Encode(c.header.CorrelationID, response)
}

// answerBareLogin has no way to report a failure but to close the connection.
func (c *caller) answerBareLogin(ctx context.Context, message []byte, reply *protocol.Reply) error {
	answer, _, err := c.stepLogin(ctx, message)
	if err != nil {
		return err
	}
	return reply.EncodeBare(answer)
}

// stepLogin returns the login's lifetime with its last answer. Its error wraps
// what the client may be told.
func (c *caller) stepLogin(ctx context.Context, message []byte) (answer []byte, lifetime time.Duration, err error) {
	pending, isRepeat := c.login.pending, c.login.mechanism != ""
	answer, done, err := pending.Step(c.view.Image, message)
	if done && isRepeat && (pending.User != c.identity.User || c.login.pendingMechanism != c.login.mechanism) {
		err = errors.New("a repeated login must keep its user and mechanism")
	}
	if err != nil {
		select {
		case <-time.After(auth.FailedLoginDelay):
		case <-ctx.Done():
		}
		return nil, 0, fmt.Errorf("the login of %.100q failed: %w", pending.ClaimedUser, err)
	}
	if !done {
		return answer, 0, nil
	}
	c.identity.User, c.identity.ByToken = pending.User, pending.ByToken
	c.login = loginState{mechanism: c.login.pendingMechanism, basis: pending.Basis}
	if pending.Lifetime > 0 {
		c.login.expires = time.Now().Add(pending.Lifetime)
	}
	return answer, pending.Lifetime, nil
}

// farewell sends a last response, and then closes the connection for a reason.
func (c *caller) farewell(reply *protocol.Reply, response kmsg.Response, reason error) error {
	if err := reply.Encode(c.header.CorrelationID, response); err != nil {
		return err
	}
	return server.AfterReply(reason)
}
