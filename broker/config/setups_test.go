package config

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const allProviders = `config.providers=env,file,dir
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.env.param.allowlist.pattern=SHOP_.*
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
`

func TestProvidersFillPlaceholders(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	t.Setenv("SHOP_PW", "${env:as-is}")
	t.Setenv("OTHER", "hunter2")
	writeUnder(t, dir, "s.properties", "count=4\nword=hunter2")
	writeUnder(t, dir, "rack", "east\n")
	providers := allProviders + "config.providers.dir.param.allowed.paths=" + dir + "\n"
	v, notices, err := loadText(providers + "ssl.key.password=a${env:SHOP_PW}b\nbroker.rack=${dir:" + dir + ":rack}\n" +
		"num.partitions=${file:" + dir + "/s.properties:count}")
	require.NoError(t, err)
	require.Empty(t, notices)
	require.Equal(t, []any{"a${env:as-is}b", "east", 4}, []any{KeyPassword.Get(v), BrokerRack.Get(v), NumPartitions.Get(v)})

	for text, want := range map[string]string{
		"ssl.key.password=${hunter2:x}":                        "its provider is not in config.providers",
		"ssl.key.password=${env:SHOP_NONE}":                    `"SHOP_NONE" is not set`,
		"ssl.key.password=${env:OTHER}":                        "allowlist.pattern does not match",
		"ssl.key.password=${file:" + dir + "/s.properties:no}": `has no "no"`,
		"ssl.key.password=${dir:" + dir + "/..:rack}":          "outside the provider's allowed.paths",
		"ssl.key.password=${dir:" + dir + ":../rack}":          "write it as",
		"num.partitions=${file:" + dir + "/s.properties:word}": "must be a whole number",
		"config.providers=v\nssl.key.password=${v:x}":          "config.providers.v.class must name",
	} {
		_, _, err := loadText(providers + text)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAControllerBesideASecuredListenerNeedsItsProtocol(t *testing.T) {
	for _, text := range []string{
		"listeners=SSL://:1,CONTROLLER://:2", "listeners=SASL_PLAINTEXT://:1\nprocess.roles=broker\ncontroller.quorum.voters=2@a:1",
	} {
		_, _, err := loadText(text)
		require.ErrorContains(t, err, "gives the controller listener CONTROLLER no protocol")
		require.True(t, mustLoad(t, text, "listener.security.protocol.map=controller:PLAINTEXT").IsSpelledOut("CONTROLLER"))
	}
	v := mustLoad(t, "listeners=PLAINTEXT://:1,CONTROLLER://:2")
	require.True(t, v.IsSpelledOut("PLAINTEXT"))
	require.False(t, v.IsSpelledOut("CONTROLLER"))
	require.False(t, loadQuietly(t, Sources{Environment: environmentOf("KLAMM_CONTAINER=true"), root: t.TempDir()}).IsSpelledOut("PLAINTEXT"))
}

func TestAStartReportsAllItsBadSettings(t *testing.T) {
	_, _, err := loadText("num.partitions=0\nlog.segment.bytes=1GB\nlisteners=OUT://:1\nprincipal.builder.class=x\n" +
		"listener.name.out.max.connections=-1\nqueued.max.request.bytes=5")
	require.Len(t, strings.Split(err.Error(), "\n"), 6, err)

	_, _, err = loadText("node.id=two\ncontroller.quorum.voters=2@a:1")
	require.NotContains(t, err.Error(), "\n", "the default id is not blamed")
}

func TestVariablesAreReadAsPropertiesAre(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a backslash is itself there")
	}
	v := loadQuietly(t, Sources{Environment: Environment{
		"KAFKA_ADVERTISED_LISTENERS":           "SASL_SSL://a:1,\\\n  MY_OUT://a:2,",
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "MY_OUT:SASL_PLAINTEXT,",
		"KAFKA_SSL_KEY_PASSWORD":               `a\\b\u00e9`,
		"KAFKA_SSL_KEYSTORE_KEY":               "one\\ntwo\nthree",

		"KAFKA_LISTENER_NAME_MY_OUT_SCRAM_SHA_256_SASL_JAAS_CONFIG": `m required \ a="b";`,
		"KAFKA_CFG_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH":          "required",
	}})
	require.Len(t, v.Listeners(), 2)
	require.Equal(t, `a\bé`, KeyPassword.Get(v))
	require.Equal(t, "one\ntwo\nthree", KeyStoreKey.Get(v))
	jaas, _ := v.JAAS("MY_OUT", "SCRAM-SHA-256")
	require.Equal(t, `m required  a="b";`, jaas)
	require.Equal(t, "required", ClientAuth.Get(v.ForListener("SASL_SSL")))

	_, notices, _ := loadText("listener.name.typo.ssl.client.auth=required")
	require.Equal(t, []Notice{{true, "listener.name.typo.ssl.client.auth (f line 1) is ignored: there is no such listener"}}, notices)
}

func TestBitnamisCertificates(t *testing.T) {
	s := Sources{root: t.TempDir(), Environment: environmentOf("KAFKA_CFG_LISTENERS=SSL://:1\nKAFKA_TLS_TYPE=PEM")}
	s.Environment[certificatePasswordVariable+"_FILE"] = writeUnder(t, s.root, "password", "sesame\n")
	certs := bitnamiMountedDir + "/certs/kafka."
	writeUnder(t, s.root, certs+"keystore.key", "key")
	writeUnder(t, s.root, certs+"keystore.pem", "chain")
	trust, jks := writeUnder(t, s.root, certs+"truststore.pem", ""), writeUnder(t, s.root, certs+"keystore.jks", "")
	v := loadQuietly(t, s)
	require.Equal(t, []string{"key", "chain", trust, "sesame", "required"},
		[]string{KeyStoreKey.Get(v), KeyStoreChain.Get(v), TrustStoreLocation.Get(v), KeyPassword.Get(v), ClientAuth.Get(v)})

	s.Environment["KAFKA_CFG_SSL_KEYSTORE_LOCATION"] = bitnamiConfigDir + "/certs/kafka.keystore.jks"
	s.Environment[clientAuthVariable], s.Environment["KAFKA_TLS_SSL_CLIENT_AUTH"] = "none", "requested"
	v = loadQuietly(t, s)
	require.Equal(t, []string{"", jks, "none", "requested"},
		[]string{KeyStoreKey.Get(v), KeyStoreLocation.Get(v), ClientAuth.Get(v), ClientAuth.Get(v.ForListener("SSL"))})

	_, err := Sources{Environment: environmentOf("ALLOW_PLAINTEXT_LISTENER=no")}.Gather()
	require.ErrorContains(t, err, "forbids a broker with only plaintext listeners")
}

func TestDataFollowsAVolumeOfAnotherImage(t *testing.T) {
	s := Sources{root: t.TempDir(), Environment: environmentOf("KLAMM_CONTAINER=true")}
	for mount, want := range map[string]string{
		"/bitnami/kafka ext4 rw": "/bitnami/kafka/data", "/bitnami ext4 rw": "/bitnami/kafka/data", "/kafka ext4 rw": "/kafka/data",
		"/bitnami/kafka/config ext4 rw": imageDataDir, "/kafka ext4 ro": imageDataDir,
	} {
		writeUnder(t, s.root, "/proc/self/mounts", "overlay / overlay rw 0 0\n/dev/vda "+mount+",relatime 0 0\n")
		require.Equal(t, []string{want}, loadQuietly(t, s).Dirs(), mount)
	}
	writeUnder(t, s.root, "/proc/self/mounts", "/dev/vda /bitnami/kafka ext4 rw 0 0\n")
	writeUnder(t, s.root, imageDataDir+"/meta.properties", "")
	require.Equal(t, []string{imageDataDir}, loadQuietly(t, s).Dirs())
}

func TestTheFormatStepsArguments(t *testing.T) {
	env := environmentOf(formatVariable + `=--initial-controllers "1@a:9093:AQ,2@b:9093:Ag" ` +
		`--add-scram 'SCRAM-SHA-256=[name="ann",password="a b"]' -S SCRAM-SHA-512=[name=bob,password=x=y]` +
		"\nKAFKA_LISTENERS=PLAINTEXT://:9092,CONTROLLER://:9093")
	require.Equal(t, map[int32]string{1: "a:9093", 2: "b:9093"}, loadQuietly(t, Sources{Environment: env}).Voters())
	logins, err := env.Logins()
	require.NoError(t, err)
	require.Equal(t, []Login{{"ann", "a b"}, {"bob", "x=y"}}, logins)
}

func TestSettingsOfZooKeepersDays(t *testing.T) {
	const zooKeeper = "zookeeper.connect=zk:2181"
	v := mustLoad(t, zooKeeper, "broker.id=1001", "host.name=127.0.0.2", "port=9", "advertised.host.name=box.test",
		"authorizer.class.name=kafka.security.auth.SimpleAclAuthorizer", "delegation.token.master.key=k")
	require.Equal(t, []string{"127.0.0.2:9", "box.test:9", StandardAuthorizer, "k"},
		[]string{v.Listeners()[0].Address(), v.AdvertisedListeners()[0].Address(), AuthorizerClass.Get(v), TokenSecretKey.Get(v)})
	require.NoError(t, v.CheckIsAlone())
	mustLoad(t, "sasl.mechanism.inter.broker.protocol=GSSAPI") // it counts only where that listener has SASL
	require.Equal(t, "localhost:9", mustLoad(t, "port=9").Listeners()[0].Address())

	for _, sign := range []string{"broker.id=2", "offsets.topic.replication.factor=3"} {
		require.ErrorContains(t, mustLoad(t, zooKeeper, sign).CheckIsAlone(), "one of several brokers")
		require.NoError(t, mustLoad(t, sign).CheckIsAlone())
	}
	require.NoError(t, mustLoad(t, zooKeeper, "broker.id=2", "controller.quorum.voters=2@a:1").CheckIsAlone())
}
