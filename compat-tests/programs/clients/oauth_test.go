package clients

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	bearer "github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

// foreignSecret gets a token from a provider that the broker does not know.
const foreignSecret = "foreign"

// startWithOAuth returns a broker as --oauth auto makes it, and its token endpoint.
func startWithOAuth(t *testing.T) (cluster *programs.Secured, tokenURL string) {
	issuerOf := func(secret string) *oauth.Issuer {
		return &oauth.Issuer{Users: []auth.User{{Name: auth.OAuthBearer, Password: secret}}}
	}
	own, foreign := issuerOf(programs.Password), issuerOf(foreignSecret)
	cluster = programs.StartWithOAuth(t, own.Open, auth.OAuthBearer)
	_, err := foreign.Open(t.TempDir())
	require.NoError(t, err)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret == foreignSecret {
			foreign.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(endpoint.Close)
	return cluster, endpoint.URL
}

func fetchToken(t *testing.T, tokenURL, secret string) string {
	grant := clientcredentials.Config{TokenURL: tokenURL, ClientID: auth.OAuthBearer, ClientSecret: secret}
	token, err := grant.Token(t.Context())
	require.NoError(t, err)
	return token.AccessToken
}

func TestOAuth(t *testing.T) {
	fetchers := []client{java4, confluent} // these call the endpoint themselves
	each(t, slices.Concat(fetchers, []client{kafkaPython, kafkaJS, sarama}), func(t *testing.T, c client) {
		cluster, tokenURL := startWithOAuth(t)
		var attempts []string
		for _, proof := range []string{programs.Password, foreignSecret} {
			if !slices.ContainsFunc(fetchers, func(f client) bool { return f.name == c.name }) {
				proof = fetchToken(t, tokenURL, proof)
			}
			attempts = append(attempts, auth.OAuthBearer+"\t"+proof)
		}
		driver := c.driver(cluster.Cluster, "login",
			"topic="+programs.SecuredTopic, "authority="+cluster.AuthorityPath, "endpoint="+tokenURL)
		require.Equal(t, []string{"accepted", "refused"}, programs.Lines(programs.Run(t, driver, attempts...)))
		require.Contains(t, cluster.Log(), "a key that the provider does not publish")
	})
}

func TestOAuthOfFranzGo(t *testing.T) {
	cluster, tokenURL := startWithOAuth(t)
	for secret, want := range map[string]error{programs.Password: nil, foreignSecret: kerr.SaslAuthenticationFailed} {
		login := bearer.Auth{Token: fetchToken(t, tokenURL, secret)}.AsMechanism()
		require.ErrorIs(t, cluster.Client(trusting(t, cluster), kgo.SASL(login)).Ping(cluster.Context()), want)
	}
}
