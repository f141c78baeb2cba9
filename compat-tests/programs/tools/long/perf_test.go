package long

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// These check the tools' counts. Their timings are not judged.

func TestPerfTools(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic, group := cluster.CreateTopic(3), programs.Name("workers")
	require.Contains(t, cluster.Tool("kafka-producer-perf-test.sh", "--topic", topic,
		"--num-records", "5000", "--record-size", "100", "--throughput", "-1"), "5000 records sent")
	require.Len(t, cluster.Read(topic), 5000)

	// The fifth column is the number of records.
	const consumedAll = `(?m)^([^,\n]+, ){4}5000, `
	require.Regexp(t, consumedAll, cluster.Tool("kafka-consumer-perf-test.sh", "--topic", topic, "--num-records", "5000", "--timeout", "100000"))

	cluster.Tool("kafka-configs.sh", "--alter", "--group", group, "--add-config", "share.auto.offset.reset=earliest")
	require.Regexp(t, `(?m)^([^,\n]+, ){5}5000, `, cluster.Tool("kafka-share-consumer-perf-test.sh", "--topic", topic, "--group", group,
		"--num-records", "5000", "--timeout", "100000"))
}

// The tool fails unless each record comes back alone and unchanged.
func TestEndToEndLatency(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := cluster.CreateTopic(1)
	require.Contains(t, cluster.Tool("kafka-e2e-latency.sh", "--topic", topic, "--num-records", "200", "--producer-acks", "all",
		"--record-size", "100", "--record-key-size", "10", "--num-headers", "2"), "Percentiles: 50th")
	require.Len(t, cluster.Read(topic), 200)
}
