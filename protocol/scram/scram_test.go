package scram

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	client "github.com/twmb/franz-go/pkg/sasl/scram"
)

// The example of RFC 7677, section 3.
const (
	exampleFirst = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO"
	exampleNonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	exampleFinal = "c=biws,r=" + exampleNonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
	exampleSalt  = "W22ZaJ0SNY7soEsUEjb6gQ=="
)

// challengedExample is the example's exchange, with its nonce in place of a random one.
func challengedExample(t require.TestingT) *Exchange {
	salt, _ := base64.StdEncoding.DecodeString(exampleSalt)
	keys, err := SHA256.KeysOf("pencil", salt)
	require.NoError(t, err)
	e, err := Begin(SHA256, []byte(exampleFirst))
	require.NoError(t, err)
	e.Challenge(keys)
	e.transcript, e.nonce = strings.Replace(e.transcript, e.nonce, exampleNonce, 1), exampleNonce
	return e
}

func TestTheExampleOfTheStandard(t *testing.T) {
	proof, err := challengedExample(t).Verify([]byte(exampleFinal))
	require.NoError(t, err)
	require.Equal(t, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=", string(proof))
}

func TestAProofIsGoodForOneExchange(t *testing.T) {
	e, err := Begin(SHA256, []byte(exampleFirst))
	require.NoError(t, err)
	e.Challenge(challengedExample(t).keys)
	_, err = e.Verify([]byte(exampleFinal))
	require.ErrorContains(t, err, "nonce")
}

func TestNoProofMatchesAUserWithoutKeys(t *testing.T) {
	session, first, err := client.Auth{User: "a,b=c", Pass: "x", IsToken: true}.AsSha512Mechanism().Authenticate(context.Background(), "")
	require.NoError(t, err)
	e, err := Begin(SHA512, first)
	require.NoError(t, err)
	require.Equal(t, "a,b=c", e.User)
	require.True(t, e.IsToken)
	_, final, err := session.Challenge(e.Challenge(Keys{Salt: []byte("salt"), Iterations: MinIterations}))
	require.NoError(t, err)
	_, err = e.Verify(final)
	require.ErrorIs(t, err, ErrWrongPassword)
}

func TestBadFirstMessages(t *testing.T) {
	for _, message := range []string{"", "n,,n=user", "n,,n=,r=x", "n,,n=user,r=", "n,,n=a=b,r=x", "p=tls-unique,,n=user,r=x", "n,a=admin,n=user,r=x", "n,,m=ext,n=user,r=x"} {
		_, err := Begin(SHA256, []byte(message))
		require.Error(t, err, message)
	}
}

func FuzzExchange(f *testing.F) {
	f.Add(exampleFirst, exampleFinal)
	f.Add("y,a=u,n=u,r=x,tokenauth=true", "c=biws,r="+exampleNonce+",p=")
	example := challengedExample(f)
	f.Fuzz(func(t *testing.T, first, final string) {
		if e, err := Begin(SHA512, []byte(first)); err == nil {
			e.Challenge(example.keys)
			_, err = e.Verify([]byte(final))
			require.Error(t, err, "the nonce cannot be guessed")
		}
		if _, err := example.Verify([]byte(final)); err == nil {
			require.True(t, strings.HasPrefix(final, "c=biws,r="+exampleNonce+",p="), "%q was accepted", final)
		}
	})
}
