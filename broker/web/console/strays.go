package console

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// A search reads each span from its end, so a long run of old timestamps, as a replay leaves,
// would keep the newer records before it off the page. The brokers' time index tells where there
// is such a record, but only the first. From there this file finds the last, and cuts the span
// after it. The search then merges the two parts by time, as it does partitions.

const (
	// clockSlack is how far producers' clocks and batches put records out of order all the time.
	clockSlack = time.Minute
	// maxCutRounds bounds how often one page is searched again.
	maxCutRounds = 4
	// scanOffsets is how many are read whole to place the cuts of one round. Longer stretches are halved first.
	scanOffsets = 1 << 14
)

// newestFirst finds a page of the newest records.
type newestFirst struct {
	search func([]tools.Span) (*search, error)
	read   readFunc
	// since moves each span's From to its partition's first record of that time or later, if that is before Until.
	// It makes the span empty otherwise.
	since func([]tools.Span, time.Time) ([]tools.Span, error)
}

// find also returns the partitions that the page does not have in order of offset.
func (n newestFirst) find(spans []tools.Span) (s *search, disordered []int32, err error) {
	for round := 0; ; round++ {
		if s, err = n.search(spans); err != nil || len(s.matches) < s.limit {
			return s, disordered, err
		}
		newer := time.UnixMilli(-s.matches[s.limit-1].rank).Add(clockSlack)
		hiding, err := n.hiding(s.unread(), newer)
		if err == nil {
			err = n.narrow(hiding, newer)
		}
		if err != nil {
			return nil, nil, err
		}
		before := len(spans)
		for _, h := range hiding {
			isAround := func(span tools.Span) bool {
				return span.Partition == h.Partition && span.From < h.Until && h.Until < span.Until
			}
			if i := slices.IndexFunc(spans, isAround); i >= 0 {
				spans = slices.Insert(slices.Clone(spans), i, spans[i])
				spans[i].Until, spans[i+1].From = h.Until, h.Until
				disordered = append(disordered, h.Partition)
			}
		}
		if len(spans) == before || round == maxCutRounds {
			slices.Sort(disordered)
			return s, slices.Compact(disordered), nil
		}
	}
}

// hiding returns at most one stretch of each partition. It begins with a newer record that is unread.
func (n newestFirst) hiding(unread []tools.Span, newer time.Time) (hiding []tools.Span, err error) {
	if len(unread) == 0 {
		return nil, nil
	}
	firsts, err := n.since(unread, newer)
	for i, first := range firsts {
		if unread[i].From <= first.From && first.From < first.Until {
			hiding = append(hiding, first)
		}
	}
	return hiding, err
}

// narrow shrinks each stretch to a newer record that older ones follow.
func (n newestFirst) narrow(stretches []tools.Span, newer time.Time) error {
	whole := int64(max(4*lookahead, scanOffsets/max(len(stretches), 1)))
	widths := map[int32]int64{} // of the samples, beyond the least. They grow in the gaps of a compacted log.
	for {
		var samples []tools.Span
		open := map[int32]*tools.Span{}
		for i, sample := range stretches {
			if size := sample.Until - sample.From; size > whole {
				sample.From += size / 2
				sample.Until = sample.From + min(2*lookahead+widths[sample.Partition], size-size/2)
			} else if sample.From++; size == 1 {
				continue
			}
			samples, open[sample.Partition] = append(samples, sample), &stretches[i]
		}
		if len(samples) == 0 {
			return nil
		}
		hasRecords := map[int32]bool{}
		err := n.read(samples, func(r *kgo.Record) error {
			if hasRecords[r.Partition] = true; !r.Timestamp.Before(newer) {
				open[r.Partition].From = r.Offset
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, sample := range samples {
			switch stretch := open[sample.Partition]; {
			case stretch.From >= sample.From: // the sample has a newer record
				if sample.Until == stretch.Until {
					stretch.Until = stretch.From + 1
				}
			case hasRecords[sample.Partition] || sample.Until == stretch.Until:
				stretch.Until = sample.From
			default:
				widths[sample.Partition] = 8 * (sample.Until - sample.From)
			}
		}
	}
}
