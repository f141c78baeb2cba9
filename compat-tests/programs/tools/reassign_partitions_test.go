package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const reassignTool = "kafka-reassign-partitions.sh"

func jsonFile(t *testing.T, format string, args ...any) string {
	path := filepath.Join(t.TempDir(), "input.json")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

// placedTopic creates a topic whose one partition is on the given brokers.
func placedTopic(t *testing.T, cluster *programs.Cluster, replicas ...int32) string {
	topic := cluster.CreateTopic(1)
	moved, err := cluster.Admin.AlterPartitionAssignments(cluster.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(t, err)
	require.NoError(t, moved.Error())
	awaitPartition(t, cluster, topic, func(p kmsg.MetadataResponseTopicPartition) bool {
		return slices.Equal(p.Replicas, replicas) && len(p.ISR) == len(replicas)
	})
	return topic
}

func awaitPartition(t *testing.T, cluster *programs.Cluster, topic string, condition func(kmsg.MetadataResponseTopicPartition) bool) {
	t.Helper()
	client := cluster.Client() // the admin client would answer from its cache
	programs.Eventually(t, func() error {
		request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
		described, err := request.RequestWith(cluster.Context(), client)
		if err != nil {
			return err
		}
		if p := described.Topics[0].Partitions[0]; !condition(p) {
			return fmt.Errorf("the partition is %+v", p)
		}
		return nil
	})
}

func TestReassignPartitions(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic := placedTopic(t, cluster, 1)
	var records []*kgo.Record
	for range 4 { // more than the first fetch, which a throttle lets through
		records = append(records, &kgo.Record{Topic: topic, Value: make([]byte, 900_000)})
	}
	cluster.Produce(records, kgo.ProducerBatchCompression(kgo.NoCompression()))

	generated := cluster.Tool(reassignTool, "--generate", "--broker-list", "2",
		"--topics-to-move-json-file", jsonFile(t, `{"version":1,"topics":[{"topic":%q}]}`, topic))
	_, proposal, _ := strings.Cut(generated, "Proposed partition reassignment configuration")
	require.Contains(t, proposal, `"replicas":[2]`)
	withPlan := func(plan string, args ...string) string {
		return cluster.Tool(reassignTool, append(args, "--reassignment-json-file", plan)...)
	}

	slow := jsonFile(t, "%s", proposal)
	require.Contains(t, withPlan(slow, "--execute", "--throttle", "1"), "Successfully started partition reassignment for "+topic+"-0")
	require.Contains(t, cluster.Tool(reassignTool, "--list"), topic+"-0: replicas: 2,1. adding: 2. removing: 1.")
	require.Contains(t, withPlan(slow, "--cancel"), "Successfully cancelled partition reassignment for: "+topic+"-0")

	wider := jsonFile(t, `{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[3,2]}]}`, topic)
	withPlan(wider, "--execute", "--throttle", "100000000")
	awaitPartition(t, cluster, topic, func(p kmsg.MetadataResponseTopicPartition) bool { return slices.Equal(p.Replicas, []int32{3, 2}) })
	verified := withPlan(wider, "--verify")
	require.Contains(t, verified, "Reassignment of partition "+topic+"-0 is completed.")
	require.Contains(t, verified, "Clearing topic-level throttles on topic "+topic)
	require.Len(t, cluster.Read(topic), len(records))
}
