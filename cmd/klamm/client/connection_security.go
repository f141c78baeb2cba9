package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	_ "github.com/klamm-io/klamm/broker/auth/keyformats" // JKS
	"github.com/klamm-io/klamm/broker/auth/oauth"
)

// security is how a connection is encrypted and logs in: what --command-config says, under the flags.
type security struct {
	usesTLS, trustsAnyone bool
	stores                auth.TLSOptions

	usesSASL          bool
	mechanism         string // empty leaves the choice to logins
	user              auth.User
	isDelegationToken bool
	tokens            oauth.Login
}

// security reads the file of --command-config, but none that it names.
func (c *connection) security() (security, error) {
	file, err := c.properties()
	if err != nil {
		return security{}, err
	}
	s, err := file.security()
	if err != nil {
		return s, fmt.Errorf("--command-config: %w", err)
	}
	if c.cert == "" && c.keyFile != "" {
		return s, errors.New("--tls-key needs --tls-cert")
	}
	s.usesTLS = s.usesTLS || c.tls || c.caFile != "" || c.cert != ""
	if c.caFile != "" {
		s.stores.Trust, s.trustsAnyone = auth.Store{Setting: "--tls-ca", Path: c.caFile}, false
	}
	if c.cert != "" {
		s.stores.Keys = auth.Store{Setting: "--tls-cert or --tls-key", Path: c.cert, KeyPath: c.keyFile}
	}
	return s, c.overrideLogin(&s)
}

func (c *connection) overrideLogin(s *security) error {
	if c.user != "" {
		name, password, _ := strings.Cut(c.user, ":")
		password = cmp.Or(password, strings.TrimRight(os.Getenv(cmp.Or(c.ownPasswordVariable, passwordVariable)), "\r\n"))
		s.user = auth.User{Name: name, Password: password}
		s.tokens.ClientID, s.tokens.ClientSecret, s.isDelegationToken = name, s.user.Password, false
		delete(s.tokens.Module, "clientSecret") // it is another client's
	}
	switch {
	case c.oauthURL != "" && c.tokenFile != "":
		return errors.New("--oauth-url and --oauth-token-file do not go together")
	case c.oauthURL != "":
		s.mechanism, s.tokens.TokenURL = auth.OAuthBearer, c.oauthURL
	case c.tokenFile != "":
		s.mechanism, s.tokens.TokenURL = auth.OAuthBearer, oauth.FileURL(c.tokenFile)
	}
	s.mechanism, s.tokens.Scope = cmp.Or(strings.ToUpper(c.mechanism), s.mechanism), cmp.Or(c.oauthScope, s.tokens.Scope)
	if c.oauthURL+c.tokenFile+c.oauthScope != "" && s.mechanism != auth.OAuthBearer {
		return errors.New("the --oauth flags are for OAUTHBEARER, with --oauth-url or --oauth-token-file")
	}
	s.usesSASL = s.usesSASL || c.user != "" || s.mechanism != ""
	return nil
}

func (s security) openStores() (*auth.TLS, error) {
	s.stores.MinVersion, s.stores.Logger = tls.VersionTLS12, zap.NewNop()
	return auth.NewTLS(s.stores)
}

// tlsConfig has the connection's stores, for a server that is not a broker.
func (c *connection) tlsConfig() (*tls.Config, error) {
	s, err := c.security()
	if err != nil {
		return nil, err
	}
	stores, err := s.openStores()
	if err != nil {
		return nil, err
	}
	return stores.StrictClientConfig(), nil
}

// dialer checks each broker's certificate against that broker's own host.
func (s security) dialer(base *net.Dialer) (func(context.Context, string, string) (net.Conn, error), error) {
	if !s.usesTLS {
		return base.DialContext, nil
	}
	stores, err := s.openStores()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address) // the dial reports that
		config := stores.ClientConfig(host)
		if s.trustsAnyone {
			config.VerifyConnection = nil
		}
		return (&tls.Dialer{NetDialer: base, Config: config}).DialContext(ctx, network, address)
	}, err
}

// logins returns the mechanisms to try, the strongest first. Without SASL that is one nil.
func (s security) logins() ([]sasl.Mechanism, error) {
	switch {
	case !s.usesSASL:
		return []sasl.Mechanism{nil}, nil
	case s.mechanism == auth.OAuthBearer:
		mechanism, err := s.tokenLogin()
		return []sasl.Mechanism{mechanism}, err
	}
	hashed := scram.Auth{User: s.user.Name, Pass: s.user.Password, IsToken: s.isDelegationToken}
	var chosen []sasl.Mechanism
	for _, mechanism := range []sasl.Mechanism{
		hashed.AsSha512Mechanism(), hashed.AsSha256Mechanism(),
		plain.Auth{User: hashed.User, Pass: hashed.Pass}.AsMechanism(),
	} {
		if s.mechanism == "" || s.mechanism == mechanism.Name() {
			chosen = append(chosen, mechanism)
		}
	}
	switch {
	case chosen == nil:
		return nil, fmt.Errorf("the SASL mechanism %q is not supported; "+
			"choose PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", s.mechanism)
	case s.user.Name == "":
		return nil, errors.New("SASL needs --user NAME:PASSWORD")
	case s.user.Password == "":
		return nil, fmt.Errorf("give the password as --user NAME:PASSWORD, or in $%s", passwordVariable)
	}
	return chosen, nil
}

func (s security) tokenLogin() (sasl.Mechanism, error) {
	if s.tokens.TokenURL == "" && s.user.Name != "" {
		s.tokens.Module = map[string]string{"unsecuredLoginStringClaim_sub": s.user.Name}
	}
	mechanism, err := s.tokens.Mechanism()
	if err != nil {
		return nil, fmt.Errorf("%w; give --oauth-url with --user ID:SECRET, or --oauth-token-file, "+
			"or for an unsigned token --user NAME", err)
	}
	return mechanism, nil
}
