package console

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// A live tail is a series of short requests, each of which reads from the page's cursor to
// the end. So it carries on where it was after a pause or a failure, and it holds none of
// the six connections that a browser allows itself to one host.
const (
	// tailBacklog is how many stored records a tail begins with.
	tailBacklog = 25
	// updateRecords is how many matches one update has: the newest. A busy topic must not drown the browser.
	updateRecords = 200
	// maxBehindOffsets is how far a tail without a filter reads to count what it cannot show.
	// One with a filter reads everything, since any record may be the one that matters.
	maxBehindOffsets = 50_000
	// notBegun is the cursor's offset for a partition that has been offline since the tail began.
	notBegun = -1
)

type update struct {
	Records []*preview `json:"records"` // newest first
	// Skipped counts the matches that did not fit, Passed the offsets that were
	// not even read, and Left those that wait for the next update.
	Skipped int      `json:"skipped"`
	Passed  int64    `json:"passed"`
	Left    int64    `json:"left"`
	Offline []int32  `json:"offline"`
	Notes   []string `json:"notes"`
	Cursor  []byte   `json:"cursor"`
}

// follower makes one update.
type follower struct {
	*reading
	update
	// next holds the offset that each partition goes on from.
	next map[int32]int64
}

func (c *console) tail(ctx context.Context, client *kgo.Client, q query) (any, error) {
	q.From = ""
	began := time.Now().UnixMilli()
	r, err := c.begin(ctx, client, q)
	if err != nil {
		return nil, err
	}
	f := &follower{reading: r, update: update{Records: []*preview{}, Offline: r.Missing}, next: map[int32]int64{}}
	at := cursor{BeganMillis: began}
	if q.Cursor == nil {
		err = f.readBacklog(ctx)
	} else if at, err = r.readCursor(); err == nil {
		err = f.readOn(ctx, at)
	}
	if err != nil {
		return nil, err
	}
	at.TopicID, at.Spans = r.TopicID, nil
	for partition, offset := range f.next {
		at.Spans = append(at.Spans, tools.Span{Partition: partition, From: offset})
	}
	f.Notes = r.notes
	f.Cursor, err = json.Marshal(at)
	return f.update, err
}

func (f *follower) readBacklog(ctx context.Context) error {
	for _, partition := range f.Missing {
		f.next[partition] = notBegun
	}
	for _, span := range f.Stored {
		f.next[span.Partition] = span.Until
	}
	s, err := f.search(ctx, f.Stored, tailBacklog)
	f.Records = s.records()
	if len(f.Records) < tailBacklog && len(s.unread()) > 0 {
		f.notes = append(f.notes, "the tail did not search all the older records; Show does")
	}
	return err
}

var errTimeIsUp = errors.New("the time for this update is up")

func (f *follower) readOn(ctx context.Context, at cursor) error {
	spans, err := f.unreadSince(ctx, at)
	if err != nil {
		return err
	}
	if f.filter.passesAll() && offsetsIn(spans) > maxBehindOffsets {
		for i, span := range spans {
			spans[i].From = max(span.From, span.Until-int64(maxBehindOffsets/len(spans)+1))
			f.Passed += spans[i].From - span.From
			f.next[span.Partition] = spans[i].From
		}
	}
	deadline := time.Now().Add(searchTime)
	err = tools.ReadSpans(ctx, f.client, f.Topic, spans, func(r *kgo.Record) error {
		shown, err := f.filter.apply(r)
		if err != nil {
			return err
		}
		if shown != nil {
			if f.Records = append(f.Records, shown); len(f.Records) == 2*updateRecords {
				f.keepNewest()
			}
		}
		if f.next[r.Partition] = r.Offset + 1; time.Now().After(deadline) {
			return errTimeIsUp
		}
		return nil
	})
	if err != nil && !errors.Is(err, errTimeIsUp) {
		return err
	}
	for _, span := range spans {
		if err == nil {
			f.next[span.Partition] = span.Until
		}
		f.Left += span.Until - f.next[span.Partition]
	}
	f.keepNewest()
	slices.Reverse(f.Records)
	return nil
}

// unreadSince returns what has come since a cursor. A partition that it lacks is new, and begins at 0.
func (f *follower) unreadSince(ctx context.Context, at cursor) (unread []tools.Span, err error) {
	if at.TopicID != f.TopicID {
		at.Spans = nil
		f.notes = append(f.notes, "the topic was deleted and created again, and the tail follows the new one")
	}
	for _, span := range at.Spans {
		f.next[span.Partition] = span.From
	}
	returned := slices.DeleteFunc(slices.Clone(f.Stored), func(s tools.Span) bool { return f.next[s.Partition] != notBegun })
	if returned, err = tools.SpansFrom(ctx, f.client, f.Topic, returned, tools.AtTime(time.UnixMilli(at.BeganMillis))); err != nil {
		return nil, err
	}
	for _, span := range returned {
		f.next[span.Partition] = span.From
	}
	var trimmed []int32
	for _, span := range f.Stored {
		if f.next[span.Partition] < span.From {
			trimmed = append(trimmed, span.Partition)
		}
		// A new leader may tell an end that is behind the cursor, until it has caught up.
		if span.From = max(span.From, f.next[span.Partition]); span.From < span.Until {
			unread = append(unread, span)
		}
		f.next[span.Partition] = span.From
	}
	f.note(trimmed, "in %s, records were deleted before they could be read")
	return unread, nil
}

// keepNewest merges the partitions by time, oldest first, with each partition in its own order.
func (f *follower) keepNewest() {
	latest, times := map[int32]time.Time{}, make(map[*preview]time.Time, len(f.Records))
	for _, p := range f.Records {
		if p.Record.Timestamp.After(latest[p.Record.Partition]) {
			latest[p.Record.Partition] = p.Record.Timestamp
		}
		times[p] = latest[p.Record.Partition]
	}
	slices.SortStableFunc(f.Records, func(a, b *preview) int { return times[a].Compare(times[b]) })
	extra := max(len(f.Records)-updateRecords, 0)
	f.Records, f.Skipped = slices.Delete(f.Records, 0, extra), f.Skipped+extra
}
