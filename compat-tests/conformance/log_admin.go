package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("delete records",
		suite.Wire("moves the log start forward only", deletesRecords, kmsg.DeleteRecords),
		suite.Wire("judges each partition apart", deleteRecordsErrors, kmsg.DeleteRecords),
		suite.Wire("needs the leader", deleteRecordsOnFollower, kmsg.DeleteRecords).Brokers(2),
	)
	add("log directories", suite.Wire("gives the size of each replica asked for", describesLogDirs, kmsg.DescribeLogDirs))
}

func deleteRecords(topic string, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: 20_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}

func deletesRecords(t *suite.T) {
	topic := t.Topic(1)
	requireStart := func(offset, want int64) {
		require.Equal(t, want, suite.OK(t, deleteRecords(topic.Name, 0, offset)).Topics[0].Partitions[0].LowWatermark)
		require.Equal(t, want, t.Offset(topic, 0, suite.Earliest))
	}
	requireStart(suite.Latest, 0)
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	t.Append(topic, 0, suite.NewBatch("c", "d"))
	requireStart(3, 3)
	requireStart(1, 3)
	suite.Fails(t, suite.Fetch(topic, 0, 2), kerr.OffsetOutOfRange)
	require.Equal(t, []string{"c", "d"}, suite.Values(t.Read(topic, 0, 3)), "a batch stays whole")
	require.EqualValues(t, 3, t.Offset(topic, 0, 0))
	requireStart(suite.Latest, 4)
	require.EqualValues(t, 4, t.Append(topic, 0, suite.NewBatch("e")))
}

func deleteRecordsErrors(t *suite.T) {
	topic, compacted := t.Topic(2), t.Topic(1, "cleanup.policy=compact")
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	t.Group() // so that the offsets topic exists
	suite.Fails(t, deleteRecords(topic.Name, 0, 3), kerr.OffsetOutOfRange)
	suite.Fails(t, deleteRecords(topic.Name, 0, -2), kerr.OffsetOutOfRange)
	suite.Fails(t, deleteRecords(t.MissingTopic().Name, 0, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, deleteRecords(compacted.Name, 0, 0), kerr.PolicyViolation)
	suite.Fails(t, deleteRecords("__consumer_offsets", 0, 0), kerr.InvalidTopicException)

	mixed := deleteRecords(topic.Name, 2, 0)
	mixed.Topics[0].Partitions = append(mixed.Topics[0].Partitions,
		kmsg.DeleteRecordsRequestTopicPartition{Offset: 2}, kmsg.DeleteRecordsRequestTopicPartition{Offset: 1})
	require.Len(t, suite.Fails(t, mixed, kerr.UnknownTopicOrPartition).Topics[0].Partitions, 2)
	require.EqualValues(t, 1, t.Offset(topic, 0, suite.Earliest), "of a partition named twice, the last counts")
}

func deleteRecordsOnFollower(t *suite.T) {
	topic := t.Topic(1)
	suite.Fails(t.DialBroker(t.Broker(t.Replicas()[1])), deleteRecords(topic.Name, 0, 0), kerr.NotLeaderForPartition)
}

func describesLogDirs(t *suite.T) {
	// Each cluster has its own directory, on a volume that others use too.
	t.Varies(`DescribeLogDirs\.Dirs\[.*\]\.(Dir|TotalBytes|UsableBytes)$`)
	topic, batch := t.Topic(3), suite.NewBatch("a", "b")
	t.Append(topic, 0, batch)
	sizes := func(topics []kmsg.DescribeLogDirsRequestTopic) map[int32]int64 {
		found := map[int32]int64{}
		for _, dir := range suite.OK(t, &kmsg.DescribeLogDirsRequest{Topics: topics}).Dirs {
			require.NotEmpty(t, dir.Dir)
			require.Equal(t, t.Version(kmsg.DescribeLogDirs) >= 4, dir.TotalBytes > 0)
			for _, described := range dir.Topics {
				for _, p := range described.Partitions {
					if described.Topic == topic.Name {
						found[p.Partition] = p.Size
					}
				}
			}
		}
		return found
	}
	size := int64(len(batch.Bytes()))
	require.Equal(t, map[int32]int64{0: size, 1: 0}, sizes([]kmsg.DescribeLogDirsRequestTopic{
		{Topic: topic.Name, Partitions: []int32{0, 1, 9}}, {Topic: t.MissingTopic().Name, Partitions: []int32{0}},
	}))
	require.Empty(t, sizes([]kmsg.DescribeLogDirsRequestTopic{}))
	t.Unrecorded(func() { require.Equal(t, map[int32]int64{0: size, 1: 0, 2: 0}, sizes(nil)) })
}
