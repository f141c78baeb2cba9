package tools

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestLeaderElection(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic := placedTopic(t, cluster, 1)
	_, err := cluster.Admin.AlterPartitionAssignments(cluster.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: {2, 1}}})
	require.NoError(t, err)
	awaitPartition(t, cluster, topic, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == 2 && p.Leader == 1 })

	elect := func(electionType, partition string) []string {
		return []string{"--election-type", electionType, "--topic", topic, "--partition", partition}
	}
	const tool = "kafka-leader-election.sh"
	require.Contains(t, cluster.Tool(tool, elect("preferred", "0")...), "Successfully completed leader election (PREFERRED) for partitions "+topic+"-0")
	awaitPartition(t, cluster, topic, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == 2 })
	require.Contains(t, cluster.Tool(tool, elect("unclean", "0")...), "Valid replica already elected for partitions "+topic+"-0")
	require.Contains(t, cluster.FailingTool(tool, elect("preferred", "1")...), "UnknownTopicOrPartitionException")
}
