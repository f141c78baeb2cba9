package chaos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const (
	loadValueBytes = 100
	loadWindow     = 200 // unanswered records for each partition
	loadInterval   = 2 * time.Millisecond
	loadBurst      = 10 // records for each partition and interval
)

// Load writes numbered records to every partition of a topic, with acks=all and
// idempotence, fast enough to time a pause in the acknowledgements.
type Load struct {
	cluster *Cluster
	topic   string
	client  *kgo.Client
	log     *history.Log
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	mu       sync.Mutex
	ledgers  []ledger
	failures []error
}

// ledger is one partition's account.
type ledger struct {
	sent         int
	answered     int
	acknowledged int
	lastAckAt    time.Time
	longestPause time.Duration
}

// StartLoad returns once every partition has acknowledged some records.
func (c *Cluster) StartLoad(topic string, partitions int, options ...kgo.Opt) *Load {
	c.t.Helper()
	options = append([]kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)}, options...)
	l := &Load{cluster: c, topic: topic, client: c.Client(options...), log: history.NewLog(), ledgers: make([]ledger, partitions)}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(c.t.Context())
	l.tasks.Go(func() { l.write(ctx) })
	c.t.Cleanup(l.tasks.Wait)
	l.AwaitProgress()
	l.TakeLongestPause()
	return l
}

func (l *Load) write(ctx context.Context) {
	ticker := time.NewTicker(loadInterval)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		for _, record := range l.nextRecords() {
			l.client.Produce(context.Background(), record, l.account)
		}
	}
}

func (l *Load) nextRecords() (records []*kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition := range l.ledgers {
		ledger := &l.ledgers[partition]
		send := history.Send{Client: "the load", Partition: history.Partition{Topic: l.topic, Number: int32(partition)}}
		for range min(loadBurst, loadWindow-ledger.sent+ledger.answered) {
			value := make([]byte, loadValueBytes)
			binary.BigEndian.PutUint64(value, uint64(l.log.BeginSend(send)))
			ledger.sent++
			records = append(records, &kgo.Record{Topic: l.topic, Partition: int32(partition), Value: value})
		}
	}
	return records
}

func (l *Load) account(record *kgo.Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ledger := &l.ledgers[record.Partition]
	ledger.answered++
	if err != nil {
		l.failures = append(l.failures, err)
		return
	}
	l.log.EndSend(loadValue(record), history.Succeeded, record.Offset)
	if ledger.acknowledged++; ledger.acknowledged > 1 {
		ledger.longestPause = max(ledger.longestPause, time.Since(ledger.lastAckAt))
	}
	ledger.lastAckAt = time.Now()
}

// AwaitProgress waits until every partition has acknowledged records that were
// sent after this call.
func (l *Load) AwaitProgress() {
	l.cluster.t.Helper()
	goals := make([]int, len(l.ledgers))
	for partition := range goals {
		goals[partition] = l.Acknowledged(partition) + 2*loadWindow
	}
	for partition, goal := range goals {
		l.cluster.Await(fmt.Sprintf("writes to partition %d", partition), func() error {
			if missing := goal - l.Acknowledged(partition); missing > 0 {
				return fmt.Errorf("%d more are due", missing)
			}
			return nil
		})
	}
}

// Acknowledged counts a partition's acknowledged records.
func (l *Load) Acknowledged(partition int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledgers[partition].acknowledged
}

// TakeLongestPause returns the longest time between two acknowledgements of one
// partition since it was last called.
func (l *Load) TakeLongestPause() (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.ledgers {
		longest = max(longest, l.ledgers[i].longestPause)
		l.ledgers[i].longestPause = 0
	}
	return longest
}

// Finish stops writing and reads the whole topic. It requires that no write
// failed, and that each is there once, in order, at its acknowledged offset.
func (l *Load) Finish() {
	t := l.cluster.t
	t.Helper()
	l.stop()
	l.tasks.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	require.NoError(t, l.client.Flush(ctx))
	l.mu.Lock()
	defer l.mu.Unlock()
	require.NoError(t, errors.Join(l.failures[:min(len(l.failures), 3)]...), "%d writes failed", len(l.failures))
	stored := l.cluster.ReadAll(l.topic)
	for partition := range int32(len(l.ledgers)) {
		final := history.Copy{Partition: history.Partition{Topic: l.topic, Number: partition}, End: math.MaxInt64}
		for _, record := range stored[partition] {
			entry := history.Entry{Record: history.Record{Offset: record.Offset}}
			if len(record.Value) == loadValueBytes {
				entry.Value = loadValue(record)
			}
			final.Entries = append(final.Entries, entry)
		}
		l.log.AddCopy(final)
	}
	require.Empty(t, history.Check(l.log).Anomalies)
}

func loadValue(record *kgo.Record) history.Value {
	return history.Value(binary.BigEndian.Uint64(record.Value))
}

// ReadAll returns a topic's records by partition, up to its present end. The
// topic must not end in a transaction marker.
func (c *Cluster) ReadAll(topic string) map[int32][]*kgo.Record {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client := c.Client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	unread := map[int32]int64{}
	c.Await("the end offsets", func() error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
		ends.Each(func(end kadm.ListedOffset) {
			if end.Offset > 0 {
				unread[end.Partition] = end.Offset
			}
		})
		return errors.Join(err, ends.Error())
	})
	stored := map[int32][]*kgo.Record{}
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(c.t, fetches.Err(), "not yet read to these ends: %v", unread)
		for record := range fetches.RecordsAll() {
			stored[record.Partition] = append(stored[record.Partition], record)
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return stored
}
