package tools

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestConsumerGroups(t *testing.T) {
	const tool = "kafka-consumer-groups.sh"
	cluster := programs.Start(t, 1, nil)
	topic, group := filledTopic(cluster, 5, 3), programs.Name("billing")
	describe := func() []map[string]string {
		return programs.Table(cluster.Tool(tool, "--describe", "--group", group), "LAG")
	}

	member := programs.Launch(t, cluster.ToolCommand("kafka-console-consumer.sh", "--topic", topic, "--group", group, "--from-beginning"))
	member.AwaitLines(8)
	cluster.AwaitCommitted(group, topic, map[int32]int64{0: 5, 1: 3})
	rows := describe()
	require.Equal(t, map[string]string{"0": "5", "1": "3"}, column(rows, "PARTITION", "CURRENT-OFFSET"))
	require.Equal(t, "console-consumer", rows[0]["CLIENT-ID"])
	require.Equal(t, "/127.0.0.1", rows[0]["HOST"])
	require.Regexp(t, group+`\s+Stable`, cluster.Tool(tool, "--list", "--state"))
	member.Stop(os.Interrupt)
	cluster.AwaitMembers(group, 0)

	cluster.Tool(tool, "--reset-offsets", "--group", group, "--topic", topic, "--to-earliest", "--execute")
	require.Equal(t, map[string]string{"0": "5", "1": "3"}, column(describe(), "PARTITION", "LAG"))
	cluster.Tool(tool, "--reset-offsets", "--group", group, "--all-topics", "--execute",
		"--to-datetime", firstTimestamp.Add(2*time.Second).UTC().Format("2006-01-02T15:04:05.000Z"))
	replayed := cluster.Tool("kafka-console-consumer.sh", "--topic", topic, "--group", group, "--max-messages", "4")
	require.ElementsMatch(t, []string{"0-2", "0-3", "0-4", "1-2"}, programs.Lines(replayed))

	cluster.Tool(tool, "--delete-offsets", "--group", group, "--topic", topic+":0")
	cluster.AwaitCommitted(group, topic, map[int32]int64{1: 3})
	require.Contains(t, cluster.Tool(tool, "--delete", "--group", group), "successful")
	require.NotContains(t, cluster.Tool(tool, "--list"), group)
}
