// Package share is the share coordinator, which keeps in
// __share_group_state how far each share group has got in each partition, and
// the client through which partition leaders and group coordinators reach it.
//
// It is not offered to other programs.
package share

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Status is where a record is in its delivery. The numbers are stored.
type Status int8

// Only a partition's leader knows of Acquired. It is never stored, so a new
// leader offers those records again.
const (
	Available    Status = 0
	Acquired     Status = 1
	Acknowledged Status = 2
	Archived     Status = 4
)

// IsFinal reports whether a record is never to be delivered again.
func (s Status) IsFinal() bool { return s == Acknowledged || s == Archived }

// Range is a run of offsets with the same history. Last is inclusive.
type Range struct {
	First, Last int64
	Status      Status
	Deliveries  int16
}

// NoStartOffset is the StartOffset of a partition that the group has not begun to read.
const NoStartOffset int64 = -1

// State is a group's progress in one partition.
type State struct {
	StateEpoch            int32 // rises when an operator sets the start
	LeaderEpoch           int32 // of the only partition leader that may write
	StartOffset           int64 // every record below it is final
	DeliveryCompleteCount int32 // how many records from StartOffset on are final; -1 if unknown
	// Ranges are ordered and disjoint. Offsets that they leave out have never
	// been delivered.
	Ranges []Range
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
	return protocol.Errorf(kerr.InvalidRequest, "the key of a share coordinator is a group, a topic id and a partition, joined by colons")
}

// merge combines two lists of ordered, disjoint ranges from start on. Of two
// accounts of a record, the one further along wins, so writes may be repeated or
// arrive out of order without bringing a finished record back.
func merge(a, b []Range, start int64) []Range {
	var merged []Range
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
		merged, next = AppendRange(merged, piece), piece.Last+1
	}
}

// from drops the ranges that end before offset.
func from(ranges []Range, offset int64) []Range {
	for len(ranges) > 0 && ranges[0].Last < offset {
		ranges = ranges[1:]
	}
	return ranges
}

// leadingPiece returns the first run of offsets in which neither a nor b begins or ends.
func leadingPiece(a, b Range) Range {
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

func compareProgress(a, b Range) int {
	if a.Status.IsFinal() != b.Status.IsFinal() {
		return cmp.Compare(a.Status, b.Status)
	}
	return cmp.Or(cmp.Compare(a.Deliveries, b.Deliveries), cmp.Compare(a.Status, b.Status))
}

// AppendRange adds r, as part of the last range if it continues that.
func AppendRange(ranges []Range, r Range) []Range {
	if n := len(ranges) - 1; n >= 0 && ranges[n].Last+1 == r.First && ranges[n].Status == r.Status && ranges[n].Deliveries == r.Deliveries {
		ranges[n].Last = r.Last
		return ranges
	}
	return append(ranges, r)
}

// countFinal returns how many records the ranges show as final.
func countFinal(ranges []Range) int32 {
	var count int64
	for _, r := range ranges {
		if r.Status.IsFinal() {
			count += r.Last - r.First + 1
		}
	}
	return int32(min(count, 1<<31-1))
}

// areWellFormed reports whether ranges could have come from a partition leader.
func areWellFormed(ranges []Range) bool {
	const maxOffset = 1<<63 - 2 // so that the offset after a range exists
	next := int64(0)
	return !slices.ContainsFunc(ranges, func(r Range) bool {
		misplaced := r.First < next || r.Last < r.First || r.Last > maxOffset
		next = r.Last + 1
		return misplaced || r.Deliveries < 0 || r.Status != Available && !r.Status.IsFinal()
	})
}
