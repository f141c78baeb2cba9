package node

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

func TestSettingsWithoutEffectAreAcceptedWhileRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t, "ssl.keystore.location=/keys.p12", "ssl.keystore.password=hunter2")
		l.setForBroker(l.dial(), "listener.name.plaintext.ssl.keystore.location", "/keys.p12")
		l.setForBroker(l.dial(), "listener.name.plaintext.ssl.keystore.password", "hunter2")
		require.False(t, l.Settings.RestatesTLS("listener.name.plaintext.ssl.keystore.location", "/other.p12"))
		l.setForBroker(l.dial(), "metric.reporters", "a.Reporter")
		require.Contains(t, l.logText(), "cannot load Java classes")
		require.Equal(t, map[string]string{"metric.reporters": "a.Reporter"},
			l.Image().Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: "1"}))
	})
}

func TestALoginIsRepeatedOnlyIfItExpiresAndOnceASecond(t *testing.T) {
	handshake := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t, withSASL)
		conn := l.dial()
		l.logIn(conn, alice)
		require.Equal(t, kerr.IllegalSaslState.Code, answerTo[*kmsg.SASLHandshakeResponse](l, conn, handshake).ErrorCode)
		require.True(t, isServed(t.Context(), conn))

		l = startLone(t, withSASL, "connections.max.reauth.ms=60000")
		conn = l.dial()
		l.logIn(conn, alice)
		require.Zero(t, l.logIn(conn, alice).ErrorCode)
		require.Equal(t, kerr.IllegalSaslState.Code, answerTo[*kmsg.SASLHandshakeResponse](l, conn, handshake).ErrorCode)
		time.Sleep(time.Second)
		require.Zero(t, l.logIn(conn, alice).ErrorCode)
	})
}
