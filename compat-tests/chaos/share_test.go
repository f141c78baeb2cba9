package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const workers = "workers"

type position struct {
	partition int32
	offset    int64
}

// shareLedger knows what all consumers of a share group were given and told.
type shareLedger struct {
	mu         sync.Mutex
	deliveries map[position]int
	confirmed  map[position]time.Time
	revived    []position // delivered to a fetch that was sent after the confirmation
}

func (l *shareLedger) confirmations() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.confirmed)
}

func (l *shareLedger) requireNoneRevived(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.revived) > 0 {
		t.Fatalf("%d records came again after their acceptance was confirmed, first %+v", len(l.revived), l.revived[0])
	}
}

// shareWorker is a stock share consumer that can die without a word.
type shareWorker struct {
	ledger    *shareLedger
	client    *kgo.Client
	ackFailed atomic.Bool
	stop      context.CancelFunc
	stopped   chan struct{}

	mu          sync.Mutex
	conns       []net.Conn
	dead        bool
	fetchSent   map[int32]time.Time // the latest, by broker
	answeredFor map[int32]time.Time // when the fetch that brought a partition's latest batch was sent
}

func startShareWorker(c *Cluster, ledger *shareLedger) *shareWorker {
	w := &shareWorker{ledger: ledger, stopped: make(chan struct{}), fetchSent: map[int32]time.Time{}, answeredFor: map[int32]time.Time{}}
	w.client = c.Client(kgo.ShareGroup(workers), kgo.ConsumeTopics(orders), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.Dialer(w.dial), kgo.WithHooks(w), kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if !results.Ok() {
				w.ackFailed.Store(true)
			}
		}))
	var ctx context.Context
	ctx, w.stop = context.WithCancel(context.Background())
	go func() {
		defer close(w.stopped)
		for ctx.Err() == nil {
			w.work(ctx)
		}
	}()
	return w
}

func (w *shareWorker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.dead {
		return nil, errors.Join(errors.New("the consumer is dead"), conn.Close())
	}
	if err == nil {
		w.conns = append(w.conns, conn)
	}
	return conn, err
}

// kill leaves the brokers with what a killed process does: closed connections.
func (w *shareWorker) kill() {
	w.mu.Lock()
	w.dead = true
	for _, conn := range w.conns {
		conn.Close()
	}
	w.mu.Unlock()
	w.stop()
	<-w.stopped
}

func (w *shareWorker) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, _ int, wait, took time.Duration, _ error) {
	if key == kmsg.ShareFetch.Int16() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fetchSent[broker.NodeID] = time.Now().Add(-wait - took)
	}
}

func (w *shareWorker) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, partition int32, _ kgo.FetchBatchMetrics) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answeredFor[partition] = w.fetchSent[broker.NodeID]
}

func (w *shareWorker) OnFetchRecordBuffered(r *kgo.Record) {
	w.mu.Lock()
	sent := w.answeredFor[r.Partition]
	w.mu.Unlock()
	w.ledger.mu.Lock()
	defer w.ledger.mu.Unlock()
	at := position{r.Partition, r.Offset}
	if confirmed, ok := w.ledger.confirmed[at]; ok && (sent.IsZero() || confirmed.Before(sent)) {
		w.ledger.revived = append(w.ledger.revived, at)
	}
}

// work accepts most records of one poll, and releases a few on their first delivery.
func (w *shareWorker) work(ctx context.Context) {
	records := w.client.PollFetches(ctx).Records()
	w.ackFailed.Store(false)
	var accepted []position
	w.ledger.mu.Lock()
	for _, r := range records {
		at := position{r.Partition, r.Offset}
		if w.ledger.deliveries[at]++; w.ledger.deliveries[at] == 1 && r.Offset%97 == 0 {
			r.Ack(kgo.AckRelease)
		} else {
			r.Ack(kgo.AckAccept)
			accepted = append(accepted, at)
		}
	}
	w.ledger.mu.Unlock()
	if w.client.FlushAcks(ctx) != nil || w.ackFailed.Load() {
		return
	}
	w.ledger.mu.Lock()
	defer w.ledger.mu.Unlock()
	for _, at := range accepted {
		if _, ok := w.ledger.confirmed[at]; !ok {
			w.ledger.confirmed[at] = time.Now()
		}
	}
}

func TestShareGroupDeliversAtLeastOnceAndNeverAfterConfirming(t *testing.T) {
	c := Start(t, Options{Nodes: 3, Settings: map[string]string{
		"group.share.min.heartbeat.interval.ms": "200", "group.share.heartbeat.interval.ms": "200",
		"group.share.min.session.timeout.ms": "2000", "group.share.session.timeout.ms": "2000",
		"group.share.min.record.lock.duration.ms": "3000", "group.share.record.lock.duration.ms": "3000",
		"group.share.max.delivery.count.limit": "25", "share.coordinator.state.topic.num.partitions": "6",
	}})
	c.CreateTopic(orders, partitions, 3, "min.insync.replicas", "2")
	configureShareGroup(t, c, "share.auto.offset.reset", "earliest", "share.delivery.count.limit", "25")
	load := c.StartLoad(orders, partitions)

	ledger := &shareLedger{deliveries: map[position]int{}, confirmed: map[position]time.Time{}}
	consumers := make([]*shareWorker, 3)
	for at := range consumers {
		consumers[at] = startShareWorker(c, ledger)
	}
	defer func() {
		for _, w := range consumers {
			w.kill()
		}
	}()
	awaitProgress := func() {
		before := ledger.confirmations()
		c.Await("acceptances are confirmed", func() error {
			if ledger.confirmations() < before+1000 {
				return errors.New("too few")
			}
			return nil
		})
	}

	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 2 * *kills {
		awaitProgress()
		at := rng.IntN(len(consumers))
		consumers[at].kill()
		consumers[at] = startShareWorker(c, ledger)

		victims := c.Nodes // in every other round
		if round%2 == 0 {
			victims = []*Node{c.Leader(orders, rng.Int32N(partitions))}
		}
		c.Kill(victims...)
		if len(victims) == 1 {
			awaitProgress()
		}
		c.Start(victims...)
		for _, topic := range []string{orders, "__share_group_state"} {
			c.AwaitISR(topic, 3)
		}
	}
	awaitProgress()
	load.Finish()
	ledger.requireNoneRevived(t)
	c.Await("the group has no lag", func() error { return checkNoShareLag(c) })
	requireEveryRecordDelivered(t, c, ledger)
}

func configureShareGroup(t *testing.T, c *Cluster, namesAndValues ...string) {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: workers}
	for at := 0; at < len(namesAndValues); at += 2 {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: namesAndValues[at], Value: &namesAndValues[at+1]})
	}
	for _, n := range c.Nodes { // each has the settings once it has answered
		response, err := n.Ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}})
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(response.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
	}
}

func checkNoShareLag(c *Cluster) error {
	response, err := c.Nodes[0].Ask(&kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: workers, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: orders, Partitions: []int32{0, 1, 2, 3, 4, 5}}},
	}}})
	if err != nil {
		return err
	}
	for _, p := range response.(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].Topics[0].Partitions {
		if p.Lag != 0 {
			return fmt.Errorf("partition %d starts at %d with lag %d", p.Partition, p.StartOffset, p.Lag)
		}
	}
	return nil
}

func requireEveryRecordDelivered(t *testing.T, c *Cluster, ledger *shareLedger) {
	stored := c.ReadAll(orders)
	ledger.requireNoneRevived(t)
	ledger.mu.Lock()
	defer ledger.mu.Unlock()
	repeated := 0
	for partition, records := range stored {
		for _, r := range records {
			count := ledger.deliveries[position{partition, r.Offset}]
			if count == 0 {
				t.Fatalf("offset %d of partition %d was never delivered", r.Offset, partition)
			}
			repeated += min(count-1, 1)
		}
	}
	t.Logf("%d records were delivered, %d of them more than once; %d acceptances were confirmed", len(ledger.deliveries), repeated, len(ledger.confirmed))
}
