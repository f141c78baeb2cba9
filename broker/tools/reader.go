package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	fetchBytes          = 8 << 20
	partitionFetchBytes = 1 << 20
	// heldBytes is shared out among the partitions, each of which may have one fetch waiting to be merged.
	heldBytes = 32 << 20
	fetchWait = 500 * time.Millisecond
	// refreshEvery is how soon a reader that follows a topic notices new partitions.
	refreshEvery = 3 * time.Second
)

// reader sends its own fetches, one at a time to each leader. A consumer of the
// client would not tell how far it has come when the last offsets hold no record,
// as after compaction or a transaction, and so could not tell when to stop.
type reader struct {
	client       *kgo.Client
	what         Range
	visit        func(*kgo.Record) error
	decompressor kgo.Decompressor
	// merger is nil when records are visited as they come.
	merger *merger

	topicID     [16]byte
	cursors     []*cursor
	done, total int64
	refreshAt   time.Time
}

// cursor is the unread part of a partition.
type cursor struct {
	Span
	leader   int32
	fetching bool
	// failingSince is zero while the partition's leader answers.
	failingSince time.Time
	// served orders the next request, so that no partition starves under the reply's size limit.
	served int64
	// askBytes is the most to fetch at once.
	askBytes int32
}

type fetched struct {
	leader  int32
	cursors []*cursor
	reply   *kmsg.FetchResponse
	err     error
}

func newReader(client *kgo.Client, what Range, spans []Span, visit func(*kgo.Record) error) *reader {
	r := &reader{client: client, what: what, visit: visit, decompressor: kgo.DefaultDecompressor()}
	for _, s := range spans {
		r.total += max(0, s.Until-s.From)
		if what.Follow {
			s.Until = math.MaxInt64
		}
		r.cursors = append(r.cursors, &cursor{Span: s})
	}
	return r
}

func (r *reader) run(ctx context.Context) error {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, busy := make(chan fetched), map[int32]bool{}
	for {
		r.cursors = slices.DeleteFunc(r.cursors, func(c *cursor) bool { return c.From >= c.Until })
		if len(r.cursors) == 0 {
			return nil
		}
		if err := r.refresh(ctx); err != nil {
			return err
		}
		for leader, cursors := range r.idleByLeader(busy) {
			busy[leader] = true
			request, delay := r.request(cursors)
			fetches.Go(func() {
				result := fetched{leader: leader, cursors: cursors}
				result.reply, result.err = r.fetch(ctx, leader, request, delay)
				select {
				case results <- result:
				case <-ctx.Done():
				}
			})
		}
		select {
		case result := <-results:
			delete(busy, result.leader)
			if err := r.take(result); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// refresh learns the partitions' leaders, when that is due.
func (r *reader) refresh(ctx context.Context) error {
	if time.Now().Before(r.refreshAt) {
		return nil
	}
	topic, err := topicMetadata(ctx, r.client, r.what.Topic)
	if err != nil {
		if r.refreshAt.IsZero() || !passing(err) {
			return err
		}
		r.refreshAt = time.Now().Add(retryPause)
		return nil // The fetches decide when to give up.
	}
	if !r.refreshAt.IsZero() && topic.TopicID != r.topicID {
		return fmt.Errorf("topic %q was deleted and created again while it was being read", r.what.Topic)
	}
	r.topicID, r.refreshAt = topic.TopicID, time.Now().Add(refreshEvery)
	if r.what.Follow && len(r.what.Partitions) == 0 {
		for p := len(r.cursors); p < len(topic.Partitions); p++ {
			r.cursors = append(r.cursors, &cursor{Span: Span{int32(p), 0, math.MaxInt64}})
		}
	}
	for _, c := range r.cursors {
		c.leader = noLeader
		if int(c.Partition) < len(topic.Partitions) {
			c.leader = topic.Partitions[c.Partition].Leader
		}
	}
	return nil
}

func (r *reader) idleByLeader(busy map[int32]bool) map[int32][]*cursor {
	idle := map[int32][]*cursor{}
	for _, c := range r.cursors {
		if !c.fetching && !busy[c.leader] && !r.merger.holds(c.Partition) {
			c.fetching = true
			idle[c.leader] = append(idle[c.leader], c)
		}
	}
	return idle
}

// request returns the next fetch for some partitions, and how long to hold it back after a failure.
func (r *reader) request(cursors []*cursor) (request *kmsg.FetchRequest, delay time.Duration) {
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.served, b.served) })
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = r.what.Topic, r.topicID
	for _, c := range cursors {
		p := kmsg.NewFetchRequestTopicPartition()
		if c.askBytes == 0 { // A short span begins with a KiB to a record.
			c.askBytes = int32(max(1<<10, min(min(c.Until-c.From, partitionFetchBytes>>10)<<10, heldBytes/int64(len(r.cursors)))))
		}
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = c.Partition, c.From, c.askBytes
		topic.Partitions = append(topic.Partitions, p)
		if !c.failingSince.IsZero() {
			delay = retryPause
		}
	}
	request = kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, fetchBytes, int32(fetchWait.Milliseconds())
	request.SessionEpoch, request.Topics = -1, []kmsg.FetchRequestTopic{topic}
	if !r.what.Uncommitted {
		request.IsolationLevel = readCommitted
	}
	return request, delay
}

func (r *reader) fetch(ctx context.Context, leader int32, request *kmsg.FetchRequest, delay time.Duration) (*kmsg.FetchResponse, error) {
	if err := wait.Sleep(ctx, delay); err != nil {
		return nil, err
	}
	if leader == noLeader {
		return nil, kerr.LeaderNotAvailable
	}
	reply, err := request.RequestWith(ctx, r.client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	return reply, kerr.ErrorForCode(reply.ErrorCode)
}

func (r *reader) take(result fetched) error {
	replies, replyBytes, before := map[int32]*kmsg.FetchResponseTopicPartition{}, 0, r.done
	if result.err == nil {
		for _, t := range result.reply.Topics {
			for i := range t.Partitions {
				replies[t.Partitions[i].Partition] = &t.Partitions[i]
				replyBytes += len(t.Partitions[i].RecordBatches)
			}
		}
	}
	for _, c := range result.cursors {
		c.fetching = false
		var err error
		if result.err != nil {
			err = r.failed(c, result.err)
		} else if reply := replies[c.Partition]; reply != nil {
			from := c.From
			err = r.advance(c, reply)
			// A broker exceeds the limit for one partition's batch only, so the others would each need a request.
			if tooSmall := len(reply.RecordBatches) > 0 || replyBytes < fetchBytes/2; c.From == from && tooSmall {
				c.askBytes = min(4*c.askBytes, partitionFetchBytes)
			}
		}
		if err != nil {
			return err
		}
	}
	if result.err == nil && r.done == before && !r.what.Follow {
		if err := r.stalled(result.cursors, replies, replyBytes == 0); err != nil {
			return err
		}
	}
	if err := r.merger.release(r.cursors); err != nil {
		return err
	}
	if r.what.Progress != nil {
		r.what.Progress(min(r.done, r.total), r.total)
	}
	return nil
}

// stalled handles a reply with nothing in it, although the spans were not done.
// Unless it is wholly empty, its size limit may be why a partition got nothing.
func (r *reader) stalled(cursors []*cursor, replies map[int32]*kmsg.FetchResponseTopicPartition, empty bool) error {
	for _, c := range cursors {
		reply := replies[c.Partition]
		switch {
		case reply != nil && reply.ErrorCode != 0: // Already counted as failing.
		case reply != nil && r.readableEnd(reply) >= c.Until && empty:
			r.moveTo(c, c.Until) // Compaction left no batch in the rest of the span.
		default:
			if err := r.failed(c, fmt.Errorf("the log ends before offset %d: %w", c.Until, kerr.OffsetNotAvailable)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) readableEnd(reply *kmsg.FetchResponseTopicPartition) int64 {
	if r.what.Uncommitted {
		return reply.HighWatermark
	}
	return reply.LastStableOffset
}

func (r *reader) advance(c *cursor, reply *kmsg.FetchResponseTopicPartition) error {
	options := kgo.ProcessFetchPartitionOpts{Offset: c.From, Topic: r.what.Topic, Partition: c.Partition, IsolationLevel: kgo.ReadCommitted()}
	if r.what.Uncommitted {
		options.IsolationLevel = kgo.ReadUncommitted()
	}
	partition, next := kgo.ProcessFetchPartition(options, reply, r.decompressor, nil)
	for _, record := range partition.Records {
		if record.Offset >= c.Until {
			break
		}
		if err := r.visit(record); err != nil {
			return err
		}
	}
	r.moveTo(c, next)
	if partition.Err != nil {
		return r.failed(c, partition.Err)
	}
	if r.what.Follow {
		c.failingSince = time.Time{}
	}
	return nil
}

func (r *reader) moveTo(c *cursor, offset int64) {
	if offset = min(offset, c.Until); offset > c.From {
		r.done += offset - c.From
		c.From, c.served, c.failingSince = offset, r.done, time.Time{}
	}
}

// failed returns an error once there is no point in trying the partition again.
func (r *reader) failed(c *cursor, err error) error {
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return fmt.Errorf("offset %d of partition %d of %q was deleted before it could be read: %w", c.From, c.Partition, r.what.Topic, err)
	}
	if _, coded := errors.AsType[*kerr.Error](err); coded && !kerr.IsRetriable(err) || time.Since(c.failingSince) > patience(r.client) {
		return fmt.Errorf("read partition %d of %q at offset %d: %w", c.Partition, r.what.Topic, c.From, err)
	}
	r.refreshAt = time.Now()
	return nil
}
