package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wire"
)

// Listener is the security of the listeners with one name, on this node and on
// others. The zero value is PLAINTEXT.
type Listener struct {
	TLS   *TLS
	Rules PrincipalRules
	SASL  *SASL
	// OwnUser and OwnMechanism are how this node logs in to other nodes.
	OwnUser      User
	OwnMechanism string
}

// Authenticates reports whether every client must prove who it is.
func (l *Listener) Authenticates() bool {
	return l.SASL != nil || l.TLS != nil && l.TLS.options.ClientAuth == tls.RequireAndVerifyClientCert
}

// CertificateUser returns the user that a connection's certificate proves, if any.
func (l *Listener) CertificateUser(state *tls.ConnectionState) (string, error) {
	if state == nil || len(state.VerifiedChains) == 0 || l.SASL != nil {
		return Anonymous, nil
	}
	return l.Rules.UserOf(state.PeerCertificates[0])
}

// Dial connects to this listener on another node, and logs in.
func (l *Listener) Dial(ctx context.Context, dial network.DialFunc, address string) (net.Conn, error) {
	socket, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := socket
	if l.TLS != nil {
		host, _, _ := net.SplitHostPort(address)
		encrypted := tls.Client(socket, l.TLS.ClientConfig(host))
		conn, err = encrypted, encrypted.HandshakeContext(ctx)
	}
	if err == nil && l.SASL != nil {
		// The peer sends nothing unasked, so wire's buffer is left empty.
		err = l.logIn(ctx, wire.NewConn(conn, "klamm-node"))
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("cannot authenticate to %s: %w", address, err)
	}
	return conn, nil
}

// logIn is the client's side of what an Authenticator serves.
func (l *Listener) logIn(ctx context.Context, conn *wire.Conn) error {
	mechanism := mechanisms[l.OwnMechanism].client(l)
	if mechanism == nil {
		return errors.New("this node has no OAuth login of its own; set sasl.oauthbearer.token.endpoint.url")
	}
	response, err := conn.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.(*kmsg.SASLHandshakeResponse).ErrorCode); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, "")
	for done := false; err == nil && !done; {
		if response, err = conn.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}); err != nil {
			return err
		}
		answer := response.(*kmsg.SASLAuthenticateResponse)
		if answer.ErrorCode != 0 && l.OwnMechanism == OAuthBearer && answer.ErrorMessage != nil {
			return fmt.Errorf("it refused this node's token: %.300q", *answer.ErrorMessage)
		} else if answer.ErrorCode != 0 {
			return errors.New("it refused this node's user name or password")
		}
		done, message, err = session.Challenge(answer.SASLAuthBytes)
	}
	return err
}
