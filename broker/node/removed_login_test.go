package node

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestRemovingAUserOrTokenEndsItsConnections(t *testing.T) {
	l := startLone(t, withSASL, "delegation.token.secret.key=k")
	admin, bob, bearer := l.dial(), l.dial(), l.dial()
	l.logIn(admin, alice)
	setPassword := func(password string) {
		salted, err := pbkdf2.Key(sha256.New, password, []byte("salt"), 4096, sha256.Size)
		require.NoError(t, err)
		answerTo[*kmsg.AlterUserSCRAMCredentialsResponse](l, admin, &kmsg.AlterUserSCRAMCredentialsRequest{
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				{Name: "bob", Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted},
			},
		})
	}
	setPassword("old")
	require.Zero(t, l.logIn(bob, scram.Auth{User: "bob", Pass: "old"}.AsSha256Mechanism()).ErrorCode)
	setPassword("new")
	require.True(t, isServed(t.Context(), bob))
	answerTo[*kmsg.AlterUserSCRAMCredentialsResponse](l, admin, &kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "bob", Mechanism: 1}},
	})
	require.False(t, isServed(t.Context(), bob))

	token := answerTo[*kmsg.CreateDelegationTokenResponse](l, admin, &kmsg.CreateDelegationTokenRequest{Version: 3})
	login := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
	require.Zero(t, l.logIn(bearer, login.AsSha512Mechanism()).ErrorCode)
	require.True(t, isServed(t.Context(), bearer))
	answerTo[*kmsg.ExpireDelegationTokenResponse](l, admin, &kmsg.ExpireDelegationTokenRequest{Version: 2, HMAC: token.HMAC, ExpiryPeriodMillis: -1})
	require.False(t, isServed(t.Context(), bearer))
	require.True(t, isServed(t.Context(), admin))
}
