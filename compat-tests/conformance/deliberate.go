package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("deliberate differences",
		suite.Wire("has lower version floors", hasLowerFloors).KlammOnly("Kafka 4 dropped these versions"),
		suite.Wire("answers null records", answersNullRecords, kmsg.Produce).KlammOnly("Kafka 4.4.0 sends no reply"),
		suite.Wire("answers a resource replaced twice", answersRepeatedResource, kmsg.AlterConfigs).KlammOnly("Kafka 4.4.0 sends no reply"),
		suite.Wire("finds the greatest timestamp among live records", skipsDeletedMaximum).KlammOnly("Kafka may name a deleted record"),
		suite.Wire("protects the offsets topic", protectsOffsetsTopic).KlammOnly("Kafka lets these changes lose offsets"),
	)
}

// The sweeps of the other cases then start at these versions.
func hasLowerFloors(t *suite.T) {
	for key, floor := range map[kmsg.Key]int16{
		kmsg.OffsetCommit: 1, kmsg.CreateTopics: 0, kmsg.DeleteTopics: 0, kmsg.DescribeConfigs: 0,
		kmsg.DescribeLogDirs: 0, kmsg.DescribeACLs: 0, kmsg.CreateACLs: 0, kmsg.DeleteACLs: 0,
	} {
		t.Version(key)
		require.Equal(t, floor, t.Cluster.Advertised[key].Min, key.Name())
	}
}

func answersNullRecords(t *suite.T) {
	suite.Fails(t, suite.Produce(t.Topic(1), 0, nil), kerr.InvalidRecord)
}

func answersRepeatedResource(t *suite.T) {
	req := suite.AlterConfigs(topicResource, t.Topic(1).Name, "segment.ms=5000")
	req.Resources = slices.Repeat(req.Resources, 2)
	suite.Fails(t, req, kerr.InvalidRequest)
}

func protectsOffsetsTopic(t *suite.T) {
	t.Group()
	suite.Fails(t, &kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: offsetsTopic, Count: 1000},
	}}, kerr.InvalidTopicException)
	suite.Fails(t, suite.AlterConfigs(topicResource, offsetsTopic, "cleanup.policy=delete"), kerr.InvalidConfig)
}

func skipsDeletedMaximum(t *suite.T) {
	topic := unorderedTimes(t)
	suite.OK(t, &kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 6}},
	}}})
	requireListed(t, suite.ListOffsets(topic, 0, suite.MaxTimestamp), 6, suite.BaseTime+45)
}
