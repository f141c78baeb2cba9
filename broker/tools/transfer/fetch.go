package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// These bound the memory in use: each of maxLanes holds two fetches, and a copy of one.
// A single batch may be larger than fetchBytes.
const (
	maxLanes        = 4
	fetchBytes      = 2 << 20
	fetchPartitions = 500
	fetchWaitMs     = 500
)

// cursor is how far one partition has been read, and is to be.
type cursor struct {
	protocol.TopicPartition
	id        [16]byte // of the topic
	next, end int64
	// start is the log start to pass on, and sentStart the last that was.
	start, sentStart int64
	// epoch is the leader epoch of the last batch read, or -1. By it a leader tells if that batch is gone.
	epoch int32
	lease lease
	// hasDoubt says that a tombstone or marker may have been missed (tombstones.go).
	hasDoubt bool
}

func (c *cursor) position() int64 { return max(c.next, c.start) }

func (c *cursor) remaining() int64 { return max(c.end-c.position(), 0) }

// advance returns the chunk that takes the cursor to an offset.
func (c *cursor) advance(until int64, batches []byte) chunk {
	from := c.next
	c.next, c.sentStart = until, c.start
	return chunk{c.TopicPartition, topicID(c.id), from, until, c.start, batches, c.hasDoubt}
}

func errTruncated(tp protocol.TopicPartition) error {
	return fmt.Errorf("the source has lost records of %v that were already copied, as after an unclean "+
		"leader election; the copy of that topic must be deleted and begun again", tp)
}

// fetch asks one leader once, and advances the cursors by the chunks that it returns, also with an error.
// A cursor that is out of range gives OFFSET_OUT_OF_RANGE.
func (c cluster) fetch(ctx context.Context, leader int32, cursors []*cursor, maxBytes int32) ([]chunk, error) {
	request, byKey := fetchRequest(cursors, maxBytes)
	for _, cur := range cursors {
		if cur.next <= cur.start {
			cur.lease.beganMs = nowMs() // the copy has nothing yet that a tombstone could govern
		}
	}
	reply, err := request.RequestWith(ctx, c.client.Broker(int(leader)))
	if err != nil {
		return nil, unanswered(err)
	}
	var chunks []chunk
	failure := kerr.ErrorForCode(reply.ErrorCode)
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			cur := byKey[fetchKey{t.Topic, t.TopicID, p.Partition}]
			if cur == nil {
				continue
			}
			taken, err := cur.take(&p)
			if chunks = append(chunks, taken...); err != nil && (failure == nil || isPassing(failure)) {
				failure = err
			}
		}
	}
	return chunks, failure
}

// fetchKey has either a name or an id, as the version of Fetch does.
type fetchKey struct {
	name      string
	id        [16]byte
	partition int32
}

func fetchRequest(cursors []*cursor, maxBytes int32) (*kmsg.FetchRequest, map[fetchKey]*cursor) {
	request, byKey := kmsg.NewPtrFetchRequest(), map[fetchKey]*cursor{}
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes, request.SessionEpoch = fetchWaitMs, 1, maxBytes, -1
	for _, cur := range cursors {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != cur.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: cur.Topic, TopicID: cur.id})
		}
		p, t := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = cur.Partition, cur.position(), maxBytes
		if cur.next > cur.start {
			p.LastFetchedEpoch = cur.epoch
		}
		t.Partitions = append(t.Partitions, p)
		byKey[fetchKey{name: cur.Topic, partition: cur.Partition}] = cur
		byKey[fetchKey{id: cur.id, partition: cur.Partition}] = cur
	}
	return request, byKey
}

// take returns at most one chunk, of the whole batches that begin before the cursor's end.
func (c *cursor) take(p *kmsg.FetchResponseTopicPartition) ([]chunk, error) {
	if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
		return nil, fmt.Errorf("reading %v: %w", c.TopicPartition, err)
	}
	if diverging := p.DivergingEpoch.EndOffset; diverging >= 0 {
		if diverging < c.next {
			return nil, errTruncated(c.TopicPartition)
		}
		c.epoch = -1 // the leader does not know the epoch, but has replaced nothing that was read
		return nil, nil
	}
	data, size, until, epoch := p.RecordBatches, 0, c.position(), c.epoch
	for until < c.end {
		b, _, err := record.Next(data[size:])
		if errors.Is(err, record.ErrShort) {
			break
		}
		if err == nil {
			err = b.CheckCRC()
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot copy %v from offset %d: %s", c.TopicPartition, until, *protocol.Message(err))
		case b.BaseOffset() >= c.end:
			until = c.end
		case b.LastOffset() < until && size == 0:
			data = data[len(b):]
		default:
			size, until, epoch = size+len(b), b.LastOffset()+1, b.LeaderEpoch()
		}
	}
	if until == c.position() {
		return nil, nil
	}
	c.epoch = epoch
	if c.next > c.start && c.lease.hasRunOut() && hasGap(data[:size], c.next, until) {
		c.hasDoubt = true
	}
	return []chunk{c.advance(until, data[:size])}, nil
}

// batchesOf yields the batches of a chunk, which must be whole.
func batchesOf(data []byte) func(func(record.Batch) bool) {
	return func(yield func(record.Batch) bool) {
		for {
			b, rest, err := record.Next(data)
			if data = rest; err != nil || !yield(b) {
				return
			}
		}
	}
}
