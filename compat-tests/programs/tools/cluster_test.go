package tools

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func TestFeatures(t *testing.T) {
	const tool = "kafka-features.sh"
	cluster := programs.Start(t, 1, nil)
	require.Regexp(t, `Feature: transaction.version\s.*FinalizedVersionLevel: 2\s`, cluster.Tool(tool, "describe"))
	require.Contains(t, cluster.Tool(tool, "upgrade", "--feature", "group.version=1"), "group.version was upgraded to 1")
}

func TestCluster(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	metadata, err := cluster.Admin.BrokerMetadata(cluster.Context())
	require.NoError(t, err)
	run := func(command string) string {
		return programs.Run(t, reference.Command(t.Context(), "kafka-cluster.sh", command, "--bootstrap-server", cluster.Bootstrap()))
	}
	require.Equal(t, "Cluster ID: "+metadata.Cluster+"\n", run("cluster-id"))
	require.Regexp(t, metadata.Brokers[0].Host+`\s+\d+\s.*unfenced\s+broker`, run("list-endpoints"))
}

func TestBrokerAPIVersions(t *testing.T) {
	output := programs.Start(t, 1, nil).Tool("kafka-broker-api-versions.sh")
	require.Contains(t, output, "Produce(0): 0 to 13 [usable: 13]")
	require.Contains(t, output, "SaslHandshake(17): 0 to 1 [usable: 1]")
}
