package node

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

var withoutSync = []string{"sync.before.ack=false"}

func (c *cluster) cutAllPower() {
	ids := c.running()
	c.cutPower(nil, ids...)
	c.start(ids...)
}

// Each kind of write is the last before the power goes, so that no other's sync can cover for it.
func TestWhatWasAcknowledgedSurvivesPowerLossOnDefaults(t *testing.T) {
	kinds := map[string]func(*testing.T, *cluster){
		"a record": func(t *testing.T, c *cluster) {
			c.cutAllPower()
			assert.Equal(t, []string{"a", "b"}, valuesOf(c.consume(2)))
		},
		"an offset commit": func(t *testing.T, c *cluster) {
			var offsets kadm.Offsets
			offsets.AddOffset(orders, 0, 2, -1)
			require.NoError(t, c.admin.CommitAllOffsets(c.context(), "readers", offsets))
			c.cutAllPower()
			fetched, err := c.admin.FetchOffsets(c.context(), "readers")
			require.NoError(t, err)
			assert.EqualValues(t, 2, fetched[orders][0].At)
		},
		"a transaction": func(t *testing.T, c *cluster) {
			c.commitTransaction("c")
			c.cutAllPower()
			reader := c.client(kgo.ConsumeTopics(orders), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			assert.Equal(t, []string{"a", "b", "c"}, valuesOf(c.poll(reader, 3)))
		},
		"a share acknowledgement": func(t *testing.T, c *cluster) {
			c.shareFromStart()
			worker := c.client(kgo.ShareGroup("workers"), kgo.ConsumeTopics(orders))
			for _, r := range c.poll(worker, 2) {
				r.Ack(kgo.AckAccept)
			}
			require.NoError(t, worker.FlushAcks(c.context()))
			c.cutAllPower()
			worker.Close()
			c.produce(orders, "c")
			next := c.client(kgo.ShareGroup("workers"), kgo.ConsumeTopics(orders))
			assert.Equal(t, []string{"c"}, valuesOf(c.poll(next, 1)))
		},
	}
	for name, test := range kinds {
		for size, replicas := range map[string][]int32{"one node": {1}, "three nodes": {1, 2, 3}} {
			t.Run(name+" on "+size, func(t *testing.T) {
				withRoles(t, []string{bothRoles, bothRoles, bothRoles}[:len(replicas)], nil, func(t *testing.T, c *cluster) {
					c.createTopic(orders, replicas)
					c.produce(orders, "a", "b")
					test(t, c)
				})
			})
		}
	}
}

func TestPowerLossOnEveryNodeUnderLoadLosesNothingOnDefaults(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		load := c.startLoad()
		for _, rng := range []*rand.Rand{nil, rand.New(rand.NewPCG(1, 2))} {
			c.cutPower(rng, 1, 2, 3)
			c.start(1, 2, 3)
			c.awaitISR(1, 2, 3)
			load.runFor(50)
		}
		load.finish()
	})
}

// countSyncs restarts a node, and from then on counts its syncs of directories, of the files of
// orders and of the journal. The last take a millisecond.
func (c *cluster) countSyncs(id int32) *atomic.Int64 {
	c.stop(id)
	var count atomic.Int64
	options := c.options(id)
	options.FS = vfs.WithFaults(options.FS, func(op vfs.Op) error {
		isJournal := strings.Contains(op.Name, "klamm.journal")
		if op.Kind == vfs.OpSyncDir || op.Kind == vfs.OpSync && (isJournal || strings.Contains(op.Name, orders)) {
			count.Add(1)
		}
		if op.Kind == vfs.OpSync && isJournal {
			time.Sleep(time.Millisecond)
		}
		return nil
	})
	node, err := Start(c.t.Context(), options)
	require.NoError(c.t, err)
	c.nodes[id] = node
	return &count
}

func produceToPartitions(count int32) *kmsg.ProduceRequest {
	topic := kmsg.ProduceRequestTopic{Topic: orders}
	for partition := range count {
		builder := record.NewBuilder(record.NoProducer)
		builder.Add(time.Now().UnixMilli(), nil, []byte("value"))
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: builder.Finish()})
	}
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{topic}}
}

func TestOneSyncServesARequestsPartitionsAndAConnectionsRequests(t *testing.T) {
	withRoles(t, []string{bothRoles}, nil, func(t *testing.T, c *cluster) {
		syncs := c.countSyncs(1)
		_, err := c.admin.CreateTopic(c.context(), 12, 1, nil, orders)
		require.NoError(t, err)
		c.produce(orders, "makes the journal")
		synctest.Wait()

		syncs.Store(0)
		for _, p := range ask[*kmsg.ProduceResponse](c, 1, produceToPartitions(12)).Topics[0].Partitions {
			require.Zero(t, p.ErrorCode)
		}
		assert.EqualValues(t, 1, syncs.Swap(0), "for 12 partitions, 11 of them new")

		socket, err := c.network.Host("client").Dial(c.context(), hostOf(1)+":9092")
		require.NoError(t, err)
		defer socket.Close()
		var requests []byte
		for id := range int32(5) {
			requests = append(requests, kmsg.NewRequestFormatter().AppendRequest(nil, produceToPartitions(1), id)...)
		}
		_, err = socket.Write(requests)
		require.NoError(t, err)
		time.Sleep(2*time.Millisecond + time.Microsecond)
		assert.EqualValues(t, 7, c.stored(1).HighWatermark)
		assert.LessOrEqual(t, syncs.Load(), int64(2), "for five requests")
	})
}

func TestOneSyncServesAFollowersFetch(t *testing.T) {
	withRoles(t, []string{bothRoles, "broker"}, nil, func(t *testing.T, c *cluster) {
		syncs := c.countSyncs(2)
		topic := kmsg.CreateTopicsRequestTopic{Topic: orders, NumPartitions: -1, ReplicationFactor: -1}
		for partition := range int32(50) {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment,
				kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: []int32{1, 2}})
		}
		ask[*kmsg.CreateTopicsResponse](c, 1, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
		c.produce(orders, "makes the journal")
		time.Sleep(time.Second)

		syncs.Store(0)
		for _, p := range ask[*kmsg.ProduceResponse](c, 1, produceToPartitions(50)).Topics[0].Partitions {
			require.Zero(t, p.ErrorCode)
		}
		// The first fetch can be answered while the leader is still appending.
		assert.Contains(t, []int64{1, 2}, syncs.Load())
	})
}
