package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// joinSoon has a consumer of a topic join a classic group on node 1, after a delay.
func (c *cluster) joinSoon(group, topic string, delay time.Duration) <-chan *kmsg.JoinGroupResponse {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic}}
	answer := make(chan *kmsg.JoinGroupResponse, 1)
	time.AfterFunc(delay, func() {
		answer <- ask[*kmsg.JoinGroupResponse](c, 1, &kmsg.JoinGroupRequest{
			Version: 3, Group: group, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 30_000, ProtocolType: "consumer",
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
		})
	})
	return answer
}

func TestTheFirstRebalanceWaitsOnlyAsLongAsItHelps(t *testing.T) {
	const name = "group.initial.rebalance.delay.ms"
	for _, test := range []struct {
		settings                 []string
		forOthers, forLaterTopic time.Duration
	}{
		{nil, 200 * time.Millisecond, 3 * time.Second},
		{[]string{name + "=100"}, 200 * time.Millisecond, 100 * time.Millisecond},
	} {
		withRoles(t, []string{bothRoles}, test.settings, func(t *testing.T, c *cluster) {
			c.createTopic(orders, []int32{1})
			require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), protocol.OffsetsTopic))
			time.Sleep(time.Second)

			began := time.Now()
			first, second := c.joinSoon("pair", orders, 0), c.joinSoon("pair", orders, 5*time.Millisecond)
			require.Len(t, (<-first).Members, 2)
			require.EqualValues(t, 1, (<-second).Generation)
			require.InDelta(t, test.forOthers, time.Since(began), float64(20*time.Millisecond))

			began = time.Now()
			require.Zero(t, (<-c.joinSoon("early", "later", 0)).ErrorCode)
			require.InDelta(t, test.forLaterTopic, time.Since(began), float64(20*time.Millisecond))
		})
	}
}
