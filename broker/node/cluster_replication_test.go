package node

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/config"
)

// longPoll makes anything that waits out a follower's poll stand out.
const longPoll = "replica.fetch.wait.max.ms=10000"

func TestNewPartitionDoesNotWaitOutAPoll(t *testing.T) {
	withCluster(t, []string{longPoll}, func(t *testing.T, c *cluster) {
		for i := range 5 {
			began, topic := time.Now(), fmt.Sprint(orders, i)
			c.createTopic(topic, ledBy(1), "min.insync.replicas=3")
			require.NoError(t, c.produceOnce(1, topic, -1, "a", nil))
			assert.Less(t, time.Since(began), 100*time.Millisecond)
			time.Sleep(time.Second)
		}
	})
}

func TestFollowersLearnTheHighWatermarkPromptly(t *testing.T) {
	withCluster(t, []string{longPoll}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		assert.Less(t, c.await("both followers know", func() bool {
			return c.stored(2).HighWatermark == 1 && c.stored(3).HighWatermark == 1
		}), 20*time.Millisecond)
	})
}

func TestReturningFollowerDoesNotWaitOutAPoll(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, []string{longPoll}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2})
		c.network.Cut(hostOf(2), hostOf(3)) // it is fenced, but goes on fetching
		c.awaitISR(1)
		time.Sleep(time.Second)
		c.network.HealAll()
		c.await("it is unfenced", func() bool { return c.nodes[1].Image().Broker(2).IsActive() })
		assert.Less(t, c.awaitISR(1, 2), 100*time.Millisecond)
	})
}

func TestFollowersWithoutASessionReplicate(t *testing.T) {
	withCluster(t, []string{"max.incremental.fetch.session.cache.slots=0"}, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.startLoad().finish()
	})
}

func TestFollowersSurviveDroppedConnections(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		load := c.startLoad()
		for i := range int32(9) {
			c.network.DropConns(hostOf(i%3 + 1))
			load.runFor(5)
		}
		load.finish()
	})
}

func TestIdlePartitionsStayInSync(t *testing.T) {
	withCluster(t, []string{"replica.lag.time.max.ms=2000"}, func(t *testing.T, c *cluster) {
		_, err := c.admin.CreateTopic(c.context(), 300, 3, nil, orders)
		require.NoError(t, err)
		c.produce(orders, "a")
		time.Sleep(20 * time.Second)
		c.produce(orders, "b")
		for _, partition := range c.nodes[1].Image().Topic(orders).Partitions {
			require.Zero(t, partition.PartitionEpoch)
		}
	})
}

func (c *cluster) deleteRecords(offset int64) int64 {
	c.t.Helper()
	deleted, err := c.admin.DeleteRecords(c.context(), kadm.Offsets{orders: {0: {Topic: orders, At: offset}}})
	require.NoError(c.t, err)
	require.NoError(c.t, deleted.Error())
	return deleted[orders][0].LowWatermark
}

func TestLogStartReplicates(t *testing.T) {
	withCluster(t, []string{longPoll}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.produce(orders, "a")
		c.stop(3)
		c.produce(orders, "b", "c", "d")

		began := time.Now()
		assert.EqualValues(t, 3, c.deleteRecords(3))
		assert.Less(t, time.Since(began), time.Second)
		assert.EqualValues(t, 3, c.stored(2).Start)

		c.start(3) // its log ends below the leader's start
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"=d"}, c.entries(c.stored(3)))
	})
}

// fetchSources records which brokers a consumer's records came from.
type fetchSources struct {
	mu      sync.Mutex
	brokers []int32
}

func (s *fetchSources) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.brokers = slices.Compact(append(s.brokers, broker.NodeID))
}

func (s *fetchSources) list() []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.brokers)
}

func TestConsumerReadsFromTheFollowerInItsRack(t *testing.T) {
	withCluster(t, []string{longPoll, "replica.selector.class=" + config.RackAwareReplicaSelector}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a")
		var sources fetchSources
		consumer := c.client(kgo.ConsumeTopics(orders), kgo.Rack("rack3"), kgo.WithHooks(&sources),
			kgo.RecheckPreferredReplicaInterval(5*time.Second)) // it leaves a stopped follower no sooner
		require.Equal(t, []string{"a"}, valuesOf(c.poll(consumer, 1)))

		began := time.Now()
		c.produce(orders, "b")
		require.Equal(t, []string{"b"}, valuesOf(c.poll(consumer, 1)))
		assert.Less(t, time.Since(began), 100*time.Millisecond)
		assert.Equal(t, []int32{3}, sources.list())

		c.stop(3)
		c.produce(orders, "c")
		require.Equal(t, []string{"c"}, valuesOf(c.poll(consumer, 1)))
		assert.Equal(t, []int32{3, 1}, sources.list())
	})
}

func TestTopicDeletedWhileAReplicaIsDown(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.produce(orders, "old", "older")
		c.createTopic("gone", ledBy(1))
		c.produce("gone", "old")
		c.stop(3)
		deleted, err := c.admin.DeleteTopics(c.context(), orders, "gone")
		require.NoError(t, err)
		require.NoError(t, deleted.Error())
		c.createTopic(orders, ledBy(1))
		c.produce(orders, "new")

		c.start(3)
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"=new"}, c.entries(c.stored(3)))
		assert.Len(t, c.nodes[3].store.Stored(), 1)
	})
}

func TestLeaderWithALostDirectoryIsNotTrusted(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a")
		for _, id := range c.running() {
			require.NoError(t, c.nodes[id].Close())
			delete(c.nodes, id)
		}
		require.NoError(t, c.disks[1].RemoveAll("data/"+orders+"-0"))

		c.start(1, 2, 3)
		assert.NotEqualValues(t, 1, c.state(orders).Leader)
		c.produce(orders, "b")
		assert.Equal(t, []string{"a", "b"}, valuesOf(c.consume(2)))
		c.awaitIdenticalReplicas()
	})
}
