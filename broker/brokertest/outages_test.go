package brokertest_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestRecordsOutliveEveryKindOfOutage(t *testing.T) {
	for _, brokers := range []int{1, 3, 7} {
		inMemory(t, brokers, func(t *testing.T, c *brokertest.Cluster) {
			addrs, client := c.Addrs(), connect(t, c, kgo.ConsumeTopics("orders"))
			var want []string
			for _, down := range []func(testing.TB, ...int){c.Stop, c.Crash} {
				for _, ids := range [][]int{{c.Leader(t, "orders", 0)}, {brokers}, nil} {
					want = append(want, time.Now().String())
					produce(t, client, 0, want[len(want)-1])
					down(t, ids...)
					down(t, ids...)
					time.Sleep(time.Second) // a client that spun would stop the clock
					c.Restart(t, ids...)
				}
			}
			require.Equal(t, addrs, c.Addrs())
			require.Equal(t, want, poll(t, connect(t, c, kgo.ConsumeTopics("orders")), len(want)))
			require.Equal(t, []int64{int64(len(want)), 0}, endOffsets(t, c))
		})
	}
}

func TestAnIsolatedLeaderStillHearsClientsButCannotCommit(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		client, leader := connect(t, c), c.Leader(t, "orders", 0)
		produce(t, client, 0, "before")
		c.Isolate(t, leader)
		began := time.Now()
		produce(t, client, 0, "during")
		require.Greater(t, time.Since(began), 5*time.Second, "only the next leader could commit it")
		require.NotEqual(t, leader, c.Leader(t, "orders", 0))
		stale := ask[*kmsg.MetadataResponse](t, dial(t, c, leader), &kmsg.MetadataRequest{Version: 12})
		require.EqualValues(t, leader, stale.Topics[0].Partitions[0].Leader)

		c.Heal(t)
		c.MoveLeader(t, "orders", 0, leader)
		require.Equal(t, []string{"before", "during"}, poll(t, connect(t, c, kgo.ConsumeTopics("orders")), 2))
		require.Equal(t, []int64{2, 0}, endOffsets(t, c))
	})
}

func TestSlowTimersDoNotSlowTheOtherOutages(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		for _, down := range []func(testing.TB, ...int){c.Crash, c.Stop} {
			for id := 1; id <= 3; id++ {
				c.MoveLeader(t, "orders", 0, id)
				down(t, id)
				produce(t, connect(t, c), 0, "value")
				c.Restart(t)
			}
		}
		c.Crash(t)
		c.Reset(t)
	}, brokertest.SlowTimers())
}

func TestAMovedLeaderStaysAndTakesItsRecordsAlong(t *testing.T) {
	inMemory(t, 4, func(t *testing.T, c *brokertest.Cluster) {
		client := connect(t, c)
		for id := 1; id <= 4; id++ { // one of them has no replica
			c.MoveLeader(t, "orders", 0, id)
			produce(t, client, 0, "value")
			time.Sleep(3 * time.Second)
			described, err := kadm.NewClient(connect(t, c)).ListTopics(within(t), "orders")
			require.NoError(t, err)
			require.EqualValues(t, id, described["orders"].Partitions[0].Leader)
			require.Len(t, described["orders"].Partitions[0].Replicas, 3)
		}
		require.Equal(t, []int64{4, 0}, endOffsets(t, c))
	}, brokertest.Setting("leader.imbalance.check.interval.seconds", "1"))
}

func TestWhatCannotBeStagedSaysWhy(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		fails := func(reason string, call func(testing.TB)) { require.Contains(t, failureOf(call), reason) }
		fails("no broker 4 in this process, which has [1 2 3]", func(t testing.TB) { c.Crash(t, 1, 4) })
		fails(`no topic "missing"`, func(t testing.TB) { c.Leader(t, "missing", 0) })
		fails("no partition 2", func(t testing.TB) { c.MoveLeader(t, "orders", 2, 1) })
		fails("no broker 9", func(t testing.TB) { c.MoveLeader(t, "orders", 0, 9) })
		fails(`no group "missing"`, func(t testing.TB) { c.Rebalance(t, "missing") })
		c.Isolate(t, 1)
		c.Stop(t, 1)
		fails("broker 1 is stopped or isolated", func(t testing.TB) { c.MoveLeader(t, "orders", 0, 1) })
		fails("heal it first", func(t testing.TB) { c.Restart(t, 1) })
		c.Crash(t)
		fails("until 2 of the brokers [1 2 3] run", func(t testing.TB) { c.Restart(t, 2) })
		c.Restart(t, 2, 3)
	})
}

func TestRebalance(t *testing.T) {
	for name, protocol := range map[string][]kgo.Opt{
		"classic":  {kgo.Balancers(kgo.RangeBalancer())},
		"consumer": {kgo.ServerSideBalancer()},
	} {
		for _, members := range []int{1, 2} {
			inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
				var assigned, revoked atomic.Int32
				count := func(total *atomic.Int32) func(context.Context, *kgo.Client, map[string][]int32) {
					return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
						total.Add(int32(len(partitions["orders"])))
					}
				}
				for range members {
					connect(t, c, append(protocol, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
						kgo.OnPartitionsAssigned(count(&assigned)), kgo.OnPartitionsRevoked(count(&revoked)))...)
				}
				time.Sleep(20 * time.Second)
				listed := ask[*kmsg.ListGroupsResponse](t, dial(t, c, 1), &kmsg.ListGroupsRequest{Version: 5}).Groups
				for id := 2; id <= 3; id++ {
					listed = append(listed, ask[*kmsg.ListGroupsResponse](t, dial(t, c, id), &kmsg.ListGroupsRequest{Version: 5}).Groups...)
				}
				require.Equal(t, name, listed[0].GroupType)

				assigned.Store(0)
				revoked.Store(0)
				c.Rebalance(t, "billing")
				time.Sleep(30 * time.Second)
				require.Equal(t, []int32{2, 2}, []int32{revoked.Load(), assigned.Load()}, "%d %s members", members, name)
			})
		}
	}
}

func TestRebalanceOfAShareGroupOutlivesItsCoordinator(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		ask[*kmsg.FindCoordinatorResponse](t, dial(t, c, 1), &kmsg.FindCoordinatorRequest{CoordinatorKey: "workers"})
		request := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "workers", MemberID: "only", SubscribedTopicNames: []string{"orders"}}
		holds := func() bool {
			response := ask[*kmsg.ShareGroupHeartbeatResponse](t, dial(t, c, 1), request)
			require.Zero(t, response.ErrorCode)
			request.MemberEpoch = response.MemberEpoch
			return len(response.Assignment.TopicPartitions) > 0
		}
		eventually(t, "the member has partitions", holds)
		for _, crashes := range []bool{false, true} {
			c.Rebalance(t, "workers")
			require.False(t, holds())
			if crashes {
				c.Crash(t)
				c.Restart(t)
			}
			require.True(t, holds())
		}
	})
}

func TestReset(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		inMemory(t, brokers, func(t *testing.T, c *brokertest.Cluster) {
			for range 2 {
				admin := kadm.NewClient(connect(t, c))
				topics, err := admin.ListTopicsWithInternal(within(t))
				require.NoError(t, err)
				require.Equal(t, []string{"orders"}, topics.Names())
				require.Len(t, topics["orders"].Partitions[0].ISR, brokers)
				require.Equal(t, []int64{0, 0}, endOffsets(t, c))
				groups, err := admin.ListGroups(within(t))
				require.NoError(t, err)
				require.Empty(t, groups)
				transactions, err := admin.ListTransactions(within(t), nil, nil)
				require.NoError(t, err)
				require.Empty(t, transactions)

				_, err = admin.CreateTopic(within(t), 1, 1, nil, "extra")
				require.NoError(t, err)
				member := connect(t, c, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
				produce(t, member, 0, "value")
				require.Equal(t, []string{"value"}, poll(t, member, 1))
				require.NoError(t, member.CommitUncommittedOffsets(within(t)))
				member.Close()
				open := connect(t, c, kgo.TransactionalID("open"))
				require.NoError(t, open.BeginTransaction())
				produce(t, open, 1, "never committed")
				open.Close()

				c.Inject(t, brokertest.Fault{Disconnect: true})
				c.Pretend(t, "0.11")
				c.Crash(t, 1)
				if brokers > 1 {
					c.Isolate(t, 2)
					time.Sleep(15 * time.Second)
				}
				c.Reset(t)
			}
		})
	}
}
