package tools

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func TestGroupsOfTheConsumerProtocol(t *testing.T) {
	const tool = "kafka-consumer-groups.sh"
	cluster := programs.Start(t, 1, programs.QuickHeartbeats)
	topic, group, classic := filledTopic(cluster, 5, 3), programs.Name("modern"), programs.Name("classic")
	cluster.Client(kgo.ConsumerGroup(classic), kgo.ConsumeTopics(topic))
	cluster.Tool("kafka-configs.sh", "--alter", "--group", group, "--add-config", "consumer.session.timeout.ms=50000")
	member := programs.Launch(t, cluster.ToolCommand("kafka-console-consumer.sh",
		"--topic", topic, "--group", group, "--from-beginning", "--command-property", "group.protocol=consumer"))
	member.AwaitLines(8)
	cluster.AwaitCommitted(group, topic, map[int32]int64{0: 5, 1: 3})
	cluster.AwaitMembers(classic, 1)

	types := column(programs.Table(cluster.Tool("kafka-groups.sh", "--list"), "TYPE"), "GROUP", "TYPE")
	require.Equal(t, []string{"Consumer", "Classic"}, []string{types[group], types[classic]})
	require.Contains(t, cluster.Tool("kafka-configs.sh", "--describe", "--entity-type", "groups"), "consumer.session.timeout.ms=50000")

	rows := programs.Table(cluster.Tool(tool, "--describe", "--group", group), "LAG")
	require.Equal(t, map[string]string{"0": "5", "1": "3"}, column(rows, "PARTITION", "CURRENT-OFFSET"))
	rows = programs.Table(cluster.Tool(tool, "--describe", "--group", group, "--members", "--verbose"), "TARGET-EPOCH")
	require.Len(t, rows, 1)
	require.Subset(t, rows[0], map[string]string{"CURRENT-EPOCH": "2", "CURRENT-ASSIGNMENT": topic + ":0,1", "TARGET-ASSIGNMENT": topic + ":0,1"})
	require.Regexp(t, `uniform\s+Stable`, cluster.Tool(tool, "--describe", "--group", group, "--state"))

	member.Stop(os.Interrupt)
	cluster.AwaitConsumers(group, 0)
	cluster.Tool(tool, "--reset-offsets", "--group", group, "--topic", topic, "--to-offset", "1", "--execute")
	cluster.AwaitCommitted(group, topic, map[int32]int64{0: 1, 1: 1})
	require.Contains(t, cluster.Tool(tool, "--delete", "--group", group), "successful")
}

// TestKafkaDecodesGroupRecords gives Kafka's own decoder every kind of record
// that classic and consumer groups write.
func TestKafkaDecodesGroupRecords(t *testing.T) {
	programs.Begin(t)
	if !programs.Embedded() {
		t.Skip("needs the broker's files")
	}
	dir, settings := t.TempDir(), maps.Clone(programs.QuickHeartbeats)
	settings["offsets.topic.num.partitions"] = "1"
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", DataDir: dir, Settings: settings})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	cluster := programs.Connect(t, b.Addrs())
	topic := filledTopic(cluster, 1, 1)

	classic := cluster.Client(kgo.ConsumerGroup("mixed"), kgo.ConsumeTopics(topic), kgo.InstanceID("old"), kgo.HeartbeatInterval(100*time.Millisecond))
	require.NoError(t, classic.CommitRecords(t.Context(), classic.PollRecords(cluster.Context(), 1).Records()...))
	cluster.Client(kgo.ConsumerGroup("mixed"), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+topic+"$"), kgo.ServerSideBalancer())
	cluster.AwaitConsumers("mixed", 2)

	segment := filepath.Join(dir, "__consumer_offsets-0", "00000000000000000000.log")
	dump := programs.Run(t, reference.Command(t.Context(), "kafka-dump-log.sh", "--offsets-decoder", "--files", segment))
	require.NotRegexp(t, `(?i)error|unknown`, dump)
	for _, want := range []string{
		`"offset":1,"leaderEpoch":0,"metadata":`, `"protocolType":"consumer","generation":1,"protocol":"cooperative-sticky"`,
		`"epoch":2,"metadataHash":`, `"assignmentEpoch":2,"assignmentTimestamp":`, `"topicPartitions":[{"topicId":`,
		`"classicMemberMetadata":{"sessionTimeoutMs":45000,"supportedProtocols":[{"name":"cooperative-sticky"`,
		`"memberEpoch":2,"previousMemberEpoch":`, `"assignmentEpochs":[2]`, `"topics":["` + topic + `"],"version":`,
	} {
		require.Contains(t, dump, want)
	}
}
