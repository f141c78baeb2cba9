package tools

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestMetadataQuorum(t *testing.T) {
	const tool = "kafka-metadata-quorum.sh"
	cluster := programs.Start(t, 3, nil)
	described, err := cluster.Admin.BrokerMetadata(cluster.Context())
	require.NoError(t, err)

	status := cluster.Tool(tool, "describe", "--status")
	require.Regexp(t, `ClusterId: +`+described.Cluster, status)
	require.Regexp(t, `LeaderId: +[123]\n`, status)
	require.Regexp(t, `HighWatermark: +[1-9]`, status)
	require.Regexp(t, `CurrentVoters: +\[{"id": \d.*{"id": \d.*{"id": \d`, status)

	roles := column(programs.Table(cluster.Tool(tool, "describe", "--replication"), "NodeId"), "NodeId", "Status")
	require.Equal(t, []string{"1", "2", "3"}, slices.Sorted(maps.Keys(roles)))
	require.Equal(t, []string{"Follower", "Follower", "Leader"}, slices.Sorted(maps.Values(roles)))
}
