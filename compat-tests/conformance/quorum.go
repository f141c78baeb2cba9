package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const metadataTopic = "__cluster_metadata"

func init() {
	add("quorum",
		suite.Wire("the quorum has a leader among its voters", describeQuorumLeader, kmsg.DescribeQuorum),
		suite.Wire("only the metadata log has a quorum", describeOtherQuorum, kmsg.DescribeQuorum),
		suite.Wire("an unknown broker cannot be unregistered", unregisterUnknownBroker, kmsg.UnregisterBroker),
	)
}

func describeQuorum(topic string, partitions ...int32) *kmsg.DescribeQuorumRequest {
	asked := kmsg.DescribeQuorumRequestTopic{Topic: topic}
	for _, partition := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: partition})
	}
	return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{asked}}
}

func describeQuorumLeader(t *suite.T) {
	// Who wins an election, in which term, and the length of the log differ from run to run.
	t.Varies(`^DescribeQuorum\..*\.(LeaderID|LeaderEpoch|HighWatermark|LogEndOffset)$`)
	t.Varies(`^DescribeQuorum\.Nodes.*\.(Host|Port)$`) // each cluster picks its controllers' addresses
	t.Varies(`^DescribeQuorum\..*\.ReplicaDirectoryID$`)
	resp := suite.OK(t, describeQuorum(metadataTopic, 0))
	quorum := resp.Topics[0].Partitions[0]
	assert.Positive(t, quorum.LeaderEpoch)
	assert.Positive(t, quorum.HighWatermark)
	leader := slices.IndexFunc(quorum.CurrentVoters, func(voter kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return voter.ReplicaID == quorum.LeaderID
	})
	require.GreaterOrEqual(t, leader, 0)
	assert.GreaterOrEqual(t, quorum.CurrentVoters[leader].LogEndOffset, quorum.HighWatermark)
	if resp.Version >= 1 {
		assert.Positive(t, quorum.CurrentVoters[leader].LastCaughtUpTimestamp)
	}
	if resp.Version >= 2 {
		assert.Len(t, resp.Nodes, len(quorum.CurrentVoters))
	}
}

func describeOtherQuorum(t *suite.T) {
	suite.Fails(t, describeQuorum(t.Topic(1).Name, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, describeQuorum(metadataTopic, 1), kerr.UnknownTopicOrPartition)
	suite.Fails(t, describeQuorum(metadataTopic, 0, 1), kerr.UnknownTopicOrPartition)
	assert.Empty(t, suite.OK(t, kmsg.NewPtrDescribeQuorumRequest()).Topics)
}

func unregisterUnknownBroker(t *suite.T) {
	suite.Fails(t, &kmsg.UnregisterBrokerRequest{BrokerID: 9999}, kerr.BrokerIDNotRegistered)
}
