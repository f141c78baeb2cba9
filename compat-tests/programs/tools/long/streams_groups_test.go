package long

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
	"github.com/klamm-io/klamm/protocol"
)

func joinWordCount(id, input string) *kmsg.StreamsGroupHeartbeatRequest {
	none := []kmsg.TaskIDs{}
	return &kmsg.StreamsGroupHeartbeatRequest{
		Group: id, MemberID: "thread", ProcessID: new("process"), ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
			SubtopologyID: "0", SourceTopics: []string{input}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: id + "-counts-changelog"}},
		}}},
	}
}

// heartbeatUntil repeats a heartbeat until its answer has tasks of that many subtopologies.
func heartbeatUntil(t *testing.T, cluster *programs.Cluster, request *kmsg.StreamsGroupHeartbeatRequest, subtopologies int) {
	client := cluster.Client()
	programs.Eventually(t, func() error {
		coordinator, err := cluster.Coordinator(client, request.Group)
		if err != nil {
			return err
		}
		response, err := request.RequestWith(cluster.Context(), coordinator)
		if err == nil && (response.ErrorCode != 0 || len(response.ActiveTasks) != subtopologies) {
			err = fmt.Errorf("the answer has the code %d, and the statuses %v", response.ErrorCode, response.Status)
		}
		return err
	})
}

func TestStreamsGroups(t *testing.T) {
	cluster := programs.Start(t, 1, map[string]string{"group.streams.session.timeout.ms": "600000", "group.streams.max.session.timeout.ms": "600000"})
	id, input, client := programs.Name("wordcount"), cluster.CreateTopic(1), cluster.Client()
	changelog := id + "-counts-changelog"
	fill(cluster, input, 1, 5, "word")
	var offsets kadm.Offsets
	offsets.AddOffset(input, 0, 1, -1)
	programs.Eventually(t, func() error { return cluster.Admin.CommitAllOffsets(cluster.Context(), id, offsets) })
	heartbeatUntil(t, cluster, joinWordCount(id, input), 1)
	tool := func(args ...string) string { return cluster.Tool("kafka-streams-groups.sh", args...) }

	require.Regexp(t, id+` +Stable`, tool("--list", "--state"))
	require.Regexp(t, `thread +process .*ACTIVE: 0:\[0\]`, tool("--describe", "--group", id, "--members"))
	require.Regexp(t, input+` +0 +4`, tool("--describe", "--group", id))

	heartbeatUntil(t, cluster, &kmsg.StreamsGroupHeartbeatRequest{Group: id, MemberID: "thread", MemberEpoch: -1}, 0)
	tool("--reset-offsets", "--group", id, "--input-topic", input, "--to-offset", "2", "--execute")
	cluster.AwaitCommitted(id, input, map[int32]int64{0: 2})
	require.Contains(t, tool("--delete", "--group", id, "--delete-all-internal-topics"), "successful")
	_, err := cluster.DescribeStreamsGroup(client, id)
	require.ErrorIs(t, err, kerr.GroupIDNotFound)
	topics, err := cluster.Admin.ListTopics(cluster.Context())
	require.NoError(t, err)
	require.NotContains(t, topics.Names(), changelog)
}

func TestDumpLogDecodesAStreamsGroup(t *testing.T) {
	programs.Begin(t)
	dir := t.TempDir()
	b, err := broker.Start(t.Context(), broker.Config{
		Listen: "127.0.0.1:0", DataDir: dir, Topics: []broker.Topic{{Name: "orders"}},
		Settings: map[string]string{"offsets.topic.num.partitions": "1", "group.streams.initial.rebalance.delay.ms": "0"},
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Close()) }()
	join := joinWordCount("wordcount", "orders")
	join.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "app", Port: 40_000}
	join.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "north"}}
	heartbeatUntil(t, programs.Connect(t, b.Addrs()), join, 1)

	segment := filepath.Join(dir, protocol.OffsetsTopic+"-0", "00000000000000000000.log")
	dump := programs.Run(t, reference.Command(t.Context(), "kafka-dump-log.sh", "--offsets-decoder", "--files", segment))
	for _, decoded := range []string{
		`"validatedTopologyEpoch":0,"lastAssignmentConfigs":[{"key":"num.standby.replicas","value":"0"}]`,
		`"processId":"process","userEndpoint":{"host":"app","port":40000},"clientTags":[{"key":"zone","value":"north"}]`,
		`"stateChangelogTopics":[{"name":"wordcount-counts-changelog","partitions":0,`,
		`"assignmentEpoch":3,"assignmentTimestamp":`,
		`"activeTasks":[{"subtopologyId":"0","partitions":[0]}],"standbyTasks":[]`,
		`"state":1,"activeTasks":[{"subtopologyId":"0","partitions":[0],"assignmentEpochs":[3]}]`,
	} {
		require.Contains(t, dump, decoded)
	}
}
