package oauth

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/wait"
)

const prefix = "sasl.oauthbearer."

type fields = map[string]any

func edKey(id string) jose.JSONWebKey {
	_, private, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: private, KeyID: id, Algorithm: string(jose.EdDSA)}
}

func published(keys ...jose.JSONWebKey) []byte {
	// Providers also list keys that are of no use here.
	list := []any{fields{"kty": "unheard-of"}, fields{"kty": "oct", "kid": "shared", "k": "c2VjcmV0"}}
	for _, key := range keys {
		list = append(list, key.Public())
	}
	text, _ := json.Marshal(fields{"keys": list})
	return text
}

// sign makes a good token, but for the changes. A nil one removes a claim.
func sign(t *testing.T, key jose.JSONWebKey, changes fields) string {
	now := time.Now().Unix()
	all := fields{"sub": "alice", "iss": "idp", "aud": "kafka", "iat": now, "exp": now + 300}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	require.NoError(t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	require.NoError(t, err)
	return token
}

func unsigned(t *testing.T, module map[string]string) string {
	next, err := unsignedSource(module)
	require.NoError(t, err)
	token, _, err := next(t.Context())
	require.NoError(t, err)
	return token
}

func loadWith(t *testing.T, settings, module map[string]string) (*auth.OAuth, error) {
	values, _, err := config.Load(config.FromMap(settings, "the test"))
	require.NoError(t, err)
	return load(auth.OAuthOptions{Listener: "OUT", Settings: values, Module: module, Logger: zap.NewNop()})
}

func signedSettings(address string) map[string]string {
	return map[string]string{
		prefix + "jwks.endpoint.url": address, prefix + "expected.issuer": "idp", prefix + "expected.audience": "other,kafka",
	}
}

func fileWith(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "a b#1.json")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return FileURL(path)
}

func TestSignedTokens(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	key, rsaKey := edKey("one"), jose.JSONWebKey{Key: private, KeyID: "rsa", Algorithm: "RS256"}
	settings := signedSettings(fileWith(t, append([]byte("\ufeff"), published(key, rsaKey)...)))
	synctest.Test(t, func(t *testing.T) {
		loaded, err := loadWith(t, settings, map[string]string{"unsecuredLoginStringClaim_sub": "unused"})
		require.NoError(t, err)
		now, nameless, otherAlgorithm := time.Now().Unix(), key, rsaKey
		nameless.KeyID, otherAlgorithm.Algorithm = "", "PS256"
		for token, lifetime := range map[string]time.Duration{
			sign(t, key, nil): 300 * time.Second, sign(t, rsaKey, nil): 300 * time.Second, sign(t, nameless, nil): 300 * time.Second,
			sign(t, key, fields{"aud": []string{"x", "kafka"}, "nbf": now + 20}): 300 * time.Second,
			sign(t, key, fields{"exp": now - 20}):                                10 * time.Second,
			sign(t, key, fields{"exp": 1e11}):                                    maxLifetime,
		} {
			bearer, err := loaded.Check(t.Context(), token)
			require.NoError(t, err)
			require.Equal(t, auth.Bearer{User: "alice", Lifetime: lifetime}, bearer)
		}
		shared := jose.JSONWebKey{Key: []byte(key.Public().Key.(ed25519.PublicKey)), KeyID: "one", Algorithm: "HS256"}
		for token, want := range map[string]string{
			sign(t, key, fields{"exp": now - 31}):  "expired at",
			sign(t, key, fields{"nbf": now + 600}): "not valid yet",
			sign(t, key, fields{"exp": nil}):       "no exp",
			sign(t, key, fields{"exp": "soon"}):    "not those of a JWT",
			sign(t, key, fields{"iat": nil}):       "no iat",
			sign(t, key, fields{"sub": " "}):       `no claim "sub"`,
			sign(t, key, fields{"aud": "mail"}):    `audience "mail"`,
			sign(t, key, fields{"aud": nil}):       "audience",
			sign(t, key, fields{"iss": "other"}):   `issuer "other"`,
			sign(t, key, fields{"iss": nil}):       "issuer",
			sign(t, edKey("one"), nil):             "signature is wrong",
			sign(t, otherAlgorithm, nil):           "signature is wrong",
			sign(t, edKey("two"), nil):             "does not publish",
			sign(t, shared, nil):                   "not a JWT signed",
			"opaque":                               "not a JWT signed",
			unsigned(t, map[string]string{"unsecuredLoginStringClaim_sub": "alice"}): "not a JWT signed",
		} {
			_, err := loaded.Check(t.Context(), token)
			require.ErrorContains(t, err, want)
		}
	})
}

func TestSettingsThatCheckTooLittleStopTheStart(t *testing.T) {
	keys := fileWith(t, published(edKey("one")))
	const handler = "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerValidatorCallbackHandler"
	for want, settings := range map[string]map[string]string{
		"no way to check a token": {},
		"no keys to check":        {"sasl.server.callback.handler.class": handler},
		"signed tokens with":      {prefix + "expected.audience": "kafka"},
		"of any issuer":           {prefix + "jwks.endpoint.url": keys, prefix + "expected.audience": "kafka"},
		"for any service":         {prefix + "jwks.endpoint.url": keys, prefix + "allow.unverified.issuer": "true"},
		"not a JSON Web Key Set":  signedSettings(fileWith(t, []byte("{}"))),
		"larger than 1 MiB":       signedSettings(fileWith(t, make([]byte, 2<<20))),
		"cannot be used":          signedSettings(keys + "-missing"),
	} {
		_, err := loadWith(t, settings, nil)
		require.ErrorContains(t, err, want)
	}
}

func TestUnsignedTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loaded, err := loadWith(t, nil, map[string]string{
			"unsecuredValidatorPrincipalClaimName": "who", "unsecuredValidatorRequiredScope": "a b",
		})
		require.NoError(t, err)
		login := map[string]string{
			"unsecuredLoginPrincipalClaimName": "who", "unsecuredLoginStringClaim_who": "bob",
			"unsecuredLoginListClaim_scope": "|b|a", "unsecuredLoginLifetimeSeconds": "5",
		}
		token := unsigned(t, login)
		bearer, err := loaded.Check(t.Context(), token)
		require.NoError(t, err)
		require.Equal(t, auth.Bearer{User: "bob", Lifetime: 5 * time.Second}, bearer)

		time.Sleep(6 * time.Second)
		login["unsecuredLoginListClaim_scope"] = "|a"
		for token, want := range map[string]string{
			token: "expired", unsigned(t, login): `lacks the scope "b"`, sign(t, edKey("one"), nil): "not an unsigned JWT",
		} {
			_, err := loaded.Check(t.Context(), token)
			require.ErrorContains(t, err, want)
		}
	})
}

func TestKeysRotateAndFetchesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := edKey("first"), edKey("second")
		var fetches atomic.Int32
		served := published(first) // nil while the provider hangs
		keys := &keySet{
			refresh: time.Hour, minBackoff: 100 * time.Millisecond, maxBackoff: 10 * time.Second,
			logger: zap.NewNop(), turn: wait.NewTurn(),
			read: func(context.Context) ([]byte, error) {
				if fetches.Add(1); served == nil {
					time.Sleep(providerTimeout)
					return nil, errors.New("timeout")
				}
				return served, nil
			},
		}
		keys.latest.Store(&fetched{})
		v := &signedValidator{keys: keys, userClaim: "sub"}
		crowd := func(key jose.JSONWebKey, want error) time.Duration {
			began, token := time.Now(), sign(t, key, nil)
			var logins sync.WaitGroup
			for range 20 {
				logins.Go(func() {
					_, err := v.check(t.Context(), token)
					assert.ErrorIs(t, err, want)
				})
			}
			logins.Wait()
			return time.Since(began)
		}
		crowd(first, nil)
		require.EqualValues(t, 1, fetches.Load())

		served = published(first, second)
		require.Equal(t, fetchSpacing, crowd(second, nil), "a new key works at its first use")
		require.Equal(t, fetchSpacing, crowd(edKey("unknown"), errUnknownKey))
		require.EqualValues(t, 3, fetches.Load())

		served = nil
		time.Sleep(time.Hour)
		require.Equal(t, providerTimeout, crowd(first, nil), "the last keys stay")
		require.LessOrEqual(t, crowd(edKey("unknown"), errUnknownKey), providerTimeout+time.Second)
		require.EqualValues(t, 5, fetches.Load())

		served = published(second)
		time.Sleep(time.Minute)
		_, err := v.check(t.Context(), sign(t, first, nil))
		require.ErrorIs(t, err, errUnknownKey, "a withdrawn key stops working")
	})
}

func TestKeysFromAProviderWithItsOwnAuthority(t *testing.T) {
	key := edKey("one")
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "http://"+r.Host, http.StatusFound)
		}
		_, _ = w.Write(published(key))
	}))
	defer provider.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw})
	trust := map[string]string{"ssl.truststore.certificates": string(authority)}
	for _, c := range []struct {
		path   string
		module map[string]string
		want   error
	}{{"/", trust, nil}, {"/", nil, errNoKeys}, {"/moved", trust, errNoKeys}} {
		loaded, err := loadWith(t, signedSettings(provider.URL+c.path), c.module)
		require.NoError(t, err)
		_, err = loaded.Check(t.Context(), sign(t, key, nil))
		require.ErrorIs(t, err, c.want, c.path)
	}
}

func TestTheIssuersTokensOutlastARestart(t *testing.T) {
	const secret = "a+b %&"
	dir, issuer := t.TempDir(), &Issuer{Users: []auth.User{{Name: "app", Password: secret}}}
	_, err := issuer.Open(dir)
	require.NoError(t, err)
	var requests atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		issuer.ServeHTTP(w, r)
	}))
	defer endpoint.Close()

	next, err := Login{TokenURL: endpoint.URL, Module: map[string]string{"clientId": "app", "clientSecret": secret}}.source()
	require.NoError(t, err)
	cache := &tokenCache{next: next, turn: wait.NewTurn()}
	token, err := cache.get(t.Context())
	require.NoError(t, err)
	_, err = cache.get(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, requests.Load())

	settings, err := new(Issuer).Open(dir)
	require.NoError(t, err)
	loaded, err := loadWith(t, settings, nil)
	require.NoError(t, err)
	bearer, err := loaded.Check(t.Context(), token)
	require.NoError(t, err)
	require.Equal(t, "app", bearer.User)

	const grant = "grant_type=client_credentials"
	for _, c := range []struct {
		form, basicSecret string
		status            int
	}{
		{grant, secret, 200}, {grant + "&client_id=app&client_secret=" + url.QueryEscape(secret), "", 200},
		{grant, "wrong", 401}, {grant, "", 401}, {"grant_type=password", secret, 400},
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(c.form)), httptest.NewRecorder()
		if request.Header.Set("Content-Type", "application/x-www-form-urlencoded"); c.basicSecret != "" {
			request.SetBasicAuth("app", c.basicSecret)
		}
		issuer.ServeHTTP(reply, request)
		require.Equal(t, c.status, reply.Code, "%+v", c)
	}
}

func FuzzUnsignedTokens(f *testing.F) {
	f.Add("eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIiwiZXhwIjo5ZTksInNjb3BlIjpbe31dfQ.")
	v := &unsignedValidator{userClaim: "sub", scopeClaim: "scope", requiredScopes: []string{"a"}}
	f.Fuzz(func(t *testing.T, token string) {
		if bearer, err := v.check(t.Context(), token); err == nil {
			require.NotEmpty(t, bearer.User)
		}
	})
}
