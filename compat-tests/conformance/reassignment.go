package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	const alter, list = kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments
	add("reassignment",
		suite.Wire("bad targets are refused", badReassignments, alter),
		suite.Wire("the present replicas are a valid target", reassignInPlace, alter),
		suite.Wire("settled partitions are not listed", listNoReassignments, list),
		suite.Wire("a partition moves with its records", reassignAway, alter).Brokers(2),
		suite.Wire("the replica count changes unless forbidden", resizeReplicas, alter).Brokers(2),
		suite.Wire("a throttled move is listed and cancelled", cancelReassignment, list).Brokers(2).Alone(),
	)
}

// reassign moves partition 0, or with no replicas cancels its move.
func reassign(topic string, replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
	}
	return req
}

func listReassignments(topic string, partitions ...int32) *kmsg.ListPartitionReassignmentsRequest {
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: topic, Partitions: partitions}}
	return req
}

// topicOn creates a topic of one partition on the given brokers.
func topicOn(t *suite.T, replicas []int32, configs ...string) suite.Topic {
	req := suite.CreateTopic(t.TopicName(), -1, -1, configs...)
	req.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	t.Unrecorded(func() { suite.OK(t, req) })
	return t.AwaitTopic(req.Topics[0].Topic, 1)
}

// awaitPlacement waits until every broker shows partition 0 with the given
// leader and replicas, all in sync, and then records the home broker's view.
func awaitPlacement(t *suite.T, topic suite.Topic, leader int32, replicas ...int32) {
	t.AwaitEveryBroker(fmt.Sprintf("broker %d leads %v", leader, replicas), func(_ suite.Broker, via suite.Via) bool {
		p := suite.Do(via, suite.Metadata(topic.Name)).Topics[0].Partitions[0]
		return p.Leader == leader && slices.Equal(p.Replicas, replicas) && len(p.ISR) == len(replicas)
	})
	t.Varies(`^Metadata\.ControllerID$`) // any broker may be named
	suite.OK(t, suite.Metadata(topic.Name))
}

func badReassignments(t *suite.T) {
	topic, home := t.Topic(1), t.Home.ID
	suite.Fails(t, reassign(t.MissingTopic().Name, home), kerr.UnknownTopicOrPartition)
	missingPartition := reassign(topic.Name, home)
	missingPartition.Topics[0].Partitions[0].Partition = 1
	suite.Fails(t, missingPartition, kerr.UnknownTopicOrPartition)
	for _, replicas := range [][]int32{{}, {home, home}, {9999}, {-1}} {
		suite.Fails(t, reassign(topic.Name, replicas...), kerr.InvalidReplicaAssignment)
	}
	suite.Fails(t, reassign(topic.Name), kerr.NoReassignmentInProgress)
	assert.Empty(t, suite.OK(t, kmsg.NewPtrAlterPartitionAssignmentsRequest()).Topics)
}

func reassignInPlace(t *suite.T) {
	topic := t.Topic(1)
	suite.OK(t, reassign(topic.Name, t.Replicas()...))
	awaitPlacement(t, topic, t.Home.ID, t.Replicas()...)
}

func listNoReassignments(t *suite.T) {
	topic := t.Topic(1)
	assert.Empty(t, suite.OK(t, listReassignments(topic.Name, 0, 7)).Topics)
	assert.Empty(t, suite.OK(t, listReassignments(t.MissingTopic().Name, 0)).Topics)
	for _, listed := range suite.OK(t, kmsg.NewPtrListPartitionReassignmentsRequest()).Topics {
		assert.NotEqual(t, topic.Name, listed.Topic)
	}
}

func reassignAway(t *suite.T) {
	topic, other := topicOn(t, []int32{t.Home.ID}), otherBroker(t)
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	suite.OK(t, reassign(topic.Name, other.ID))
	awaitPlacement(t, topic, other.ID, other.ID)

	atOther := t.DialBroker(other)
	t.Await("the new leader serves the records", func() bool {
		fetched := suite.Do(atOther, suite.Fetch(topic, 0, 0)).Topics[0].Partitions[0]
		return slices.Equal(suite.Values(t.Batches(fetched)), []string{"a", "b"})
	})
	t.Await("the old leader has let go", func() bool {
		return suite.FirstError(suite.Do(t, suite.Fetch(topic, 0, 0))) == kerr.NotLeaderForPartition
	})
}

func resizeReplicas(t *suite.T) {
	home, other := t.Home.ID, otherBroker(t).ID
	topic := topicOn(t, []int32{home})
	if t.Version(kmsg.AlterPartitionAssignments) >= 1 {
		forbidding := reassign(topic.Name, home, other)
		forbidding.AllowReplicationFactorChange = false
		suite.Fails(t, forbidding, kerr.InvalidReplicationFactor)
	}
	suite.OK(t, reassign(topic.Name, home, other))
	awaitPlacement(t, topic, home, home, other)
	suite.OK(t, reassign(topic.Name, other))
	awaitPlacement(t, topic, other, other)
}

// stuckTopic lives on the home broker, and no new replica of it can catch up.
func stuckTopic(t *suite.T, configs ...string) suite.Topic {
	const rate = "leader.replication.throttled.rate"
	home := t.Home.ID
	topic := topicOn(t, []int32{home}, append(configs, "leader.replication.throttled.replicas=*")...)
	t.Unrecorded(func() {
		for range 4 { // a throttle lets a first fetch through
			t.Append(topic, 0, suite.NewBatch(strings.Repeat("x", 900_000)))
		}
		suite.OK(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeBroker, fmt.Sprint(home), kmsg.IncrementalAlterConfigOpSet, rate+"=1"))
	})
	t.Cleanup(func() {
		suite.OK(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeBroker, fmt.Sprint(home), kmsg.IncrementalAlterConfigOpDelete, rate))
	})
	return topic
}

func cancelReassignment(t *suite.T) {
	topic, home, other := stuckTopic(t), t.Home.ID, otherBroker(t).ID
	suite.OK(t, reassign(topic.Name, other))
	listed := suite.OK(t, listReassignments(topic.Name, 0))
	require.Len(t, listed.Topics, 1)
	moving := listed.Topics[0].Partitions[0]
	assert.Equal(t, []int32{other, home}, moving.Replicas)
	assert.Equal(t, []int32{other}, moving.AddingReplicas)
	assert.Equal(t, []int32{home}, moving.RemovingReplicas)
	suite.OK(t, kmsg.NewPtrListPartitionReassignmentsRequest())

	suite.OK(t, reassign(topic.Name))
	assert.Empty(t, suite.OK(t, listReassignments(topic.Name, 0)).Topics)
	awaitPlacement(t, topic, home, home)
}
