package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
)

// withOwnSettings runs a test on brokers 1 and 2 and a controller, whose files
// differ from the brokers'. Broker 1 leads the test partition.
func withOwnSettings(t *testing.T, brokers, controller []string, test func(*testing.T, *cluster)) {
	withRoles(t, []string{"broker", "broker", "controller"}, controller, func(t *testing.T, c *cluster) {
		c.stop(1)
		c.stop(2)
		c.settings = brokers
		c.start(1, 2)
		c.createTopic(orders, []int32{1, 2})
		test(t, c)
	})
}

func TestReplicaThatALaxerLeaderLeftBehindIsNotElected(t *testing.T) {
	withOwnSettings(t, nil, []string{minISR2}, func(t *testing.T, c *cluster) {
		c.stop(2)
		c.awaitISR(1)
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		c.stop(1)
		c.start(2)
		require.Equal(t, metadata.NoLeader, c.state(orders).Leader, "broker 2 lacks an acknowledged record")

		c.start(1)
		c.awaitIdenticalReplicas()
		require.Equal(t, []string{"a"}, c.entries(c.stored(2)))
	})
}

func TestReplicaThatAStricterLeaderWaitedForIsElected(t *testing.T) {
	withOwnSettings(t, []string{minISR2}, nil, func(t *testing.T, c *cluster) {
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		c.stop(2)
		c.awaitISR(1)
		c.kill(1)
		c.start(2)
		c.awaitLeader(2)
		require.Equal(t, []string{"a"}, c.entries(c.stored(2)))
	})
}
