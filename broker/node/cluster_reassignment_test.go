package node

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// reassign moves the test partition, or with no replicas cancels the move.
func (c *cluster) reassign(replicas ...int32) error {
	c.t.Helper()
	results, err := c.admin.AlterPartitionAssignments(c.context(), kadm.AlterPartitionAssignmentsReq{orders: {0: replicas}})
	require.NoError(c.t, err)
	return results.Error()
}

func (c *cluster) awaitReplicas(replicas ...int32) time.Duration {
	c.t.Helper()
	return c.await(fmt.Sprint("the replicas are ", replicas), func() bool {
		state := c.state(orders)
		return slices.Equal(state.Replicas, replicas) && !state.IsReassigning()
	})
}

// throttle limits one side of replication, "leader" or "follower", for the test partition.
func (c *cluster) throttle(side string, bytesPerSecond int) {
	c.t.Helper()
	_, err := c.admin.AlterTopicConfigs(c.context(), []kadm.AlterConfig{{Name: side + ".replication.throttled.replicas", Value: new("*")}}, orders)
	require.NoError(c.t, err)
	rate := []kadm.AlterConfig{{Name: side + ".replication.throttled.rate", Value: new(fmt.Sprint(bytesPerSecond))}}
	results, err := c.admin.AlterBrokerConfigs(c.context(), rate, c.running()...)
	require.NoError(c.t, err)
	for _, result := range results {
		require.NoError(c.t, result.Err)
	}
}

const (
	fillBatchBytes = 10_000
	smallFetches   = "replica.fetch.max.bytes=11000"
)

func (c *cluster) fill(batches int) {
	for range batches {
		require.NoError(c.t, c.produceOnce(c.state(orders).Leader, orders, -1, "", make([]byte, fillBatchBytes)))
	}
}

func TestReassignmentUnderLoad(t *testing.T) {
	withRoles(t, []string{bothRoles, bothRoles, bothRoles, "broker"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2}, minISR2)
		load := c.startLoad()
		for _, replicas := range [][]int32{{3, 4}, {3, 4, 1, 2}, {2, 1}, {4}, {1, 2, 3}} {
			require.NoError(t, c.reassign(replicas...))
			assert.Less(t, c.awaitReplicas(replicas...), time.Second)
			load.runFor(10)
			for id, node := range c.nodes {
				assert.Equal(t, slices.Contains(replicas, id), len(node.store.Stored()) == 1, "broker %d with replicas %v", id, replicas)
			}
		}
		load.finish()
	})
}

func TestThrottleSetsThePaceOfAReassignment(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		t.Run(side, func(t *testing.T) {
			withCluster(t, []string{smallFetches}, func(t *testing.T, c *cluster) {
				c.createTopic(orders, []int32{1, 2})
				c.fill(40)
				c.throttle(side, 2*fillBatchBytes)
				require.NoError(t, c.reassign(1, 2, 3))
				assert.InDelta(t, 19, c.awaitReplicas(1, 2, 3).Seconds(), 2)
				assert.Zero(t, c.state(orders).LeaderEpoch, "only dropping a replica starts a new epoch")
				c.awaitIdenticalReplicas()

				began := time.Now()
				c.fill(40)
				assert.Less(t, time.Since(began), time.Second, "replicas in sync are not held back")
			})
		})
	}
}

func TestRaisingAThrottleTakesEffectAtOnce(t *testing.T) {
	withCluster(t, []string{smallFetches}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.fill(10)
		c.throttle("leader", 10)
		c.throttle("follower", 10)
		require.NoError(t, c.reassign(2))
		time.Sleep(2 * time.Second)
		c.throttle("leader", 1<<30)
		c.throttle("follower", 1<<30)
		assert.Less(t, c.awaitReplicas(2), 2*time.Second)
	})
}

func TestCancelledReassignmentRestoresTheReplicas(t *testing.T) {
	withCluster(t, []string{smallFetches}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2})
		c.fill(10)
		c.throttle("leader", 10)
		require.NoError(t, c.reassign(3, 2))
		c.await("the copy has begun", func() bool { return c.stored(3).End > 0 })

		listed, err := c.admin.ListPartitionReassignments(c.context(), kadm.TopicsSet{orders: {0: {}}})
		require.NoError(t, err)
		assert.Equal(t, kadm.ListPartitionReassignmentsResponse{
			Topic: orders, Replicas: []int32{3, 2, 1}, AddingReplicas: []int32{3}, RemovingReplicas: []int32{1},
		}, listed[orders][0])

		require.NoError(t, c.reassign())
		c.await("the copy is deleted", func() bool { return len(c.nodes[3].store.Stored()) == 0 })
		assert.ElementsMatch(t, []int32{1, 2}, c.state(orders).Replicas)
		assert.ErrorIs(t, c.reassign(), kerr.NoReassignmentInProgress)
		c.fill(1)
	})
}

func TestLeaderReturnsToThePreferredReplica(t *testing.T) {
	withCluster(t, []string{"leader.imbalance.check.interval.seconds=3"}, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		c.stop(1)
		c.awaitLeader(2)
		c.start(1)
		c.awaitLeader(1)
		load.finish()
	})
}

func TestElectLeaders(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, []string{"auto.leader.rebalance.enable=false"}, func(t *testing.T, c *cluster) {
		elect := func(via int32, how kadm.ElectLeadersHow) error {
			response := ask[*kmsg.ElectLeadersResponse](c, via, &kmsg.ElectLeadersRequest{
				Version: 2, ElectionType: int8(how), Topics: []kmsg.ElectLeadersRequestTopic{{Topic: orders, Partitions: []int32{0}}},
			})
			return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		}
		c.createTopic(orders, []int32{1, 2})
		c.stop(1)
		assert.ErrorIs(t, elect(2, kadm.ElectPreferredReplica), kerr.PreferredLeaderNotAvailable)
		c.start(1)
		c.awaitISR(1, 2)
		require.NoError(t, elect(2, kadm.ElectPreferredReplica))
		assert.EqualValues(t, 1, c.nodes[2].Image().Topic(orders).Partitions[0].Leader, "the broker that answered shows it")

		c.stop(2)
		c.kill(1)
		c.start(2)
		c.awaitLeader(-1)
		require.NoError(t, elect(2, kadm.ElectLiveReplica))
		c.produce(orders, "a")

		c.kill(3)
		assert.ErrorIs(t, elect(2, kadm.ElectPreferredReplica), kerr.RequestTimedOut)
	})
}

func TestBrokerJoinsAndLeavesForGood(t *testing.T) {
	withRoles(t, []string{bothRoles, "broker"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{2, 1})
		load := c.startLoad()
		c.add(3, "broker")
		require.NoError(t, c.reassign(3, 1))
		c.awaitReplicas(3, 1)
		c.stop(2)

		unregister := func() error {
			return kerr.ErrorForCode(ask[*kmsg.UnregisterBrokerResponse](c, 3, &kmsg.UnregisterBrokerRequest{BrokerID: 2}).ErrorCode)
		}
		require.NoError(t, unregister())
		assert.ErrorIs(t, unregister(), kerr.BrokerIDNotRegistered)
		assert.ErrorIs(t, c.reassign(2), kerr.InvalidReplicaAssignment)
		load.finish()
	})
}

func TestThrottledReassignmentHoldsUpNoWrite(t *testing.T) {
	for _, sides := range [][]string{{"leader"}, {"follower"}, {"leader", "follower"}} {
		t.Run(fmt.Sprint(sides), func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.createTopic(orders, []int32{1, 2})
				for _, side := range sides {
					c.throttle(side, 200_000)
				}
				var longest time.Duration
				for batch := range 2000 { // 500 kB a second, for 40 seconds
					if batch == 50 {
						require.NoError(t, c.reassign(1, 2, 3))
					}
					began := time.Now()
					c.fill(1)
					longest = max(longest, time.Since(began))
					time.Sleep(20 * time.Millisecond)
				}
				assert.Zero(t, longest)
				c.awaitReplicas(1, 2, 3)
				c.awaitIdenticalReplicas()
			})
		})
	}
}
