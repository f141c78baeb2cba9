package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// loginFile returns the --command-config option for a SCRAM login with the given JAAS options.
func loginFile(t *testing.T, cluster *programs.Secured, user, password, more string) string {
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=%s\n"+
		"sasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q %s;\n",
		cluster.AuthorityPath, user, password, more), 0o600))
	return "--command-config=" + path
}

func TestACLsForAStoredUser(t *testing.T) {
	cluster := programs.StartSecured(t, map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:admin",
	}, "admin")
	admin, bob := loginFile(t, cluster, "admin", programs.Password, ""), loginFile(t, cluster, "bob", "bobs-password", "")
	cluster.Tool(configsTool, admin, "--alter", "--user", "bob", "--add-config", "SCRAM-SHA-512=[password=bobs-password]")

	cluster.Tool("kafka-acls.sh", admin, "--add", "--allow-principal", "User:bob", "--producer", "--topic", "ord", "--resource-pattern-type", "prefixed")
	require.Contains(t, cluster.Tool("kafka-acls.sh", admin, "--list", "--topic", programs.SecuredTopic, "--resource-pattern-type", "match"),
		"(principal=User:bob, host=*, operation=WRITE, permissionType=ALLOW)")
	require.Equal(t, programs.SecuredTopic+"\n", cluster.Tool("kafka-topics.sh", bob, "--list"))
	cluster.Tool("kafka-acls.sh", admin, "--remove", "--force", "--topic", "ord", "--resource-pattern-type", "prefixed")
	require.NotContains(t, cluster.Tool("kafka-topics.sh", bob, "--list"), programs.SecuredTopic)
}

func TestDelegationTokens(t *testing.T) {
	const tool = "kafka-delegation-tokens.sh"
	cluster := programs.StartSecured(t, map[string]string{"delegation.token.secret.key": "key"}, "alice")
	alice := loginFile(t, cluster, "alice", programs.Password, "")
	created := regexp.MustCompile(`(?m)^(\S{22}) +(\S{88}) +User:alice`).FindStringSubmatch(cluster.Tool(tool, alice, "--create", "--max-life-time-period", "-1"))
	require.NotNil(t, created)
	id, secret := created[1], created[2]

	require.Contains(t, cluster.Tool("kafka-topics.sh", loginFile(t, cluster, id, secret, "tokenauth=true"), "--list"), programs.SecuredTopic)
	require.Contains(t, cluster.Tool(tool, alice, "--renew", "--hmac", secret, "--renew-time-period", "-1"), "New expiry date")
	require.Contains(t, cluster.Tool(tool, alice, "--describe", "--owner-principal", "User:alice"), id)
	require.Contains(t, cluster.Tool(tool, alice, "--expire", "--hmac", secret, "--expiry-time-period", "-1"), "New expiry date")
}

func TestConfigsOfUsersClientsAndGroups(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	name := programs.Name("entity")
	cluster.Tool(configsTool, "--alter", "--user", name, "--add-config", "SCRAM-SHA-256=[iterations=8192,password=secret]")
	cluster.Tool(configsTool, "--alter", "--user", name, "--add-config", "producer_byte_rate=1048576")
	user := cluster.Tool(configsTool, "--describe", "--user", name)
	require.Contains(t, user, "producer_byte_rate=1048576")
	require.Contains(t, user, "SCRAM-SHA-256=iterations=8192")

	cluster.Tool(configsTool, "--alter", "--client", name, "--add-config", "consumer_byte_rate=2048")
	require.Contains(t, cluster.Tool(configsTool, "--describe", "--entity-type", "clients"), "'"+name+"' are consumer_byte_rate=2048")

	cluster.Tool(configsTool, "--alter", "--group", name, "--add-config", "consumer.session.timeout.ms=50000")
	require.Contains(t, cluster.Tool(configsTool, "--describe", "--group", name), "consumer.session.timeout.ms=50000")
}
