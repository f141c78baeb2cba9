package share

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// RecordState is where a record is in its delivery. The numbers are stored.
type RecordState int8

// Only a partition's leader knows of Acquired. It is never stored, so a new
// leader offers those records again.
const (
	Available    RecordState = 0
	Acquired     RecordState = 1
	Acknowledged RecordState = 2
	Archiving    RecordState = 3 // given up, and waiting for its dead letter (KIP-1191)
	Archived     RecordState = 4
)

// IsTerminal reports whether all is done for a record.
func (s RecordState) IsTerminal() bool { return s == Acknowledged || s == Archived }

// StateBatch is a run of offsets with the same history, whatever record batches they
// are in. Last is inclusive.
type StateBatch struct {
	First, Last   int64
	State         RecordState
	DeliveryCount int16
}

// NoStartOffset is the StartOffset of a partition that the group has not begun to read.
const NoStartOffset int64 = -1

// State is a group's progress in one partition.
type State struct {
	// StateEpoch rises each time that the group coordinator sets the start offset.
	StateEpoch int32
	// LeaderEpoch is that of the only partition leader that may write.
	LeaderEpoch int32
	// StartOffset is the share-partition start offset: every record below it is terminal.
	StartOffset int64
	// DeliveryCompleteCount is how many records from StartOffset on are terminal too, and
	// so do not count as lag (KIP-1226). It is -1 if unknown.
	DeliveryCompleteCount int32
	// Batches are ordered and disjoint. Offsets that they leave out have never
	// been delivered.
	Batches []StateBatch
}

// Item is one partition of a call: its argument on the way in, and its result
// on the way out.
type Item struct {
	protocol.PartitionID
	State
	Err error
}

// coordinatorKey is the string whose hash picks a partition of the state topic.
func coordinatorKey(group string, id protocol.PartitionID) string {
	return group + ":" + id.Topic.String() + ":" + strconv.Itoa(int(id.Partition))
}

// CheckCoordinatorKey refuses a string that is not "group:topic id:partition".
func CheckCoordinatorKey(key string) error {
	parts := strings.Split(key, ":")
	if n := len(parts); n >= 3 && strings.TrimSpace(strings.Join(parts[:n-2], ":")) != "" {
		_, topicErr := protocol.ParseUUID(parts[n-2])
		if _, err := strconv.ParseInt(parts[n-1], 10, 32); err == nil && topicErr == nil {
			return nil
		}
	}
	return protocol.Errorf(kerr.InvalidRequest,
		"the key of a share coordinator is a group, a topic id and a partition, joined by colons")
}

// merge combines two lists of ordered, disjoint batches from start on. Of two
// accounts of a record, the one further along wins, so writes may be repeated or
// arrive out of order without bringing a finished record back.
func merge(a, b []StateBatch, start int64) []StateBatch {
	var merged []StateBatch
	for next := start; ; {
		a, b = from(a, next), from(b, next)
		if len(a) == 0 {
			a, b = b, a
		}
		if len(a) == 0 {
			return merged
		}
		piece := a[0]
		piece.First = max(piece.First, next)
		if len(b) > 0 {
			other := b[0]
			other.First = max(other.First, next)
			piece = leadingPiece(piece, other)
		}
		merged, next = AppendBatch(merged, piece), piece.Last+1
	}
}

// from drops the batches that end before offset.
func from(batches []StateBatch, offset int64) []StateBatch {
	for len(batches) > 0 && batches[0].Last < offset {
		batches = batches[1:]
	}
	return batches
}

// leadingPiece returns the first run of offsets in which neither a nor b begins or ends.
func leadingPiece(a, b StateBatch) StateBatch {
	if b.First < a.First || b.First == a.First && compareProgress(b, a) > 0 {
		a, b = b, a
	}
	if a.First < b.First {
		a.Last = min(a.Last, b.First-1)
	} else {
		a.Last = min(a.Last, b.Last)
	}
	return a
}

func compareProgress(a, b StateBatch) int {
	stage := func(s RecordState) int {
		switch {
		case s.IsTerminal():
			return 2
		case s == Archiving:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(stage(a.State), stage(b.State)),
		cmp.Compare(a.DeliveryCount, b.DeliveryCount), cmp.Compare(a.State, b.State))
}

// AppendBatch adds r, as part of the last batch if it continues that.
func AppendBatch(batches []StateBatch, r StateBatch) []StateBatch {
	n := len(batches) - 1
	if n >= 0 && batches[n].Last+1 == r.First &&
		batches[n].State == r.State && batches[n].DeliveryCount == r.DeliveryCount {
		batches[n].Last = r.Last
		return batches
	}
	return append(batches, r)
}

// countTerminal returns how many records the batches show as terminal.
func countTerminal(batches []StateBatch) int32 {
	var count int64
	for _, r := range batches {
		if r.State.IsTerminal() {
			count += r.Last - r.First + 1
		}
	}
	return int32(min(count, 1<<31-1))
}

// areWellFormed reports whether batches could have come from a partition leader.
func areWellFormed(batches []StateBatch) bool {
	const maxOffset = 1<<63 - 2 // so that the offset after a batch exists
	next := int64(0)
	return !slices.ContainsFunc(batches, func(r StateBatch) bool {
		misplaced := r.First < next || r.Last < r.First || r.Last > maxOffset
		next = r.Last + 1
		return misplaced || r.DeliveryCount < 0 || r.State != Available && r.State != Archiving && !r.State.IsTerminal()
	})
}
