package control

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

var verbose = flag.Bool("logs", false, "print the nodes' logs")

var three = []int32{1, 2, 3}

func TestLoneNodeStartsWithoutWaitingAndSyncsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		n := c.node(1)
		var syncs atomic.Int32
		n.adjust = func(o *Options) {
			alone(o)
			o.FS = vfs.WithFaults(o.FS, func(op vfs.Op) error {
				if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
					syncs.Add(1)
				}
				return nil
			})
		}
		began := time.Now()
		c.startReady(1)
		require.EqualValues(t, 3, syncs.Swap(0), "the file, its directory and that one's parent")
		n.create("orders", 3, 1)
		first := n.BrokerEpoch()

		n.stop()
		syncs.Store(0)
		c.startReady(1)
		require.EqualValues(t, 1, syncs.Load())
		require.Zero(t, time.Since(began))
		require.Greater(t, n.BrokerEpoch(), first)
		require.EqualValues(t, 1, n.image.Load().Topic("orders").Partitions[0].Leader)
		require.NoError(t, n.HandOver(t.Context()))
		require.Zero(t, c.logs.Len(), "%v", c.logs.All())
	})
}

func TestVotersFoundAClusterInAnyOrderWithoutWaiting(t *testing.T) {
	for _, order := range [][]int32{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, three...)
			for _, id := range order[:2] {
				c.node(id).start()
				time.Sleep(10 * time.Second)
				require.Zero(t, c.node(id).image.Load().Index(), "founded without every voter")
			}
			require.NotZero(t, c.logs.FilterMessageSnippet("waiting for the controllers").Len())
			began := time.Now()
			c.startReady(order[2])
			for _, n := range c.running() {
				require.NoError(t, n.awaitReady())
			}
			require.Zero(t, time.Since(began), "order %v", order)
			c.node(2).create("orders", 3, 3)
			c.requireSameMetadata()
			require.Equal(t, three, replicaIDs(c.node(3).describe().CurrentVoters))
		})
	}
}

func TestBrokersAndControllersApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		for _, id := range three {
			c.node(id).adjust = func(o *Options) { o.IsBroker = false }
		}
		c.startReady(4, 1, 2, 3)
		for i := range 100 { // enough for the log to be cut
			c.node(4).create(fmt.Sprint("topic", i), 1, 1)
		}
		c.startReady(5)
		c.node(5).create("orders", 2, 2)
		c.requireSameMetadata()
		require.Len(t, c.node(1).image.Load().Brokers(), 2)
		d := c.node(5).describe()
		require.Equal(t, three, replicaIDs(d.CurrentVoters))
		require.Equal(t, []int32{4, 5}, replicaIDs(d.Observers))
		for _, s := range append(d.CurrentVoters, d.Observers...) {
			require.Equal(t, d.HighWatermark, s.LogEndOffset)
			require.Positive(t, s.LastCaughtUpTimestamp)
		}
	})
}

func TestFirstChangeIsNoReplayOfHistory(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		n := c.node(3)
		n.kill()
		c.node(1).create("orders", 1, 1)
		var first *metadata.Image
		n.adjust = func(o *Options) {
			onChange := o.OnChange
			o.OnChange = func(change metadata.Change) {
				if first == nil {
					first = change.New
				}
				onChange(change)
			}
		}
		c.startReady(3)
		require.NotNil(t, first.Topic("orders"))
		require.Equal(t, n.BrokerEpoch(), first.Broker(3).Epoch)
		require.True(t, first.Broker(3).Fenced, "unfenced before its logs were open")
	})
}

// The clock is real here: these are the figures that synctest cannot give.
func BenchmarkStart(b *testing.B) {
	for _, voters := range [][]int32{{1}, three} {
		b.Run(fmt.Sprint(len(voters), "_nodes"), func(b *testing.B) {
			for b.Loop() {
				c := newCluster(b, voters...)
				if len(voters) == 1 {
					c.node(1).adjust = alone
				}
				c.startReady(voters...)
				for _, n := range c.running() {
					n.stop()
				}
			}
		})
	}
}
