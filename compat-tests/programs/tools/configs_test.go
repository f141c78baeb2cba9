package tools

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const configsTool = "kafka-configs.sh"

func TestConfigsOfATopic(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := cluster.CreateTopic(1)

	cluster.Tool(configsTool, "--alter", "--topic", topic, "--add-config", "retention.ms=1000000,cleanup.policy=[compact,delete]")
	cluster.Tool(configsTool, "--alter", "--topic", topic, "--delete-config", "retention.ms")
	require.Contains(t, cluster.FailingTool(configsTool, "--alter", "--topic", topic, "--add-config", "segment.bytes=1"), "InvalidConfigurationException")

	all := cluster.Tool(configsTool, "--describe", "--topic", topic, "--all")
	require.Contains(t, all, "cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}")
	require.Contains(t, all, " retention.ms=604800000 sensitive=false synonyms={}")
}

func TestConfigsOfBrokers(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	brokers, err := cluster.Admin.ListBrokers(cluster.Context())
	require.NoError(t, err)
	id := strconv.Itoa(int(brokers[0].NodeID))

	cluster.Tool(configsTool, "--alter", "--broker-defaults", "--add-config", "message.max.bytes=2000000")
	cluster.Tool(configsTool, "--alter", "--broker", id, "--add-config", "message.max.bytes=3000000")
	require.Contains(t, cluster.FailingTool(configsTool, "--alter", "--broker", id, "--add-config", "log.retention.hours=1"), "InvalidRequestException")

	require.Contains(t, cluster.Tool(configsTool, "--describe", "--broker-defaults"), "message.max.bytes=2000000")
	require.Contains(t, cluster.Tool(configsTool, "--describe", "--broker", id), "message.max.bytes=3000000 sensitive=false synonyms={"+
		"DYNAMIC_BROKER_CONFIG:message.max.bytes=3000000, DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000000, DEFAULT_CONFIG:message.max.bytes=1048588}")
}
