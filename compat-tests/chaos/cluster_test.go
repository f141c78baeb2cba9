package chaos

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

func TestMain(m *testing.M) { Main(m) }

var kills = flag.Int("kills", 1, "how often the failover tests kill a leader")

const (
	orders     = "orders"
	partitions = 6
	// failoverLimit is the longest that writes may pause when a process dies.
	failoverLimit = 3 * time.Second
	// briefly is the wait for an acknowledgement that must not come.
	briefly = 500 * time.Millisecond
)

// startLoaded returns three nodes, each leading two partitions that are being written to.
func startLoaded(t *testing.T) (*Cluster, *Load) {
	c := Start(t, Options{Nodes: 3})
	c.CreateTopic(orders, partitions, 3, "min.insync.replicas", "2")
	return c, c.StartLoad(orders, partitions)
}

// finish checks the records, and that every replica has the same bytes.
func finish(c *Cluster, load *Load) {
	c.t.Helper()
	c.AwaitISR(orders, 3)
	load.AwaitProgress()
	load.Finish()
	requireIdenticalReplicas(c, partitions)
}

func requireIdenticalReplicas(c *Cluster, partitions int) {
	c.t.Helper()
	for partition := range partitions {
		c.Await("identical replicas", func() error {
			var first []byte
			for i, n := range c.Nodes[:3] {
				segments, _ := filepath.Glob(filepath.Join(n.Dir, fmt.Sprint(orders, "-", partition), "*.log"))
				var log []byte
				for _, name := range segments {
					segment, err := os.ReadFile(name)
					if err != nil {
						return err
					}
					log = append(log, segment...)
				}
				if i == 0 {
					first = log
				}
				if len(log) == 0 || !bytes.Equal(log, first) {
					return fmt.Errorf("partition %d: node 1 has %d bytes with CRC %x, node %d has %d with CRC %x",
						partition, len(first), crc32.ChecksumIEEE(first), n.ID, len(log), crc32.ChecksumIEEE(log))
				}
			}
			return nil
		})
	}
}

// produceOnce writes one record through one node, with no retry.
func produceOnce(n *Node, acks int16, wait time.Duration, value string) error {
	seen, err := n.Topic(orders)
	if err != nil {
		return err
	}
	builder := record.NewBuilder(record.NoProducer)
	builder.Add(time.Now().UnixMilli(), nil, []byte(value))
	req := kmsg.NewPtrProduceRequest()
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: orders, TopicID: seen.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}},
	}}
	req.TimeoutMillis = int32(wait.Milliseconds())
	var options []kgo.Opt // the client, not the request, decides the acks
	if acks == 1 {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	}
	resp, err := n.Ask(req, options...)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

func values(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// electPreferred returns each partition to its preferred leader.
func electPreferred(c *Cluster) {
	c.t.Helper()
	_, err := c.Nodes[0].Ask(kmsg.NewPtrElectLeadersRequest())
	require.NoError(c.t, err)
}

func TestKillingALeader(t *testing.T) {
	for _, victim := range []string{"follower of the controller", "controller"} {
		t.Run(victim, func(t *testing.T) {
			c, load := startLoaded(t)
			var pauses []time.Duration
			for range *kills {
				n, _ := c.Controller()
				if victim != "controller" {
					n = c.Except(n)[0]
				}
				requireLeadsSome(c, n)
				load.TakeLongestPause()
				n.Kill()
				load.AwaitProgress()
				pauses = append(pauses, load.TakeLongestPause().Round(time.Millisecond))
				require.Less(t, pauses[len(pauses)-1], failoverLimit)
				n.Start()
				c.AwaitISR(orders, 3)
				electPreferred(c)
				load.AwaitProgress()
			}
			t.Logf("writes paused for %v", pauses)
			finish(c, load)
		})
	}
}

func requireLeadsSome(c *Cluster, n *Node) {
	c.t.Helper()
	for partition := range int32(partitions) {
		if c.Leader(orders, partition) == n {
			return
		}
	}
	c.t.Fatalf("node %d leads no partition", n.ID)
}

func TestKillingALeaderThatIsOnlyABroker(t *testing.T) {
	c := Start(t, Options{Nodes: 1, Brokers: 2})
	c.CreateTopic(orders, partitions, 3, "min.insync.replicas", "2")
	load := c.StartLoad(orders, partitions)
	requireLeadsSome(c, c.Node(3))
	c.Node(3).Kill()
	load.AwaitProgress()
	require.Less(t, load.TakeLongestPause(), failoverLimit)
	c.Node(3).Start()
	finish(c, load)
}

func TestTooFewReplicas(t *testing.T) {
	c := Start(t, Options{Nodes: 3})
	c.CreateTopic(orders, 1, 3, "min.insync.replicas", "3")
	leader := c.Leader(orders, 0)
	c.Await("a first write", func() error { return produceOnce(leader, -1, Patience, "before") })

	follower := c.Except(leader)[0]
	follower.Kill()
	c.AwaitISR(orders, 2)
	require.ErrorIs(t, produceOnce(leader, -1, Patience, "refused"), kerr.NotEnoughReplicas)

	follower.Start()
	c.AwaitISR(orders, 3)
	require.NoError(t, produceOnce(leader, -1, Patience, "after"))
	require.Equal(t, []string{"before", "after"}, values(c.ReadAll(orders)[0]))
}

func TestSoleSurvivorAcknowledgesNothing(t *testing.T) {
	c := Start(t, Options{Nodes: 3})
	c.CreateTopic(orders, 1, 3, "min.insync.replicas", "2")
	leader := c.Leader(orders, 0)
	c.Await("a first write", func() error { return produceOnce(leader, -1, Patience, "before") })

	others := c.Except(leader)
	c.Kill(others...)
	err := produceOnce(leader, -1, briefly, "unacknowledged")
	// Which it is depends on whether the first death was committed before the second.
	require.Contains(t, []error{kerr.RequestTimedOut, kerr.NotEnoughReplicas}, err)

	c.Start(others...)
	c.AwaitISR(orders, 3)
	require.NoError(t, produceOnce(c.Leader(orders, 0), -1, Patience, "after"))
	stored := values(c.ReadAll(orders)[0])
	require.Equal(t, []string{"before", "after"}, []string{stored[0], stored[len(stored)-1]})
	requireIdenticalReplicas(c, 1)
}

func TestIsolatedLeaderAcknowledgesNothingAndTruncates(t *testing.T) {
	t.Parallel() // it mostly waits for timeouts
	c := Start(t, Options{Nodes: 3, Proxies: true})
	c.CreateTopic(orders, 1, 3, "min.insync.replicas", "2")
	old := c.Leader(orders, 0)
	c.Await("a first write", func() error { return produceOnce(old, -1, Patience, "before") })

	c.Isolate(old)
	began := time.Now()
	require.NoError(t, produceOnce(old, 1, Patience, "only on the old leader"))
	require.ErrorIs(t, produceOnce(old, -1, briefly, "unacknowledged"), kerr.RequestTimedOut)
	others := c.Except(old)
	c.AwaitISR(orders, 2, others...)
	t.Logf("the others had a new leader after %v", time.Since(began).Round(time.Millisecond))
	seen, err := others[0].Topic(orders)
	require.NoError(t, err)
	require.NoError(t, produceOnce(c.Node(seen.Partitions[0].Leader), -1, Patience, "after"))
	require.Error(t, produceOnce(old, -1, briefly, "unacknowledged"))

	c.Heal()
	c.AwaitISR(orders, 3)
	requireIdenticalReplicas(c, 1)
	require.Equal(t, []string{"before", "after"}, values(c.ReadAll(orders)[0]))
}

func TestPausedControllerIsReplaced(t *testing.T) {
	t.Parallel() // it mostly waits for timeouts
	c, load := startLoaded(t)
	n, _ := c.Controller()
	n.Pause()
	c.AwaitISR(orders, 2, c.Except(n)...)
	n.Resume()
	finish(c, load)
}

func TestWipingEachNodeInTurn(t *testing.T) {
	c, load := startLoaded(t)
	for _, n := range c.Nodes {
		n.Kill()
		n.Wipe()
		began := time.Now()
		n.Start()
		require.Less(t, time.Since(began), failoverLimit, "it waited out its old registration")
		c.AwaitISR(orders, 3)
		load.AwaitProgress()
	}
	finish(c, load)
}

func TestRollingRestart(t *testing.T) {
	c, load := startLoaded(t)
	for _, n := range c.Nodes {
		n.Stop()
		load.AwaitProgress()
		n.Start()
		c.AwaitISR(orders, 3)
	}
	pause := load.TakeLongestPause()
	t.Logf("writes paused for at most %v", pause.Round(time.Millisecond))
	require.Less(t, pause, failoverLimit)
	finish(c, load)
}

func TestKillingAllAtOnce(t *testing.T) {
	c, load := startLoaded(t)
	for range 1 + *kills {
		c.Kill(c.Nodes...)
		c.Start(c.Nodes...)
		load.AwaitProgress()
	}
	t.Logf("writes paused for at most %v", load.TakeLongestPause().Round(time.Millisecond))
	finish(c, load)
}

func TestStoppingAllAtOnce(t *testing.T) {
	c, load := startLoaded(t)
	began := time.Now()
	for _, n := range c.Nodes {
		n.Terminate()
	}
	for _, n := range c.Nodes {
		require.Zero(t, n.AwaitExit())
	}
	require.Less(t, time.Since(began), 10*time.Second, "the last node waited for a quorum that was gone")
	c.Start(c.Nodes...)
	finish(c, load)
}
