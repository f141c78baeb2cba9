package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// MaxLoginBytes caps every request that comes before a login. A token that lists many groups has tens of KiB.
	MaxLoginBytes = 64 << 10
	// FailedLoginDelay slows the guessing of passwords.
	FailedLoginDelay = 100 * time.Millisecond
)

// Role says when an API may be used on a listener with SASL.
type Role int8

// The roles.
const (
	AfterLogin     Role = iota
	BeforeLogin         // ApiVersions
	StartsLogin         // SaslHandshake
	ContinuesLogin      // SaslAuthenticate
)

// Authenticator is the server's side of SASL on one connection, a client's or a node's. Only
// the goroutine that reads the connection may use it.
//
// A SaslHandshake names the mechanism. The mechanism's messages then go back and forth until
// it is done: inside SaslAuthenticate requests (KIP-152), or after a version 0 handshake
// in bare frames with no Kafka header. Until then no other API is served. A login that has
// a lifetime must be repeated on the same connection before it ends (KIP-368).
type Authenticator struct {
	sasl *SASL // nil on a listener without SASL

	mechanism  string    // empty until the first login has succeeded
	expires    time.Time // zero if the login lasts as long as the connection
	basis      basis
	repeatedAt time.Time // when the login was last repeated

	pending *pendingLogin // between a handshake and the end of its exchange
}

type pendingLogin struct {
	Login
	name      string
	mechanism Mechanism
	isBare    bool
}

// NewAuthenticator is for a connection that has just been accepted.
func (l *Listener) NewAuthenticator() Authenticator { return Authenticator{sasl: l.SASL} }

// IsLoggedIn is true from the start where no login is needed.
func (a *Authenticator) IsLoggedIn() bool { return a.sasl == nil || a.mechanism != "" }

// IsBare reports whether the next frame is a message for Step, and no Kafka request.
func (a *Authenticator) IsBare() bool { return a.pending != nil && a.pending.isBare }

// Admit is the one gate between a SASL listener and every handler. An error ends the connection.
func (a *Authenticator) Admit(image *metadata.Image, role Role, frameBytes int) error {
	switch {
	case a.sasl == nil:
		return nil
	case a.mechanism != "" && a.pending == nil:
		if role != StartsLogin && !a.expires.IsZero() && time.Now().After(a.expires) {
			return errors.New("the login has expired, and the client did not repeat it")
		}
		if a.basis.isRemoved(image) {
			return errors.New("the credential or token of the login has been removed")
		}
		return nil
	case frameBytes > MaxLoginBytes:
		return fmt.Errorf("the client has not logged in, and sent %d bytes; the limit is %d", frameBytes, MaxLoginBytes)
	case a.pending != nil && (a.pending.isBare || role == ContinuesLogin):
		return nil
	case a.pending == nil && (role == BeforeLogin || role == StartsLogin):
		return nil
	}
	return errors.New("the client has not logged in; this listener needs SASL")
}

// Handshake always has a response to send. With an error, the connection ends after it.
func (a *Authenticator) Handshake(request *kmsg.SASLHandshakeRequest) (*kmsg.SASLHandshakeResponse, error) {
	response := &kmsg.SASLHandshakeResponse{Version: request.Version}
	if a.sasl == nil || a.mechanism != "" && !a.beginRepeat(request.Version) {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return response, nil
	}
	response.SupportedMechanisms = a.sasl.Mechanisms
	mechanism := a.sasl.begin(request.Mechanism)
	if mechanism == nil {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return response, fmt.Errorf("the SASL mechanism %.40q is not enabled", request.Mechanism)
	}
	a.pending = &pendingLogin{
		Login: Login{Lifetime: a.sasl.MaxSession[request.Mechanism]}, name: request.Mechanism, mechanism: mechanism,
		isBare: request.Version == 0,
	}
	return response, nil
}

// beginRepeat lets a login be repeated only if it expires, and once a second, as Kafka does.
func (a *Authenticator) beginRepeat(handshakeVersion int16) bool {
	if handshakeVersion == 0 || a.expires.IsZero() || time.Since(a.repeatedAt) < time.Second {
		return false
	}
	a.repeatedAt = time.Now()
	return true
}

// Authenticate is Step in Kafka's framing. It always has a response to send. With an
// error, the connection ends after it.
func (a *Authenticator) Authenticate(ctx context.Context, image *metadata.Image, id *Identity,
	request *kmsg.SASLAuthenticateRequest,
) (*kmsg.SASLAuthenticateResponse, error) {
	response := &kmsg.SASLAuthenticateResponse{Version: request.Version, SASLAuthBytes: []byte{}}
	login := a.pending
	if login == nil {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way")
		return response, nil
	}
	answer, err := a.Step(ctx, image, id, request.SASLAuthBytes)
	if err != nil {
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		response.ErrorMessage = new("Authentication failed: " + errors.Unwrap(err).Error())
		return response, err
	}
	if response.SASLAuthBytes = answer; a.pending == nil {
		response.SessionLifetimeMillis = login.Lifetime.Milliseconds()
	}
	return response, nil
}

// Step answers the next message of the exchange that is under way, and with the last one
// sets id's user. An error ends the connection, and wraps what the client may be told.
func (a *Authenticator) Step(ctx context.Context, image *metadata.Image, id *Identity, message []byte) ([]byte, error) {
	login, isRepeat := a.pending, a.mechanism != ""
	answer, done, err := login.mechanism.Step(ctx, image, message, &login.Login)
	if done && isRepeat && (login.User != id.User || login.name != a.mechanism) {
		err = errors.New("a repeated login must keep its user and mechanism")
	}
	if err != nil {
		_ = wait.Sleep(ctx, FailedLoginDelay) // the login has failed either way
		return nil, fmt.Errorf("the login of %.100q failed: %w", login.ClaimedUser, err)
	}
	if done {
		id.User, id.ByToken = login.User, login.ByToken
		*a = Authenticator{sasl: a.sasl, mechanism: login.name, basis: login.basis, repeatedAt: a.repeatedAt}
		if login.Lifetime > 0 {
			a.expires = time.Now().Add(login.Lifetime)
		}
	}
	return append([]byte{}, answer...), nil // on the wire, nil would be null
}
