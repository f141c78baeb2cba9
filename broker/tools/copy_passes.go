package tools

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol/wait"
)

// quietTime is how long a topic that was being written must stand still to count as finished.
const quietTime = 2 * time.Second

// copier copies in passes, each from where the last one ended.
type copier struct {
	*Copied
	ctx    context.Context
	client *kgo.Client
	what   Range
	next   map[int32]int64 // the offset to copy next, in each partition that has been seen
	writer *Writer         // made for the first record, which shows the producers' codec
}

func (c *Copied) fill(ctx context.Context, client *kgo.Client, request CopyRequest) error {
	job := &copier{Copied: c, ctx: ctx, client: client, next: map[int32]int64{}}
	job.what = Range{Topic: c.Source, Progress: request.Progress}
	err := job.catchUp(request.Wait)
	if job.writer != nil {
		c.Records = job.writer.Written()
		job.writer.Close()
	}
	return err
}

func (c *copier) catchUp(limit time.Duration) error {
	var deadline, lastNews time.Time
	for {
		if err := c.pass(); err != nil {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(limit)
		}
		if err := c.countRemaining(); err != nil {
			return err
		}
		switch {
		case c.Remaining == 0 && time.Since(lastNews) >= quietTime:
			return nil
		case c.Remaining > 0 && time.Now().After(deadline):
			return fmt.Errorf("%s of %q came during the copy or wait behind an open transaction; "+
				"stop its producers, or give them longer with --wait", Plural(c.Remaining, "record"), c.Source)
		case c.Remaining > 0:
			lastNews = time.Now()
		}
		if err := wait.Sleep(c.ctx, retryPause); err != nil {
			return err
		}
	}
}

func (c *copier) pass() error {
	spans, err := c.what.Spans(c.ctx, c.client)
	if err != nil {
		return err
	}
	for i, s := range spans {
		if next, isSeen := c.next[s.Partition]; isSeen {
			if s.From > next || s.Until < next {
				return fmt.Errorf("partition %d of %q has lost records during the copy", s.Partition, c.Source)
			}
			spans[i].From = next
		}
		c.next[s.Partition] = s.Until
	}
	if err := readMerged(c.ctx, c.client, c.what, spans, c.write); err != nil || c.writer == nil {
		return err
	}
	return c.writer.Flush()
}

func (c *copier) write(record *kgo.Record) (err error) {
	if c.writer == nil {
		codec := Codecs()[int(record.Attrs.CompressionType())%len(Codecs())]
		if c.writer, err = NewWriter(c.ctx, c.client, c.Target, WriterOptions{Partitioner: c.Partitioner, Codec: codec}); err != nil {
			return err
		}
	}
	partition := int32(AnyPartition)
	if !c.Partitioner.Hashes(record.Key) {
		partition = record.Partition % c.Partitions
	}
	return c.writer.Write(&kgo.Record{
		Partition: partition, Key: record.Key, Value: record.Value, Headers: record.Headers, Timestamp: record.Timestamp,
	})
}

func (c *copier) countRemaining() error {
	now, err := storedSpans(c.ctx, c.client, c.Source, nil, endOffsets)
	c.Remaining = 0
	for _, s := range now {
		c.Remaining += max(0, s.Until-c.next[s.Partition])
	}
	return err
}
