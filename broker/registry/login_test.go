package registry

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/replica/metadata"
)

// statusOf asks for a subject's config, with what prove puts into the request.
func statusOf(r *Registry, subject string, prove func(*http.Request)) int {
	request := httptest.NewRequest(http.MethodGet, "/config/"+subject+"?defaultToGlobal=true", nil)
	prove(request)
	recorder := httptest.NewRecorder()
	r.ServeHTTP(recorder, request)
	return recorder.Code
}

func fileWith(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestASignedTokenLogsIn(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	_, forged, _ := ed25519.GenerateKey(nil)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public, KeyID: "one"}}})
	require.NoError(t, err)
	options := launch.Options{Settings: config.FromMap(map[string]string{
		"listeners": "SASL_PLAINTEXT://registry.invalid:9092", "security.inter.broker.protocol": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "OAUTHBEARER", "authorizer.class.name": config.StandardAuthorizer,
		"sasl.oauthbearer.jwks.endpoint.url": oauth.FileURL(fileWith(t, keys)),
		"sasl.oauthbearer.expected.audience": "kafka", "sasl.oauthbearer.expected.issuer": "idp",
	}, "test")}
	inBubble(t, options, func(t *testing.T, cluster *launch.Cluster) {
		require.NoError(t, cluster.Nodes()[0].Admin().CreateACLs(t.Context(), []metadata.ACL{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "orders", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:alice", Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		}}))
		bearer := func(key ed25519.PrivateKey, audience string) func(*http.Request) {
			signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: "one"}}, nil)
			require.NoError(t, err)
			token, err := jwt.Signed(signer).Claims(jwt.Claims{
				Subject: "alice", Issuer: "idp", Audience: jwt.Audience{audience},
				IssuedAt: jwt.NewNumericDate(time.Now()), Expiry: jwt.NewNumericDate(time.Now().Add(time.Minute)),
			}).Serialize()
			require.NoError(t, err)
			return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
		}
		r, alice := newClient(t, cluster).registry, bearer(private, "kafka")
		require.Equal(t, http.StatusOK, statusOf(r, "orders-value", alice))
		require.Equal(t, http.StatusForbidden, statusOf(r, "salaries-value", alice))
		require.Equal(t, http.StatusUnauthorized, statusOf(r, "orders-value", func(*http.Request) {}))
		require.Equal(t, http.StatusUnauthorized, statusOf(r, "orders-value", bearer(forged, "kafka")))
		require.Equal(t, http.StatusUnauthorized, statusOf(r, "orders-value", bearer(private, "another")))
		time.Sleep(5 * time.Minute)
		require.Equal(t, http.StatusUnauthorized, statusOf(r, "orders-value", alice), "it has expired")
	})
}

func TestAUserNeedsTheCertificateThatItsListenerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority, err := auth.OpenLocalAuthority(t.TempDir())
		require.NoError(t, err)
		issued, err := authority.Issue("anybody", []string{"registry.invalid"})
		require.NoError(t, err)
		const module = "org.apache.kafka.common.security.plain.PlainLoginModule required "
		r := newClient(t, startCluster(t, launch.Options{Settings: config.FromMap(map[string]string{
			"listeners":                      "OPEN://registry.invalid:9092,STRICT://registry.invalid:9094,PEERS://registry.invalid:9095",
			"listener.security.protocol.map": "OPEN:SASL_PLAINTEXT,STRICT:SASL_SSL,PEERS:SASL_PLAINTEXT",
			"inter.broker.listener.name":     "PEERS", "sasl.enabled.mechanisms": "PLAIN", "sasl.mechanism.inter.broker.protocol": "PLAIN",
			"ssl.keystore.type": "PEM", "ssl.keystore.location": fileWith(t, issued),
			"ssl.truststore.type": "PEM", "ssl.truststore.location": authority.CertificatePath,

			"listener.name.strict.ssl.client.auth":        "required",
			"listener.name.strict.plain.sasl.jaas.config": module + "user_admin=secret;",
			"listener.name.open.plain.sasl.jaas.config":   module + "user_guest=secret;",
			"listener.name.peers.plain.sasl.jaas.config":  module + "username=node password=secret user_node=secret;",
		}, "test")})).registry
		pair, err := tls.X509KeyPair(issued, issued)
		require.NoError(t, err)
		as := func(user string, chain ...*x509.Certificate) int {
			return statusOf(r, "orders-value", func(request *http.Request) {
				request.TLS = &tls.ConnectionState{PeerCertificates: chain}
				request.SetBasicAuth(user, "secret")
			})
		}
		require.Equal(t, http.StatusOK, as("guest"))
		require.Equal(t, http.StatusOK, as("admin", pair.Leaf))
		require.Equal(t, http.StatusUnauthorized, as("admin"))
		require.Equal(t, http.StatusUnauthorized, as("node", pair.Leaf))
	})
}
