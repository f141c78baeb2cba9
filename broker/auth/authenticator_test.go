package auth

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/metadata"
)

// throughGate logs in as a node does, and returns what each side made of it.
func throughGate(t *testing.T, sasl *SASL, mechanism string, user User) (dialErr, gateErr error) {
	host := network.NewMemory().Host("node")
	socket, err := host.Listen("node:9093")
	require.NoError(t, err)
	defer socket.Close()
	secured := &Listener{SASL: sasl, OwnMechanism: mechanism, OwnUser: user}
	gate := &Gate{Listener: socket, Security: secured, Image: metadata.Empty, Logger: zap.NewNop()}
	admitted := make(chan error)
	go func() {
		conn, err := gate.Accept()
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte{1})
		}
		admitted <- err
	}()
	var conn net.Conn
	if conn, dialErr = secured.Dial(t.Context(), host.Dial, "node:9093"); dialErr == nil {
		defer conn.Close()
	}
	return dialErr, <-admitted
}

func TestEveryMechanismThatSettingsAllowGetsANodeThroughTheGate(t *testing.T) {
	defaults, _, err := config.Load(nil)
	require.NoError(t, err)
	names := config.SASLMechanisms.Get(defaults)
	require.NotEmpty(t, names)
	for _, name := range names {
		synctest.Test(t, func(t *testing.T) {
			sasl := &SASL{Mechanisms: []string{name}, Passwords: map[string]string{"node": "secret"}}
			dialErr, gateErr := throughGate(t, sasl, name, User{"node", "secret"})
			require.NoError(t, errors.Join(dialErr, gateErr), name)

			began := time.Now()
			dialErr, gateErr = throughGate(t, sasl, name, User{"node", "guess"})
			require.ErrorContains(t, dialErr, "refused this node's user name or password", name)
			require.ErrorContains(t, gateErr, `the login of "node" failed`, name)
			require.Equal(t, FailedLoginDelay, time.Since(began), name)

			dialErr, gateErr = throughGate(t, &SASL{}, name, User{"node", "secret"})
			require.ErrorIs(t, dialErr, kerr.UnsupportedSaslMechanism, name)
			require.ErrorContains(t, gateErr, "is not enabled", name)
		})
	}
}

// waitingMechanism is one that asks somebody else, who never answers.
type waitingMechanism struct{}

func (waitingMechanism) Step(ctx context.Context, _ *metadata.Image, _ []byte, _ *Login) ([]byte, bool, error) {
	<-ctx.Done()
	return nil, false, ctx.Err()
}

func TestAMechanismThatWaitsEndsWithItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		login := Authenticator{sasl: &SASL{}, pending: &pendingLogin{mechanism: waitingMechanism{}}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		id := Identity{User: Anonymous}
		response, err := login.Authenticate(ctx, metadata.Empty(), &id, &kmsg.SASLAuthenticateRequest{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, kerr.SaslAuthenticationFailed.Code, response.ErrorCode)
		require.False(t, login.IsLoggedIn())
		require.Equal(t, Anonymous, id.User)
	})
}
