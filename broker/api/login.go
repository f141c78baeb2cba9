package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// loginRole is the part that an API plays in a SASL login. A client may first ask for ApiVersions, then
// names its mechanism in SaslHandshake, and then sends SaslAuthenticate until the mechanism is done.
// It repeats the last two steps before its login expires (KIP-368).
type loginRole int

const (
	afterLogin loginRole = iota
	beforeLogin
	startsLogin
	continuesLogin
)

// login is who a connection's client has proved to be, and how far it is in proving that.
type login struct {
	security *auth.Listener
	identity auth.Identity

	// These are of the last login that succeeded.
	mechanism string    // empty until there is one
	expires   time.Time // zero if it lasts as long as the connection
	basis     auth.Basis

	// These are set from a handshake to the end of its exchange.
	pending          *auth.Login
	pendingMechanism string
	// isBare says that the exchange follows a version 0 handshake, so its messages
	// come in frames of their own, with no Kafka header.
	isBare bool
}

func (l *login) isComplete() bool { return l.security.SASL == nil || l.mechanism != "" }

// admit is the one gate between a SASL listener and every handler.
func (l *login) admit(image *metadata.Image, role loginRole, frameBytes int) error {
	switch {
	case l.security.SASL == nil:
		return nil
	case l.mechanism != "" && l.pending == nil:
		if role != startsLogin && !l.expires.IsZero() && time.Now().After(l.expires) {
			return errors.New("the login has expired, and the client did not repeat it")
		}
		if l.basis.IsRemoved(image) {
			return errors.New("the credential or token of the login has been removed")
		}
		return nil
	case frameBytes > auth.MaxLoginBytes:
		return fmt.Errorf("the client has not logged in, and sent %d bytes; the limit is %d",
			frameBytes, auth.MaxLoginBytes)
	case l.pending != nil && (l.isBare || role == continuesLogin):
		return nil
	case l.pending == nil && (role == beforeLogin || role == startsLogin):
		return nil
	}
	return errors.New("the client has not logged in; this listener needs SASL")
}

// begin starts an exchange, and reports whether the listener has the mechanism.
func (l *login) begin(mechanism string, isBare bool) bool {
	if l.pending = l.security.SASL.Begin(mechanism); l.pending == nil {
		return false
	}
	l.pendingMechanism, l.isBare = mechanism, isBare
	return true
}

// step answers the exchange's next message, and gives the login's lifetime with the last
// answer. Its error wraps what the client may be told.
func (l *login) step(
	ctx context.Context, image *metadata.Image, message []byte,
) (answer []byte, lifetime time.Duration, err error) {
	pending, isRepeat := l.pending, l.mechanism != ""
	answer, done, err := pending.Step(image, message)
	if done && isRepeat && (pending.User != l.identity.User || l.pendingMechanism != l.mechanism) {
		err = errors.New("a repeated login must keep its user and mechanism")
	}
	if err != nil {
		_ = wait.Sleep(ctx, auth.FailedLoginDelay) // it slows guessing; the login fails either way
		return nil, 0, fmt.Errorf("the login of %.100q failed: %w", pending.ClaimedUser, err)
	}
	if !done {
		return answer, 0, nil
	}
	l.identity.User, l.identity.ByToken = pending.User, pending.ByToken
	*l = login{security: l.security, identity: l.identity, mechanism: l.pendingMechanism, basis: pending.Basis}
	if pending.Lifetime > 0 {
		l.expires = time.Now().Add(pending.Lifetime)
	}
	return answer, pending.Lifetime, nil
}

// answerBareLogin has no way to report a failure but to close the connection.
func answerBareLogin(ctx context.Context, c *call, message []byte, reply *protocol.Reply) error {
	answer, _, err := c.session.login.step(ctx, c.view.Image, message)
	if err != nil {
		return err
	}
	return reply.EncodeBare(answer)
}

// answerAndClose sends a last response, and then closes the connection for a reason.
func answerAndClose(c *call, reply *protocol.Reply, response kmsg.Response, reason error) error {
	if err := reply.Encode(c.header.CorrelationID, response); err != nil {
		return err
	}
	return server.AfterReply(reason)
}
