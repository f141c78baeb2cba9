package delivery

import (
	"slices"
	"sort"
	"time"

	"github.com/klamm-io/klamm/coordinator/share"
)

// span is a run of offsets that have the same history and holder.
type span struct {
	share.Range
	member   string    // who holds it, while it is acquired
	deadline time.Time // when that lock runs out
	// handout is how many records were first delivered together with these.
	handout int64
}

// window is the records of one partition that one group has in flight. It is
// pure: time comes in as an argument, and the caller does the reading and storing.
//
// Every offset below start is final. Spans cover the offsets from start without
// a hole, and the first is not final. Offsets after them have never been offered.
type window struct {
	start int64
	spans []span
}

// newWindow resumes from stored state.
func newWindow(start int64, stored []share.Range) window {
	w := window{start: start}
	for _, r := range stored {
		w.extendTo(r.Last + 1)
		w.update(r.First, r.Last, func(s *span) {
			s.Status, s.Deliveries, s.handout = r.Status, r.Deliveries, r.Last-r.First+1
		})
	}
	w.tidy()
	return w
}

// end returns the first offset after the spans.
func (w *window) end() int64 {
	if len(w.spans) == 0 {
		return w.start
	}
	return w.spans[len(w.spans)-1].Last + 1
}

// extendTo adds available records up to, and not including, end.
func (w *window) extendTo(end int64) {
	if first := w.end(); first < end {
		w.spans = append(w.spans, span{Range: share.Range{First: first, Last: end - 1}})
	}
}

// search returns the position of the first span that ends at or after offset.
func (w *window) search(offset int64) int {
	return sort.Search(len(w.spans), func(at int) bool { return w.spans[at].Last >= offset })
}

// cut makes a span begin at offset, if one covers it, and returns its position.
func (w *window) cut(offset int64) int {
	at := w.search(offset)
	if at == len(w.spans) || w.spans[at].First >= offset {
		return at
	}
	w.spans = slices.Insert(w.spans, at, w.spans[at])
	w.spans[at].Last, w.spans[at+1].First = offset-1, offset
	return at + 1
}

// update calls change for the parts of spans from first to last. Call tidy afterwards.
func (w *window) update(first, last int64, change func(*span)) {
	for at, end := w.cut(first), w.cut(last+1); at < end; at++ {
		change(&w.spans[at])
	}
}

// tidy moves start past final records and joins spans that are alike.
func (w *window) tidy() {
	kept := w.spans[:0]
	for _, s := range w.spans {
		switch n := len(kept) - 1; {
		case n < 0 && s.Status.IsFinal():
			w.start = s.Last + 1
		case n >= 0 && kept[n].isLike(s):
			kept[n].Last = s.Last
		default:
			kept = append(kept, s)
		}
	}
	clear(w.spans[len(kept):])
	w.spans = kept
}

func (s span) isLike(other span) bool {
	other.First, other.Last = s.First, s.Last
	return s == other
}

// skipTo gives up the records below offset, which the log no longer has.
func (w *window) skipTo(offset int64) {
	w.spans = slices.Delete(w.spans, 0, w.cut(offset))
	w.start = max(w.start, offset)
	w.tidy()
}

func (s *span) finish(status share.Status) {
	*s = span{Range: share.Range{First: s.First, Last: s.Last, Status: status, Deliveries: s.Deliveries}}
}

// release makes records available again, unless they have had their last delivery.
func (s *span) release(deliveryLimit int16) {
	if s.Deliveries >= deliveryLimit {
		s.finish(share.Archived)
		return
	}
	s.Status, s.member, s.deadline = share.Available, "", time.Time{}
}

// releaseIf releases the acquired spans that match, and reports whether there were any.
func (w *window) releaseIf(deliveryLimit int16, matches func(*span) bool) (released bool) {
	for at := range w.spans {
		if s := &w.spans[at]; s.Status == share.Acquired && matches(s) {
			s.release(deliveryLimit)
			released = true
		}
	}
	w.tidy()
	return released
}

// nextDeadline returns when the first lock runs out, or the zero time.
func (w *window) nextDeadline() (earliest time.Time) {
	for _, s := range w.spans {
		if s.Status == share.Acquired && (earliest.IsZero() || s.deadline.Before(earliest)) {
			earliest = s.deadline
		}
	}
	return earliest
}

// durable returns what a later leader must know. A delivery counts once it has
// ended, since one that is under way may never reach its consumer.
func (w *window) durable() []share.Range {
	var ranges []share.Range
	for _, s := range w.spans {
		r := s.Range
		if r.Status == share.Acquired {
			r.Status, r.Deliveries = share.Available, r.Deliveries-1
		}
		if r.Status.IsFinal() || r.Deliveries > 0 {
			ranges = share.AppendRange(ranges, r)
		}
	}
	return ranges
}
