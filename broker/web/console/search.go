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
// so successive pages have every match once, in order within each span.
//
// Partitions are merged by time, but producers choose the timestamps. A record that is
// stamped far off would sort beyond every page, and keep all behind it out of sight. So a
// record ranks no later than the next few in its partition, which each step reads ahead.
// strays.go deals with longer runs.
type search struct {
	lanes     []*lane
	backwards bool
	filter    *filter
	limit     int
	matches   []match // between steps: at most limit, in the page's order
}

// lane is the search in one span.
type lane struct {
	unread tools.Span
	// rank is that of the farthest record in a window. No unread one has a lower rank.
	rank int64
	// isDone says that a match did not fit, so that none beyond it will.
	isDone bool

	// These belong to the present step. The lists are in order of offset.
	window  tools.Span
	matches []match
	stamps  []stamp // of the window, and of what was read ahead
}

type stamp struct{ offset, rank int64 }

func (l *lane) isInWindow(offset int64) bool {
	return l.window.From <= offset && offset < l.window.Until
}

type match struct {
	*preview
	lane *lane
	rank int64 // its time, in the direction of the search, and never falling within a lane
}

// readFunc visits the records of some spans, in order within each.
type readFunc func(windows []tools.Span, visit func(*kgo.Record) error) error

const (
	// maxStepOffsets bounds one step, over all partitions.
	maxStepOffsets = 1 << 18
	// lookahead is the longest run of records with stray timestamps that a search sees through.
	lookahead = 16
)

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
	var windows []tools.Span
	var now, later []*lane // one read has one window of a partition
	lanes := make(map[int32]*lane, len(open))
	for _, l := range open {
		if lanes[l.unread.Partition] != nil {
			later = append(later, l)
			continue
		}
		now, windows, lanes[l.unread.Partition] = append(now, l), append(windows, s.takeWindow(l, offsets)), l
	}
	err := read(windows, func(r *kgo.Record) error {
		l := lanes[r.Partition]
		l.stamps = append(l.stamps, stamp{r.Offset, s.rankOf(r)})
		if !l.isInWindow(r.Offset) {
			return nil
		}
		shown, err := s.filter.apply(r)
		if shown != nil {
			s.collect(l, shown)
		}
		return err
	})
	for _, l := range now {
		s.closeWindow(l)
	}
	if err == nil && len(later) > 0 {
		return s.step(later, offsets, read)
	}
	s.trim()
	return err
}

// takeWindow returns what to read: the lane's next window, and its lookahead.
func (s *search) takeWindow(l *lane, offsets int64) tools.Span {
	size := l.unread.Until - l.unread.From
	read := l.unread
	l.window = l.unread
	if s.backwards {
		read.From, l.window.From = read.Until-min(offsets+lookahead, size), read.Until-min(offsets, size)
		l.unread.Until = l.window.From
	} else {
		read.Until, l.window.Until = read.From+min(offsets+lookahead, size), read.From+min(offsets, size)
		l.unread.From = l.window.Until
	}
	return read
}

func (s *search) rankOf(r *kgo.Record) int64 {
	if s.backwards {
		return -r.Timestamp.UnixMilli()
	}
	return r.Timestamp.UnixMilli()
}

// collect keeps no more of a window than a page can hold.
func (s *search) collect(l *lane, shown *preview) {
	if len(l.matches) == s.limit {
		if !s.backwards {
			s.putBack(l, shown.Record.Offset)
			return
		}
		s.putBack(l, l.matches[0].Record.Offset)
		l.matches = l.matches[1:]
	}
	l.matches = append(l.matches, match{preview: shown, lane: l})
}

// closeWindow ranks the window's matches, and offers them to the page.
func (s *search) closeWindow(l *lane) {
	if s.backwards {
		slices.Reverse(l.matches)
		slices.Reverse(l.stamps)
	}
	for i, own := range l.stamps {
		if !l.isInWindow(own.offset) {
			break
		}
		for _, next := range l.stamps[i:min(i+1+lookahead, len(l.stamps))] {
			own.rank = min(own.rank, next.rank)
		}
		l.rank = max(l.rank, own.rank)
		if len(l.matches) > 0 && l.matches[0].Record.Offset == own.offset {
			s.matches, l.matches = append(s.matches, match{l.matches[0].preview, l, l.rank}), l.matches[1:]
		}
	}
	l.matches, l.stamps = nil, nil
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
