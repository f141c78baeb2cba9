package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("replication",
		suite.Wire("a follower serves consumers from version 11", fetchFromFollower, kmsg.Fetch).Brokers(2),
		suite.Wire("leader epochs survive a change of leader", epochsAfterElection, kmsg.Fetch).From(12).Brokers(2),
		suite.Wire("a retry at the next leader is not stored twice", retryAtNextLeader).Brokers(2),
		suite.Wire("the minimum ISR is capped at the replica count", minISRAboveReplicas),
		suite.Wire("offsets above the high watermark are empty and in range", fetchAboveHighWatermark).Brokers(2).Alone(),
	)
}

func fetchFromFollower(t *suite.T) {
	topic, follower := topicOn(t, []int32{t.Home.ID, otherBroker(t).ID}), t.DialBroker(otherBroker(t))
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	if t.Version(kmsg.Fetch) < 11 {
		suite.Fails(follower, suite.Fetch(topic, 0, 0), kerr.NotLeaderForPartition)
		return
	}
	t.Await("the follower serves the records", func() bool {
		fetched := suite.Do(follower, suite.Fetch(topic, 0, 0)).Topics[0].Partitions[0]
		return slices.Equal(suite.Values(t.Batches(fetched)), []string{"a", "b"})
	})
	suite.Fails(follower, suite.Fetch(topic, 0, 3), kerr.OffsetOutOfRange)
}

// handOver makes the other broker the leader of a displaced topic, and connects to it.
func handOver(t *suite.T, topic suite.Topic) *suite.Conn {
	other := otherBroker(t)
	suite.OK(t, electLeaders(preferredElection, topic.Name, 0))
	awaitPlacement(t, topic, other.ID, other.ID, t.Home.ID)
	leader := t.DialBroker(other)
	t.Await("the new leader knows its end", func() bool {
		return suite.FirstError(suite.Do(leader, suite.ListOffsets(topic, 0, suite.Latest))) == nil
	})
	return leader
}

func epochsAfterElection(t *suite.T) {
	topic := displacedTopic(t)
	leader := handOver(t, topic)
	suite.OK(leader, suite.Produce(topic, 0, suite.NewBatch("b", "c").Bytes()))
	assert.EqualValues(t, 1, suite.OK(leader, suite.OffsetForLeaderEpoch(topic, 0, -1, 0)).Topics[0].Partitions[0].EndOffset)

	fetch := suite.Fetch(topic, 0, 2)
	fetch.Topics[0].Partitions[0].LastFetchedEpoch = 0
	diverged := suite.OK(leader, fetch).Topics[0].Partitions[0]
	assert.EqualValues(t, 0, diverged.DivergingEpoch.Epoch)
	assert.EqualValues(t, 1, diverged.DivergingEpoch.EndOffset)
	assert.Empty(t, diverged.RecordBatches)

	stale := suite.Fetch(topic, 0, 0)
	stale.Topics[0].Partitions[0].CurrentLeaderEpoch = 0
	suite.Fails(leader, stale, kerr.FencedLeaderEpoch)
}

func retryAtNextLeader(t *suite.T) {
	topic := displacedTopic(t)
	producer := suite.OK(t, kmsg.NewPtrInitProducerIDRequest())
	batch := suite.NewBatch("once").From(producer.ProducerID, producer.ProducerEpoch, 0)
	first := t.Append(topic, 0, batch)

	leader := handOver(t, topic)
	assert.Equal(t, first, suite.OK(leader, suite.Produce(topic, 0, batch.Bytes())).Topics[0].Partitions[0].BaseOffset)
	assert.Equal(t, first+1, suite.OK(leader, suite.ListOffsets(topic, 0, suite.Latest)).Topics[0].Partitions[0].Offset)
}

func minISRAboveReplicas(t *suite.T) {
	topic := topicOn(t, []int32{t.Home.ID}, "min.insync.replicas=2")
	t.Append(topic, 0, suite.NewBatch("a"))
	assert.Equal(t, []string{"a"}, suite.Values(t.Read(topic, 0, 0)))
}

// otherBroker returns a broker that is not the home broker, on a cluster that has one.
func otherBroker(t *suite.T) suite.Broker {
	brokers := t.Cluster.Brokers
	return brokers[(slices.Index(brokers, t.Home)+1)%len(brokers)]
}

// With a second replica that cannot catch up, the ISR is below its minimum and
// the high watermark stands still.
func fetchAboveHighWatermark(t *suite.T) {
	topic := stuckTopic(t, "min.insync.replicas=2")
	suite.OK(t, reassign(topic.Name, t.Home.ID, otherBroker(t).ID))
	t.Cleanup(func() { suite.OK(t, reassign(topic.Name)) })
	t.Varies(`^Metadata\.ControllerID$`)
	t.Await("the leader knows of the new replica", func() bool {
		return len(suite.Do(t, suite.Metadata(topic.Name)).Topics[0].Partitions[0].Replicas) == 2
	})
	var end int64
	t.Unrecorded(func() {
		// Kafka shows the replica in its metadata a moment before it counts it.
		t.Await("the high watermark stops", func() bool {
			uncommitted := suite.Produce(topic, 0, suite.NewBatch("a", "b").Bytes())
			uncommitted.Acks = 1
			end = suite.OK(t, uncommitted).Topics[0].Partitions[0].BaseOffset + 2
			return t.Offset(topic, 0, suite.Latest) < end
		})
		for _, offset := range []int64{end - 1, end} {
			fetched := suite.OK(t, suite.Fetch(topic, 0, offset)).Topics[0].Partitions[0]
			assert.Empty(t, fetched.RecordBatches)
			assert.Less(t, fetched.HighWatermark, end-1)
		}
		suite.Fails(t, suite.Fetch(topic, 0, end+1), kerr.OffsetOutOfRange)
	})
}
