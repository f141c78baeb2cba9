package node

import (
	"context"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/storage"
)

const loadInterval = 20 * time.Millisecond

// load is an idempotent producer that writes numbered records with acks=all.
type load struct {
	c    *cluster
	stop context.CancelFunc
	done chan struct{}

	sent       int
	failures   []error
	longestAck time.Duration
}

// startLoad returns once the first records are acknowledged.
func (c *cluster) startLoad() *load {
	ctx, stop := context.WithCancel(c.t.Context())
	l := &load{c: c, stop: stop, done: make(chan struct{})}
	client := c.client(kgo.DefaultProduceTopic(orders), kgo.UnknownTopicRetries(-1))
	go func() {
		defer close(l.done)
		for ; ctx.Err() == nil; l.sent++ {
			sentAt := time.Now()
			client.Produce(context.Background(), kgo.StringRecord(fmt.Sprint(l.sent)), func(_ *kgo.Record, err error) {
				if l.longestAck = max(l.longestAck, time.Since(sentAt)); err != nil {
					l.failures = append(l.failures, err)
				}
			})
			time.Sleep(loadInterval)
		}
		flushing, cancel := context.WithTimeout(c.t.Context(), clusterPatience)
		defer cancel()
		if err := client.Flush(flushing); err != nil && !c.t.Failed() {
			c.t.Errorf("the load was not acknowledged: %v", err)
		}
	}()
	c.t.Cleanup(func() { <-l.done })
	l.runFor(10)
	return l
}

// runFor lets the given number of records be sent.
func (l *load) runFor(records int) { time.Sleep(time.Duration(records) * loadInterval) }

// finish checks that no write failed, and that the topic and each of its
// replicas holds every record once, in order.
func (l *load) finish() {
	t := l.c.t
	t.Helper()
	l.runFor(10)
	l.stop()
	<-l.done
	synctest.Wait()
	require.Empty(t, l.failures)
	want := make([]string, l.sent)
	for i := range want {
		want[i] = fmt.Sprint(i)
	}
	require.Equal(t, want, valuesOf(l.c.consume(l.sent)))
	l.c.awaitIdenticalReplicas()
	require.EqualValues(t, l.sent, l.c.stored(l.c.state(orders).Leader).End)
}

func (c *cluster) produce(topic string, values ...string) {
	c.t.Helper()
	client := c.client(kgo.DefaultProduceTopic(topic))
	defer client.Close()
	for _, value := range values {
		require.NoError(c.t, client.ProduceSync(c.context(), kgo.StringRecord(value)).FirstErr())
	}
}

// produceOnce sends one record to one node and returns that node's answer. A
// nil value is a tombstone.
func (c *cluster) produceOnce(id int32, topic string, acks int16, key string, value []byte) error {
	c.t.Helper()
	builder := record.NewBuilder(record.NoProducer)
	builder.Add(time.Now().UnixMilli(), []byte(key), value)
	response := ask[*kmsg.ProduceResponse](c, id, &kmsg.ProduceRequest{Version: 9, Acks: acks, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}}},
	}})
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (c *cluster) consume(count int) []*kgo.Record {
	c.t.Helper()
	client := c.client(kgo.ConsumeTopics(orders))
	defer client.Close()
	return c.poll(client, count)
}

func (c *cluster) poll(client *kgo.Client, count int) (records []*kgo.Record) {
	c.t.Helper()
	for ctx := c.context(); len(records) < count; {
		fetches := client.PollRecords(ctx, count-len(records))
		require.NoError(c.t, fetches.Err(), "after %d of %d records", len(records), count)
		records = append(records, fetches.Records()...)
	}
	return records
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// storedLog is one replica's whole log.
type storedLog struct {
	storage.Offsets
	batches []byte
}

// stored reads a node's replica of the test partition, to its very end.
// It is empty if the node has none.
func (c *cluster) stored(id int32) (log storedLog) {
	c.t.Helper()
	node := c.nodes[id]
	partition, err := node.replicas.Partition(protocol.PartitionID{Topic: node.Image().Topic(orders).ID})
	if err != nil {
		return log
	}
	start, err := partition.ListOffset(replica.ListOffsetRequest{Timestamp: -2, CurrentLeaderEpoch: -1, ReplicaID: replica.DebuggingConsumer})
	require.NoError(c.t, err)
	for offset := start.Offset; ; {
		read, err := partition.Read(replica.ReadRequest{
			Offset: offset, MaxBytes: 1 << 30, Isolation: storage.ToEnd,
			CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, ReplicaID: replica.DebuggingConsumer,
		})
		require.NoError(c.t, err)
		if log.Offsets = read.Offsets; read.Region.Size == 0 {
			return log
		}
		log.batches, err = read.Region.AppendTo(log.batches)
		read.Region.Release()
		require.NoError(c.t, err)
		offset, err = record.VisitBatches(log.batches[len(log.batches)-read.Region.Size:], func(record.Batch) error { return nil })
		require.NoError(c.t, err)
	}
}

// entries lists the log's records as "key=value", or just "key" for a tombstone.
func (c *cluster) entries(log storedLog) (entries []string) {
	_, err := record.VisitBatches(log.batches, func(batch record.Batch) error {
		return batch.Each(func(r *record.Record) error {
			if entries = append(entries, string(r.Key)); r.Value != nil {
				entries[len(entries)-1] += "=" + string(r.Value)
			}
			return nil
		})
	})
	require.NoError(c.t, err)
	return entries
}

// awaitIdenticalReplicas waits until the running replicas are in sync, and hold
// the same bytes and offsets with everything committed.
func (c *cluster) awaitIdenticalReplicas() {
	c.t.Helper()
	c.await("the replicas are identical", func() bool {
		state := c.state(orders)
		if c.nodes[state.Leader] == nil {
			return false
		}
		want := c.stored(state.Leader)
		return want.HighWatermark == want.End && !slices.ContainsFunc(state.Replicas, func(id int32) bool {
			if c.nodes[id] == nil {
				return false
			}
			got := c.stored(id)
			return !slices.Contains(state.ISR, id) || got.Offsets != want.Offsets || !slices.Equal(got.batches, want.batches)
		})
	})
}
