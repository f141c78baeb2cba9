package node

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestKilledLeaderLosesNothing(t *testing.T) {
	for _, isController := range []bool{false, true} {
		t.Run(fmt.Sprint("controller=", isController), func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				leader := c.quorum(1).LeaderID
				if !isController {
					leader = leader%3 + 1
				}
				c.createTopic(orders, ledBy(leader), minISR2)
				load := c.startLoad()
				c.kill(leader)
				load.runFor(200)
				c.start(leader)
				load.finish()
				assert.Less(t, load.longestAck, 3*time.Second)
			})
		})
	}
}

func TestRollingRestartFailsNoWrite(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		for _, id := range c.running() {
			c.stop(id)
			load.runFor(20)
			c.start(id)
			c.awaitISR(1, 2, 3)
		}
		load.finish()
		assert.Less(t, load.longestAck, time.Second)
	})
}

func TestWipedLeaderCatchesUp(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		c.wipe(1)
		c.start(1)
		load.finish()
	})
}

func TestKillingEveryNodeLosesNothing(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		c.kill(1, 2, 3)
		c.start(1, 2, 3)
		load.finish()
	})
}

func TestPowerLossOnOneNodeLosesNothing(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		for range 3 {
			leader := c.state(orders).Leader
			c.cutPower(nil, leader)
			c.start(leader)
			c.awaitISR(1, 2, 3)
			load.runFor(10)
		}
		load.finish()
	})
}

func TestPowerLossOnEveryNodeLosesNothingThatWasFlushed(t *testing.T) {
	withCluster(t, withoutSync, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2, "flush.messages=1", "segment.bytes=1048576")
		load := c.startLoad()
		for _, rng := range []*rand.Rand{nil, rand.New(rand.NewPCG(1, 2))} {
			c.cutPower(rng, 1, 2, 3)
			c.start(1, 2, 3)
			c.awaitISR(1, 2, 3)
			load.runFor(50)
		}
		load.finish()
	})
}

func TestFollowerSyncsBeforeAWriteIsAcknowledged(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, withoutSync, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2}, minISR2, "flush.messages=1")
		for _, key := range []string{"a", "b"} {
			require.NoError(t, c.produceOnce(1, orders, -1, key, nil))
		}
		c.cutPower(nil, 1, 2)
		c.start(2)
		assert.Equal(t, []string{"a", "b"}, c.entries(c.stored(2)))
	})
}

// The last replica in sync loses its unsynced records. The one that left the ISR
// just before has them, and must be elected although it is not in sync.
func TestLastReplicaLosingPowerDoesNotSpreadTheLoss(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, withoutSync, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2}, minISR2)
		c.produce(orders, "a", "b")
		c.isolate(2)
		c.awaitISR(1)
		c.cutPower(nil, 1)
		c.start(1)
		require.Equal(t, metadata.NoLeader, c.state(orders).Leader)

		c.network.HealAll()
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"a", "b"}, valuesOf(c.consume(2)))
	})
}

func TestTooFewReplicasRefuseWrites(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), "min.insync.replicas=3")
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		c.kill(3)
		c.awaitISR(1, 2)
		assert.ErrorIs(t, c.produceOnce(1, orders, -1, "refused", nil), kerr.NotEnoughReplicas)
		require.NoError(t, c.produceOnce(1, orders, 1, "b", nil))
		time.Sleep(time.Second)
		assert.EqualValues(t, 1, c.stored(1).HighWatermark, "consumers do not see it yet")

		c.start(3)
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"a", "b"}, c.entries(c.stored(3)))
	})
}

func TestSoleSurvivorAcknowledgesNothing(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.kill(2, 3)
		assert.ErrorIs(t, c.produceOnce(1, orders, -1, "a", nil), kerr.RequestTimedOut)
		c.start(2, 3)
		c.awaitIdenticalReplicas()
	})
}

func TestIsolatedLeaderAcknowledgesNothingAndTruncates(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		require.NoError(t, c.produceOnce(1, orders, -1, "before", nil))
		c.isolate(1)
		require.NoError(t, c.produceOnce(1, orders, 1, "lost", nil))
		require.ErrorIs(t, c.produceOnce(1, orders, -1, "unacknowledged", nil), kerr.RequestTimedOut)
		c.awaitISR(2, 3)
		require.NoError(t, c.produceOnce(c.state(orders).Leader, orders, -1, "after", nil))
		require.Equal(t, []string{"before", "lost", "unacknowledged"}, c.entries(c.stored(1)))

		c.network.HealAll()
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"before", "after"}, c.entries(c.stored(1)))
	})
}

// The follower still reaches the controller, so only its leader can tell that it lags.
func TestLaggingFollowerLeavesTheISRAndReturns(t *testing.T) {
	withRoles(t, []string{"broker", "broker", bothRoles}, []string{"replica.lag.time.max.ms=4000"}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		c.network.Cut(hostOf(1), hostOf(2))
		assert.InDelta(t, 4.5, c.awaitISR(1, 3).Seconds(), 1)
		load.runFor(20)
		c.network.HealAll()
		assert.Less(t, c.awaitISR(1, 2, 3), time.Second)
		load.finish()
	})
}

func TestUncleanElectionTruncatesTheFormerLeader(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2}, "unclean.leader.election.enable=true")
		require.NoError(t, c.produceOnce(1, orders, -1, "shared", nil))
		c.stop(2)
		require.NoError(t, c.produceOnce(1, orders, -1, "lost", nil))
		c.kill(1)
		c.start(2)
		c.awaitLeader(2)
		require.NoError(t, c.produceOnce(2, orders, -1, "kept", nil))

		c.start(1)
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"shared", "kept"}, c.entries(c.stored(1)))
	})
}

func TestGroupMovesWithItsOffsetsPartition(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a", "b", "c", "d")
		join := func() *kgo.Client {
			return c.client(kgo.ConsumeTopics(orders), kgo.ConsumerGroup("readers"), kgo.DisableAutoCommit())
		}
		member := join()
		require.NoError(t, member.CommitRecords(c.context(), c.poll(member, 2)...))
		memberID, generation := member.GroupMetadata()

		c.kill(c.state(protocol.OffsetsTopic).Leader)
		time.Sleep(time.Minute) // longer than the member's session
		require.NoError(t, member.CommitRecords(c.context(), c.poll(member, 1)...))
		sameID, sameGeneration := member.GroupMetadata()
		assert.Equal(t, memberID, sameID)
		assert.Equal(t, generation, sameGeneration, "the move needs no rebalance")

		member.Close()
		assert.Equal(t, []string{"d"}, valuesOf(c.poll(join(), 1)))
	})
}

func TestSeparateBrokersAndControllers(t *testing.T) {
	roles := []string{"broker", "broker", "broker", "controller", "controller", "controller"}
	withRoles(t, roles, nil, func(t *testing.T, c *cluster) {
		listed, err := c.admin.BrokerMetadata(c.context())
		require.NoError(t, err)
		require.Equal(t, []int32{1, 2, 3}, listed.Brokers.NodeIDs())
		quorum := c.quorum(1)
		assert.Len(t, quorum.CurrentVoters, 3)
		assert.Len(t, quorum.Observers, 3)

		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		c.kill(quorum.LeaderID, 1)
		c.awaitISR(2, 3)
		c.start(quorum.LeaderID, 1)
		load.finish()
	})
}

func TestDataFlowsWithoutControllers(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2}, minISR2)
		load := c.startLoad()
		c.kill(3)
		load.runFor(500)
		c.start(3)
		load.finish()
		assert.Less(t, load.longestAck, 100*time.Millisecond)
	})
}

func TestClusterThatWindsDownElectsNobody(t *testing.T) {
	for _, controllerGoesFirst := range []bool{true, false} {
		withRoles(t, []string{bothRoles, bothRoles, bothRoles, "broker"}, nil, func(t *testing.T, c *cluster) {
			first := c.quorum(4).LeaderID
			if !controllerGoesFirst {
				first = first%3 + 1
			}
			c.createTopic(orders, []int32{first, 4})
			before := c.nodes[4].Image().Index()
			for _, node := range c.nodes {
				node.WindDown()
			}
			for _, id := range []int32{first, 4} {
				require.NoError(t, c.nodes[id].Close())
				delete(c.nodes, id)
			}
			time.Sleep(5 * time.Second)
			for _, node := range c.nodes {
				assert.Equal(t, before, node.Image().Index())
			}
		})
	}
}
