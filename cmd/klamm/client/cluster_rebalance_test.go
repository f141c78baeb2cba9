package client

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools"
)

func (s shell) loads() (replicas, leaders []int) {
	c, _ := s.summary()
	for _, b := range c.Brokers {
		replicas, leaders = append(replicas, b.Replicas), append(leaders, b.Leaders)
	}
	return replicas, leaders
}

func (s shell) requireNoThrottle(topic string) {
	s.Helper()
	require.NotContains(s, s.ok("topic", "describe", topic)+s.ok("broker", "settings", "1"), "throttled")
}

// With -bootstrap, the cluster must have three brokers and no topics.
func TestRebalanceDrainAndReplicas(t *testing.T) {
	s := shell{T: t, address: *bootstrap}
	if s.address == "" {
		s, _ = newShell(t, brokertest.Brokers(3))
	}
	s.ok("topic", "create", "orders", "-p", "6", "-r", "1")
	s.fill("orders", 0, 60, 60)
	require.Regexp(t, `3 +- +2 -> 0 +2 -> 0\n\nThis copies 2 replicas`, s.ok("cluster", "rebalance", "--drain", "3", "--dry-run"))
	s.fails(exitFailure, "nothing was changed", "cluster", "rebalance", "--drain", "3")
	s.fails(exitNotFound, "no node 9", "cluster", "rebalance", "--drain", "9")
	s.ok("cluster", "rebalance", "--drain", "3", "--yes")
	replicas, _ := s.loads()
	require.Equal(t, []int{3, 3, 0}, replicas)

	require.Equal(t, 2, decode[tools.Rebalance](s, "cluster", "rebalance", "--yes").Copies)
	s.ok("topic", "alter", "orders", "--replicas", "2", "-c", "min.insync.replicas=2", "--yes")
	replicas, leaders := s.loads()
	require.Equal(t, []int{4, 4, 4}, replicas)
	require.Equal(t, []int{2, 2, 2}, leaders)
	require.Contains(t, s.ok("cluster", "rebalance"), "The cluster is even")
	s.requireNoThrottle("orders")
	s.stored("orders", 60)
	s.fails(exitFailure, "needs 2 brokers", "cluster", "rebalance", "--drain", "2,3")
}

func TestAThrottledMoveIsInterruptedCancelledAndResumed(t *testing.T) {
	s, _ := newShell(t, brokertest.Brokers(2), brokertest.Setting("replica.fetch.max.bytes", "1024"))
	s.ok("topic", "create", "orders", "-p", "1", "-r", "1")
	for range 20 { // Each batch takes a fetch of its own, and the next then waits for seconds.
		s.pipe(strings.Repeat("x", 20_000)).ok("produce", "orders")
	}
	beginAndInterrupt := func() {
		ctx, interrupt := context.WithCancel(t.Context())
		ended := make(chan outcome)
		go func() {
			ended <- s.stream(ctx, io.Discard, "topic", "alter", "orders", "-r", "2", "--throttle", "1KiB", "--yes")
		}()
		s.eventually(func(t *assert.CollectT) { assert.Contains(t, s.run("cluster", "moves").out, "orders") })
		interrupt()
		require.Equal(t, exitInterrupted, (<-ended).status)
	}
	beginAndInterrupt()
	require.Regexp(t, `leader.replication.throttled.rate +1KiB`, s.ok("broker", "settings", "1"))
	s.fails(exitFailure, "being moved already", "cluster", "rebalance", "--dry-run")
	s.ok("cluster", "rebalance", "--cancel", "--yes")
	s.eventually(func(t *assert.CollectT) { assert.Len(t, s.describe("orders").Partitions[0].Replicas, 1) })
	s.requireNoThrottle("orders")

	beginAndInterrupt()
	s.ok("cluster", "rebalance", "--throttle", "none", "--yes")
	require.Len(t, s.describe("orders").Partitions[0].ISR, 2)
	s.requireNoThrottle("orders")
}

func TestABrokerThatIsDownIsNotTakenForGone(t *testing.T) {
	s, cluster := newShell(t, brokertest.Brokers(3))
	s.ok("topic", "create", "orders", "-p", "3", "-r", "2")
	s.fill("orders", 0, 30, 30)
	cluster.Stop(t, 3)
	s.eventually(func(t *assert.CollectT) {
		assert.Contains(t, s.run("cluster", "rebalance", "--dry-run").err, "broker 3 holds replicas, and is down")
	})
	s.fails(exitUnreachable, "gave up", "cluster", "wait", "--for=0")
	retired := decode[retirement](s, "cluster", "retire", "3", "--yes")
	require.Len(t, retired.Moves, 2)
	require.Empty(t, retired.LeftToDo)
	require.Contains(t, s.run("cluster", "retire", "3").err, "has no node 3")
	s.ok("cluster", "wait")
	s.stored("orders", 30)
}
