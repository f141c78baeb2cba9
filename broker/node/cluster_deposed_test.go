package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const testGroup = "billing"

// fetchAt returns one node's answer to a consumer at an offset.
func (c *cluster) fetchAt(id int32, offset int64, lastEpoch int32) kmsg.FetchResponseTopicPartition {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.FetchOffset, asked.LastFetchedEpoch, asked.PartitionMaxBytes = offset, lastEpoch, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID = 12, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: orders, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	return ask[*kmsg.FetchResponse](c, id, request).Topics[0].Partitions[0]
}

func (c *cluster) offsetAt(id int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	return ask[*kmsg.ListOffsetsResponse](c, id, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: orders, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}).Topics[0].Partitions[0]
}

func (c *cluster) firstEpochEnd(id int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	return ask[*kmsg.OffsetForLeaderEpochResponse](c, id, &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: orders, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
	}}).Topics[0].Partitions[0]
}

// produceInSequence sends one record of an idempotent producer to one node.
func (c *cluster) produceInSequence(id, sequence int32) error {
	builder := record.NewBuilder(record.Header{ProducerID: 7, BaseSequence: sequence})
	builder.Add(time.Now().UnixMilli(), nil, []byte("value"))
	response := ask[*kmsg.ProduceResponse](c, id, &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 5000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: orders, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}}},
	}})
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (c *cluster) commitOffset(offset int64) {
	c.t.Helper()
	offsets := kadm.Offsets{}
	offsets.AddOffset(orders, 0, offset, -1)
	require.NoError(c.t, c.admin.CommitAllOffsets(c.context(), testGroup, offsets))
}

func (c *cluster) commitOffsetAt(id int32, offset int64) error {
	response := ask[*kmsg.OffsetCommitResponse](c, id, &kmsg.OffsetCommitRequest{Version: 8, Group: testGroup, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: orders, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
	}})
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (c *cluster) committedAt(id int32) (int64, error) {
	response := ask[*kmsg.OffsetFetchResponse](c, id, &kmsg.OffsetFetchRequest{Version: 7, Group: testGroup})
	if response.ErrorCode != 0 {
		return -1, kerr.ErrorForCode(response.ErrorCode)
	}
	return response.Topics[0].Partitions[0].Offset, nil
}

// depose cuts a topic's leader off, and returns it and its successor.
func (c *cluster) depose(topic string) (deposed, successor int32) {
	deposed = c.state(topic).Leader
	c.isolate(deposed)
	c.await("another broker leads", func() bool { return c.state(topic).Leader != deposed })
	require.Equal(c.t, deposed, c.nodes[deposed].Image().Topic(topic).Partition(0).Leader, "it has not heard")
	return deposed, c.state(topic).Leader
}

// assertSureAnswers expects what Kafka answers for a partition of three records, all in sequence.
func (c *cluster) assertSureAnswers(leader int32) {
	t := c.t
	t.Helper()
	assert.Equal(t, kerr.OffsetOutOfRange.Code, c.fetchAt(leader, 9, -1).ErrorCode)
	assert.EqualValues(t, 3, c.fetchAt(leader, 9, c.state(orders).LeaderEpoch).DivergingEpoch.EndOffset)
	assert.EqualValues(t, 3, c.offsetAt(leader, -1).Offset)
	assert.Zero(t, c.offsetAt(leader, time.Now().UnixMilli()+1).ErrorCode)
	assert.Zero(t, c.firstEpochEnd(leader).ErrorCode)
	assert.ErrorIs(t, c.produceInSequence(leader, 9), kerr.OutOfOrderSequenceNumber)
}

func TestDeposedLeaderDeniesNoRecord(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		require.NoError(t, c.produceInSequence(1, 0))
		deposed, successor := c.depose(orders)
		later := time.Now().UnixMilli()
		require.NoError(t, c.produceInSequence(successor, 1))
		require.NoError(t, c.produceInSequence(successor, 2))

		retry := kerr.NotLeaderForPartition
		assert.Equal(t, retry.Code, c.fetchAt(deposed, 3, -1).ErrorCode)
		assert.Equal(t, retry.Code, c.fetchAt(deposed, 3, 1).ErrorCode, "an epoch that it does not know")
		diverged := c.fetchAt(deposed, 3, 0)
		assert.Equal(t, retry.Code, diverged.ErrorCode)
		assert.EqualValues(t, -1, diverged.DivergingEpoch.EndOffset)
		for _, timestamp := range []int64{-1, -3, later} {
			found := c.offsetAt(deposed, timestamp)
			assert.Equal(t, retry.Code, found.ErrorCode, "timestamp %d", timestamp)
			assert.EqualValues(t, -1, found.Offset)
		}
		assert.Equal(t, retry.Code, c.firstEpochEnd(deposed).ErrorCode)
		assert.ErrorIs(t, c.produceInSequence(deposed, 3), retry)

		began := time.Now()
		assert.NotEmpty(t, c.fetchAt(deposed, 0, -1).RecordBatches, "what it has is still true")
		assert.Zero(t, c.offsetAt(deposed, -2).ErrorCode)
		c.assertSureAnswers(successor)
		assert.Zero(t, time.Since(began), "none of these waits for a timer")
	})
}

func TestFollowerSendsAConsumerThatIsAheadToTheLeader(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a")
		c.awaitIdenticalReplicas()
		assert.Equal(t, kerr.OffsetOutOfRange.Code, c.fetchAt(3, 2, -1).ErrorCode, "the leader lacks it too")
		assert.EqualValues(t, 1, c.fetchAt(3, 2, 0).DivergingEpoch.EndOffset)

		c.isolate(3)
		c.produce(orders, "b", "c")
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.fetchAt(3, 3, -1).ErrorCode)
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.fetchAt(3, 3, 0).ErrorCode)
		assert.NotEmpty(t, c.fetchAt(3, 0, -1).RecordBatches)
	})
}

func TestFollowerThatLagsDeniesNoRecordOfItsLeader(t *testing.T) {
	withCluster(t, []string{smallFetches}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2})
		c.fill(20)
		c.throttle("follower", 1000)
		require.NoError(t, c.reassign(1, 2, 3))
		time.Sleep(time.Second)
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.fetchAt(3, 20, -1).ErrorCode)
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.fetchAt(3, 20, 0).ErrorCode)
		assert.Equal(t, kerr.OffsetOutOfRange.Code, c.fetchAt(3, 21, -1).ErrorCode)
	})
}

func TestDeposedCoordinatorGivesNoOldOffset(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.commitOffset(1)
		deposed, successor := c.depose(protocol.OffsetsTopic)
		require.NoError(t, c.commitOffsetAt(successor, 2))

		_, err := c.committedAt(deposed)
		assert.ErrorIs(t, err, kerr.CoordinatorNotAvailable)
		assert.Equal(t, kerr.CoordinatorNotAvailable.Code, ask[*kmsg.ListGroupsResponse](c, deposed, &kmsg.ListGroupsRequest{Version: 4}).ErrorCode)
		beat := ask[*kmsg.HeartbeatResponse](c, deposed, &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, MemberID: "joined-since"})
		assert.Equal(t, kerr.CoordinatorNotAvailable.Code, beat.ErrorCode)

		offset, err := c.committedAt(successor)
		require.NoError(t, err)
		assert.EqualValues(t, 2, offset)
	})
}

func TestReplicasConfirmTheirLeaderWhileThereIsNoController(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.commitOffset(1)
		c.kill(4)
		for sequence := range int32(3) {
			require.NoError(t, c.produceInSequence(1, sequence))
		}
		c.assertSureAnswers(1)
		offset, err := c.committedAt(c.state(protocol.OffsetsTopic).Leader)
		require.NoError(t, err)
		assert.EqualValues(t, 1, offset)

		c.kill(3)
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.offsetAt(1, -1).ErrorCode, "broker 3 may have been elected")
	})
}

func TestLeaderCutOffFromTheControllerHearsOfItsSuccessorFromItsReplicas(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.network.Cut(hostOf(1), hostOf(4))
		c.awaitLeader(2)
		require.NoError(t, c.produceInSequence(2, 0))
		assert.Equal(t, kerr.NotLeaderForPartition.Code, c.offsetAt(1, -1).ErrorCode)
	})
}
