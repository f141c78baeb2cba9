package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCordonedBrokerGetsNoNewReplica(t *testing.T) {
	k := newCluster(t, 4)
	k.raiseLevel()
	old := k.create(placed("old", 1, 4))
	records, _, err := k.c.Heartbeat(k.image, k.now, Heartbeat{
		NodeID: 4, Epoch: k.image.Broker(4).Epoch, AppliedIndex: k.image.Index(), IsCordoned: true,
	})
	require.NoError(t, err)
	k.commit(records)

	for _, p := range k.create(placed("new", 12, 3)).Partitions {
		require.NotContains(t, p.Replicas, int32(4))
	}
	tooWide := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{placed("wide", 1, 4)}}
	require.Equal(t, kerr.InvalidReplicationFactor.Code, handle[*kmsg.CreateTopicsResponse](k, tooWide).Topics[0].ErrorCode)

	reassign := func(topic string, replicas ...int32) int16 {
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
		}
		return handle[*kmsg.AlterPartitionAssignmentsResponse](k, request).Topics[0].Partitions[0].ErrorCode
	}
	require.Equal(t, kerr.InvalidReplicaAssignment.Code, reassign("new", 1, 2, 4))
	require.Zero(t, reassign(old.Name, 4, 1, 2), "it may keep a replica that it has")
}
