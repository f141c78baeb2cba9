package oauth

import (
	"context"
	"errors"
	"maps"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/metadata"
)

const module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"

// loadNode has OAUTHBEARER on both listeners of one node of two.
func loadNode(t *testing.T, changes ...map[string]string) (*auth.Security, error) {
	settings := map[string]string{
		"node.id": "1", "process.roles": "broker,controller", "controller.listener.names": "CONTROLLER",
		"listeners": "OUT://a:9092,CONTROLLER://a:9093", "controller.quorum.voters": "1@a:9093,2@b:9093",
		"listener.security.protocol.map": "OUT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
		"inter.broker.listener.name":     "OUT", "sasl.enabled.mechanisms": "GSSAPI,OAUTHBEARER",
	}
	for _, change := range changes {
		maps.Copy(settings, change)
	}
	values, _, err := config.Load(config.FromMap(settings, "the test"))
	require.NoError(t, err)
	return auth.Load(auth.Options{Settings: values, Logger: zap.NewNop()})
}

func throughGate(t *testing.T, security *auth.Security) error {
	host := network.NewMemory().Host("a")
	socket, err := host.Listen("a:9093")
	require.NoError(t, err)
	defer socket.Close()
	admitted := make(chan error)
	go func() {
		conn, err := security.GuardControllerListener(socket, metadata.Empty).Accept()
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte{1})
		}
		admitted <- err
	}()
	var conn net.Conn
	if conn, err = security.ControllerDialer(host.Dial)(t.Context(), "a:9093"); err == nil {
		defer conn.Close()
	}
	return errors.Join(err, <-admitted)
}

func TestNodesLogInToEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		security, err := loadNode(t, map[string]string{"sasl.jaas.config": module + ` unsecuredLoginStringClaim_sub="node";`})
		require.NoError(t, err)
		require.NoError(t, throughGate(t, security))
		_, err = security.Accounts(nil).CheckToken(t.Context(), unsigned(t, map[string]string{"unsecuredLoginStringClaim_sub": "a"}))
		require.ErrorContains(t, err, "no listener takes signed tokens")

		key := edKey("one")
		signed := signedSettings(fileWith(t, published(key)))
		_, err = loadNode(t, signed)
		require.ErrorContains(t, err, "other nodes take only signed tokens")

		token := sign(t, key, nil)
		security, err = loadNode(t, signed, map[string]string{prefix + "token.endpoint.url": fileWith(t, []byte(token+"\r\n"))})
		require.NoError(t, err)
		require.NoError(t, throughGate(t, security))
		id, err := security.Accounts(nil).CheckToken(t.Context(), token)
		require.NoError(t, err)
		require.Equal(t, "User:alice", id.Principal())
		time.Sleep(time.Hour)
		require.ErrorContains(t, throughGate(t, security), "refused this node's token")
	})
}

func logIn(ctx context.Context, login *auth.Authenticator, id *auth.Identity, message string) (time.Duration, error) {
	if _, err := login.Handshake(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: auth.OAuthBearer}); err != nil {
		return 0, err
	}
	request := &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(message)}
	response, err := login.Authenticate(ctx, metadata.Empty(), id, request)
	return time.Duration(response.SessionLifetimeMillis) * time.Millisecond, err
}

func TestALoginEndsWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := edKey("one")
		security, err := loadNode(t, signedSettings(fileWith(t, published(key))), map[string]string{
			"controller.quorum.voters": "1@a:9093", "listener.name.out.oauthbearer.connections.max.reauth.ms": "400000",
		})
		require.NoError(t, err)
		login, id := security.Listeners["OUT"].NewAuthenticator(), auth.Identity{}
		with := func(header string, changes fields) (time.Duration, error) {
			return logIn(t.Context(), &login, &id, header+"\x01host=a\x01auth=Bearer "+sign(t, key, changes)+"\x01\x01")
		}
		lifetime, err := with("n,,", nil)
		require.NoError(t, err)
		require.Equal(t, 300*time.Second, lifetime)
		require.NoError(t, login.Admit(metadata.Empty(), auth.AfterLogin, 1))
		time.Sleep(301 * time.Second)
		require.ErrorContains(t, login.Admit(metadata.Empty(), auth.AfterLogin, 1), "expired")

		lifetime, err = with("n,a=alice,", fields{"exp": time.Now().Unix() + 900})
		require.NoError(t, err)
		require.Equal(t, 400*time.Second, lifetime)
		require.NoError(t, login.Admit(metadata.Empty(), auth.AfterLogin, 1))

		time.Sleep(time.Second) // a login is repeated at most that often
		_, err = with("n,,", fields{"sub": "bob"})
		require.ErrorContains(t, err, "must keep its user")
		time.Sleep(time.Second)
		_, err = with("n,a=bob,", nil)
		require.ErrorContains(t, err, "act as another user")
		for _, message := range []string{"", "\x01", "n,,\x01auth=Basic a\x01\x01", "y,,\x01auth=Bearer a\x01\x01", "n,,\x01auth=Bearer a"} {
			time.Sleep(time.Second)
			_, err = logIn(t.Context(), &login, &id, message)
			require.ErrorContains(t, err, "does not have a bearer token")
		}
		require.Equal(t, "alice", id.User)
	})
}
