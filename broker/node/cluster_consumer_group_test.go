package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func TestConsumerGroupMovesWithItsOffsetsPartition(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a", "b", "c", "d")
		join := func() *kgo.Client {
			return c.client(kgo.ConsumeTopics(orders), kgo.ConsumerGroup("readers"), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
		}
		describe := func() kmsg.ConsumerGroupDescribeResponseGroup {
			request := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"readers"}}
			return ask[*kmsg.ConsumerGroupDescribeResponse](c, c.state(protocol.OffsetsTopic).Leader, request).Groups[0]
		}
		owner := join()
		read := c.poll(owner, 2)
		require.NoError(t, owner.CommitRecords(c.context(), read...))
		before := describe()
		require.Len(t, before.Members, 1)

		c.kill(c.state(protocol.OffsetsTopic).Leader)
		// A commit that cannot connect makes franz-go look for the new coordinator. A
		// heartbeat of this protocol does not.
		c.await("the member commits again", func() bool { return owner.CommitRecords(c.context(), read...) == nil })
		time.Sleep(time.Minute) // longer than a session
		require.NoError(t, owner.CommitRecords(c.context(), c.poll(owner, 1)...))
		assert.Equal(t, before, describe(), "the move changes no member, epoch or assignment")

		standby := join()
		owner.Close()
		assert.Equal(t, []string{"d"}, valuesOf(c.poll(standby, 1)))
	})
}
