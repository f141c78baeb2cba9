package delivery

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
)

// maxOvershoot bounds how far finishing a record batch may take the records in flight
// past the group's limit on locks, and with that the size of their stored state.
const maxOvershoot = 10_000

type acquiredRange = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

// offsetRange is the offsets from first up to, and not including, end.
type offsetRange struct{ first, end int64 }

func (r offsetRange) size() int64 { return r.end - r.first }

// acquisition is one fetch's progress in acquiring records of one partition.
//
// Records that are first acquired together form a range, their origin, which is Kafka's
// InFlightBatch. It may span many record batches. When they come back, a fetch takes
// what is available of a whole origin, and lists it apart from the next.
//
// Records that keep coming back may include one that no consumer can process. From half
// the delivery limit their origin goes out apart from others, in portions that halve each
// time, and for the last delivery one by one. So such a record does not take its
// neighbours to the archive with it.
type acquisition struct {
	member   string
	deadline time.Time
	settings *Settings
	// wanted is how many more records the member takes. Unless isRecordLimit, the
	// record batch or the origin that reaches that number is taken whole.
	wanted        int64
	isRecordLimit bool
	rangeSize     int64 // the size from which a new origin is closed

	acquired   []acquiredRange
	count      int64         // of the records in acquired
	newOrigins []offsetRange // of the records that go out for the first time
	origin     offsetRange   // that is being delivered again
	isSuspect  bool          // origin has records that are suspected of failing consumers
	portion    int64         // the count at which it stops for their sake, or 0
	isDone     bool
}

// isFullAt reports whether the acquisition takes nothing from offset on.
func (a *acquisition) isFullAt(offset int64) bool {
	if offset < a.origin.end {
		return a.isDone || a.isRecordLimit && a.wanted <= 0
	}
	return a.isDone || a.isSuspect || a.wanted <= 0
}

// nextFetchOffset returns the first offset at or after from that may be acquired.
func (f *inFlight) nextFetchOffset(from int64, maxLocks int64) (offset int64, ok bool) {
	for _, b := range f.batches[f.search(from):] {
		if b.State == share.Available {
			return max(from, b.First), true
		}
	}
	return max(from, f.end()), f.end()-f.startOffset < maxLocks
}

// archive gives up the available offsets from first to last, which hold no record
// to deliver.
func (f *inFlight) archive(first, last int64) {
	f.extendTo(last + 1)
	f.update(first, last, func(b *inFlightBatch) {
		if b.State == share.Available {
			b.finish(share.Archived)
		}
	})
	f.normalize()
}

// acquire locks what it can of one record batch, whose offsets end at last, from
// first on. It reports whether it took anything.
func (f *inFlight) acquire(a *acquisition, first, last int64) (took bool) {
	if limit := f.startOffset + a.settings.MaxLocks; f.end() < limit {
		if !a.isRecordLimit {
			limit += maxOvershoot
		}
		f.extendTo(min(last+1, limit))
	}
	for at := f.cut(first); at < len(f.batches) && f.batches[at].First <= last; at++ {
		b := f.batches[at]
		if b.State != share.Available {
			continue
		}
		if a.isFullAt(b.First) {
			break
		}
		b.Last = min(b.Last, last)
		var continuesOrigin bool
		if b.origin.size() == 0 {
			continuesOrigin = a.addToNewOrigin(b)
		} else if continuesOrigin = b.origin == a.origin; !continuesOrigin {
			a.origin, a.isSuspect = b.origin, f.hasSuspects(b.origin, a.settings)
			a.isDone = a.isSuspect && a.count > 0
		}
		size := a.portionOf(b)
		if size == 0 {
			break
		}
		f.cut(b.First + size)
		a.take(&f.batches[at], continuesOrigin)
		took = true
	}
	return took
}

// addToNewOrigin places records that have never gone out, and reports whether they join
// the origin before them. Those of b that a record limit leaves behind belong to it too.
func (a *acquisition) addToNewOrigin(b inFlightBatch) (joined bool) {
	if n := len(a.newOrigins) - 1; n >= 0 {
		if open := &a.newOrigins[n]; open.end == b.First && (a.isRecordLimit || open.size() < a.rangeSize) {
			open.end = b.Last + 1
			return true
		}
	}
	a.newOrigins = append(a.newOrigins, offsetRange{b.First, b.Last + 1})
	return false
}

// endAcquisition gives records their origin, whose end is known only now.
func (f *inFlight) endAcquisition(a *acquisition) {
	for _, origin := range a.newOrigins {
		f.update(origin.first, origin.end-1, func(b *inFlightBatch) { b.origin = origin })
	}
	f.normalize()
}

// suspectFrom is the delivery count from which a record is suspected of failing consumers.
func (s *Settings) suspectFrom() int16 { return max(2, (s.DeliveryLimit+1)/2) }

func (f *inFlight) hasSuspects(origin offsetRange, settings *Settings) bool {
	return slices.ContainsFunc(f.batches[f.search(origin.first):f.search(origin.end)], func(b inFlightBatch) bool {
		return b.State == share.Available && b.DeliveryCount >= settings.suspectFrom()
	})
}

// portionOf returns how many records of b the acquisition may take.
func (a *acquisition) portionOf(b inFlightBatch) int64 {
	if a.isDone {
		return 0
	}
	size := b.Last - b.First + 1
	if a.isRecordLimit {
		size = min(size, a.wanted)
	}
	switch suspectFrom := a.settings.suspectFrom(); {
	case b.DeliveryCount < suspectFrom:
	case b.DeliveryCount >= a.settings.DeliveryLimit-1: // its last delivery
		a.isDone = true
		if a.count > 0 {
			return 0
		}
		return 1
	case a.portion == 0:
		a.portion = max(1, b.origin.size()>>(b.DeliveryCount-suspectFrom+1))
	}
	if room := a.portion - a.count; room > 0 && room <= size {
		size, a.isDone = room, true
	}
	return size
}

// take locks b for the member, and lists it in the response.
func (a *acquisition) take(b *inFlightBatch, continuesOrigin bool) {
	size := b.Last - b.First + 1
	b.State, b.member, b.deadline = share.Acquired, a.member, a.deadline
	b.DeliveryCount++
	a.wanted, a.count = a.wanted-size, a.count+size

	if n := len(a.acquired) - 1; n >= 0 && continuesOrigin {
		if open := &a.acquired[n]; open.LastOffset+1 == b.First && open.DeliveryCount == b.DeliveryCount {
			open.LastOffset = b.Last
			return
		}
	}
	a.acquired = append(a.acquired, acquiredRange{
		FirstOffset: b.First, LastOffset: b.Last, DeliveryCount: b.DeliveryCount,
	})
}
