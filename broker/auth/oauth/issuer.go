package oauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	// issuerName is the issuer and the audience of an Issuer's tokens.
	issuerName     = "klamm"
	issuedLifetime = time.Hour
	maxFormBytes   = 64 << 10
)

// Issuer is an OAuth provider for development. It serves the client-credentials
// grant of RFC 6749, with users' names and passwords as client ids and secrets.
type Issuer struct {
	Users []auth.User

	signer jose.Signer // set by Open
}

// Open returns the settings under which a listener takes the tokens. It keeps the
// key in dir, so that clients' tokens outlast a restart. Call it before the first request.
func (i *Issuer) Open(dir string) (settings map[string]string, err error) {
	key, err := openKey(filepath.Join(dir, "oauth-key.json"))
	if err != nil {
		return nil, err
	}
	options := new(jose.SignerOptions).WithType("JWT")
	if i.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, options); err != nil {
		return nil, err
	}
	published, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "oauth-jwks.json")
	return map[string]string{
		config.JWKSURL.Name(): FileURL(path), config.ServerHandler.Name(): "", config.SubjectClaim.Name(): "sub",
		config.ExpectedIssuer.Name(): issuerName, config.ExpectedAudience.Name(): issuerName,
	}, os.WriteFile(path, published, 0o644)
}

func openKey(path string) (key jose.JSONWebKey, err error) {
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if stored, err = newKey(); err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, stored, 0o600))
		}
	}
	if err == nil && key.UnmarshalJSON(stored) != nil {
		err = fmt.Errorf("%s is damaged; delete it to get a new key", path)
	}
	return key, err
}

func newKey() ([]byte, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	key := jose.JSONWebKey{Key: private, Algorithm: string(jose.ES256), Use: "sig"}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return key.MarshalJSON()
}

// ServeHTTP is the token endpoint.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(providerTimeout)) // a test's writer has none
	refuse := func(status int, code, description string) {
		reply(w, status, map[string]any{"error": code, "error_description": description})
	}
	if r.PostFormValue("grant_type") != "client_credentials" {
		refuse(http.StatusBadRequest, "unsupported_grant_type", "post a form with grant_type=client_credentials")
		return
	}
	user, ok := i.authenticate(r)
	if !ok {
		_ = wait.Sleep(r.Context(), auth.FailedLoginDelay) // the login has failed either way
		w.Header().Set("WWW-Authenticate", `Basic realm="klamm"`)
		refuse(http.StatusUnauthorized, "invalid_client", "the client id and secret are not those of a --user")
		return
	}
	token, err := i.issue(user, r.PostFormValue("scope"))
	if err != nil {
		refuse(http.StatusInternalServerError, "server_error", err.Error())
		return
	}
	reply(w, http.StatusOK,
		map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": issuedLifetime.Seconds()})
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// authenticate tries the header's text both ways: the RFC has it URL-encoded, and Kafka's clients send it as it is.
func (i *Issuer) authenticate(r *http.Request) (user string, ok bool) {
	offered := []auth.User{{Name: r.PostFormValue("client_id"), Password: r.PostFormValue("client_secret")}}
	if id, secret, isBasic := r.BasicAuth(); isBasic {
		decodedID, _ := url.QueryUnescape(id) // empty if it is not encoded, which is no user
		decodedSecret, _ := url.QueryUnescape(secret)
		offered = []auth.User{{Name: id, Password: secret}, {Name: decodedID, Password: decodedSecret}}
	}
	for _, candidate := range offered {
		if slices.ContainsFunc(i.Users, candidate.Matches) {
			return candidate.Name, true
		}
	}
	return "", false
}

func (i *Issuer) issue(user, scope string) (string, error) {
	now := time.Now()
	token := jwt.Signed(i.signer).Claims(jwt.Claims{
		Issuer: issuerName, Audience: jwt.Audience{issuerName}, Subject: user,
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(issuedLifetime)),
	})
	if scope != "" {
		token = token.Claims(map[string]any{"scope": scope})
	}
	return token.Serialize()
}
