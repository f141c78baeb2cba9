package tools

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestVotersThatKafkaHasNotHeardAreMissing(t *testing.T) {
	const nowMs = 1_800_000_000_000
	log := &kmsg.DescribeQuorumResponseTopicPartition{LeaderID: 2}
	for id, heardMs := range map[int32]int64{1: nowMs - 500, 2: nowMs, 3: nowMs - 60_000, 4: -1, 5: nowMs - 9_000} {
		log.CurrentVoters = append(log.CurrentVoters,
			kmsg.DescribeQuorumResponseTopicPartitionReplicaState{ReplicaID: id, LastFetchTimestamp: heardMs})
	}
	require.Equal(t, []int32{3, 4}, describedQuorum(log, 1).Missing())
	require.Equal(t, "node 2 leads, with 3 of 5 controllers in reach", describedQuorum(log, 1).String())
	require.Equal(t, "a controller is active", describedQuorum(log, 0).String())
}
