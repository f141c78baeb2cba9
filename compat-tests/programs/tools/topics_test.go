package tools

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestTopics(t *testing.T) {
	const tool = "kafka-topics.sh"
	cluster := programs.Start(t, 1, nil)
	topic := programs.Name("orders")

	require.Contains(t, cluster.Tool(tool, "--create", "--topic", topic, "--partitions", "3", "--config", "retention.ms=3600000"), "Created topic")
	require.Contains(t, cluster.FailingTool(tool, "--create", "--topic", topic), "TopicExistsException")
	require.Contains(t, programs.Lines(cluster.Tool(tool, "--list")), topic)

	cluster.Tool(tool, "--alter", "--topic", topic, "--partitions", "5")
	cluster.AwaitTopic(topic, 5)
	described := programs.Lines(cluster.Tool(tool, "--describe", "--topic", topic))
	require.Len(t, described, 6)
	require.Regexp(t, `TopicId: [\w-]{22}\s+PartitionCount: 5\s+ReplicationFactor: 1\s+Configs: .*retention.ms=3600000`, described[0])
	require.Regexp(t, `Partition: 4\s+Leader: \d+\s+Replicas: \d+\s+Isr: \d+\s+Elr: \s+LastKnownElr:`, described[5])

	cluster.Tool(tool, "--delete", "--topic", topic)
	require.NotContains(t, programs.Lines(cluster.Tool(tool, "--list")), topic)
}
