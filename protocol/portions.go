package protocol

import (
	"iter"
	"slices"
)

// PeerListBytes is how much of a request to another broker its list of
// partitions may take. With the longest id beside it, the request stays within
// the 128 KiB that every release accepts under any memory limit.
const PeerListBytes = 90 << 10

// Portions sorts partitions, and splits them into runs that each fit in
// PeerListBytes when they are listed by topic.
func Portions(partitions []TopicPartition) iter.Seq[[]TopicPartition] {
	const topicBytes, partitionBytes = 8, 24 // besides the name; the most that such a request needs
	slices.SortFunc(partitions, TopicPartition.Compare)
	return func(yield func([]TopicPartition) bool) {
		for rest := partitions; len(rest) > 0; {
			count, size := 0, 0
			for ; count < len(rest); count++ {
				if size += partitionBytes; count == 0 || rest[count].Topic != rest[count-1].Topic {
					size += topicBytes + len(rest[count].Topic)
				}
				if size > PeerListBytes && count > 0 {
					break
				}
			}
			if !yield(rest[:count:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}
