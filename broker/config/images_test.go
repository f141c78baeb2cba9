package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func environmentOf(lines string) Environment {
	return NewEnvironment(strings.Split(lines, "\n"))
}

// loadQuietly fails the test if anything is warned of.
func loadQuietly(t *testing.T, sources Sources) *Values {
	t.Helper()
	entries, err := sources.Gather()
	require.NoError(t, err)
	values, notices, err := Load(entries)
	require.NoError(t, err)
	for _, notice := range notices {
		require.False(t, notice.Warning, notice.Text)
	}
	return values
}

func writeUnder(t *testing.T, root, path, text string) string {
	path = filepath.Join(root, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheImageKeepsItsDefaultsUnderOtherSources(t *testing.T) {
	sources := Sources{Environment: environmentOf("KLAMM_CONTAINER=true\nKAFKA_NUM_PARTITIONS=3"), root: t.TempDir()}
	v := loadQuietly(t, sources)
	require.Equal(t, []Listener{{"PLAINTEXT", "", 9092, "PLAINTEXT"}}, v.Listeners())
	require.Equal(t, []string{"/var/lib/kafka/data"}, v.Dirs())
	host, port := v.Published()
	require.Equal(t, "localhost", host)
	require.Zero(t, port)

	writeUnder(t, sources.root, mountedFiles[0], "listeners=PLAINTEXT://:1\nlog.dirs=/data\nnum.partitions=2")
	v = loadQuietly(t, sources)
	require.Equal(t, 1, v.Listeners()[0].Port)
	require.Equal(t, []string{"/data"}, v.Dirs())
	require.Equal(t, 3, NumPartitions.Get(v))

	delete(sources.Environment, containerVariable)
	require.Equal(t, "localhost:9092", loadQuietly(t, sources).Listeners()[0].Address())
}

func TestPublishedAddresses(t *testing.T) {
	for text, want := range map[string]Listener{"box.test": {Host: "box.test"}, "localhost:19092": {Host: "localhost", Port: 19092}, "[::1]:2": {Host: "::1", Port: 2}, "": {}} {
		var got Listener
		got.Host, got.Port = mustLoad(t, "published.address="+text).Published()
		require.Equal(t, want, got)
	}
	for _, text := range []string{"19092", ":19092", "0.0.0.0:1", "PLAINTEXT://a:1", "a:b"} {
		_, _, err := loadText("published.address=" + text)
		require.ErrorContains(t, err, "must be HOST or HOST:PORT", text)
	}
}

func TestListenersFollowTheAdvertisedOnes(t *testing.T) {
	v := loadQuietly(t, Sources{Environment: environmentOf(`KAFKA_BROKER_ID=4
KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:29092, PLAINTEXT_HOST://localhost:9092
KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR=1
KAFKA_JMX_HOSTNAME=localhost`)})
	require.Equal(t, []Listener{{"PLAINTEXT", "", 29092, "PLAINTEXT"}, {"PLAINTEXT_HOST", "", 9092, "PLAINTEXT"}}, v.Listeners())
	require.EqualValues(t, 4, v.NodeID())

	v = loadQuietly(t, Sources{Environment: environmentOf("KAFKA_ADVERTISED_HOST_NAME=box.test\nKAFKA_ADVERTISED_PORT=19092")})
	require.Equal(t, "box.test:19092", v.AdvertisedListeners()[0].Address())
}

func TestBitnamisVariables(t *testing.T) {
	env := environmentOf(`ALLOW_PLAINTEXT_LISTENER=yes
KAFKA_ENABLE_KRAFT=yes
KAFKA_CFG_NODE_ID=0
KAFKA_CFG_PROCESS_ROLES=controller,broker
KAFKA_INITIAL_CONTROLLERS=0@a:9093:AAAAAAAAAAAAAAAAAAAAAQ,1@b:9093:AAAAAAAAAAAAAAAAAAAAAg
KAFKA_CFG_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=a:9093,b:9093
KAFKA_CFG_LISTENERS=CLIENT://:9092,CONTROLLER://:9093
KAFKA_CFG_ADVERTISED_LISTENERS=CLIENT://:9092
KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:SASL_PLAINTEXT,CLIENT:SASL_PLAINTEXT
KAFKA_CLIENT_LISTENER_NAME=CLIENT
KAFKA_CLIENT_USERS=ann,bob
KAFKA_CLIENT_PASSWORDS=one,two
KAFKA_INTER_BROKER_USER=node
KAFKA_INTER_BROKER_PASSWORD=a,b
KAFKA_CONTROLLER_USER=voter
KAFKA_CONTROLLER_PASSWORD=x"y`)
	v := loadQuietly(t, Sources{Environment: env})
	require.Equal(t, map[int32]string{0: "a:9093", 1: "b:9093"}, v.Voters())
	jaas, _ := v.JAAS("CONTROLLER", "PLAIN")
	require.Contains(t, jaas, `username="voter" password="x\"y" user_voter="x\"y";`)
	logins, err := env.Logins()
	require.NoError(t, err)
	require.Equal(t, []Login{{"node", "a,b"}, {"ann", "one"}, {"bob", "two"}}, logins)

	env[clientPasswordsVariable] = "one"
	_, err = env.Logins()
	require.EqualError(t, err, "KAFKA_CLIENT_PASSWORDS needs one password for each name in KAFKA_CLIENT_USERS")
}

func TestMountedSecrets(t *testing.T) {
	sources := Sources{root: t.TempDir(), Environment: environmentOf(
		"KAFKA_SSL_KEYSTORE_FILENAME=node.p12\nKAFKA_SSL_KEYSTORE_CREDENTIALS=hunter2\nKAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM=")}
	_, err := sources.Gather()
	require.EqualError(t, err, "KAFKA_SSL_KEYSTORE_CREDENTIALS must name a readable file in /etc/kafka/secrets that holds the password")

	secret := writeUnder(t, sources.root, secretsDir+"/hunter2", "sesame\n")
	v := loadQuietly(t, sources)
	require.Equal(t, filepath.Join(filepath.Dir(secret), "node.p12"), KeyStoreLocation.Get(v))
	require.Equal(t, "sesame", KeyStorePassword.Get(v))
	require.Empty(t, EndpointIdentification.Get(v))
}

const jaasFile = "\ufeff// Who's who; see {docs}\r\n" + `KafkaServer {
  a.PlainLoginModule required /* two
  lines */ user_ann="//;}\"";
  a.ScramLoginModule required;
};
inner.KafkaServer { a.ScramLoginModule required username=node password='x'; };
KafkaClient { a.PlainLoginModule required username=client; };
`

func TestTheJAASFileOfKafkaOpts(t *testing.T) {
	path := writeUnder(t, t.TempDir(), "jaas.conf", jaasFile)
	env := environmentOf("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=INNER:SSL\nKAFKA_LISTENERS=SASL_PLAINTEXT://:9092\nKAFKA_OPTS=-Xmx1g " + jaasFileOption + path)
	v := loadQuietly(t, Sources{Environment: env})
	text, source := v.JAAS("SASL_PLAINTEXT", "PLAIN")
	require.Equal(t, `a.PlainLoginModule required   user_ann="//;}\""; a.ScramLoginModule required;`, text)
	require.Equal(t, "sasl.jaas.config ("+path+" line 3)", source)
	text, _ = v.JAAS("INNER", "SCRAM-SHA-256")
	require.Equal(t, "a.ScramLoginModule required username=node password='x';", text)

	require.NoError(t, os.Remove(path))
	_, err := Sources{Environment: env}.Gather()
	require.ErrorContains(t, err, "cannot read the JAAS file that KAFKA_OPTS names")
	delete(env, "KAFKA_LISTENERS")
	loadQuietly(t, Sources{Environment: env})

	for text, want := range map[string]string{
		"KafkaServer {\n m required a=b\n};":    "f line 3 has a } out of place",
		"KafkaServer {\n m required a=\"b;};":   "f line 2 opens a quote",
		"# users\nKafkaServer { m required; };": "f line 1 has words before",
		"// a\rKafkaServer {":                   "f ends before",
		"KafkaServer { m required;":             "f ends before",
	} {
		_, err := parseJAASFile("f", text)
		require.ErrorContains(t, err, want)
	}
}

func FuzzJAASFile(f *testing.F) {
	f.Add(jaasFile)
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseJAASFile("f", text)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
		}
		for _, entry := range entries {
			require.True(t, strings.HasSuffix(entry.Value, ";"))
		}
	})
}

func TestTopicsToCreate(t *testing.T) {
	for _, c := range []struct{ topics, separator string }{
		{"a:1:1, b:2:1:compact,", ""}, {"a:1:1;b:2:1:compact", ";"}, {"a:1:1\nb:2:1:compact", `$'\n'`}, {"a:1:1,\r\n  b:2:1:compact\n", ""},
	} {
		env := Environment{CreateTopicsVariable: c.topics, topicSeparatorVariable: c.separator}
		require.Equal(t, []string{"a:1:1", "b:2:1:compact"}, env.TopicsToCreate())
		settings, err := env.settings()
		require.NoError(t, err)
		require.Empty(t, settings)
	}
}

func TestABrokerMayKnowOnlyWhereAControllerIs(t *testing.T) {
	v := mustLoad(t, "process.roles=broker", "controller.quorum.bootstrap.servers=a:9093, b:9093")
	require.Empty(t, v.Voters())
	require.Equal(t, []string{"a:9093", "b:9093"}, v.BootstrapControllers())
	_, _, err := loadText("process.roles=broker\ncontroller.quorum.bootstrap.servers=1@a:9093")
	require.ErrorContains(t, err, `has "1@a:9093", which is not HOST:PORT`)
}
