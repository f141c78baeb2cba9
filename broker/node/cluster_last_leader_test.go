package node

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

func TestALeaderlessPartitionNamesItsLastLeader(t *testing.T) {
	withRoles(t, brokersAndAController(3), nil, func(t *testing.T, c *cluster) {
		describe := func(leader int32) kmsg.DescribeTopicPartitionsResponseTopicPartition {
			c.await("broker 3 knows the leader", func() bool { return c.nodes[3].Image().Topic(orders).Partitions[0].Leader == leader })
			return ask[*kmsg.DescribeTopicPartitionsResponse](c, 3, &kmsg.DescribeTopicPartitionsRequest{
				Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: orders}}, ResponsePartitionLimit: 1,
			}).Topics[0].Partitions[0]
		}
		c.createTopic(orders, []int32{1, 2}, "min.insync.replicas=2")
		c.kill(1)
		require.Empty(t, describe(2).LastKnownELR)
		c.kill(2)
		leaderless := describe(metadata.NoLeader)
		require.ElementsMatch(t, []int32{1, 2}, leaderless.EligibleLeaderReplicas)
		require.Equal(t, []int32{2}, leaderless.LastKnownELR)
		c.start(1, 2)
		c.awaitISR(1, 2)
		require.Empty(t, describe(c.state(orders).Leader).LastKnownELR)
	})
}
