package node

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/protocol/clock"
)

const month = 30 * 24 * time.Hour

// withClock runs a test on one node whose clock it sets, and which it can restart.
func withClock(t *testing.T, test func(c *cluster, set func(time.Duration), restart func())) {
	slowTimers := []string{
		"controller.quorum.fetch.timeout.ms=60000", "broker.heartbeat.interval.ms=60000", "broker.session.timeout.ms=600000",
	}
	withRoles(t, []string{bothRoles}, slowTimers, func(t *testing.T, c *cluster) {
		var skew atomic.Int64
		restart := func() {
			c.stop(1)
			options := c.options(1)
			options.ClockSkew = func() time.Duration { return time.Duration(skew.Load()) }
			node, err := Start(t.Context(), options)
			require.NoError(t, err)
			c.nodes[1] = node
		}
		restart()
		c.createTopic(orders, []int32{1})
		test(c, func(ahead time.Duration) { skew.Store(int64(ahead)) }, restart)
	})
}

func (c *cluster) produceAndCommit() {
	c.produce(orders, "kept")
	require.NoError(c.t, c.admin.CommitAllOffsets(c.context(), "readers", kadm.Offsets{orders: {0: {Topic: orders, At: 1}}}))
}

// requireKept checks the record and the offset that produceAndCommit left.
func (c *cluster) requireKept(want bool) {
	c.t.Helper()
	starts, err := c.admin.ListStartOffsets(c.context(), orders)
	require.NoError(c.t, err)
	require.NoError(c.t, starts.Error())
	require.Equal(c.t, want, starts[orders][0].Offset == 0, "the record is kept")
	committed, err := c.admin.FetchOffsets(c.context(), "readers")
	require.NoError(c.t, err)
	require.Equal(c.t, want, committed[orders][0].At == 1, "the offset is kept")
}

func TestClockThatIsFarAheadExpiresNothingUntilItHasLasted(t *testing.T) {
	withClock(t, func(c *cluster, set func(time.Duration), restart func()) {
		c.produceAndCommit()
		set(month)
		time.Sleep(clock.Probation * 2 / 5)
		c.requireKept(true)
		restart()
		time.Sleep(clock.Probation * 2 / 5)
		c.requireKept(true)
		time.Sleep(clock.Probation)
		c.requireKept(false)
	})
}

func TestWritesUnderAClockThatIsFarBehindAreTakenAndKept(t *testing.T) {
	withClock(t, func(c *cluster, set func(time.Duration), restart func()) {
		set(-month)
		restart()
		c.produceAndCommit()
		set(0)
		time.Sleep(2 * clock.Probation)
		c.requireKept(true)
	})
}
