package brokertest

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/klamm-io/klamm/protocol"
)

// The methods here do not use the test's context, which ends before its cleanups run.

// Stop shuts brokers down cleanly, one after the other: each hands its leaderships
// over and syncs its logs. With no ids it stops all.
func (c *Cluster) Stop(t testing.TB, ids ...int) {
	t.Helper()
	must(t, "stop", c.cluster.Stop(context.Background(), narrowAll(t, ids)...))
}

// Crash stops brokers as kill -9 would: connections close, nothing is handed over or
// flushed, and the next start has to recover the logs. With no ids it crashes all.
func (c *Cluster) Crash(t testing.TB, ids ...int) {
	t.Helper()
	must(t, "crash", c.cluster.Crash(context.Background(), narrowAll(t, ids)...))
}

// Restart starts stopped or crashed brokers on their ports with their data, and
// returns once they serve clients. With no ids it starts all that are down.
//
// A cluster needs most of its brokers, counting only the first five. If more are
// down, start enough of them in one call.
func (c *Cluster) Restart(t testing.TB, ids ...int) {
	t.Helper()
	must(t, "restart", c.cluster.Restart(context.Background(), narrowAll(t, ids)...))
}

// Isolate cuts brokers off from every other broker, but not from clients. With no
// ids it isolates all. The others replace a leader when its session times out,
// which the setting broker.session.timeout.ms can hasten.
func (c *Cluster) Isolate(t testing.TB, ids ...int) {
	t.Helper()
	must(t, "isolate", c.cluster.Isolate(context.Background(), narrowAll(t, ids)...))
}

// Heal undoes Isolate, and returns once the brokers have rejoined the cluster. With
// no ids it heals all.
func (c *Cluster) Heal(t testing.TB, ids ...int) {
	t.Helper()
	must(t, "heal", c.cluster.Heal(context.Background(), narrowAll(t, ids)...))
}

// Leader returns the id of the broker that leads a partition. If that broker is
// down or isolated, it waits up to a minute for the next.
func (c *Cluster) Leader(t testing.TB, topic string, partition int) int {
	t.Helper()
	tp := protocol.TopicPartition{Topic: topic, Partition: narrow(t, partition)}
	id, err := c.cluster.Leader(context.Background(), tp)
	must(t, "find a leader", err)
	return int(id)
}

// MoveLeader returns once the broker with that id leads a partition. If it had no
// replica, it takes over the leader's.
func (c *Cluster) MoveLeader(t testing.TB, topic string, partition, id int) {
	t.Helper()
	tp := protocol.TopicPartition{Topic: topic, Partition: narrow(t, partition)}
	_, err := c.cluster.MoveLeader(context.Background(), tp, new(narrow(t, id)))
	must(t, "move a leader", err)
}

// Rebalance begins a rebalance, which the group's members learn of at their next
// heartbeat. Those of a classic group join again. Those of a consumer or share
// group lose all their partitions, and are then given some anew.
func (c *Cluster) Rebalance(t testing.TB, group string) {
	t.Helper()
	must(t, "rebalance", c.cluster.Rebalance(context.Background(), group))
}

// Reset readies the cluster for another test. It removes every fault, ends Pretend,
// heals and restarts every broker, deletes all topics, groups and transactions, and
// creates the topics given to Start. ACLs, quotas, users and broker settings stay.
func (c *Cluster) Reset(t testing.TB) {
	t.Helper()
	must(t, "reset", c.cluster.Reset(context.Background()))
}

func narrow(t testing.TB, number int) int32 {
	t.Helper()
	if number < math.MinInt32 || number > math.MaxInt32 {
		must(t, "check a number", fmt.Errorf("no broker or partition has the number %d", number))
	}
	return int32(number)
}

func narrowAll(t testing.TB, numbers []int) (narrowed []int32) {
	t.Helper()
	for _, number := range numbers {
		narrowed = append(narrowed, narrow(t, number))
	}
	return narrowed
}
