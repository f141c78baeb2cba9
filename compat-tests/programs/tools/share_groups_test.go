package tools

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestShareGroups(t *testing.T) {
	const tool, console = "kafka-share-groups.sh", "kafka-console-share-consumer.sh"
	cluster := programs.Start(t, 1, nil)
	topic, group := filledTopic(cluster, 5, 3), programs.Name("workers")
	describe := func() []map[string]string {
		return programs.Table(cluster.Tool(tool, "--describe", "--group", group), "LAG")
	}
	cluster.Tool("kafka-configs.sh", "--alter", "--group", group, "--add-config", "share.auto.offset.reset=earliest")

	member := programs.Launch(t, cluster.ToolCommand(console, "--topic", topic, "--group", group))
	member.AwaitLines(8)
	require.ElementsMatch(t, []string{"0-0", "0-1", "0-2", "0-3", "0-4", "1-0", "1-1", "1-2"}, member.Lines())
	members := programs.Table(cluster.Tool(tool, "--describe", "--group", group, "--members"), "ASSIGNMENT")
	require.Equal(t, map[string]string{"console-share-consumer": topic + ":0,1"}, column(members, "CLIENT-ID", "ASSIGNMENT"))
	require.Regexp(t, group+`\s+Stable`, cluster.Tool(tool, "--list", "--state"))
	require.Regexp(t, group+`\s+Share\s+share`, cluster.Tool("kafka-groups.sh", "--list"))
	member.Stop(os.Interrupt)
	cluster.AwaitShareMembers(group, 0)
	require.Equal(t, map[string]string{"0": "5", "1": "3"}, column(describe(), "PARTITION", "START-OFFSET"))

	cluster.Tool(tool, "--reset-offsets", "--group", group, "--topic", topic, "--execute",
		"--to-datetime", firstTimestamp.Add(2*time.Second).UTC().Format("2006-01-02T15:04:05.000Z"))
	require.Equal(t, map[string]string{"0": "3", "1": "1"}, column(describe(), "PARTITION", "LAG"))
	replayed := cluster.Tool(console, "--topic", topic, "--group", group, "--max-messages", "4", "--reject")
	require.ElementsMatch(t, []string{"0-2", "0-3", "0-4", "1-2"}, programs.Lines(replayed))
	cluster.AwaitShareMembers(group, 0)

	requireKafkaDecodesShareRecords(t, cluster, group)

	require.Contains(t, cluster.Tool(tool, "--delete-offsets", "--group", group, "--topic", topic), "Successful")
	require.Contains(t, cluster.Tool(tool, "--describe", "--group", group), "no offset information")
	require.Contains(t, cluster.Tool(tool, "--delete", "--group", group), "successful")
	require.NotContains(t, cluster.Tool(tool, "--list"), group)
}

// requireKafkaDecodesShareRecords reads the internal topics with Kafka's own formatters.
func requireKafkaDecodesShareRecords(t *testing.T, cluster *programs.Cluster, group string) {
	for _, stored := range []struct {
		topic, formatter string
		fields           []string
	}{
		{"__share_group_state", "group.share.ShareGroupStateMessageFormatter", []string{`"startOffset":5,`, `"deliveryCompleteCount":0`}},
		{"__consumer_offsets", "ShareGroupMessageFormatter", []string{
			`"clientId":"console-share-consumer"`, `"metadataHash":`, `"assignmentEpoch":2`, `"memberEpoch":2,`,
			`"topicPartitions":[{`, `"initializedTopics":[{`,
		}},
	} {
		reader := programs.Launch(t, cluster.ToolCommand("kafka-console-consumer.sh", "--topic", stored.topic, "--from-beginning",
			"--formatter", "org.apache.kafka.tools.consumer."+stored.formatter))
		reader.Await(func() error {
			for _, field := range append(stored.fields, `"groupId":"`+group+`"`) {
				if !strings.Contains(reader.Stdout(), field) {
					return fmt.Errorf("no record of %s has %s", stored.topic, field)
				}
			}
			return nil
		})
		reader.Kill()
	}
}
