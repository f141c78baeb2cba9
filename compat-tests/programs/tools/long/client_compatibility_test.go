package long

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// The program fails if a feature that it is told of is missing.
func TestClientCompatibilityTest(t *testing.T) {
	cluster := programs.StartKillable(t)
	topic := cluster.CreateTopic(1)
	args := []string{
		"org.apache.kafka.tools.ClientCompatibilityTest", "--bootstrap-server", cluster.Bootstrap(), "--topic", topic,
		"--num-cluster-nodes", "3", "--expect-record-too-large-exception", "false",
	}
	for _, feature := range []string{"offsets-for-times", "cluster-id", "create-topics", "describe-acls", "describe-configs", "idempotent-producer"} {
		args = append(args, "--"+feature+"-supported", "true")
	}
	require.Contains(t, programs.Run(t, reference.Command(t.Context(), "kafka-run-class.sh", args...)), "SUCCESS.")
	require.Len(t, cluster.Read(topic), 2)
}
