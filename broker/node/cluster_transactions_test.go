package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const transactionalID = "billing"

// rawProducer drives one transactional id request by request, with no retry.
// Its coordinator is node 1, and its group's is node 3.
type rawProducer struct {
	c        *cluster
	v2       bool
	id       int64
	epoch    int16
	sequence int32
}

func (c *cluster) rawProducer(v2 bool) *rawProducer {
	c.createTopic(protocol.TransactionStateTopic, ledBy(1), "cleanup.policy=compact")
	c.createTopic(protocol.OffsetsTopic, ledBy(3), "cleanup.policy=compact")
	response := ask[*kmsg.InitProducerIDResponse](c, 1, &kmsg.InitProducerIDRequest{TransactionalID: new(transactionalID), TransactionTimeoutMillis: 600_000})
	require.Zero(c.t, response.ErrorCode)
	return &rawProducer{c: c, v2: v2, id: response.ProducerID}
}

func (p *rawProducer) version(older, v2 int16) int16 {
	if p.v2 {
		return v2
	}
	return older
}

func (p *rawProducer) coordinator() int32 { return p.c.state(protocol.TransactionStateTopic).Leader }

// join adds orders and the group to the transaction, unless brokers do that.
func (p *rawProducer) join() {
	if p.v2 {
		return
	}
	require.Zero(p.c.t, ask[*kmsg.AddPartitionsToTxnResponse](p.c, p.coordinator(), &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: orders, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ErrorCode)
	require.Zero(p.c.t, ask[*kmsg.AddOffsetsToTxnResponse](p.c, p.coordinator(), &kmsg.AddOffsetsToTxnRequest{
		TransactionalID: transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "group",
	}).ErrorCode)
}

func (p *rawProducer) produce(key, value string) error {
	builder := record.NewBuilder(record.Header{ProducerID: p.id, ProducerEpoch: p.epoch, BaseSequence: p.sequence, Transactional: true})
	builder.Add(time.Now().UnixMilli(), []byte(key), []byte(value))
	p.sequence++
	return kerr.ErrorForCode(ask[*kmsg.ProduceResponse](p.c, p.c.state(orders).Leader, &kmsg.ProduceRequest{
		Version: p.version(11, 12), TransactionID: new(transactionalID), Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: orders, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}}}},
	}).Topics[0].Partitions[0].ErrorCode)
}

func (p *rawProducer) commitOffset() error {
	return kerr.ErrorForCode(ask[*kmsg.TxnOffsetCommitResponse](p.c, 3, &kmsg.TxnOffsetCommitRequest{
		Version: p.version(4, 5), TransactionalID: transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "group", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: orders, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}}}},
	}).Topics[0].Partitions[0].ErrorCode)
}

func (p *rawProducer) end(commit bool) {
	response := ask[*kmsg.EndTxnResponse](p.c, p.coordinator(), &kmsg.EndTxnRequest{
		Version: p.version(4, 5), TransactionalID: transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit,
	})
	require.Zero(p.c.t, response.ErrorCode)
	if p.v2 {
		p.id, p.epoch, p.sequence = response.ProducerID, response.ProducerEpoch, 0
	}
}

// isStable reports whether no transaction is open in a topic's first partition.
func (c *cluster) isStable(topic string) bool {
	described := ask[*kmsg.DescribeProducersResponse](c, c.state(topic).Leader, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0]
	return described.ErrorCode == 0 && !slices.ContainsFunc(described.ActiveProducers,
		func(p kmsg.DescribeProducersResponseTopicPartitionActiveProducer) bool {
			return p.CurrentTxnStartOffset >= 0
		})
}

func forBothProtocols(t *testing.T, settings []string, test func(t *testing.T, c *cluster, v2 bool)) {
	for name, v2 := range map[string]bool{"older": false, "v2": true} {
		t.Run(name, func(t *testing.T) { withCluster(t, settings, func(t *testing.T, c *cluster) { test(t, c, v2) }) })
	}
}

// Each transaction begins while the markers of the last one are held up.
func TestNextTransactionWaitsOutTheMarkersWithoutAnError(t *testing.T) {
	forBothProtocols(t, nil, func(t *testing.T, c *cluster, v2 bool) {
		c.createTopic(orders, ledBy(2))
		p := c.rawProducer(v2)
		writes := []func() error{func() error { return p.produce("k", "v") }, p.commitOffset}
		for round := range 4 {
			p.join()
			require.NoError(t, writes[round%2]())
			require.NoError(t, writes[1-round%2]())
			c.network.Cut(hostOf(2), hostOf(3)) // neither can replicate its marker
			p.end(true)
			time.AfterFunc(100*time.Millisecond, c.network.HealAll)
		}
		c.await("every marker is in", func() bool { return c.isStable(orders) && c.isStable(protocol.OffsetsTopic) })
	})
}

func TestMarkerOvertakingAVerifiedWriteRefusesIt(t *testing.T) {
	forBothProtocols(t, nil, func(t *testing.T, c *cluster, v2 bool) {
		c.createTopic(orders, ledBy(3))
		p := c.rawProducer(v2)
		p.join()
		for topic, write := range map[string]func() error{
			orders: func() error { return p.produce("k", "v") }, protocol.OffsetsTopic: p.commitOffset,
		} {
			c.network.Cut(hostOf(1), hostOf(3))
			written := make(chan error)
			go func() { written <- write() }()
			synctest.Wait() // the leader is asking the coordinator

			time.AfterFunc(100*time.Millisecond, c.network.HealAll)
			marked := ask[*kmsg.WriteTxnMarkersResponse](c, 3, &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: p.id, ProducerEpoch: p.epoch + p.version(0, 1), Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{0}}},
			}}})
			require.Zero(t, marked.Markers[0].Topics[0].Partitions[0].ErrorCode)
			require.Equal(t, p.version(kerr.InvalidTxnState.Code, kerr.InvalidProducerEpoch.Code), protocol.Code(<-written), topic)
			require.True(t, c.isStable(topic))
		}
	})
}

func TestDecisionOutlivesItsCoordinatorAndLeader(t *testing.T) {
	forBothProtocols(t, nil, func(t *testing.T, c *cluster, v2 bool) {
		c.createTopic(orders, []int32{2})
		p := c.rawProducer(v2)
		p.join()
		require.NoError(t, p.produce("k", "v"))
		c.stop(2)
		p.end(true)
		c.kill(1)
		c.start(2)
		require.Equal(t, []string{"v"}, valuesOf(c.poll(c.client(kgo.ConsumeTopics(orders), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 1)))
	})
}

func TestAbsentReplicaLearnsEveryOutcomeDespiteCompaction(t *testing.T) {
	for _, commit := range []bool{false, true} {
		withCluster(t, []string{"log.cleaner.backoff.ms=1000", "producer.id.expiration.ms=2000", "producer.id.expiration.check.interval.ms=1000"}, func(t *testing.T, c *cluster) {
			c.createTopic(orders, []int32{1, 3, 2}, "cleanup.policy=compact", "segment.ms=1000", "delete.retention.ms=1000", "min.cleanable.dirty.ratio=0")
			p := c.rawProducer(true)
			require.NoError(t, c.produceOnce(1, orders, -1, "key", []byte("before")))
			require.NoError(t, p.produce("key", "transactional"))
			c.stop(3)
			p.end(commit)
			require.NoError(t, p.produce("other", "aborted"))
			p.end(false)
			for range 10 {
				time.Sleep(2 * time.Second)
				require.NoError(t, c.produceOnce(1, orders, -1, "filler", []byte("x")))
			}
			c.start(3)
			c.awaitISR(1, 2, 3)
			c.stop(1)
			c.awaitLeader(3)

			require.NoError(t, c.produceOnce(3, orders, -1, "end", []byte("x")))
			latest := map[string]string{}
			for client := c.client(kgo.ConsumeTopics(orders), kgo.FetchIsolationLevel(kgo.ReadCommitted())); latest["end"] == ""; {
				r := c.poll(client, 1)[0]
				latest[string(r.Key)] = string(r.Value)
			}
			want := map[bool]string{false: "before", true: "transactional"}[commit]
			require.Equal(t, map[string]string{"key": want, "filler": "x", "end": "x"}, latest)
		})
	}
}

// Each transaction writes its number to two topics, while nodes crash, lose power
// and are cut off. Both topics must show the same numbers: all that were
// acknowledged, and none that was aborted.
func TestTransactionsStayAtomicUnderRandomFaults(t *testing.T) {
	for seed := range uint64(*faultSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			withCluster(t, []string{"transaction.state.log.num.partitions=1", minISR2}, func(t *testing.T, c *cluster) {
				transactUnderFaults(t, c, rand.New(rand.NewPCG(seed, 0)), seed%2 == 1)
			})
		})
	}
}

func transactUnderFaults(t *testing.T, c *cluster, rng *rand.Rand, v2 bool) {
	topics := []string{"debits", "credits"}
	c.createTopic(topics[0], ledBy(1))
	c.createTopic(topics[1], ledBy(2))
	stop, outcomes := make(chan struct{}), make(chan map[string]bool, 1)
	go func() { outcomes <- c.transactUntil(stop, topics, v2) }()
	c.await("there is a coordinator", func() bool { return c.nodes[1].Image().Topic(protocol.TransactionStateTopic) != nil })
	for range 6 {
		time.Sleep(time.Duration(rng.IntN(1000)) * time.Millisecond)
		victim, outage := rng.Int32N(3)+1, time.Duration(rng.IntN(15_000))*time.Millisecond
		if rng.IntN(2) == 0 {
			c.isolate(victim)
			time.Sleep(outage)
			c.network.HealAll()
		} else {
			c.cutPower(rng, victim)
			time.Sleep(outage)
			c.start(victim)
		}
		for _, topic := range append(topics, protocol.TransactionStateTopic) {
			c.await("every replica is in sync", func() bool { return len(c.state(topic).ISR) == 3 })
		}
	}
	close(stop)
	committed := <-outcomes

	var seen [2][]string
	for i, topic := range topics {
		c.await("nothing hangs", func() bool { return c.isStable(topic) })
		c.produce(topic, "end")
		for client := c.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())); !slices.Contains(seen[i], "end"); {
			seen[i] = append(seen[i], valuesOf(c.poll(client, 1))...)
		}
	}
	require.Equal(t, seen[0], seen[1])
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(seen[0]))), len(seen[0]), "duplicates")
	require.Greater(t, len(seen[0]), 5)
	t.Logf("%d transactions committed", len(seen[0])-1)
	for value, want := range committed {
		require.Equal(t, want, slices.Contains(seen[0], value), "transaction %s", value)
	}
}

// transactUntil returns whether each transaction committed, leaving out those whose
// commit failed and so may have gone either way. After a failure it starts afresh.
func (c *cluster) transactUntil(stop <-chan struct{}, topics []string, v2 bool) map[string]bool {
	versions := map[bool]*kversion.Versions{false: kversion.V3_7_0(), true: kversion.Stable()}[v2]
	committed := map[string]bool{}
	// The client retries a refused dial of its coordinator without backing off,
	// which would keep the fake clock from ever moving.
	slowDial := kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		time.Sleep(10 * time.Millisecond)
		return c.network.Host("client").Dial(ctx, address)
	})
	var client *kgo.Client
	for n := 0; ; n++ {
		select {
		case <-stop:
			return committed
		case <-c.t.Context().Done():
			return committed
		case <-time.After(100 * time.Millisecond):
		}
		if client == nil {
			client = c.client(slowDial, kgo.TransactionalID(transactionalID), kgo.MaxVersions(versions), kgo.TransactionTimeout(20*time.Second))
		}
		value, commit := fmt.Sprint(n), n%4 != 0
		err := client.BeginTransaction()
		if err == nil {
			err = client.ProduceSync(c.context(), &kgo.Record{Topic: topics[0], Value: []byte(value)}, &kgo.Record{Topic: topics[1], Value: []byte(value)}).FirstErr()
		}
		if committed[value] = commit && err == nil; err == nil {
			if err = client.EndTransaction(c.context(), kgo.TransactionEndTry(commit)); err != nil && commit {
				delete(committed, value)
			}
		}
		if err != nil {
			assert.NotErrorIs(c.t, err, kerr.UnknownServerError)
			client.Close()
			client = nil
		}
	}
}
