package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const shareRole = "share"

// configureShareGroup goes through every broker, since each has the settings
// once it has answered, and one without them would start at the latest offset.
func (r *Run) configureShareGroup(ctx context.Context) error {
	for id := 1; id <= r.target.Brokers; id++ {
		err := configure(ctx, r.control.Broker(id), kmsg.ConfigResourceTypeGroupConfig, shareRole+groupSuffix,
			"share.auto.offset.reset", "earliest", "share.isolation.level", "read_committed", "share.delivery.count.limit", shareDeliveryLimit)
		if err != nil {
			return err
		}
	}
	return nil
}

// ackResults holds, for each partition that has had an answer, whether all were good.
type ackResults struct {
	mu        sync.Mutex
	confirmed map[history.Partition]bool
}

func (a *ackResults) add(_ *kgo.Client, results kgo.ShareAckResults) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, result := range results {
		p := history.Partition{Topic: result.Topic, Number: result.Partition}
		ok, answered := a.confirmed[p]
		a.confirmed[p] = result.Err == nil && (ok || !answered)
	}
}

func (a *ackResults) take() (confirmed map[history.Partition]bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	confirmed, a.confirmed = a.confirmed, map[history.Partition]bool{}
	return confirmed
}

// fetchTimes finds, through the client's hooks, a time before which each record
// was not asked for. No hook names a record's broker, so that is the earliest
// of the fetches that have just been answered.
type fetchTimes struct {
	log           *history.Log
	maxDecodeTime history.Moment

	mu       sync.Mutex
	latest   map[int32]fetchSpan // by broker
	byRecord map[*kgo.Record]history.Moment
}

type fetchSpan struct{ sent, answered history.Moment }

func (f *fetchTimes) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, _ int, wait, took time.Duration, _ error) {
	if key == kmsg.ShareFetch.Int16() {
		sent := f.log.Now() - history.Moment(wait+took)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.latest[broker.NodeID] = fetchSpan{sent: sent}
	}
}

func (f *fetchTimes) OnBrokerRead(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.ShareFetch.Int16() && err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.latest[broker.NodeID] = fetchSpan{sent: f.latest[broker.NodeID].sent, answered: f.log.Now()}
	}
}

func (f *fetchTimes) OnFetchRecordBuffered(r *kgo.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.log.Now()
	for _, span := range f.latest {
		if earliest, ok := f.byRecord[r]; span.answered != 0 && now-span.answered < f.maxDecodeTime && (!ok || span.sent < earliest) {
			f.byRecord[r] = span.sent
		}
	}
}

// take returns zero for a record that the hooks did not see.
func (f *fetchTimes) take(r *kgo.Record) history.Moment {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.byRecord, r)
	return f.byRecord[r]
}

// consumeShared accepts most records, rejects a few, and releases a few on
// their first delivery.
func consumeShared(w *worker, g group) error {
	results := &ackResults{confirmed: map[history.Partition]bool{}}
	times := &fetchTimes{
		log: w.log, maxDecodeTime: history.Moment(w.plan.MaxDecodeTime),
		latest: map[int32]fetchSpan{}, byRecord: map[*kgo.Record]history.Moment{},
	}
	c, err := w.connect(kgo.ShareGroup(g.name), kgo.ConsumeTopics(names(g.topics)...), kgo.ShareAckCallback(results.add), kgo.WithHooks(times))
	if err != nil {
		return err
	}
	defer c.end()
	w.doom(c)
	for c.life.Err() == nil && w.pause(1) {
		fetches := c.PollFetches(c.life)
		w.report(fetches.Err())
		w.addPolls(history.Poll{Client: c.name, Group: g.name, Committed: true, Shared: true}, fetches, nil)
		results.take()
		var finished []history.Acceptance
		for record := range fetches.RecordsAll() {
			status, fetched := kgo.AckAccept, times.take(record)
			if fetched == 0 {
				return errors.New("the time of a record's fetch is unknown, so redeliveries cannot be judged")
			}
			if w.oneIn(10) && record.DeliveryCount() == 1 {
				status = pick(w.random, kgo.AckRelease, kgo.AckReject)
			}
			if record.Ack(status); status == kgo.AckRelease {
				w.log.AddRelease(g.name, partitionOf(record), record.Offset)
			} else {
				finished = append(finished, history.Acceptance{Group: g.name, Partition: partitionOf(record), Offset: record.Offset, Fetched: fetched})
			}
		}
		if err := flushAcks(c); err != nil {
			return err
		}
		confirmed := results.take()
		for _, acceptance := range finished {
			if confirmed[acceptance.Partition] && c.life.Err() == nil {
				w.log.AddAcceptance(acceptance)
				w.completed.Add(1)
			}
		}
	}
	return nil
}

// flushAcks asks again each second. After a retriable error, franz-go 1.22.3 queues the
// acknowledgements again without waking the goroutine that sends them, which a buffered fetch may have parked.
func flushAcks(c *client) error {
	for {
		ctx, cancel := context.WithTimeout(c.life, time.Second)
		err := c.FlushAcks(ctx)
		cancel()
		if err == nil || c.life.Err() != nil {
			return err
		}
	}
}

// shareStarts returns the offsets below which a share group has finished every record.
func (r *Run) shareStarts(ctx context.Context, g group) (map[history.Partition]int64, error) {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	req.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: g.name}}
	resp, err := req.RequestWith(ctx, r.control)
	if err != nil {
		return nil, err
	}
	starts := map[history.Partition]int64{}
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				starts[history.Partition{Topic: t.Topic, Number: p.Partition}] = p.StartOffset
			}
		}
	}
	return starts, kerr.ErrorForCode(resp.Groups[0].ErrorCode)
}
