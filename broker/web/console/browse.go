package console

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

const (
	pageRecords = 100
	// searchTime is how long one request looks for matches. The page then shows
	// those found so far, and asks to go on.
	searchTime = time.Second
)

// query is what a search, a tail or an export is for.
type query struct {
	Topic     string `json:"topic"`
	Partition string `json:"partition"`
	// From is where to read forwards from. Without it, the newest come first.
	From   string `json:"from"`
	Filter string `json:"filter"`
	Where  string `json:"where"`
	// Cursor comes from the previous answer to the same query, and is opaque to the page.
	Cursor []byte `json:"cursor"`
}

// reading is a query under way.
type reading struct {
	query
	tools.Reach
	client *kgo.Client
	filter *filter
	// notes tell the user where the answer is not quite what was asked for.
	notes []string
}

func (c *console) begin(ctx context.Context, client *kgo.Client, q query) (*reading, error) {
	r := &reading{query: q, client: client, notes: []string{}}
	partitions, err := parsePartition(q.Partition)
	if err != nil {
		return nil, err
	}
	if r.filter, err = newFilter(q.Filter, q.Where, c.newDecoder(ctx)); err != nil {
		return nil, err
	}
	r.Reach, err = tools.ReachTopic(ctx, client, q.Topic, partitions)
	return r, err
}

// note has a format that begins with a verb for some partitions. It does nothing if there are none.
func (r *reading) note(partitions []int32, format string, args ...any) {
	if len(partitions) > 0 {
		r.notes = append(r.notes, fmt.Sprintf(format, append([]any{namePartitions(partitions)}, args...)...))
	}
}

func namePartitions(partitions []int32) string {
	if len(partitions) == 1 {
		return fmt.Sprint("partition ", partitions[0])
	}
	return fmt.Sprintf("partitions %.200s", tools.FormatNumbers(partitions))
}

// cursor is where a query goes on.
type cursor struct {
	TopicID [16]byte
	Spans   []tools.Span
	// BeganMillis is when a tail began.
	BeganMillis int64
}

func (r *reading) readCursor() (at cursor, err error) {
	if json.Unmarshal(r.Cursor, &at) != nil {
		return at, badRequestf("the cursor is not one that this console gave out")
	}
	return at, nil
}

func (r *reading) search(ctx context.Context, spans []tools.Span, limit int) (*search, error) {
	s := newSearch(spans, r.From == "", r.filter, limit)
	return s, s.run(searchTime, r.reader(ctx))
}

func (r *reading) reader(ctx context.Context) readFunc {
	return func(windows []tools.Span, visit func(*kgo.Record) error) error {
		return tools.ReadSpans(ctx, r.client, r.Topic, windows, visit)
	}
}

// page keeps to the order of offsets when it reads forwards, or one partition.
func (r *reading) page(ctx context.Context, spans []tools.Span) (*search, error) {
	if r.From != "" || len(r.Stored) == 1 {
		return r.search(ctx, spans, pageRecords)
	}
	s, disordered, err := newestFirst{
		search: func(spans []tools.Span) (*search, error) { return r.search(ctx, spans, pageRecords) },
		read:   r.reader(ctx),
		since: func(spans []tools.Span, at time.Time) ([]tools.Span, error) {
			return r.since(ctx, spans, at)
		},
	}.find(spans)
	r.note(disordered, "in %s, timestamps are out of order, and this list goes by them; "+
		"choose one partition to see it in order of offset")
	return s, err
}

// since asks about whole partitions, as several spans may be of one.
func (r *reading) since(ctx context.Context, spans []tools.Span, at time.Time) ([]tools.Span, error) {
	later, err := tools.SpansFrom(ctx, r.client, r.Topic, r.Stored, tools.AtTime(at))
	if err != nil {
		return nil, err
	}
	firsts, spans := byPartition(later), slices.Clone(spans)
	for i := range spans {
		spans[i].From = min(firsts[spans[i].Partition].From, spans[i].Until)
	}
	return spans, nil
}

type recordPage struct {
	Records []*preview `json:"records"`
	// Searched counts the offsets that this page is done with, and Left those after it.
	Searched int64    `json:"searched"`
	Left     int64    `json:"left"`
	Cursor   []byte   `json:"cursor"`
	Notes    []string `json:"notes"`
	// Written is the sum of the stable offsets, by which the page notices new records.
	Written int64 `json:"written"`
}

func (c *console) browse(ctx context.Context, client *kgo.Client, q query) (any, error) {
	r, err := c.begin(ctx, client, q)
	if err != nil {
		return nil, err
	}
	r.note(r.Missing, "the records of %s are left out, since no leader answers for them")
	spans, err := r.unread(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.page(ctx, spans)
	if err != nil {
		return nil, err
	}
	left := s.unread()
	page := recordPage{Records: s.records(), Searched: offsetsIn(spans) - offsetsIn(left), Left: offsetsIn(left), Notes: r.notes}
	for _, span := range r.Stored {
		page.Written += span.Until
	}
	if len(left) > 0 {
		page.Cursor, err = json.Marshal(cursor{TopicID: r.TopicID, Spans: left})
	}
	return page, err
}

// unread returns what is to be read and still stored.
func (r *reading) unread(ctx context.Context) ([]tools.Span, error) {
	if r.Cursor != nil {
		at, err := r.readCursor()
		if err == nil && at.TopicID != r.TopicID {
			err = badRequestf("the topic was deleted and created again since this search began; begin it anew")
		}
		return r.stillStored(at.Spans), err
	}
	if r.From == "" {
		return r.Stored, nil
	}
	from, err := parsePosition(r.From)
	if err != nil {
		return nil, err
	}
	if offset, isOffset := from.Offset(); isOffset {
		var trimmed, short []int32
		for _, span := range r.Stored {
			if offset < span.From {
				trimmed = append(trimmed, span.Partition)
			} else if offset > span.Until {
				short = append(short, span.Partition)
			}
		}
		r.note(trimmed, "in %s, offset %d has been deleted, so this begins with the oldest record that is left", offset)
		r.note(short, "in %s, offset %d has not been reached yet", offset)
	}
	return tools.SpansFrom(ctx, r.client, r.Topic, r.Stored, from)
}

func (r *reading) stillStored(wanted []tools.Span) (both []tools.Span) {
	var trimmed []int32
	stored := byPartition(r.Stored)
	for _, span := range wanted {
		kept := stored[span.Partition]
		if span.From < kept.From {
			trimmed = append(trimmed, span.Partition)
		}
		if span.From, span.Until = max(span.From, kept.From), min(span.Until, kept.Until); span.From < span.Until {
			both = append(both, span)
		}
	}
	r.note(slices.Compact(trimmed), "in %s, records were deleted before they could be read")
	return both
}

func byPartition(spans []tools.Span) map[int32]tools.Span {
	all := make(map[int32]tools.Span, len(spans))
	for _, span := range spans {
		all[span.Partition] = span
	}
	return all
}

func offsetsIn(spans []tools.Span) (count int64) {
	for _, span := range spans {
		count += span.Until - span.From
	}
	return count
}
