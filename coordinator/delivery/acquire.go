package delivery

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
)

// maxOvershoot bounds how far finishing a batch may take a window past the
// group's limit on locks, and with that the size of its stored state.
const maxOvershoot = 10_000

type acquiredRange = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

// claim is one fetch's progress in acquiring records of one partition.
type claim struct {
	member   string
	deadline time.Time
	settings *Settings
	// wanted is how many more records the member takes. Unless exact, the batch
	// that reaches that number is taken whole.
	wanted    int64
	exact     bool
	rangeSize int64 // the size from which a range in the response is closed
	freshFrom int64 // the window's end when the claim began, where a range is closed too

	acquired []acquiredRange
	isolated bool // it holds records that are suspected of failing consumers, and takes no others
}

func (c *claim) isFull() bool { return c.wanted <= 0 || c.isolated }

// nextOffered returns the first offset at or after from that may be acquired.
func (w *window) nextOffered(from int64, maxLocks int64) (offset int64, ok bool) {
	for _, s := range w.spans[w.search(from):] {
		if s.Status == share.Available {
			return max(from, s.First), true
		}
	}
	return max(from, w.end()), w.end()-w.start < maxLocks
}

// discard archives the available offsets from first to last, which hold no record
// to deliver.
func (w *window) discard(first, last int64) {
	w.extendTo(last + 1)
	w.update(first, last, func(s *span) {
		if s.Status == share.Available {
			s.finish(share.Archived)
		}
	})
	w.tidy()
}

// acquire locks what it can of one batch, whose offsets end at last, from first
// on. It reports whether it took anything.
func (w *window) acquire(c *claim, first, last int64) (took bool) {
	if limit := w.start + c.settings.MaxLocks; w.end() < limit {
		if !c.exact {
			limit += maxOvershoot
		}
		w.extendTo(min(last+1, limit))
	}
	for at := w.cut(first); at < len(w.spans) && w.spans[at].First <= last && !c.isolated; at++ {
		if w.spans[at].Status != share.Available {
			continue
		}
		size := c.portionOf(w.spans[at], last)
		if size == 0 {
			break
		}
		w.cut(w.spans[at].First + size)
		c.take(&w.spans[at])
		took = true
	}
	return took
}

// portionOf returns how many records of s, up to offset last, the claim may take.
//
// Records that keep coming back may include one that no consumer can process.
// From half the delivery limit they go out apart from others, in portions that
// halve each time, and for the last delivery one by one, so that such a record
// does not take its neighbours to the archive with it.
func (c *claim) portionOf(s span, last int64) int64 {
	size := min(s.Last, last) - s.First + 1
	if c.exact {
		size = min(size, c.wanted)
	}
	limit := c.settings.DeliveryLimit
	suspectFrom := max(2, (limit+1)/2)
	if s.Deliveries < suspectFrom {
		return size
	}
	c.isolated = true
	switch {
	case len(c.acquired) > 0:
		return 0
	case s.Deliveries >= limit-1:
		return 1
	default:
		return min(size, max(1, s.handout>>(s.Deliveries-suspectFrom+1)))
	}
}

func (c *claim) take(s *span) {
	size := s.Last - s.First + 1
	if s.Deliveries == 0 {
		s.handout = size
	}
	s.Status, s.member, s.deadline = share.Acquired, c.member, c.deadline
	s.Deliveries++
	c.wanted -= size

	if n := len(c.acquired) - 1; n >= 0 {
		open := &c.acquired[n]
		hasRoom := c.exact || open.LastOffset-open.FirstOffset+1 < c.rangeSize
		if hasRoom && s.First != c.freshFrom && open.LastOffset+1 == s.First && open.DeliveryCount == s.Deliveries {
			open.LastOffset = s.Last
			return
		}
	}
	c.acquired = append(c.acquired, acquiredRange{FirstOffset: s.First, LastOffset: s.Last, DeliveryCount: s.Deliveries})
}
