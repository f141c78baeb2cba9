package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const firstSegment = "data/orders-0/00000000000000000000.log"

// repairWithGap damages the first record of orders on a stopped node, and drops it.
func (c *cluster) repairWithGap(id int32) {
	file, err := c.disks[id].Open(firstSegment)
	require.NoError(c.t, err)
	_, err = file.WriteAt([]byte("?"), 65)
	require.NoError(c.t, err)
	require.NoError(c.t, file.Close())
	c.repair(id, storage.Loss{From: 0, To: 1})
}

func (c *cluster) repair(id int32, want storage.Loss) {
	offline, err := storage.OpenOffline(c.disks[id], []string{"data"})
	require.NoError(c.t, err)
	defer offline.Close()
	report, err := offline.Verify(protocol.TopicPartition{Topic: orders})
	require.NoError(c.t, err)
	require.Equal(c.t, []storage.Loss{want}, report.Drops(storage.KeepIntact))
	require.NoError(c.t, offline.Repair(report, storage.KeepIntact))
}

func TestAReplicaRepairedWithAGapDoesNotLeadWithIt(t *testing.T) {
	for name, stop := range map[string]func(*cluster){
		"while the others run": func(c *cluster) { c.stop(1) },
		"after all have died":  func(c *cluster) { c.kill(1, 2, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.createTopic(orders, ledBy(1))
				c.produce(orders, "a", "b", "c")
				time.Sleep(70 * time.Second) // for the checkpoints, before which the journal would mend the record
				stop(c)
				c.repairWithGap(1)
				if len(c.running()) == 0 {
					c.start(1, 2, 3)
				} else {
					c.start(1)
				}
				c.awaitISR(1, 2, 3)
				c.awaitIdenticalReplicas()
				leader := c.state(orders).Leader // 2 or 3, by the order in which they registered
				require.NotEqualValues(t, 1, leader)
				c.stop(leader)
				c.awaitLeader(1)
				require.Equal(t, []string{"a", "b", "c"}, valuesOf(c.consume(3)))
			})
		})
	}
}

func TestARepairedReplicaWaitsForAWholeOneWhoseDiskIsAway(t *testing.T) {
	for name, ending := range map[string]func(*cluster) []string{
		"until that returns": func(c *cluster) []string {
			c.stop(2)
			c.move(2, "unmounted", "data")
			c.start(2)
			return []string{"a", "b", "c"}
		},
		"or the loss is accepted": func(c *cluster) []string {
			c.acceptLoss(orders)
			return []string{"b", "c"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRoles(t, []string{"broker", "broker", "controller"}, []string{"min.insync.replicas=2"}, func(t *testing.T, c *cluster) {
				c.createTopic(orders, []int32{1, 2})
				c.produce(orders, "a", "b", "c")
				time.Sleep(70 * time.Second) // for the checkpoints
				c.kill(1, 2)
				c.repairWithGap(1)
				c.move(2, "data", "unmounted")
				c.start(2)
				c.start(1)
				time.Sleep(30 * time.Second)
				require.EqualValues(t, metadata.NoLeader, c.state(orders).Leader)
				want := ending(c)
				require.Equal(t, want, valuesOf(c.consume(len(want))))
			})
		})
	}
}

func TestFollowersCatchUpWithALeaderWhoseLogEndsInAGap(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "controller"}, []string{"min.insync.replicas=2"}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1, 2})
		c.produce(orders, "a")
		c.stop(2)
		require.NoError(t, c.produceOnce(1, orders, 1, "", []byte("b")))
		c.stop(1)
		data, err := vfs.ReadFile(c.disks[1], firstSegment)
		require.NoError(t, err)
		require.NoError(t, vfs.WriteAtomic(c.disks[1], firstSegment, data[:record.Batch(data).Size()]))
		c.repair(1, storage.Loss{From: 1, To: 2})
		c.start(1)
		c.acceptLoss(orders)
		c.awaitLeader(1)
		c.start(2)
		c.awaitISR(1, 2)
		c.produce(orders, "c")
		require.Equal(t, []string{"a", "c"}, valuesOf(c.consume(2)))
	})
}

func TestAFollowerRepairedWithAGapServesNoConsumer(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.produce(orders, "a", "b", "c")
		c.stop(1)
		c.repairWithGap(1)
		c.network.Cut(hostOf(1), hostOf(c.state(orders).Leader))
		c.start(1)

		partition := kmsg.NewFetchRequestTopicPartition()
		partition.PartitionMaxBytes = 1 << 20
		request := kmsg.NewPtrFetchRequest()
		request.Version = 12
		request.Topics = []kmsg.FetchRequestTopic{{Topic: orders, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		answer := ask[*kmsg.FetchResponse](c, 1, request).Topics[0].Partitions[0]
		require.Empty(t, answer.RecordBatches)
		require.Equal(t, kerr.NotLeaderForPartition.Code, answer.ErrorCode)
	})
}
