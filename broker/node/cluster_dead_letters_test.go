package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (c *cluster) setDeadLetterTopic(name string) {
	c.t.Helper()
	require.NoError(c.t, c.nodes[2].Admin().AlterConfigs(c.context(), admin.ConfigChange{
		Resource: metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "workers"},
		Values: map[string]*string{
			"errors.deadletterqueue.topic.name": &name, "errors.deadletterqueue.copy.record.enable": new("true"),
		},
	}))
}

func (c *cluster) reject(count int) *kgo.Client {
	c.t.Helper()
	worker := c.client(kgo.ShareGroup("workers"), kgo.ConsumeTopics(orders))
	for _, r := range c.poll(worker, count) {
		r.Ack(kgo.AckReject)
	}
	require.NoError(c.t, worker.FlushAcks(c.context()))
	return worker
}

func (c *cluster) waitingDeadLetters(id int32) (total int64) {
	c.nodes[id].backend.Shares.WaitingDeadLetters(func(_ string, _ protocol.PartitionID, records int64) { total += records })
	return total
}

func TestDeadLettersOutlastTheirTopicsOutageAndAFailover(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.createTopic("dlq.orders", []int32{3}, "errors.deadletterqueue.group.enable=true")
		c.shareFromStart()
		c.setDeadLetterTopic("dlq.orders")
		c.produce(orders, "a", "b", "c")
		c.stop(3)
		c.reject(3)
		time.Sleep(2 * time.Minute) // longer than Kafka tries
		require.EqualValues(t, 3, c.waitingDeadLetters(1))

		c.kill(1)
		c.start(3)
		require.Equal(t, []string{"a", "b", "c"}, valuesOf(c.poll(c.client(kgo.ConsumeTopics("dlq.orders")), 3)))
		c.await("no record waits", func() bool { return c.waitingDeadLetters(2) == 0 })
	})
}

func TestDeadLettersGoOnlyWhereTheBrokerAllows(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.createTopic("unprefixed", ledBy(1), "errors.deadletterqueue.group.enable=true")
		c.createTopic("dlq.closed", ledBy(1))
		c.createTopic("dlq.open", ledBy(1), "errors.deadletterqueue.group.enable=true")
		c.shareFromStart()
		c.setDeadLetterTopic("dlq.missing")
		c.produce(orders, "a")
		c.reject(1).Close()
		for _, name := range []string{"dlq.missing", "unprefixed", "dlq.closed"} {
			c.setDeadLetterTopic(name)
			time.Sleep(15 * time.Second)
			require.EqualValues(t, 1, c.waitingDeadLetters(1), name)
		}
		c.setDeadLetterTopic("dlq.open")
		require.Equal(t, []string{"a"}, valuesOf(c.poll(c.client(kgo.ConsumeTopics("dlq.open")), 1)))
	})
}

func TestADeadLetterTopicIsRefusedWhileANodeOfTheFirstReleaseRemains(t *testing.T) {
	settings, _, err := config.Load(nil)
	require.NoError(t, err)
	var cache metadataCache
	cache.init(settings)
	group := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "workers"}
	err = policy{&cache}.ValidateConfigs(group, map[string]string{config.GroupDeadLetterTopic.Name(): "dlq.orders"})
	require.ErrorContains(t, err, "once every node has been upgraded")
}
