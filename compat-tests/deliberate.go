package compat

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/suite"
)

func init() {
	add("deliberate differences",
		suite.Wire("has lower version floors", hasLowerFloors).KlammOnly("Kafka 4 dropped these versions"),
		suite.Wire("answers null records", answersNullRecords, kmsg.Produce).KlammOnly("Kafka 4.4.0 sends no reply"),
		suite.Wire("answers a resource replaced twice", answersRepeatedResource, kmsg.AlterConfigs).KlammOnly("Kafka 4.4.0 sends no reply"),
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
