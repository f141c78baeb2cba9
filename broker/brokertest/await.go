package brokertest

import (
	"context"
	"testing"

	"github.com/klamm-io/klamm/broker/launch"
)

// AwaitRecords returns once a topic has at least count records that a read_committed
// consumer would get. Like the other waits, it fails the test after 30 seconds, and
// says what is missing. The topic or group need not exist yet.
func (c *Cluster) AwaitRecords(t testing.TB, topic string, count int) {
	t.Helper()
	must(t, "await records", c.cluster.AwaitRecords(context.Background(), launch.AwaitTimeout, topic, int64(count)))
}

// AwaitStable returns once a group has finished rebalancing with exactly that many
// members. Zero means any number of them.
func (c *Cluster) AwaitStable(t testing.TB, group string, members int) {
	t.Helper()
	must(t, "await a group", c.cluster.AwaitStable(context.Background(), launch.AwaitTimeout, group, members))
}

// AwaitCaughtUp returns once a group has committed its way past every record of the
// topics that it reads, and none of those has an open transaction.
func (c *Cluster) AwaitCaughtUp(t testing.TB, group string) {
	t.Helper()
	must(t, "await a group", c.cluster.AwaitCaughtUp(context.Background(), launch.AwaitTimeout, group))
}
