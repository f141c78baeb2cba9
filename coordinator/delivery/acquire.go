package delivery

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
)

// maxOvershoot bounds how far finishing a record batch may take the records in flight
// past the group's limit on locks, and with that the size of their stored state.
const maxOvershoot = 10_000

type acquiredRange = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

// acquisition is one fetch's progress in acquiring records of one partition.
type acquisition struct {
	member   string
	deadline time.Time
	settings *Settings
	// wanted is how many more records the member takes. Unless isRecordLimit, the
	// record batch that reaches that number is taken whole.
	wanted        int64
	isRecordLimit bool
	rangeSize     int64 // the size from which a range in the response is closed
	freshFrom     int64 // inFlight.end() when the acquisition began, where a range is closed too

	acquired  []acquiredRange
	throttled bool // it holds records that are suspected of failing consumers, and takes no others
}

func (a *acquisition) isFull() bool { return a.wanted <= 0 || a.throttled }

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
	for at := f.cut(first); at < len(f.batches) && f.batches[at].First <= last && !a.throttled; at++ {
		if f.batches[at].State != share.Available {
			continue
		}
		size := a.portionOf(f.batches[at], last)
		if size == 0 {
			break
		}
		f.cut(f.batches[at].First + size)
		a.take(&f.batches[at])
		took = true
	}
	return took
}

// portionOf returns how many records of b, up to offset last, the acquisition may take.
//
// Records that keep coming back may include one that no consumer can process.
// From half the delivery limit they go out apart from others, in portions that
// halve each time, and for the last delivery one by one, so that such a record
// does not take its neighbours to the archive with it.
func (a *acquisition) portionOf(b inFlightBatch, last int64) int64 {
	size := min(b.Last, last) - b.First + 1
	if a.isRecordLimit {
		size = min(size, a.wanted)
	}
	limit := a.settings.DeliveryLimit
	suspectFrom := max(2, (limit+1)/2)
	if b.DeliveryCount < suspectFrom {
		return size
	}
	a.throttled = true
	switch {
	case len(a.acquired) > 0:
		return 0
	case b.DeliveryCount >= limit-1:
		return 1
	default:
		return min(size, max(1, b.firstDeliverySize>>(b.DeliveryCount-suspectFrom+1)))
	}
}

// take locks b for the member, and lists it in the response.
func (a *acquisition) take(b *inFlightBatch) {
	size := b.Last - b.First + 1
	if b.DeliveryCount == 0 {
		b.firstDeliverySize = size
	}
	b.State, b.member, b.deadline = share.Acquired, a.member, a.deadline
	b.DeliveryCount++
	a.wanted -= size

	if n := len(a.acquired) - 1; n >= 0 {
		open := &a.acquired[n]
		hasRoom := a.isRecordLimit || open.LastOffset-open.FirstOffset+1 < a.rangeSize
		if hasRoom && b.First != a.freshFrom && open.LastOffset+1 == b.First && open.DeliveryCount == b.DeliveryCount {
			open.LastOffset = b.Last
			return
		}
	}
	a.acquired = append(a.acquired, acquiredRange{
		FirstOffset: b.First, LastOffset: b.Last, DeliveryCount: b.DeliveryCount,
	})
}
