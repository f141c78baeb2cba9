package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Range says which records of a topic to read. With only Topic set, it is all that are stored now.
type Range struct {
	Topic string
	// Partitions is all of them when empty.
	Partitions []int32
	// From defaults to the start. Until defaults to the end, and its record is left out.
	From, Until Position
	// Last, if positive, keeps only so many records: the newest, across the partitions.
	Last int
	// Follow goes on to new records, and new partitions, until the context ends. It excludes Until.
	Follow bool
	// Uncommitted includes the records of aborted and open transactions.
	Uncommitted bool
	// Progress, if set, is told after each fetch how many offsets are done, of how
	// many stored at the start. It is called on the goroutine that called Read.
	Progress func(done, total int64)
}

// Read calls visit with each record in the range, in order within each partition.
// Partitions are merged by timestamp, except for what Follow reads. An error from
// visit ends the reading, and is returned.
func Read(ctx context.Context, client *kgo.Client, r Range, visit func(*kgo.Record) error) error {
	if r.Follow && !r.Until.IsZero() {
		return errors.New("a reading cannot both follow a topic and have an end")
	}
	stored := r
	if r.Until.kind == atTime { // producers' clocks differ, so any later record may be stamped before it
		stored.Until = End()
	}
	spans, err := stored.Spans(ctx, client)
	if err != nil {
		return err
	}
	visit = r.withinTimes(visit)
	if r.Last > 0 {
		if err := r.readLast(ctx, client, spans, visit); err != nil || !r.Follow {
			return err
		}
		for i := range spans {
			spans[i].From = spans[i].Until
		}
	}
	if !r.Follow {
		return readMerged(ctx, client, r, spans, visit)
	}
	// Its long polls would hold up the other fetches of a shared client.
	if client, err = kgo.NewClient(client.Opts()...); err != nil {
		return err
	}
	defer client.Close()
	return newReader(client, r, spans, visit).run(ctx)
}

// withinTimes passes over the records that are stamped outside those bounds that are times.
func (r Range) withinTimes(visit func(*kgo.Record) error) func(*kgo.Record) error {
	return func(record *kgo.Record) error {
		ms := record.Timestamp.UnixMilli()
		if r.From.kind == atTime && ms < r.From.value || r.Until.kind == atTime && ms >= r.Until.value {
			return nil
		}
		return visit(record)
	}
}

// ReadSpans visits the records at exact offsets, with one span to a partition, in no order across them.
func ReadSpans(ctx context.Context, client *kgo.Client, topic string, spans []Span, visit func(*kgo.Record) error) error {
	return newReader(client, Range{Topic: topic}, spans, visit).run(ctx)
}

// Spans returns the offsets between From and Until in each of the range's partitions.
func (r Range) Spans(ctx context.Context, client *kgo.Client) ([]Span, error) {
	end := stableOffsets
	if r.Uncommitted {
		end = endOffsets
	}
	spans, err := storedSpans(ctx, client, r.Topic, r.Partitions, end)
	if err != nil {
		return nil, err
	}
	from, err := cmp.Or(r.From, Start()).resolve(ctx, client, r.Topic, spans)
	if err != nil {
		return nil, err
	}
	until, err := cmp.Or(r.Until, End()).resolve(ctx, client, r.Topic, spans)
	if err != nil {
		return nil, err
	}
	for i := range spans {
		spans[i].From, spans[i].Until = from[i], max(from[i], until[i])
	}
	return spans, nil
}

// tail is the newest records of a partition, and the offsets before them that are still unread.
type tail struct {
	unread  Span
	records []*kgo.Record
}

// readLast cannot subtract offsets, since markers, aborted records and compaction leave
// gaps. It reads backwards in doubling steps, in the partitions that may hold more of the newest.
func (r Range) readLast(ctx context.Context, client *kgo.Client, spans []Span, visit func(*kgo.Record) error) error {
	tails := make([]tail, len(spans))
	for i, s := range spans {
		tails[i].unread = s
	}
	var newest []*kgo.Record
	for step := int64(r.Last/max(1, len(spans))) + 2; ; step = min(step, math.MaxInt64/2) * 2 {
		var windows []Span
		for i := range tails {
			if u := &tails[i].unread; u.From < u.Until && len(tails[i].records) < r.Last {
				windows = append(windows, Span{u.Partition, max(u.From, u.Until-step), u.Until})
				u.Until = windows[len(windows)-1].From
			}
		}
		if len(windows) == 0 {
			break
		}
		older := map[int32][]*kgo.Record{}
		err := newReader(client, Range{Topic: r.Topic, Uncommitted: r.Uncommitted}, windows, r.withinTimes(func(record *kgo.Record) error {
			kept := append(older[record.Partition], detach(record))
			older[record.Partition] = kept[max(0, len(kept)-r.Last):]
			return nil
		})).run(ctx)
		if err != nil {
			return err
		}
		for i := range tails {
			tails[i].records = append(older[tails[i].unread.Partition], tails[i].records...)
		}
		newest = keepNewest(tails, r.Last)
	}
	for _, record := range newest {
		if err := visit(record); err != nil {
			return err
		}
	}
	if r.Progress != nil {
		r.Progress(int64(len(newest)), int64(len(newest)))
	}
	return nil
}

// keepNewest returns the newest records of all tails, oldest first, and drops the rest.
// A tail that loses a record has nothing newer left to read.
func keepNewest(tails []tail, count int) []*kgo.Record {
	type ranked struct {
		record *kgo.Record
		tail   int
		// millis is the least timestamp from this record on, which never falls within a partition.
		millis int64
	}
	var all []ranked
	for i, t := range tails {
		millis := int64(math.MaxInt64)
		for _, record := range slices.Backward(t.records) {
			millis = min(millis, record.Timestamp.UnixMilli())
			all = append(all, ranked{record, i, millis})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.millis, b.millis), cmp.Compare(a.record.Offset, b.record.Offset), cmp.Compare(a.tail, b.tail))
	})
	var newest []*kgo.Record
	for i, r := range all {
		if i >= len(all)-count {
			newest = append(newest, r.record)
			continue
		}
		t := &tails[r.tail]
		t.records[0] = nil
		t.records, t.unread.Until = t.records[1:], t.unread.From
	}
	return newest
}

// detach copies a record out of its fetch reply, so that keeping it does not keep the reply.
func detach(record *kgo.Record) *kgo.Record {
	own := *record
	own.Key, own.Value, own.Headers = bytes.Clone(own.Key), bytes.Clone(own.Value), slices.Clone(own.Headers)
	for i, h := range own.Headers {
		own.Headers[i].Value = bytes.Clone(h.Value)
	}
	return &own
}
