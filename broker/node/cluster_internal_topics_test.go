package node

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

var (
	internalTopics = []string{protocol.OffsetsTopic, protocol.TransactionStateTopic, protocol.ShareStateTopic}
	sixShards      = []string{
		"offsets.topic.num.partitions=6", "transaction.state.log.num.partitions=6", "share.coordinator.state.topic.num.partitions=6",
	}
)

const testGroups = 20

// commitAll has group N commit offset N.
func (c *cluster) commitAll() {
	for group := range testGroups {
		var offsets kadm.Offsets
		offsets.AddOffset(orders, 0, int64(group), -1)
		require.NoError(c.t, c.admin.CommitAllOffsets(c.context(), fmt.Sprint("group", group), offsets))
	}
}

func (c *cluster) requireAllCommits() {
	c.t.Helper()
	admin := kadm.NewClient(c.client())
	for group := range testGroups {
		offsets, err := admin.FetchOffsets(c.context(), fmt.Sprint("group", group))
		require.NoError(c.t, err)
		offset, found := offsets.Lookup(orders, 0)
		require.True(c.t, found, "group %d", group)
		require.EqualValues(c.t, group, offset.At)
	}
}

func (c *cluster) commitTransaction(value string) {
	client := c.client(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic(orders))
	defer client.Close()
	require.NoError(c.t, client.BeginTransaction())
	require.NoError(c.t, client.ProduceSync(c.context(), kgo.StringRecord(value)).FirstErr())
	require.NoError(c.t, client.EndTransaction(c.context(), kgo.TryCommit))
}

func (c *cluster) hasReplicasInSync(via int32, topic string, count int) bool {
	return !slices.ContainsFunc(c.nodes[via].Image().Topic(topic).Partitions, func(p *metadata.Partition) bool {
		return len(p.Replicas) != count || len(p.ISR) != count
	})
}

func TestEverythingStartsAtOnceWithANodeDown(t *testing.T) {
	withCluster(t, append(sixShards, "group.share.heartbeat.interval.ms=100", "group.share.min.heartbeat.interval.ms=100"), func(t *testing.T, c *cluster) {
		c.kill(3)
		began := time.Now()
		producer := c.client(kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic(orders))
		require.NoError(t, producer.ProduceSync(c.context(), kgo.StringRecord("a")).FirstErr())
		c.commitAll()
		c.commitTransaction("b")
		require.Less(t, time.Since(began), time.Second)

		c.shareFromStart()
		began = time.Now()
		worker := c.client(kgo.ShareGroup("workers"), kgo.ConsumeTopics(orders))
		require.Equal(t, []string{"a"}, valuesOf(c.poll(worker, 1)))
		require.Less(t, time.Since(began), 2*time.Second)
		worker.Close()

		c.start(3)
		for _, topic := range append(internalTopics, orders) {
			c.await(topic+" is on all three", func() bool { return c.hasReplicasInSync(1, topic, 3) })
		}
	})
}

func TestFailureToCreateAnInternalTopicIsLoggedButNotForEachRequest(t *testing.T) {
	withRoles(t, []string{bothRoles}, []string{"offsets.topic.replication.factor=3"}, func(t *testing.T, c *cluster) {
		c.stop(1)
		core, logs := observer.New(zap.WarnLevel)
		options := c.options(1)
		options.Logger = zap.New(core)
		node, err := Start(t.Context(), options)
		require.NoError(t, err)
		c.nodes[1] = node

		for range 45 {
			response := ask[*kmsg.FindCoordinatorResponse](c, 1, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "group"})
			require.Equal(t, kerr.CoordinatorNotAvailable.Code, response.ErrorCode)
			time.Sleep(time.Second)
		}
		require.Equal(t, 2, logs.Len())
		require.Equal(t, map[string]any{
			"topic": protocol.OffsetsTopic, "cause": "replication factor 3 needs as many brokers, and the cluster has 1",
		}, logs.All()[0].ContextMap())
	})
}

func TestInternalTopicsGainReplicasAsBrokersJoin(t *testing.T) {
	withRoles(t, brokersAndAController(1), sixShards, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.commitAll()
		c.commitTransaction("a")
		require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), protocol.ShareStateTopic))

		for brokers := 2; brokers <= 4; brokers++ {
			c.add(int32(brokers+1), "broker")
			c.commitTransaction("b")
			for _, topic := range internalTopics {
				c.await(topic+" has grown", func() bool { return c.hasReplicasInSync(1, topic, min(3, brokers)) })
			}
		}
		for _, topic := range internalTopics {
			require.Contains(t, c.described(kmsg.ConfigResourceTypeTopic, topic, minISRName), "2 from", topic)
			preferred := map[int32]int{}
			for _, p := range c.nodes[1].Image().Topic(topic).Partitions {
				preferred[p.Replicas[0]]++
			}
			require.Equal(t, map[int32]int{1: 2, 3: 2, 4: 2}, preferred, topic)
		}
		require.Len(t, c.state(orders).Replicas, 1, "a user's topic stays as it is")

		c.wipe(1)
		c.start(1)
		c.requireAllCommits()
	})
}

func TestInternalTopicsKeepTheReplicasThatAnAdminChose(t *testing.T) {
	t.Run("by a setting of the brokers alone", func(t *testing.T) {
		withRoles(t, brokersAndAController(1), nil, func(t *testing.T, c *cluster) {
			c.stop(1)
			c.settings = []string{"offsets.topic.replication.factor=1"}
			c.start(1)
			require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), protocol.OffsetsTopic))
			c.add(3, "broker")
			time.Sleep(time.Minute)
			require.Equal(t, []int32{1}, c.state(protocol.OffsetsTopic).Replicas)
		})
	})
	t.Run("by emptying a broker that is to leave", func(t *testing.T) {
		withRoles(t, brokersAndAController(3), nil, func(t *testing.T, c *cluster) {
			require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), protocol.OffsetsTopic))
			synctest.Wait()
			c.moveTo(protocol.OffsetsTopic, 2, 3)
			time.Sleep(time.Minute)
			c.stop(1)
			require.Zero(t, ask[*kmsg.UnregisterBrokerResponse](c, 2, &kmsg.UnregisterBrokerRequest{BrokerID: 1}).ErrorCode)
			time.Sleep(time.Minute)
			require.Equal(t, []int32{2, 3}, c.state(protocol.OffsetsTopic).Replicas)

			c.add(5, "broker")
			c.await("it has grown again", func() bool { return c.hasReplicasInSync(2, protocol.OffsetsTopic, 3) })
		})
	})
}

func TestNoChangeToAnInternalTopicLosesItsState(t *testing.T) {
	withRoles(t, []string{bothRoles}, sixShards, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.createTopic("__consumer.offsets", []int32{1})
		c.commitAll()
		alter := func(call func() (kadm.AlterConfigsResponses, error)) error {
			results, err := call()
			require.NoError(t, err)
			return results[0].Err
		}
		for _, topic := range internalTopics {
			require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), topic))
			grown, err := c.admin.UpdatePartitions(c.context(), 7, topic)
			require.NoError(t, err)
			require.ErrorIs(t, grown.Error(), kerr.InvalidTopicException)
			_, err = c.admin.DeleteTopic(c.context(), topic)
			require.ErrorIs(t, err, kerr.InvalidTopicException)
			byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: c.nodes[1].Image().Topic(topic).ID}}}
			require.Equal(t, kerr.InvalidTopicException.Code, ask[*kmsg.DeleteTopicsResponse](c, 1, byID).Topics[0].ErrorCode)

			for _, change := range []kadm.AlterConfig{
				{Op: kadm.SetConfig, Name: "cleanup.policy", Value: new("delete")},
				{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("delete")},
				{Op: kadm.DeleteConfig, Name: "cleanup.policy"},
			} {
				require.ErrorIs(t, alter(func() (kadm.AlterConfigsResponses, error) {
					return c.admin.AlterTopicConfigs(c.context(), []kadm.AlterConfig{change}, topic)
				}), kerr.InvalidConfig)
			}
			retention := []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}, {Name: "segment.ms", Value: new("1000")}}
			require.ErrorIs(t, alter(func() (kadm.AlterConfigsResponses, error) {
				return c.admin.AlterTopicConfigsState(c.context(), retention, topic)
			}), kerr.InvalidConfig, "replacing all settings would drop the policy")
			require.NoError(t, alter(func() (kadm.AlterConfigsResponses, error) {
				return c.admin.AlterTopicConfigs(c.context(), retention, topic)
			}))
		}
		time.Sleep(11 * time.Minute)
		c.stop(1)
		c.settings = []string{"offsets.topic.num.partitions=7"}
		c.start(1)
		c.requireAllCommits()
	})
}

func TestInternalTopicMadeByHandIsCompacted(t *testing.T) {
	withRoles(t, []string{bothRoles}, nil, func(t *testing.T, c *cluster) {
		_, err := c.admin.CreateTopic(c.context(), 3, 1, map[string]*string{"cleanup.policy": new("delete")}, protocol.OffsetsTopic)
		require.ErrorIs(t, err, kerr.InvalidConfig)
		_, err = c.admin.CreateTopic(c.context(), 3, 1, nil, protocol.OffsetsTopic)
		require.NoError(t, err)
		require.Equal(t, "compact from DYNAMIC_TOPIC_CONFIG", c.described(kmsg.ConfigResourceTypeTopic, protocol.OffsetsTopic, "cleanup.policy"))
		c.createTopic(orders, []int32{1})
		c.commitAll()
		c.requireAllCommits()
	})
}
