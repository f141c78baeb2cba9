// Package epoch is a partition's leader epoch cache (KIP-101): the offset at which each
// leader began to write. Two replicas that hold an offset under the same epoch hold the
// same record there, so comparing histories tells a follower where to truncate. Start at
// History.EndOffsetFor.
//
// It is not offered to other programs.
package epoch

import (
	"fmt"
	"slices"
	"sort"
)

// None stands for an epoch, or its end, that is not known.
const None = -1

// Entry says where an epoch's records begin. The manifest stores it as it is laid out here.
type Entry struct {
	Epoch       int32
	StartOffset int64
}

// History lists the epochs of a log; both fields strictly increase. Only the last entry
// can be without records, and that one is kept in memory alone: a leader begins its epoch
// again after a restart. Its owner locks it.
type History []Entry

// Latest returns the newest epoch, or None.
func (h History) Latest() int32 {
	if len(h) == 0 {
		return None
	}
	return h[len(h)-1].Epoch
}

// Assign records that offset belongs to epoch, dropping entries that contradict it.
func (h *History) Assign(epoch int32, offset int64) {
	if epoch < 0 || epoch == h.Latest() {
		return
	}
	h.TruncateFromEnd(offset)
	if epoch != h.Latest() {
		*h = append(*h, Entry{epoch, offset})
	}
}

// EndOffsetFor answers a follower whose last record has the given epoch. It returns the
// greatest known epoch not above that one, and the offset that follows it (KIP-279). An
// epoch older than all known ones ends where the history begins. Both results are None
// for None, and for an epoch from the future.
func (h History) EndOffsetFor(epoch int32, logEnd int64) (foundEpoch int32, endOffset int64) {
	next := sort.Search(len(h), func(i int) bool { return h[i].Epoch > epoch })
	switch {
	case epoch < 0 || epoch > h.Latest():
		return None, None
	case next == len(h):
		return epoch, logEnd
	case next == 0:
		return epoch, h[0].StartOffset
	}
	return h[next-1].Epoch, h[next].StartOffset
}

// At returns the epoch of an offset, or None.
func (h History) At(offset int64) int32 { return h.Below(offset + 1).Latest() }

// Below returns the entries that start below offset. It does not copy them.
func (h History) Below(offset int64) History {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].StartOffset >= offset })]
}

// Between returns a copy of the entries that the offsets in [from, to) fall under.
func (h History) Between(from, to int64) History {
	h = h.Below(to)
	return slices.Clone(h[max(len(h.Below(from+1))-1, 0):])
}

// Allows reports whether a batch that ends at an offset can have the epoch. Before
// the history begins, any can.
func (h History) Allows(lastOffset int64, epoch int32) bool {
	return len(h) == 0 || lastOffset < h[0].StartOffset || h.At(lastOffset) == epoch
}

// TruncateFromEnd forgets the epochs that have no record below the log end.
func (h *History) TruncateFromEnd(logEnd int64) { *h = h.Below(logEnd) }

// TruncateFromStart makes the history begin at the log start.
func (h *History) TruncateFromStart(logStart int64) {
	if n := len(h.Below(logStart + 1)); n > 0 {
		*h = (*h)[n-1:]
		(*h)[0].StartOffset = logStart
	}
}

// CheckpointText is the content of leader-epoch-checkpoint, which only Kafka's tools read:
// a line with the version, one with the count, and "EPOCH OFFSET" for each entry.
func (h History) CheckpointText() []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(h))
	for _, entry := range h {
		text = fmt.Appendf(text, "%d %d\n", entry.Epoch, entry.StartOffset)
	}
	return text
}
