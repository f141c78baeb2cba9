package console

import (
	"context"
	"encoding/json"
	"net/http"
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

type browseRequest struct {
	Topic     string `json:"topic"`
	Partition string `json:"partition"`
	// From is where to read forwards from. Without it, the newest come first.
	From   string `json:"from"`
	Filter string `json:"filter"`
	// Cursor comes from the previous page of the same request.
	Cursor []byte `json:"cursor"`
}

type recordPage struct {
	Records []*preview `json:"records"`
	// Searched counts the offsets that this page is done with, and Left those after it.
	Searched int64 `json:"searched"`
	Left     int64 `json:"left"`
	// Cursor is opaque to the page: the spans that are left.
	Cursor []byte `json:"cursor"`
}

func browse(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	var request browseRequest
	if err := readBody(r, &request); err != nil {
		return nil, err
	}
	spans, err := request.spans(ctx, client)
	if err != nil {
		return nil, err
	}
	s := newSearch(spans, request.From == "", newFilter(request.Filter), pageRecords)
	err = s.run(searchTime, func(windows []tools.Span, visit func(*kgo.Record) error) error {
		return tools.ReadSpans(ctx, client, request.Topic, windows, visit)
	})
	if err != nil {
		return nil, err
	}
	left := s.unread()
	page := recordPage{Records: s.records(), Searched: offsetsIn(spans) - offsetsIn(left), Left: offsetsIn(left)}
	if len(left) > 0 {
		page.Cursor, err = json.Marshal(left)
	}
	return page, err
}

// spans returns what is to be read and still stored.
func (b browseRequest) spans(ctx context.Context, client *kgo.Client) (_ []tools.Span, err error) {
	wanted := tools.Range{Topic: b.Topic}
	if wanted.Partitions, err = parsePartition(b.Partition); err != nil {
		return nil, err
	}
	if b.From != "" && b.Cursor == nil {
		if wanted.From, err = parsePosition(b.From); err != nil {
			return nil, err
		}
	}
	stored, err := wanted.Spans(ctx, client)
	if err != nil || b.Cursor == nil {
		return stored, err
	}
	var left []tools.Span
	if json.Unmarshal(b.Cursor, &left) != nil {
		return nil, badRequestf("the cursor is not one that this broker gave out")
	}
	return overlap(stored, left), nil
}

func overlap(stored, wanted []tools.Span) (both []tools.Span) {
	byPartition := make(map[int32]tools.Span, len(wanted))
	for _, span := range wanted {
		byPartition[span.Partition] = span
	}
	for _, span := range stored {
		other := byPartition[span.Partition]
		if span.From, span.Until = max(span.From, other.From), min(span.Until, other.Until); span.From < span.Until {
			both = append(both, span)
		}
	}
	return both
}

func offsetsIn(spans []tools.Span) (count int64) {
	for _, span := range spans {
		count += span.Until - span.From
	}
	return count
}
