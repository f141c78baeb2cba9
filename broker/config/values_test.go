package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

// stockFile has the kinds of settings that a one-node Kafka in KRaft mode is given.
const stockFile = `
process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
log.dirs=/var/lib/kafka
offsets.topic.replication.factor=1
log.retention.hours=168
`

func loadText(text string) (*Values, []Notice, error) {
	entries, err := parseProperties("f", []byte(text))
	if err != nil {
		return nil, nil, err
	}
	return Load(entries)
}

func mustLoad(t *testing.T, lines ...string) *Values {
	t.Helper()
	values, _, err := loadText(strings.Join(lines, "\n"))
	require.NoError(t, err)
	return values
}

func TestDefaultsMakeALoneNodeOnLoopback(t *testing.T) {
	v, notices, err := Load(nil)
	require.NoError(t, err)
	require.Empty(t, notices)
	require.Equal(t, []Listener{{"PLAINTEXT", "localhost", 9092, "PLAINTEXT"}}, v.Listeners())
	require.Empty(t, v.AdvertisedListeners())
	require.Equal(t, map[int32]string{1: ""}, v.Voters())
	require.Equal(t, []string{"./klamm-data"}, v.Dirs())
	require.Equal(t, "PLAINTEXT", v.InterBrokerListener())
	require.True(t, v.HasRole("broker") && v.HasRole("controller"))
	require.Equal(t, 7*24*time.Hour, OffsetsRetention.Get(v))
	require.Zero(t, testing.AllocsPerRun(10, func() { FetchMaxBytes.Get(v) }))
}

func TestDefinitionsAreSound(t *testing.T) {
	registries := []*registry{&brokerSettings}
	for _, kind := range resourceKinds {
		registries = append(registries, &kind.registry)
	}
	for _, r := range registries {
		for _, d := range r.all {
			require.True(t, strings.HasSuffix(d.doc, "."), "%s needs a sentence", d.name)
			if d.defaultValue() != nil {
				_, err := d.parse(d.defaultText)
				require.NoError(t, err, "the default of %s", d.name)
			}
		}
	}
	for _, d := range brokerSettings.all {
		require.Nil(t, findUnused(d.name), "%s is defined, so take it out of settings_unused.go", d.name)
	}
}

func TestStockFileNeedsNoChange(t *testing.T) {
	v, notices, err := loadText(stockFile)
	require.NoError(t, err)
	require.Equal(t, []Notice{{false, "these Kafka settings have no effect in Klamm: num.network.threads, num.io.threads"}}, notices)
	require.Equal(t, map[int32]string{1: ":9093"}, v.Voters())
	require.Equal(t, []string{"/var/lib/kafka"}, v.Dirs())
	require.True(t, v.IsControllerListener("CONTROLLER"))
	require.Equal(t, "f line 3", v.Origin("node.id"))
}

func TestClusterNodes(t *testing.T) {
	const voters = "controller.quorum.voters=1@a:9093, 2@[::1]:9193"
	both := mustLoad(t, voters, "broker.id=2", "listeners=in://[::1]:1, out://:2,controller://:9193",
		"listener.security.protocol.map=in:plaintext, OUT:PLAINTEXT", "inter.broker.listener.name=out")
	require.Equal(t, int32(2), both.NodeID())
	require.Equal(t, map[int32]string{1: "a:9093", 2: "[::1]:9193"}, both.Voters())
	require.Equal(t, "OUT", both.InterBrokerListener())
	require.Equal(t, "[::1]:1", both.Listeners()[0].Address())

	require.False(t, mustLoad(t, voters, "node.id=3", "process.roles=broker").HasRole("controller"))
	require.Empty(t, mustLoad(t, voters, "process.roles=controller", "listeners=CONTROLLER://:9093").InterBrokerListener())
}

func TestLaterEntryReplacesABadOne(t *testing.T) {
	v := mustLoad(t, "num.partitions=many", "num.partitions=+6", "delete.topic.enable=FALSE", "connections.max.idle.ms="+noLimit)
	require.Equal(t, 6, NumPartitions.Get(v))
	require.False(t, DeleteTopicEnable.Get(v))
	require.Equal(t, longestDuration, ConnectionsMaxIdle.Get(v))
	require.True(t, v.IsSet("num.partitions"))
	require.False(t, v.IsSet("node.id"))
}

func TestBadSettingsStopTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"num.partitions=0":                                     `num.partitions="0" (f line 1) must be at least 1`,
		"num.partitions=3 # three":                             "a comment needs a line of its own",
		`num.partitions="3"`:                                   "leave out the quotes",
		"log.segment.bytes=1GB":                                "must be a whole number",
		"log.segment.bytes=4294967296":                         "does not fit in 32 bits",
		"auto.create.topics.enable=yes":                        "must be true or false",
		"log.cleaner.min.cleanable.ratio=0,5":                  "must be a number",
		"log.retention.hours=0":                                "must be positive, or -1",
		"replica.selector.class=my.Selector":                   "RackAwareReplicaSelector",
		"group.min.session.timeout.ms=9999999":                 `(f line 1) must not be above group.max.session.timeout.ms="1800000" (the default)`,
		"queued.max.request.bytes=5":                           "must not be below socket.request.max.bytes",
		"node.id=1\nbroker.id=2":                               `broker.id="2" (f line 2) disagrees with node.id="1" (f line 1)`,
		"log.dirs=":                                            "must not be empty",
		"log.dirs=a,./a":                                       "twice",
		`log.dirs=C:\temp`:                                     "control character",
		"listeners=localhost:9092":                             "not NAME://HOST:PORT",
		"listeners=PLAINTEXT://:65536":                         "not NAME://HOST:PORT",
		"listeners=PLAINTEXT://:1,plaintext://:2":              "uses the name plaintext twice",
		"listeners=PLAINTEXT://:1,CONTROLLER://a:1":            "uses port 1 twice",
		"listeners=OUT://:1":                                   "add OUT:PLAINTEXT to listener.security.protocol.map",
		"listeners=CONTROLLER://:1":                            "only controller listeners",
		"advertised.listeners=OUT://a:1":                       "names OUT, which is not in listeners",
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":           "no client can connect to",
		"inter.broker.listener.name=OUT":                       "must name a listener",
		"process.roles=broker":                                 "without a controller",
		"process.roles=controller":                             "serves no clients",
		"controller.quorum.voters=a:1":                         "not ID@HOST:PORT",
		"controller.quorum.voters=1@a:1,1@b:1":                 "repeats",
		"controller.quorum.voters=2@a:1":                       "lacks this controller",
		"controller.quorum.voters=1@a:1,2@b:1":                 "needs a listener for the other controllers",
		"process.roles=broker\ncontroller.quorum.voters=1@a:1": "the node is no controller",
	} {
		_, _, err := loadText(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestSecurityIsNeverQuietlyDropped(t *testing.T) {
	for _, text := range []string{
		"security.inter.broker.protocol=SSL",
		"authorizer.class.name=com.example.Authorizer",
		"sasl.enabled.mechanisms=GSSAPI",
		"listener.name.out.sasl.enabled.mechanisms=PLAIN,DIGEST-MD5",
		"listener.name.out.plain.sasl.server.callback.handler.class=com.example.Handler",
		"ssl.cipher.suites=TLS_RSA_WITH_RC4_128_SHA",
		"ssl.enabled.protocols=TLSv1",
	} {
		_, _, err := loadText(text)
		require.ErrorContains(t, err, "(f line 1)", text)
		require.NotContains(t, err.Error(), "hunter2")
	}
	mustLoad(t, "authorizer.class.name=", "ssl.client.auth=none", "allow.everyone.if.no.acl.found=true")
	require.Equal(t, "SASL_SSL", mustLoad(t, "listeners=SASL_SSL://:1", "listener.security.protocol.map=A:PLAINTEXT").Listeners()[0].Protocol)
}

func TestUnknownSettingsAreWarnedOf(t *testing.T) {
	for name, want := range map[string]string{
		"num.partition":    `unknown setting "num.partition" (f line 1) is ignored; did you mean num.partitions?`,
		"LOG_DIRS":         `unknown setting "LOG_DIRS" (f line 1) is ignored; did you mean log.dirs?`,
		"retention.ms":     `unknown setting "retention.ms" (f line 1) is ignored; that is a topic's setting, and the default for all topics is log.retention.ms`,
		"my.plugin.secret": `unknown setting "my.plugin.secret" (f line 1) is ignored`,
		"vendor.license.topic.replication.factor": `unknown setting "vendor.license.topic.replication.factor" (f line 1) is ignored`,
		"metric.reporters":                        "metric.reporters (f line 1) is ignored: Klamm cannot load Java classes",
	} {
		_, notices, err := loadText(name + "=x")
		require.NoError(t, err)
		require.Equal(t, []Notice{{true, want}}, notices)
	}
}

func TestValidateDynamicBroker(t *testing.T) {
	require.NoError(t, ValidateDynamicBroker(true, map[string]string{
		"log.retention.ms": "5", "leader.replication.throttled.rate": "10", "log.cleaner.threads": "2", "my.plugin": "x",
		"metric.reporters": "a.Reporter", "listener.name.out.ssl.protocol": "TLSv1.3", "sasl.kerberos.service.name": "kafka",
	}))
	require.NoError(t, ValidateDynamicBroker(false, map[string]string{"min.insync.replicas": "2"}))
	require.ErrorIs(t, ValidateDynamicBroker(true, map[string]string{"min.insync.replicas": "2"}), kerr.InvalidConfig)
	for _, configs := range []map[string]string{
		{"log.retention.hours": "5"},
		{"log.retention.ms": "soon"},
		{"queued.max.requests": "5"},
		{"principal.builder.class": "a.Builder"},
		{"listener.name.out.ssl.keystore.location": "/a"},
		{"log.cleaner.min.compaction.lag.ms": "2", "log.cleaner.max.compaction.lag.ms": "1"},
	} {
		require.ErrorIs(t, ValidateDynamicBroker(false, configs), kerr.InvalidRequest, configs)
	}
}

func BenchmarkLoad(b *testing.B) {
	for name, text := range map[string]string{"defaults": "", "stock": stockFile, "misspelled": stockFile + "log.retension.bytes=1"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, _, err := loadText(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
