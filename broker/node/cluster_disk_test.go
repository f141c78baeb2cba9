package node

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// diskTrouble makes calls to one node's disk fail or hang, until it is healed.
type diskTrouble struct {
	mu    sync.Mutex
	fault func(op vfs.Op, healed <-chan struct{}) error
	over  chan struct{}
}

func fullDisk(op vfs.Op, _ <-chan struct{}) error {
	if op.Kind == vfs.OpWrite || op.Kind == vfs.OpMkdir {
		return syscall.ENOSPC
	}
	return nil
}

//nolint:unparam // It has the signature of every fault.
func hungDisk(op vfs.Op, healed <-chan struct{}) error {
	if op.Kind == vfs.OpSync {
		<-healed
	}
	return nil
}

func (d *diskTrouble) begin(fault func(vfs.Op, <-chan struct{}) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault, d.over = fault, make(chan struct{})
}

func (d *diskTrouble) heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fault != nil {
		d.fault = nil
		close(d.over)
	}
}

func (d *diskTrouble) check(op vfs.Op) error {
	d.mu.Lock()
	fault, over := d.fault, d.over
	d.mu.Unlock()
	if fault == nil {
		return nil
	}
	return fault(op, over)
}

// restartOn starts a stopped node on a disk that may be given trouble.
func (c *cluster) restartOn(trouble *diskTrouble, id int32) {
	options := c.options(id)
	options.FS = vfs.WithFaults(options.FS, trouble.check)
	node, err := Start(c.t.Context(), options)
	require.NoError(c.t, err)
	c.nodes[id] = node
	c.t.Cleanup(trouble.heal)
}

// troubledDisks restarts every node on such a disk.
func (c *cluster) troubledDisks() map[int32]*diskTrouble {
	troubles := map[int32]*diskTrouble{}
	for _, id := range c.running() {
		troubles[id] = new(diskTrouble)
		c.stop(id)
		c.restartOn(troubles[id], id)
	}
	return troubles
}

// refusalAt returns why a node's log directory takes no writes, as a client learns it.
func (c *cluster) refusalAt(id int32) (reason string) {
	dir := ask[*kmsg.DescribeLogDirsResponse](c, id, &kmsg.DescribeLogDirsRequest{Version: 4}).Dirs[0]
	dir.UnknownTags.Each(func(tag uint32, text []byte) {
		if tag == protocol.TagDirRefusesWrites {
			reason = string(text)
		}
	})
	return reason
}

// useEverything writes to each partition of a topic and commits in a dozen groups, all at once.
func (c *cluster) useEverything(client *kgo.Client, topic string, partitions int32) time.Duration {
	began, ctx := time.Now(), c.context()
	// franz-go holds a mutex while it waits for an id, and a second waiter would stop the fake clock.
	require.Eventually(c.t, func() bool {
		_, _, err := client.ProducerID(ctx)
		return err == nil
	}, clusterPatience, time.Millisecond)
	var work sync.WaitGroup
	for partition := range partitions {
		work.Go(func() {
			assert.NoError(c.t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition}).FirstErr())
		})
	}
	for group := range 12 {
		work.Go(func() {
			offsets := kadm.Offsets{}
			offsets.AddOffset(topic, 0, 1, -1)
			assert.NoError(c.t, kadm.NewClient(client).CommitAllOffsets(ctx, fmt.Sprint("group", group), offsets))
		})
	}
	work.Wait()
	return time.Since(began)
}

// countInSync returns in how many ISRs a broker is, and the sum of all partition epochs.
func (c *cluster) countInSync(id, via int32) (count int, changes int32) {
	for topic := range c.nodes[via].Image().Topics() {
		for _, p := range topic.Partitions {
			if changes += p.PartitionEpoch; slices.Contains(p.ISR, id) {
				count++
			}
		}
	}
	return count, changes
}

func TestClusterWorksOnBesideADiskThatTakesNoWrites(t *testing.T) {
	for name, fault := range map[string]func(vfs.Op, <-chan struct{}) error{"full": fullDisk, "hung": hungDisk} {
		for _, role := range []string{"active controller", "voter"} {
			t.Run(name+" on the "+role, func(t *testing.T) {
				withCluster(t, []string{"offsets.topic.num.partitions=6"}, func(t *testing.T, c *cluster) {
					troubles, client := c.troubledDisks(), c.client(kgo.RequestRetries(1000))
					_, err := c.admin.CreateTopic(c.context(), 6, 3, nil, "wide")
					require.NoError(t, err)
					synctest.Wait()
					c.useEverything(client, "wide", 6)
					victim := c.quorum(1).LeaderID
					if role == "voter" {
						victim = victim%3 + 1
					}
					other := victim%3 + 1
					c.createTopic(orders, ledBy(victim))
					load := c.startLoad()

					troubles[victim].begin(fault)
					took := c.useEverything(client, "wide", 6)
					t.Log("everything worked again after", took)
					assert.Less(t, took, 10*time.Second)
					assert.Contains(t, c.refusalAt(victim), "takes no writes")

					time.Sleep(5 * time.Second)
					count, changes := c.countInSync(victim, other)
					assert.Zero(t, count)
					time.Sleep(25 * time.Second) // beyond any session
					_, later := c.countInSync(victim, victim)
					assert.Equal(t, changes, later, "it has the metadata, and nothing flaps")

					troubles[victim].heal()
					assert.Less(t, c.await("it is back in every ISR", func() bool {
						count, _ := c.countInSync(victim, other)
						return count == 13
					}), 10*time.Second)
					assert.Empty(t, c.refusalAt(victim))
					load.finish()
					assert.Less(t, load.longestAck, 10*time.Second)
				})
			})
		}
	}
}

func TestSoleReplicaOnAFullDiskServesReadsAndResumesWrites(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		trouble := c.troubledDisks()[1]
		c.createTopic(orders, []int32{1})
		c.produce(orders, "a")
		trouble.begin(fullDisk)
		require.ErrorIs(t, c.produceOnce(1, orders, -1, "", []byte("b")), kerr.KafkaStorageError)
		c.createTopic("more", []int32{2}) // which node 1 cannot store
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"a"}, valuesOf(c.consume(1)))

		trouble.heal()
		require.NoError(t, c.produceOnce(1, orders, -1, "", []byte("c")))
		assert.Equal(t, []string{"a", "c"}, valuesOf(c.consume(2)))
		assert.Zero(t, c.state(orders).PartitionEpoch)
	})
}

func TestISRKeepsItsMinimumWhenAllDisksAreFull(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		troubles := c.troubledDisks()
		c.createTopic(orders, ledBy(1))
		load := c.startLoad()
		for id := range int32(3) {
			troubles[id+1].begin(fullDisk)
		}
		time.Sleep(20 * time.Second)
		assert.GreaterOrEqual(t, len(c.state(orders).ISR), 2)
		for _, trouble := range troubles {
			trouble.heal()
		}
		load.finish()
	})
}

func TestReplicaThatRanShortWhileOpeningComesBack(t *testing.T) {
	for _, replicas := range [][]int32{{1}, {1, 2, 3}} {
		withCluster(t, nil, func(t *testing.T, c *cluster) {
			c.createTopic(orders, replicas)
			c.produce(orders, "a")
			c.stop(1)
			trouble := new(diskTrouble)
			trouble.begin(func(op vfs.Op, _ <-chan struct{}) error {
				if op.Kind == vfs.OpReadDir && strings.Contains(op.Name, orders) {
					return syscall.EMFILE
				}
				return nil
			})
			c.restartOn(trouble, 1)
			time.Sleep(10 * time.Second)
			require.Len(t, c.nodes[1].replicas.Offline(), 1)

			trouble.heal()
			assert.Less(t, c.awaitISR(replicas...), 10*time.Second)
			c.produce(orders, "b")
			assert.Equal(t, []string{"a", "b"}, valuesOf(c.consume(2)))
			c.awaitIdenticalReplicas()
		})
	}
}

func TestFollowerThatRanShortWhileTruncatingComesBack(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.produce(orders, "a")
		c.depose(orders)
		require.NoError(t, c.produceOnce(1, orders, 1, "", make([]byte, 100_000))) // enough for a checkpoint at the stop
		c.produce(orders, "b")
		require.NoError(t, c.nodes[1].Close())
		c.network.HealAll()

		trouble := new(diskTrouble)
		trouble.begin(func(op vfs.Op, _ <-chan struct{}) error {
			if op.Kind == vfs.OpWrite && strings.Contains(op.Name, orders) {
				return syscall.ENOSPC
			}
			return nil
		})
		c.restartOn(trouble, 1)
		c.await("the replica is offline", func() bool { return len(c.nodes[1].replicas.Offline()) == 1 })

		trouble.heal()
		c.awaitIdenticalReplicas()
		assert.Equal(t, []string{"=a", "=b"}, c.entries(c.stored(1)))
	})
}
