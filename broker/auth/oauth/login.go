package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	bearer "github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/klamm-io/klamm/protocol/wait"
)

// ErrNoToken is in the error of a login that could not get a token to send.
var ErrNoToken = errors.New("cannot get an OAuth token")

// Login says how a client, which may be a node, gets its tokens.
type Login struct {
	// TokenURL is a client-credentials endpoint, or a file that holds a token. Without
	// it, Module describes an unsigned token.
	TokenURL                      string
	ClientID, ClientSecret, Scope string
	// Module is the options of Kafka's OAuthBearerLoginModule. The fields above beat them.
	Module map[string]string
}

// A source gets a token, and says for how long it may be used again. Calls do not overlap.
type source func(context.Context) (token string, reuse time.Duration, err error)

func (l Login) isUnsigned() bool {
	for name := range l.Module {
		if strings.HasPrefix(name, "unsecuredLogin") {
			return true
		}
	}
	return false
}

// Tokens returns a function that gives a current token. It gets none until it is called.
func (l Login) Tokens() (func(context.Context) (string, error), error) {
	next, err := l.source()
	return (&tokenCache{next: next, turn: wait.NewTurn()}).get, err
}

// Mechanism returns the client's side of OAUTHBEARER.
func (l Login) Mechanism() (sasl.Mechanism, error) {
	current, err := l.Tokens()
	if err != nil {
		return nil, err
	}
	extensions := map[string]string{}
	for name, value := range l.Module {
		if kind, key, _ := strings.Cut(name, "_"); kind == "extension" || kind == "unsecuredLoginExtension" {
			extensions[key] = value
		}
	}
	return bearer.Oauth(func(ctx context.Context) (bearer.Auth, error) {
		token, err := current(ctx)
		return bearer.Auth{Token: token, Extensions: extensions}, err
	}), nil
}

func (l Login) source() (source, error) {
	if l.TokenURL == "" {
		return unsignedSource(l.Module)
	}
	if path, isFile := filePath(l.TokenURL); isFile {
		return func(context.Context) (string, time.Duration, error) {
			text, err := readFile(path)
			return strings.TrimSpace(string(text)), 0, err
		}, nil
	}
	grant := clientcredentials.Config{
		TokenURL: l.TokenURL, Scopes: strings.Fields(cmp.Or(l.Scope, l.Module["scope"])),
		ClientID:     cmp.Or(l.ClientID, l.Module["clientId"]),
		ClientSecret: cmp.Or(l.ClientSecret, l.Module["clientSecret"]),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, errors.New("the token endpoint needs a client id and a secret")
	}
	client, err := providerClient(l.Module)
	return func(ctx context.Context) (string, time.Duration, error) {
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its own text has the whole reply
			return "", 0, fmt.Errorf("the token endpoint answered with status %d %.200q", refusal.Response.StatusCode,
				strings.TrimSpace(refusal.ErrorCode+" "+refusal.ErrorDescription))
		} else if err != nil {
			return "", 0, err
		}
		return token.AccessToken, time.Until(token.Expiry) / 2, nil
	}, err
}

// tokenCache spares the provider a request for each connection.
type tokenCache struct {
	next source

	turn    wait.Turn // held by the login that uses next or the fields below
	token   string
	staleAt time.Time
}

func (c *tokenCache) get(ctx context.Context) (string, error) {
	if err := c.turn.TakeWithin(ctx); err != nil {
		return "", err
	}
	defer c.turn.Give()
	if time.Now().Before(c.staleAt) {
		return c.token, nil
	}
	token, reuse, err := c.next(ctx)
	if err == nil && token == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		// Only the text: a provider's network error must not pass for the broker's, and be retried.
		return "", fmt.Errorf("%w: %s", ErrNoToken, err.Error())
	}
	c.token, c.staleAt = token, time.Now().Add(reuse)
	return token, nil
}
