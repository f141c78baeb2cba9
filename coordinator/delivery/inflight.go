package delivery

import (
	"slices"
	"sort"
	"time"

	"github.com/klamm-io/klamm/coordinator/share"
)

// inFlightBatch is a run of offsets that have the same history and holder. It is cut
// and joined as they change, whatever record batches they are in.
type inFlightBatch struct {
	share.StateBatch
	member   string    // who holds it, while it is acquired
	deadline time.Time // when that lock runs out
	// origin is the records that were first acquired together with these. It is empty
	// before that, and once they are terminal.
	origin offsetRange
	cause  Cause // while it is Archiving
}

// inFlight is the records of one partition that one group has in flight. It is
// pure: time comes in as an argument, and the caller does the reading and storing.
//
//	         startOffset                                        end()
//	         ↓                                                  ↓
//	terminal │ acquired │ acknowledged │ available │ acquired   │ never acquired
//
// The batches leave no hole, and the first is not terminal.
type inFlight struct {
	startOffset int64
	batches     []inFlightBatch
}

// newInFlight resumes from stored state.
func newInFlight(start int64, stored []share.StateBatch) inFlight {
	f := inFlight{startOffset: start}
	for _, r := range stored {
		f.extendTo(r.Last + 1)
		f.update(r.First, r.Last, func(b *inFlightBatch) {
			b.State, b.DeliveryCount = r.State, r.DeliveryCount
			if r.State == share.Available {
				b.origin = offsetRange{r.First, r.Last + 1}
			}
		})
	}
	f.normalize()
	return f
}

// end returns the first offset after the batches.
func (f *inFlight) end() int64 {
	if len(f.batches) == 0 {
		return f.startOffset
	}
	return f.batches[len(f.batches)-1].Last + 1
}

// extendTo adds available records up to, and not including, end.
func (f *inFlight) extendTo(end int64) {
	if first := f.end(); first < end {
		f.batches = append(f.batches, inFlightBatch{StateBatch: share.StateBatch{First: first, Last: end - 1}})
	}
}

// search returns the position of the first batch that ends at or after offset.
func (f *inFlight) search(offset int64) int {
	return sort.Search(len(f.batches), func(at int) bool { return f.batches[at].Last >= offset })
}

// cut makes a batch begin at offset, if one covers it, and returns its position.
func (f *inFlight) cut(offset int64) int {
	at := f.search(offset)
	if at == len(f.batches) || f.batches[at].First >= offset {
		return at
	}
	f.batches = slices.Insert(f.batches, at, f.batches[at])
	f.batches[at].Last, f.batches[at+1].First = offset-1, offset
	return at + 1
}

// update calls change for the parts of batches from first to last. Call normalize afterwards.
func (f *inFlight) update(first, last int64, change func(*inFlightBatch)) {
	for at, end := f.cut(first), f.cut(last+1); at < end; at++ {
		change(&f.batches[at])
	}
}

// normalize moves startOffset past terminal records and joins batches that are alike.
func (f *inFlight) normalize() {
	kept := f.batches[:0]
	for _, b := range f.batches {
		switch n := len(kept) - 1; {
		case n < 0 && b.State.IsTerminal():
			f.startOffset = b.Last + 1
		case n >= 0 && kept[n].isLike(b):
			kept[n].Last = b.Last
		default:
			kept = append(kept, b)
		}
	}
	clear(f.batches[len(kept):])
	f.batches = kept
}

func (b inFlightBatch) isLike(other inFlightBatch) bool {
	other.First, other.Last = b.First, b.Last
	return b == other
}

// skipTo gives up the records below offset, which the log no longer has. One that
// waits for its dead letter still gets that.
func (f *inFlight) skipTo(offset int64) {
	if at := slices.IndexFunc(f.batches, isArchiving); at >= 0 && f.batches[at].First < offset {
		waiting := f.batches[at].First
		f.archive(waiting, offset-1)
		offset = waiting
	}
	f.batches = slices.Delete(f.batches, 0, f.cut(offset))
	f.startOffset = max(f.startOffset, offset)
	f.normalize()
}

// finish enters a terminal state. It forgets the lock, so that such batches can be joined.
func (b *inFlightBatch) finish(state share.RecordState) {
	*b = inFlightBatch{
		StateBatch: share.StateBatch{First: b.First, Last: b.Last, State: state, DeliveryCount: b.DeliveryCount},
	}
}

// giveUp ends the deliveries of records that no member has processed.
func (b *inFlightBatch) giveUp(cause Cause, settings *Settings) {
	if b.finish(share.Archived); settings.HasDeadLetterTopic {
		b.State, b.cause = share.Archiving, cause
	}
}

// release makes records available again, unless they have had their last delivery.
func (b *inFlightBatch) release(settings *Settings) {
	if b.DeliveryCount >= settings.DeliveryLimit {
		b.giveUp(DeliveryLimitReached, settings)
		return
	}
	b.State, b.member, b.deadline = share.Available, "", time.Time{}
}

// releaseIf releases the acquired batches that match, and reports whether there were any.
func (f *inFlight) releaseIf(settings *Settings, matches func(*inFlightBatch) bool) (released bool) {
	for at := range f.batches {
		if b := &f.batches[at]; b.State == share.Acquired && matches(b) {
			b.release(settings)
			released = true
		}
	}
	f.normalize()
	return released
}

// nextDeadline returns when the first lock runs out, or the zero time.
func (f *inFlight) nextDeadline() (earliest time.Time) {
	for _, b := range f.batches {
		if b.State == share.Acquired && (earliest.IsZero() || b.deadline.Before(earliest)) {
			earliest = b.deadline
		}
	}
	return earliest
}

// stateBatches returns what a later leader must know. A delivery counts once it has
// ended, since one that is under way may never reach its consumer.
func (f *inFlight) stateBatches() []share.StateBatch {
	var batches []share.StateBatch
	for _, b := range f.batches {
		r := b.StateBatch
		if r.State == share.Acquired {
			r.State, r.DeliveryCount = share.Available, r.DeliveryCount-1
		}
		if r.State != share.Available || r.DeliveryCount > 0 {
			batches = share.AppendBatch(batches, r)
		}
	}
	return batches
}
