package client

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/compat-tests/ports"
)

func TestKafkasScripts(t *testing.T) {
	t.Parallel()
	address := brokertest.Start(t, brokertest.Setting("cluster.id", "shop"), brokertest.Setting("super.users", "User:ANONYMOUS"),
		brokertest.Setting("authorizer.class.name", config.StandardAuthorizer)).Addrs()[0]
	run := func(line string) (string, error) {
		var out strings.Builder
		root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
		root.AddCommand(Scripts())
		root.SetArgs(strings.Fields("script " + line + " --bootstrap-server " + address))
		root.SetIn(strings.NewReader("k:one\nk:\n"))
		root.SetOut(&out)
		root.SetErr(io.Discard)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	for _, step := range [][2]string{
		{"cub kafka-ready 1 60", ""},
		{"kafka-topics --create --topic a --partition 2 --replication-factor=1 --config cleanup.policy=compact,delete", "Created topic a.\n"},
		{"kafka-topics --create --if-not-exists --topic a", ""},
		{"kafka-topics --create --topic b", "Created topic b.\n"},
		{"kafka-topics --list --exclude-internal", "a\nb\n"},
		{"kafka-topics --describe --topic a", "Topic: a\tPartitionCount: 2\tReplicationFactor: 1\tConfigs: cleanup.policy=compact,delete\n" +
			"\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\n\tTopic: a\tPartition: 1\tLeader: 1\tReplicas: 1\tIsr: 1\n"},
		{"kafka-acls --add --allow-principal User:ann --consumer --topic a --group g --resource-pattern-type prefixed", "Added 3 ACLs.\n"},
		{"kafka-acls --add --deny-principal User:bob --operation IdempotentWrite --cluster", "Added 1 ACL.\n"},
		{"kafka-acls --list --group g", "Current ACLs for resource `ResourcePattern(resourceType=GROUP, name=g, patternType=PREFIXED)`:\n" +
			"  (principal=User:ann, host=*, operation=READ, permissionType=ALLOW)\n"},
		{"kafka-cluster cluster-id", "Cluster ID: shop\n"},
		{"kafka-configs --alter --entity-type users --entity-name ann " +
			"--add-config SCRAM-SHA-256=[iterations=8192,password=a],SCRAM-SHA-512=[password=a]", "Completed updating config for user ann.\n"},
		{"kafka-configs --describe --entity-type users --entity-name bob", ""},
		{"kafka-configs --alter --user ann --client app --add-config producer_byte_rate=1024", "Completed updating config for client app.\n"},
		{"kafka-configs --alter --topic b --add-config retention.ms=60000,cleanup.policy=[compact,delete]", "Completed updating config for topic b.\n"},
		{"kafka-configs --describe --entity-type topics --entity-name b", "Dynamic configs for topic b are:\n" +
			"  cleanup.policy=compact,delete sensitive=false\n  retention.ms=60000 sensitive=false\n"},
		{"kafka-console-producer --topic new --property parse.key=true --property key.separator=:", ""},
		{"kafka-console-consumer --topic new --from-beginning --max-messages 2 --property print.key=true", "k\tone\nk\t\n"},
		{"kafka-console-consumer --topic new --from-beginning --max-messages 1 --group g", "one\n"},
		{"kafka-console-consumer --topic new --max-messages 1 --group g", "\n"},
		{"kafka-console-consumer --topic never --timeout-ms 50", ""},
		{"kafka-consumer-groups --list", "g\n"},
		{"kafka-topics --alter --topic b --partitions 3", ""},
		{"kafka-topics --delete --topic new", ""},
		{"kafka-topics --delete --topic new --if-exists", ""},
	} {
		out, err := run(step[0])
		require.NoError(t, err, step[0])
		require.Equal(t, step[1], out)
	}
	users, err := kadm.NewClient(shell{T: t, address: address}.client()).DescribeUserSCRAMs(t.Context(), "ann")
	require.NoError(t, err)
	require.Len(t, users["ann"].CredInfos, 2)
	quotas, err := tools.Quotas(t.Context(), shell{T: t, address: address}.client())
	require.NoError(t, err)
	require.Equal(t, []tools.Quota{{
		Entity: tools.QuotaEntity{"user": new("ann"), "client-id": new("app")}, Limits: map[string]float64{"producer_byte_rate": 1024},
	}}, quotas)

	for line, want := range map[string]string{
		"kafka-broker-api-versions": `\(id: 1 rack: null\) -> \(\n\tProduce\(0\)`, "kafka-metadata-quorum describe --status": `LeaderId: +1\n`,
		"kafka-topics --describe --topic b": "PartitionCount: 3", "kafka-configs --describe --user ann": "'ann' are .*=iterations=8192",
	} {
		out, err := run(line)
		require.NoError(t, err, line)
		require.Regexp(t, want, out)
	}
	for line, want := range map[string]string{
		"kafka-cluster cluster-id --bootstrap-controller localhost:0": "unknown flag",
		"cub kafka-ready 2 0": "1 of 2 brokers are ready", "kafka-topics --create --topic a": "already exists",
		"kafka-topics --describe --topic c": "does not exist", "kafka-topics --delete": "it can only --list, --create",
		"kafka-topics --delete --topic __consumer_offsets": "is not deleted", "keytool -genkey": "one of Kafka's images",
		"kafka-console-consumer --topic a --property print.headers=true": "it can only print the keys",
		"kafka-console-producer --topic b --property parse.key=true":     "line 1 has no key separator",
		"kafka-configs --alter --user ann --add-config SCRAM-SHA-512=a":  "needs one user and [password=TEXT]",
	} {
		_, err := run(line)
		require.ErrorContains(t, err, want, line)
	}

	closed, err := ports.FreeAddr()
	require.NoError(t, err)
	address = startSecured(t, launch.Options{}, map[string]string{"advertised.listeners": "PLAINTEXT://" + closed}).Addresses()[0]
	out, err := run("kafka-broker-api-versions")
	require.NoError(t, err)
	require.Contains(t, out, closed+" (id: 1 rack: null) -> ERROR")
}

func TestAScriptLogsInByTheFileOfKafkaOpts(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"client.properties": "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN",
		"jaas.conf": `KafkaServer { org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="x"; };
			KafkaClient { org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="secret"; };`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	t.Setenv("KAFKA_OPTS", "-Xmx1g -Djava.security.auth.login.config="+filepath.Join(dir, "jaas.conf"))
	address := startSecured(t, launch.Options{Users: []auth.User{{Name: "ann", Password: "secret"}}}, nil).Addresses()[0]
	command := Scripts()
	command.SetArgs([]string{
		"kafka-consumer-groups", "--list", "--bootstrap-server", address, "--command-config", filepath.Join(dir, "client.properties"),
	})
	require.NoError(t, command.ExecuteContext(t.Context()))
}

func TestInItsBrokersContainerAScriptLogsInAsTheNode(t *testing.T) {
	address := startSecured(t, launch.Options{Users: []auth.User{{Name: "node", Password: "secret"}}}, nil).Addresses()[0]
	t.Setenv("KAFKA_ZOOKEEPER_CONNECT", "127.0.0.1:0")
	require.Nil(t, brokerOf("127.0.0.1:0"))
	t.Setenv("KAFKA_LISTENERS", "SASL_PLAINTEXT://"+address)
	t.Setenv("KAFKA_LISTENER_NAME_SASL_PLAINTEXT_PLAIN_SASL_JAAS_CONFIG",
		`org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="secret";`)
	command := Scripts()
	command.SetArgs([]string{"kafka-topics", "--list", "--zookeeper", "127.0.0.1:0"})
	require.NoError(t, command.ExecuteContext(t.Context()))
}
