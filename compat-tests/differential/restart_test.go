package differential

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// testRestart has a pair of its own, since the shared one cannot be stopped.
func testRestart(t *testing.T) {
	kafka, err := reference.Start(t.Context(), reference.Options{Settings: map[string]string{"offsets.topic.num.partitions": "1"}})
	require.NoError(t, err)
	defer func() { require.NoError(t, kafka.Close()) }()
	config := broker.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	klamm, err := broker.Start(t.Context(), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, klamm.Close()) }()
	config.Listen = klamm.Addrs()[0]

	var p pair
	p.klamm, err = suite.Connect(t.Context(), klamm.Addrs())
	require.NoError(t, err)
	p.kafka, err = suite.Connect(t.Context(), kafka.Addrs())
	require.NoError(t, err)

	restart := func(t *suite.T) {
		if t.Cluster == p.kafka {
			kafka.Nodes[0].Stop()
			require.NoError(t, kafka.Nodes[0].Start())
			require.NoError(t, kafka.AwaitReady(t.Context()))
			return
		}
		require.NoError(t, klamm.Close())
		restarted, err := broker.Start(t.Context(), config)
		require.NoError(t, err)
		klamm = restarted
	}
	require.Empty(t, verdict(p.run(t.Context(), suite.Variant{Case: suite.Wire("restart", func(t *suite.T) { survivesRestart(t, restart) })})))
}

func survivesRestart(t *suite.T, restart func(*suite.T)) {
	// How often leadership changes on the way down and up depends on timing.
	t.Varies(`^Metadata\..*\.LeaderEpoch$`)
	topic, group := t.Topic(1, "retention.bytes=5000000"), t.Group()
	batch := suite.NewBatch("a", "b").From(7, 0, 0)
	t.Append(topic, 0, batch)
	suite.OK(t, suite.OffsetCommit(group, topic, 0, 1))
	before := suite.OK(t, suite.Metadata(topic.Name)).Topics[0]

	restart(t)
	c := t.Dial()
	t.Await("the partition and the group are back", func() bool {
		return suite.FirstError(suite.Do(c, suite.Fetch(topic, 0, 0))) == nil && suite.FirstError(suite.Do(c, suite.OffsetFetch(group, nil))) == nil
	})
	after := suite.OK(c, suite.Metadata(topic.Name)).Topics[0]
	require.Equal(t, before.TopicID, after.TopicID)
	require.GreaterOrEqual(t, after.Partitions[0].LeaderEpoch, before.Partitions[0].LeaderEpoch)
	require.Zero(t, suite.OK(c, suite.Produce(topic, 0, batch.Bytes())).Topics[0].Partitions[0].BaseOffset, "a retry gets its original offset")
	require.EqualValues(t, 2, suite.OK(c, suite.OffsetForLeaderEpoch(topic, 0, -1, 0)).Topics[0].Partitions[0].EndOffset)
	suite.OK(c, suite.DescribeGroups(group))
	suite.OK(c, suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, topic.Name, "retention.bytes"))
}
