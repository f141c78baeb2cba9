package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
)

func TestConsumerGroupMovesWithItsOffsetsPartition(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce(orders, "a", "b", "c", "d")
		join := func() *kgo.Client {
			return c.client(kgo.ConsumeTopics(orders), kgo.ConsumerGroup("readers"), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
		}
		describe := func() kadm.DescribedConsumerGroup {
			described, err := c.admin.DescribeConsumerGroups(c.context(), "readers")
			require.NoError(t, err)
			require.NoError(t, described.Error())
			return described["readers"]
		}
		owner := join()
		require.NoError(t, owner.CommitRecords(c.context(), c.poll(owner, 2)...))
		standby := join()
		time.Sleep(20 * time.Second)
		before := describe()
		require.Len(t, before.Members, 2)

		c.kill(c.state(protocol.OffsetsTopic).Leader)
		time.Sleep(time.Minute) // longer than a session
		require.NoError(t, owner.CommitRecords(c.context(), c.poll(owner, 1)...))
		after := describe()
		assert.NotEqual(t, before.Coordinator, after.Coordinator)
		after.Coordinator = before.Coordinator
		assert.Equal(t, before, after, "the move changes no member, epoch or assignment")

		owner.Close()
		assert.Equal(t, []string{"d"}, valuesOf(c.poll(standby, 1)))
	})
}
