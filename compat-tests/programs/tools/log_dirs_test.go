package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestLogDirs(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := filledTopic(cluster, 5, 0)
	output := cluster.Tool("kafka-log-dirs.sh", "--describe", "--topic-list", topic)
	require.Regexp(t, `"partition":"`+topic+`-0","size":[1-9]\d+,"offsetLag":0,"isFuture":false`, output)
	require.Contains(t, output, `"partition":"`+topic+`-1","size":0,`)
}

// The tool names the directory before the reassignment, and again once the replica is there.
func TestMoveBetweenDisks(t *testing.T) {
	programs.Begin(t)
	if !programs.Embedded() {
		t.Skip("needs a broker with two log directories")
	}
	from, to := t.TempDir(), t.TempDir()
	klamm, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Settings: map[string]string{"log.dirs": from + "," + to}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, klamm.Close()) })
	cluster := programs.Connect(t, klamm.Addrs())
	topic := cluster.CreateTopic(1)
	for range 3 {
		cluster.Produce([]*kgo.Record{{Topic: topic, Value: make([]byte, 900_000)}}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	}
	plan := jsonFile(t, `{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[1],"log_dirs":[%q]}]}`, topic, to)
	withPlan := func(args ...string) string {
		return cluster.Tool(reassignTool, append(args, "--reassignment-json-file", plan)...)
	}

	require.Contains(t, withPlan("--execute", "--replica-alter-log-dirs-throttle", "1"), "Successfully started moving log directory to "+to)
	require.Contains(t, cluster.Tool("kafka-log-dirs.sh", "--describe", "--topic-list", topic), `"offsetLag":2,"isFuture":true`)
	require.Contains(t, withPlan("--cancel"), "Successfully started moving log directory to "+from)
	require.NotContains(t, cluster.Tool("kafka-log-dirs.sh", "--describe", "--topic-list", topic), `"isFuture":true`)

	withPlan("--execute")
	programs.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(to, topic+"-0"))
		return err
	})
	require.Contains(t, withPlan("--verify"), "Reassignment of replica "+topic+"-0-1 completed successfully")
}
