package node

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// hungDir is the log directory of node 1 that hangs. Its other one, a, has the metadata too.
	hungDir = "b"
	// promptly is well below the time after which a hung replica leaves the ISR.
	promptly = 100 * time.Millisecond
)

func hangDir(op vfs.Op, healed <-chan struct{}) error {
	isInside := op.Name == hungDir || strings.HasPrefix(op.Name, hungDir+"/")
	if isInside && (op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir) {
		<-healed
	}
	return nil
}

// withTwoDirs runs a test in which node 1 has orders and doomed in hungDir, and healthy beside it.
func withTwoDirs(t *testing.T, leader int32, test func(*testing.T, *cluster, *diskTrouble)) {
	withCluster(t, twoDirs, func(t *testing.T, c *cluster) {
		trouble := new(diskTrouble)
		c.stop(1)
		c.restartOn(trouble, 1)
		for _, topic := range []string{"healthy", orders, "spacer", "doomed"} {
			c.createTopic(topic, ledBy(leader))
			c.produce(topic, "before")
		}
		require.Equal(t, []string{"doomed-0", "orders-0"}, c.list(1, hungDir, "-0"))
		test(t, c, trouble)
	})
}

// requireNode1Learns makes a change to the metadata, and waits until node 1 serves it.
func (c *cluster) requireNode1Learns(what string, within time.Duration, change func()) {
	c.t.Helper()
	began := time.Now()
	change()
	index := max(c.nodes[2].Image().Index(), c.nodes[3].Image().Index())
	c.await("node 1 knows of "+what, func() bool { return c.nodes[1].Image().Index() >= index })
	require.Less(c.t, time.Since(began), within, what)
}

// requireReplicatedByNode1 writes with acks=all while node 1 is in the ISR.
func (c *cluster) requireReplicatedByNode1(topic string) {
	c.t.Helper()
	began := time.Now()
	require.NoError(c.t, c.produceOnce(c.state(topic).Leader, topic, -1, "", []byte("meanwhile")))
	require.Less(c.t, time.Since(began), promptly, topic)
	require.Contains(c.t, c.state(topic).ISR, int32(1), topic)
}

// requireNode1WorksOn deletes and creates topics, also on the hung disk, and writes to the other.
func (c *cluster) requireNode1WorksOn() {
	c.t.Helper()
	c.requireReplicatedByNode1("healthy")
	c.requireNode1Learns("a deletion from the hung disk", 500*time.Millisecond, func() {
		_, err := c.admin.DeleteTopic(c.context(), "doomed")
		require.NoError(c.t, err)
	})
	c.requireNode1Learns("its namesake", promptly, func() { c.createTopic("doomed", ledBy(1)) })
	c.requireNode1Learns("a deletion from the other disk", promptly, func() {
		_, err := c.admin.DeleteTopic(c.context(), "spacer")
		require.NoError(c.t, err)
	})
	require.NotContains(c.t, c.list(1, "a", "spacer"), "spacer-0")
	c.requireNode1Learns("a new topic", promptly, func() { c.createTopic("new", ledBy(1)) })
	c.requireReplicatedByNode1("new")
	c.requireReplicatedByNode1("healthy")
}

func (c *cluster) moveLeadership(to int32) {
	c.t.Helper()
	c.requireNode1Learns("a new leader", promptly, func() {
		require.NoError(c.t, c.reassign(ledBy(to)...))
		_, err := c.admin.ElectLeaders(c.context(), kadm.ElectPreferredReplica, kadm.TopicsSet{orders: {0: {}}})
		require.NoError(c.t, err)
		c.awaitLeader(to)
	})
}

// requireRecovery heals the disk, and checks that what waited for it has come right.
func (c *cluster) requireRecovery(trouble *diskTrouble) {
	c.t.Helper()
	trouble.heal()
	c.awaitIdenticalReplicas()
	c.produce("doomed", "again")
	c.requireValues("doomed", "again")
	c.await("node 1 is in sync with the namesake", func() bool { return len(c.state("doomed").ISR) == 3 })
}

func TestHungDiskHoldsUpNeitherMetadataNorOtherDisks(t *testing.T) {
	for role, leader := range map[string]int32{"leader": 1, "follower": 2} {
		t.Run(role, func(t *testing.T) {
			withTwoDirs(t, leader, func(t *testing.T, c *cluster, trouble *diskTrouble) {
				trouble.begin(hangDir)
				client := c.client()
				for _, topic := range []string{orders, "doomed"} {
					client.Produce(t.Context(), &kgo.Record{Topic: topic, Value: []byte("stuck")}, nil)
				}
				c.await("node 1 has a record that it cannot sync", func() bool { return c.stored(1).End == 2 })
				time.Sleep(promptly)
				require.EqualValues(t, 1, c.stored(leader).HighWatermark)
				client.Close()

				c.requireNode1WorksOn()
				c.moveLeadership(3 - leader)
				c.moveLeadership(leader)
				c.awaitISR(2, 3)
				c.requireReplicatedByNode1("healthy")
				c.requireRecovery(trouble)
			})
		})
	}
}

func TestHungTruncationHoldsUpNeitherMetadataNorOtherDisks(t *testing.T) {
	withTwoDirs(t, 1, func(t *testing.T, c *cluster, trouble *diskTrouble) {
		c.isolate(1)
		time.Sleep(time.Second) // until the followers' fetches in flight are over
		require.NoError(t, c.produceOnce(1, orders, 1, "", []byte("never copied")))
		c.awaitLeader(2)
		require.NoError(t, c.produceOnce(2, orders, -1, "", []byte("after")))
		trouble.begin(hangDir)
		c.network.HealAll()
		c.await("node 1 is in sync on its other disk", func() bool { return len(c.state("healthy").ISR) == 3 })

		c.requireNode1WorksOn()
		c.moveLeadership(3)
		require.NotContains(t, c.state(orders).ISR, int32(1))
		c.requireRecovery(trouble)
		c.requireValues(orders, "before", "after")
	})
}
