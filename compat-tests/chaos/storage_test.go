package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// damageSegment flips a bit in the middle of a stopped node's first segment of orders-0.
func damageSegment(t *testing.T, n *Node) (path string) {
	path = filepath.Join(n.Dir, orders+"-0", "00000000000000000000.log")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[len(data)/2] ^= 0x10
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func awaitOffline(c *Cluster, n *Node) {
	c.Await("the replica to go offline", func() error {
		topic, err := n.Topic(orders)
		if err == nil && len(topic.Partitions[0].OfflineReplicas) != 1 {
			err = fmt.Errorf("the partition is %+v", topic.Partitions[0])
		}
		return err
	})
}

// writeBatches gives each partition ten records, each a batch of its own.
func writeBatches(c *Cluster, partitions int32) {
	client := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for i := range 10 * partitions {
		record := &kgo.Record{Topic: orders, Partition: i % partitions, Value: make([]byte, 500+i)}
		require.NoError(c.t, client.ProduceSync(c.t.Context(), record).FirstErr())
	}
}

func repair(t *testing.T, n *Node, args ...string) string {
	output, err := exec.Command(Binary(t), append([]string{"log", "repair", n.Dir, "--yes"}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestDamageOnALoneNodeCostsOneBatch(t *testing.T) {
	c := Start(t, Options{})
	node := c.Node(1)
	c.CreateTopic(orders, 2, 1)
	writeBatches(c, 2)
	node.Stop()
	path := damageSegment(t, node)
	node.Start()
	awaitOffline(c, node)
	require.Contains(t, node.Log(), path+" is damaged at byte ")
	other := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, other.ProduceSync(t.Context(), &kgo.Record{Topic: orders, Partition: 1}).FirstErr())

	node.Stop()
	require.Contains(t, repair(t, node), "repair drops offsets 5 to 5")
	node.Start()
	stored := c.ReadAll(orders)
	require.Equal(t, []int{9, 11}, []int{len(stored[0]), len(stored[1])})
}

func TestADamagedReplicaIsRestoredFromTheOthers(t *testing.T) {
	c := Start(t, Options{Nodes: 3})
	c.CreateTopic(orders, 1, 3)
	writeBatches(c, 1)
	node := c.Leader(orders, 0)
	node.Stop()
	damageSegment(t, node)
	node.Start()
	awaitOffline(c, node)
	writeBatches(c, 1)

	node.Stop()
	require.Contains(t, repair(t, node, "--truncate"), "repair drops offsets 5 to 9")
	node.Start()
	c.AwaitISR(orders, 3)
	requireIdenticalReplicas(c, 1)
	require.Len(t, c.ReadAll(orders)[0], 20)
}

func describeLogDirs(c *Cluster) []kmsg.DescribeLogDirsResponseDir {
	response, err := c.Node(1).Ask(kmsg.NewPtrDescribeLogDirsRequest())
	require.NoError(c.t, err)
	return response.(*kmsg.DescribeLogDirsResponse).Dirs
}

func TestPartitionsSpreadOverLogDirectories(t *testing.T) {
	second := t.TempDir()
	c := New(t, Options{})
	node := c.Node(1)
	node.Settings["log.dirs"] = node.Dir + "," + second
	node.Start()
	c.CreateTopic(orders, 4, 1)
	writeBatches(c, 4)
	node.Kill()
	node.Start()
	require.Len(t, c.ReadAll(orders), 4)
	for i, dir := range describeLogDirs(c) {
		require.Equal(t, []string{node.Dir, second}[i], dir.Dir)
		require.Len(t, dir.Topics[0].Partitions, 2)
	}
}

func TestTheOffsetsTopicStaysSmall(t *testing.T) {
	const segmentBytes, commits, wide = 1 << 20, 100, 50
	c := Start(t, Options{Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "offsets.topic.segment.bytes": fmt.Sprint(segmentBytes), "log.cleaner.backoff.ms": "100",
	}})
	c.CreateTopic(orders, wide, 1)
	admin := kadm.NewClient(c.Client())
	for n := range int64(commits) { // 20 MB in all
		var offsets kadm.Offsets
		for partition := range int32(wide) {
			offsets.Add(kadm.Offset{Topic: orders, Partition: partition, At: n, LeaderEpoch: -1, Metadata: strings.Repeat("m", 4000)})
		}
		require.NoError(t, admin.CommitAllOffsets(t.Context(), "billing", offsets))
	}
	c.Await("compaction", func() error {
		if size := describeLogDirs(c)[0].Topics[0].Partitions[0].Size; size > 2*segmentBytes {
			return fmt.Errorf("the offsets topic has %d bytes", size)
		}
		return nil
	})
	c.Node(1).Kill()
	c.Node(1).Start()
	c.Await("the committed offsets", func() error {
		offsets, err := admin.FetchOffsets(t.Context(), "billing")
		if err == nil {
			require.EqualValues(t, commits-1, offsets[orders][wide-1].At)
		}
		return err
	})
}
