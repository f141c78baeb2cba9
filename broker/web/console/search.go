package console

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// search finds one page of matching records in many partitions, oldest or newest
// first. It reads every partition in growing steps, and gives a partition up once
// the rest of it lies beyond the page. Whatever it does not return stays unread,
// so successive pages have every match once, in order within each partition.
type search struct {
	lanes     []*lane
	backwards bool
	filter    *filter
	limit     int
	matches   []match // between steps: at most limit, in the page's order
}

// lane is the search in one partition.
type lane struct {
	unread tools.Span
	// rank is that of the farthest record read. No unread one has a lower rank.
	rank int64
	// isDone says that a match did not fit, so that none beyond it will.
	isDone bool
	window []match // of the present step, in order of offset
}

type match struct {
	*preview
	lane *lane
	rank int64 // its time, in the direction of the search, and never falling within a lane
}

// readFunc visits the records of some spans, in order within each.
type readFunc func(windows []tools.Span, visit func(*kgo.Record) error) error

// maxStepOffsets bounds one step, over all partitions.
const maxStepOffsets = 1 << 18

func newSearch(spans []tools.Span, backwards bool, f *filter, limit int) *search {
	s := &search{backwards: backwards, filter: f, limit: limit}
	for _, span := range spans {
		if span.From < span.Until {
			s.lanes = append(s.lanes, &lane{unread: span, rank: math.MinInt64})
		}
	}
	return s
}

// run takes at least one step, and starts no other once the budget is spent.
func (s *search) run(budget time.Duration, read readFunc) error {
	deadline, offsets := time.Now().Add(budget), s.limit
	for open := s.openLanes(); len(open) > 0; open = s.openLanes() {
		began := time.Now()
		if err := s.step(open, int64(offsets/len(open)+1), read); err != nil || !time.Now().Before(deadline) {
			return err
		}
		if time.Since(began) < budget/4 {
			offsets = min(2*max(offsets, len(open)), maxStepOffsets)
		}
	}
	return nil
}

// openLanes returns those that may still hold a record of the page.
func (s *search) openLanes() (open []*lane) {
	for _, l := range s.lanes {
		isBeyond := len(s.matches) == s.limit && l.rank >= s.matches[s.limit-1].rank
		if !l.isDone && !isBeyond && l.unread.From < l.unread.Until {
			open = append(open, l)
		}
	}
	return open
}

func (s *search) step(open []*lane, offsets int64, read readFunc) error {
	windows, byPartition := make([]tools.Span, len(open)), make(map[int32]*lane, len(open))
	for i, l := range open {
		windows[i], byPartition[l.unread.Partition] = s.takeWindow(l, offsets), l
	}
	farthest := make(map[*lane]int64, len(open))
	err := read(windows, func(r *kgo.Record) error {
		l := byPartition[r.Partition]
		if _, hasBegun := farthest[l]; !hasBegun || !s.backwards {
			farthest[l] = s.rankOf(r)
		}
		if s.filter.passes(r) {
			s.collect(l, r)
		}
		return nil
	})
	for l, rank := range farthest {
		s.closeWindow(l)
		l.rank = max(l.rank, rank)
	}
	s.trim()
	return err
}

func (s *search) takeWindow(l *lane, offsets int64) tools.Span {
	window := l.unread
	offsets = min(offsets, window.Until-window.From)
	if s.backwards {
		window.From = window.Until - offsets
		l.unread.Until = window.From
	} else {
		window.Until = window.From + offsets
		l.unread.From = window.Until
	}
	return window
}

func (s *search) rankOf(r *kgo.Record) int64 {
	if s.backwards {
		return -r.Timestamp.UnixMilli()
	}
	return r.Timestamp.UnixMilli()
}

// collect keeps no more of a window than a page can hold.
func (s *search) collect(l *lane, r *kgo.Record) {
	if len(l.window) == s.limit {
		if !s.backwards {
			s.putBack(l, r.Offset)
			return
		}
		s.putBack(l, l.window[0].Record.Offset)
		l.window = l.window[1:]
	}
	l.window = append(l.window, match{newPreview(r), l, s.rankOf(r)})
}

func (s *search) closeWindow(l *lane) {
	if s.backwards {
		slices.Reverse(l.window)
	}
	for _, m := range l.window {
		l.rank = max(l.rank, m.rank)
		m.rank = l.rank
		s.matches = append(s.matches, m)
	}
	l.window = nil
}

// trim keeps the matches that fit the page. The sort is stable, which keeps each lane's order.
func (s *search) trim() {
	slices.SortStableFunc(s.matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Record.Partition, b.Record.Partition))
	})
	if len(s.matches) > s.limit {
		for _, m := range s.matches[s.limit:] {
			s.putBack(m.lane, m.Record.Offset)
		}
		s.matches = slices.Delete(s.matches, s.limit, len(s.matches))
	}
}

// putBack leaves a match, and all beyond it, for the next page.
func (s *search) putBack(l *lane, offset int64) {
	l.isDone = true
	if s.backwards {
		l.unread.Until = max(l.unread.Until, offset+1)
	} else {
		l.unread.From = min(l.unread.From, offset)
	}
}

func (s *search) records() []*preview {
	records := make([]*preview, len(s.matches))
	for i, m := range s.matches {
		records[i] = m.preview
	}
	return records
}

func (s *search) unread() (spans []tools.Span) {
	for _, l := range s.lanes {
		if l.unread.From < l.unread.Until {
			spans = append(spans, l.unread)
		}
	}
	return spans
}
