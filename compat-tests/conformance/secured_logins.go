package conformance

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

var securedCases []suite.Case

// SecuredCases returns the cases that need suite's secured cluster.
func SecuredCases() []suite.Case { return securedCases }

func addSecured(feature string, more ...suite.Case) {
	for _, c := range more {
		c.Feature = feature
		securedCases = append(securedCases, c)
	}
}

func init() {
	addSecured("login",
		suite.Wire("PLAIN", logsInWithPlain, kmsg.SASLAuthenticate),
		suite.Wire("SCRAM", logsInWithSCRAM, kmsg.SASLAuthenticate),
		suite.Wire("after the oldest handshake", logsInBare),
		suite.Wire("an unknown mechanism gets the list", listsMechanisms, kmsg.SASLHandshake),
		suite.Wire("is repeated by the same user only", repeatsLogin),
		suite.Wire("the final nonce must be the server's", checksNonce),
		suite.Wire("the final nonce of old librdkafka", acceptsRepeatedNonce).KlammOnly("librdkafka before 2.6.1 can log in"),
	)
	addSecured("tokens", suite.Wire("are made, used, renewed and expired", tokenLifecycle, tokenKeys...))
}

func plainUser(name string) sasl.Mechanism {
	return plain.Auth{User: name, Pass: suite.Password}.AsMechanism()
}

// tryLogin returns the last reply of the exchange.
func tryLogin(t *suite.T, c *suite.Conn, mechanism sasl.Mechanism) (resp *kmsg.SASLAuthenticateResponse) {
	suite.OK(c, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()})
	if mechanism.Name() != "PLAIN" {
		t.Varies(`SASLAuthBytes`) // SCRAM's nonces are random
	}
	session, message, err := mechanism.Authenticate(t.Context(), "")
	for done := false; err == nil && !done; done, message, err = session.Challenge(resp.SASLAuthBytes) {
		if resp = suite.Do(c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}); resp.ErrorCode != 0 {
			return resp
		}
	}
	require.NoError(t, err)
	return resp
}

// logIn waits until the credential has reached the broker.
func logIn(t *suite.T, mechanism sasl.Mechanism) (c *suite.Conn) {
	t.Await("the login succeeds", func() bool {
		c = t.DialSASL()
		return tryLogin(t, c, mechanism).ErrorCode == 0
	})
	return c
}

// newUser returns the principal of a user of the case's own, and its connection.
func newUser(t *suite.T) (principal string, c *suite.Conn) {
	name := t.Name("u")
	t.Unrecorded(func() {
		suite.OK(t, setCredential(t, name, scramSHA256, 4096))
		c = logIn(t, scram.Auth{User: name, Pass: suite.Password}.AsSha256Mechanism())
	})
	return "User:" + name, c
}

func requireLoginFails(t *suite.T, c *suite.Conn, mechanism sasl.Mechanism) {
	require.Equal(t, kerr.SaslAuthenticationFailed.Code, tryLogin(t, c, mechanism).ErrorCode)
	require.Nil(t, sendAny(t, c, suite.Metadata()), "the broker must close the connection")
}

func logsInWithPlain(t *suite.T) {
	c := t.DialSASL()
	t.Unrecorded(func() { suite.SendAt(c, 0, kmsg.NewPtrApiVersionsRequest()).OK() })
	require.Zero(t, tryLogin(t, c, plainUser(suite.Stranger)).ErrorCode)
	suite.OK(c, suite.Metadata())
	suite.Fails(c, &kmsg.SASLAuthenticateRequest{}, kerr.IllegalSaslState)

	requireLoginFails(t, t.DialSASL(), plain.Auth{User: suite.Stranger, Pass: "wrong"}.AsMechanism())
	requireLoginFails(t, t.DialSASL(), plainUser("nobody"))
	requireLoginFails(t, t.DialSASL(), plain.Auth{Zid: suite.Member, User: suite.Stranger, Pass: suite.Password}.AsMechanism())
}

func logsInWithSCRAM(t *suite.T) {
	user := scram.Auth{User: t.Name("a=b,c"), Pass: suite.Password}
	suite.OK(t, setCredential(t, user.User, scramSHA512, 4096))
	suite.OK(logIn(t, user.AsSha512Mechanism()), suite.Metadata())
	requireLoginFails(t, t.DialSASL(), scram.Auth{User: user.User, Pass: "wrong"}.AsSha512Mechanism())
	// Kafka refuses an unknown user one message sooner, which tells who exists.
	t.Unrecorded(func() {
		requireLoginFails(t, t.DialSASL(), user.AsSha256Mechanism())
		requireLoginFails(t, t.DialSASL(), plainUser(user.User))
	})
}

func logsInBare(t *suite.T) {
	logInWith := func(mechanism sasl.Mechanism) (*suite.Conn, error) {
		c := t.DialSASL()
		suite.SendAt(c, 0, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}).OK()
		session, message, err := mechanism.Authenticate(t.Context(), "")
		for done := false; err == nil && !done; {
			if message, err = c.ExchangeBare(message); err == nil {
				done, message, err = session.Challenge(message)
			}
		}
		return c, err
	}
	principal, _ := newUser(t)
	for _, mechanism := range []sasl.Mechanism{plainUser(suite.Stranger), scram.Auth{User: nameOf(principal), Pass: suite.Password}.AsSha256Mechanism()} {
		c, err := logInWith(mechanism)
		require.NoError(t, err)
		suite.OK(c, suite.Metadata())
	}
	_, err := logInWith(plainUser("nobody"))
	require.Error(t, err)
}

func nameOf(principal string) string { return strings.TrimPrefix(principal, "User:") }

func listsMechanisms(t *suite.T) {
	resp := suite.Fails(t.DialSASL(), &kmsg.SASLHandshakeRequest{Mechanism: "CRAM-MD5"}, kerr.UnsupportedSaslMechanism)
	require.ElementsMatch(t, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, resp.SupportedMechanisms)
}

func repeatsLogin(t *suite.T) {
	c := logIn(t, plainUser(suite.Stranger))
	require.Zero(t, tryLogin(t, c, plainUser(suite.Stranger)).ErrorCode)
	suite.OK(c, suite.Metadata())
	requireLoginFails(t, logIn(t, plainUser(suite.Stranger)), plainUser(suite.Member))
}

// finishSCRAM logs a new user in with an unknown extension, and with a prefix before the final nonce.
func finishSCRAM(t *suite.T, noncePrefix string) *kerr.Error {
	principal, _ := newUser(t)
	t.Varies(`SASLAuthBytes`)
	c, first := t.DialSASL(), "n="+nameOf(principal)+",r=mine,colour=blue"
	suite.OK(c, &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"})
	challenge := string(suite.OK(c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,," + first)}).SASLAuthBytes)
	nonce, _, _ := strings.Cut(strings.TrimPrefix(challenge, "r="), ",")
	final := "c=biws,r=" + noncePrefix + nonce

	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salted, err := pbkdf2.Key(sha256.New, suite.Password, []byte("compat-salt"), 4096, sha256.Size)
	require.NoError(t, err)
	proof := sign(salted, "Client Key")
	stored := sha256.Sum256(proof)
	for i, b := range sign(stored[:], first+","+challenge+","+final) {
		proof[i] ^= b
	}
	return suite.FirstError(suite.Do(c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(final + ",p=" + base64.StdEncoding.EncodeToString(proof))}))
}

func checksNonce(t *suite.T) {
	require.Nil(t, finishSCRAM(t, ""))
	require.Equal(t, kerr.SaslAuthenticationFailed, finishSCRAM(t, "other"))
}

func acceptsRepeatedNonce(t *suite.T) { require.Nil(t, finishSCRAM(t, "mine")) }

func tokenLogin(token *kmsg.CreateDelegationTokenResponse) sasl.Mechanism {
	return scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}.AsSha256Mechanism()
}

func tokenLifecycle(t *suite.T) {
	t.Varies(`\.(TokenID|HMAC|SessionLifetimeMillis)$`) // random, or from the clock
	ownerPrincipal, owner := newUser(t)
	renewerPrincipal, renewer := newUser(t)
	_, other := newUser(t)
	topic := t.Topic(1)
	grant(t, allow(ownerPrincipal, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic.Name))

	const lifetimeMs = 600_000
	create := &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: lifetimeMs, Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "Robot"}}}
	suite.Fails(owner, create, kerr.InvalidPrincipalType)
	create.Renewers[0] = kmsg.CreateDelegationTokenRequestRenewer{PrincipalType: "User", PrincipalName: nameOf(renewerPrincipal)}
	token := suite.OK(owner, create)
	require.Equal(t, token.IssueTimestamp+lifetimeMs, token.MaxTimestamp)

	bearer := logIn(t, tokenLogin(token))
	suite.OK(bearer, suite.Metadata(topic.Name))
	suite.Fails(bearer, &kmsg.CreateDelegationTokenRequest{}, kerr.DelegationTokenRequestNotAllowed)
	require.Len(t, suite.OK(renewer, &kmsg.DescribeDelegationTokenRequest{}).TokenDetails, 1)
	require.Empty(t, suite.OK(owner, &kmsg.DescribeDelegationTokenRequest{Owners: []kmsg.DescribeDelegationTokenRequestOwner{}}).TokenDetails)
	require.Empty(t, suite.OK(other, &kmsg.DescribeDelegationTokenRequest{}).TokenDetails)

	renew, expire := &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC, RenewTimeMillis: -1}, &kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC, ExpiryPeriodMillis: -1}
	suite.Fails(other, renew, kerr.DelegationTokenOwnerMismatch)
	suite.Fails(other, expire, kerr.DelegationTokenOwnerMismatch)
	require.Equal(t, token.MaxTimestamp, suite.OK(renewer, renew).ExpiryTimestamp)
	suite.OK(owner, expire)
	t.Unrecorded(func() {
		t.Await("the token is refused", func() bool { return tryLogin(t, t.DialSASL(), tokenLogin(token)).ErrorCode != 0 })
	})
	suite.Fails(owner, renew, kerr.DelegationTokenNotFound)
}
