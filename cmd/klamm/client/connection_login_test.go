package client

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/launch"
)

const (
	plainJAAS  = `org.apache.kafka.common.security.plain.PlainLoginModule required `
	oauthJAAS  = `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required `
	javaStores = "../../../broker/auth/keyformats/testdata/"
)

func commandConfig(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o600))
	return "--command-config=" + path
}

func TestLoginWhereOnlyPlainWorks(t *testing.T) {
	t.Parallel()
	start := func(mechanisms string) shell {
		return shell{T: t, address: startSecured(t, launch.Options{}, map[string]string{
			"listeners": "SASL_PLAINTEXT://localhost:0", "sasl.enabled.mechanisms": mechanisms,
			"sasl.jaas.config": plainJAAS + `user_shop="p\\w";`,
		}).Addresses()[0]}
	}
	s := start("PLAIN")
	s.ok("cluster", `--user=shop:p\w`)
	s.fails(exitUnreachable, "refused the login", "cluster", "--user=shop:wrong")
	s.fails(exitUnreachable, "offers only the SASL mechanisms PLAIN;", "cluster", "--user=shop:x", "--sasl-mechanism=scram-sha-256")
	s.ok("cluster", commandConfig(t, "security.protocol=sasl_plaintext", "sasl.mechanisms=PLAIN", "sasl.username=shop", `sasl.password=p\w`))
	java := commandConfig(t, "\ufeffsecurity.protocol: SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "acks=all",
		"sasl.jaas.config="+plainJAAS+`\`, `  username="shop" password="p\\\\w";`)
	s.ok("cluster", java)
	s.fails(exitUnreachable, "refused the login", "cluster", java, "--user=shop:wrong")

	// A password that SCRAM has refused goes out in the clear only on request.
	s = start("SCRAM-SHA-256,PLAIN")
	s.fails(exitUnreachable, "with --sasl-mechanism", "cluster", `--user=shop:p\w`)
	s.ok("cluster", `--user=shop:p\w`, "--sasl-mechanism=plain")
}

func TestCommandConfigWithJavasStores(t *testing.T) {
	t.Parallel()
	cluster := startSecured(t, launch.Options{}, map[string]string{
		"listeners": "SSL://localhost:0", "ssl.client.auth": "required",
		"ssl.keystore.location": javaStores + "ca-first.p12", "ssl.keystore.password": "secret",
		"ssl.truststore.location": javaStores + "key-password.jks",
	})
	// The certificate has only the CN localhost, and the broker goes by its address.
	s := shell{T: t, address: cluster.Addresses()[0]}
	java := []string{
		"security.protocol=SSL", "ssl.truststore.location=" + javaStores + "java8.p12", "ssl.truststore.password=secret",
		"ssl.keystore.location=" + javaStores + "key-password.jks", "ssl.keystore.password=secret", "ssl.key.password=another",
	}
	s.fails(exitUnreachable, "connect by a name that it lists", "cluster", commandConfig(t, java...))
	s.ok("cluster", commandConfig(t, append(java, "ssl.endpoint.identification.algorithm=")...))
	rdkafka := []string{
		"security.protocol=ssl", "ssl.endpoint.identification.algorithm=none", "ssl.key.password=another",
		"ssl.certificate.location=" + javaStores + "pkcs8-aes.pem", "ssl.key.location=" + javaStores + "pkcs8-aes.pem",
	}
	s.ok("cluster", commandConfig(t, append(rdkafka, "ssl.ca.location="+javaStores+"ca.pem")...))
	s.fails(exitUnreachable, "not signed by an authority", "cluster", commandConfig(t, append(rdkafka, "ssl.ca.location="+javaStores+"other-ca.pem")...))

	for want, lines := range map[string][]string{
		"choose PLAINTEXT, SSL":    {"security.protocol=TLS"},
		`"GSSAPI" is not`:          {"security.protocol=SASL_SSL", "sasl.mechanism=GSSAPI"},
		"cannot load Java classes": {"security.protocol=SASL_SSL", "sasl.client.callback.handler.class=com.example.Handler"},
		"the store's password":     append(java, "ssl.keystore.password=wrong"),
	} {
		s.fails(exitUsage, want, "cluster", commandConfig(t, lines...))
	}
}

func TestTheSourcesTokenEndpointGetsTheSourcesSecret(t *testing.T) {
	t.Setenv(passwordVariable, "of the target")
	t.Setenv(sourcePasswordVariable, "secret")
	users := []auth.User{{Name: "app", Password: "secret"}}
	issuer := &oauth.Issuer{Users: users}
	source := startSecured(t, launch.Options{Users: users, AutoOAuth: issuer.Open},
		map[string]string{"sasl.enabled.mechanisms": "OAUTHBEARER"})
	endpoint := httptest.NewServer(issuer)
	defer endpoint.Close()
	file := commandConfig(t, "security.protocol=SASL_PLAINTEXT", "sasl.oauthbearer.token.endpoint.url="+endpoint.URL)
	target := shell{T: t, address: startSecured(t, launch.Options{}, map[string]string{}).Addresses()[0]}
	target.ok("import", "--live", "--from", source.Addresses()[0], strings.Replace(file, "--", "--from-", 1),
		"--from-user=app", "--from-sasl-mechanism=OAUTHBEARER")
}

func TestOAuthLogins(t *testing.T) {
	t.Parallel()
	users := []auth.User{{Name: "app", Password: "secret"}}
	issuer := &oauth.Issuer{Users: users}
	// With only OAUTHBEARER, the two brokers use it between them too.
	cluster := startSecured(t, launch.Options{Users: users, AutoOAuth: issuer.Open, Brokers: 2},
		map[string]string{"sasl.enabled.mechanisms": "OAUTHBEARER"})
	endpoint := httptest.NewServer(issuer)
	defer endpoint.Close()
	s, url := shell{T: t, address: cluster.Addresses()[0]}, "--oauth-url="+endpoint.URL
	s.pipe("one\n").ok("produce", "t", url, "--user=app:secret", "--oauth-scope=kafka")
	s.fails(exitUnreachable, `status 401 "invalid_client`, "cluster", url, "--user=app:wrong")
	s.fails(exitUnreachable, "not a JWT signed", "cluster", "--sasl-mechanism=oauthbearer", "--user=app")
	s.fails(exitUnreachable, "give --oauth-url", "cluster", "--user=app:secret")
	s.fails(exitUnreachable, "cannot get an OAuth token", "cluster", "--oauth-token-file=missing")
	s.fails(exitUsage, "needs a client id and a secret", "cluster", url)
	shared := []string{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url=" + endpoint.URL}
	s.ok("cluster", commandConfig(t, append(shared, "sasl.jaas.config="+oauthJAAS+`clientId="app" clientSecret="secret" extension_pool="a";`)...))
	s.ok("cluster", commandConfig(t, append(shared, "sasl.oauthbearer.client.id=app", "sasl.oauthbearer.client.secret=secret")...))

	s.address = startSecured(t, launch.Options{}, map[string]string{
		"listeners": "SASL_PLAINTEXT://localhost:0", "sasl.enabled.mechanisms": "OAUTHBEARER", "sasl.jaas.config": oauthJAAS + ";",
	}).Addresses()[0]
	s.ok("cluster", "--sasl-mechanism=oauthbearer", "--user=anyone")
	s.ok("cluster", commandConfig(t, shared[0], shared[1], "sasl.oauthbearer.config=principal=anyone scope=a,b lifeSeconds=600"))
}
