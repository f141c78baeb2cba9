// Package assignor divides partitions among the members of a consumer group.
// Its functions are pure, and give the same result for the same input.
//
// It is not offered to other programs.
package assignor

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// Group is what an assignor works from.
type Group struct {
	// Topics holds each topic that some member subscribes to.
	Topics []Topic
	// Subscriptions holds each distinct subscription that a member has, as
	// ascending indexes into Topics.
	Subscriptions [][]int
	Members       []Member
}

// Topic is a topic and its size.
type Topic struct {
	ID         protocol.UUID
	Partitions int
}

// Member is one reader.
type Member struct {
	Subscription int // an index into Group.Subscriptions
	// Previous is its last assignment, which may name partitions that no longer exist.
	Previous []protocol.PartitionID
}

// Func returns the partitions of each member, in the order of Group.Topics and
// then by number. Every partition goes to one member that subscribes to it.
type Func func(Group) [][]protocol.PartitionID

// ByName returns the assignor that Kafka knows by that name, or nil.
func ByName(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}

func (g Group) subscribes(member, topic int) bool {
	_, found := slices.BinarySearch(g.Subscriptions[g.Members[member].Subscription], topic)
	return found
}

const nobody = -1

// board has a slot for every partition, topic after topic.
type board struct {
	Group
	first []int // the slot of each topic's partition 0, and last the number of slots
	owner []int // by slot: a member's index, or nobody
}

// newBoard starts from the previous owners that still subscribe.
func newBoard(g Group) *board {
	b := &board{Group: g, first: make([]int, len(g.Topics)+1)}
	topicIndex := make(map[protocol.UUID]int, len(g.Topics))
	for t, topic := range g.Topics {
		topicIndex[topic.ID], b.first[t+1] = t, b.first[t]+topic.Partitions
	}
	b.owner = make([]int, b.first[len(g.Topics)])
	for slot := range b.owner {
		b.owner[slot] = nobody
	}
	for m, member := range g.Members {
		for _, p := range member.Previous {
			t, exists := topicIndex[p.Topic]
			if exists && p.Partition >= 0 && int(p.Partition) < g.Topics[t].Partitions && g.subscribes(m, t) {
				b.slots(t)[p.Partition] = m
			}
		}
	}
	return b
}

// slots returns the owners of a topic's partitions.
func (b *board) slots(topic int) []int { return b.owner[b.first[topic]:b.first[topic+1]] }

func (b *board) result() [][]protocol.PartitionID {
	assigned := make([][]protocol.PartitionID, len(b.Members))
	for t, topic := range b.Topics {
		for partition, m := range b.slots(t) {
			assigned[m] = append(assigned[m], protocol.PartitionID{Topic: topic.ID, Partition: int32(partition)})
		}
	}
	return assigned
}

// trim takes slots from those who hold more than an even share, and returns how
// many each then lacks. The larger shares go first to those who would otherwise
// lose a slot, so no fewer slots could change hands.
func trim(owner []int, members int) (lacking []int) {
	held := make([]int, members)
	for _, m := range owner {
		if m != nobody {
			held[m]++
		}
	}
	share, spare := len(owner)/members, len(owner)%members
	lacking = make([]int, members)
	for m := range lacking {
		if lacking[m] = share - held[m]; spare > 0 && held[m] > share {
			lacking[m]++
			spare--
		}
	}
	for m := 0; spare > 0; m++ {
		if held[m] <= share {
			lacking[m]++
			spare--
		}
	}
	for slot := len(owner) - 1; slot >= 0; slot-- {
		if m := owner[slot]; m != nobody && lacking[m] < 0 {
			owner[slot] = nobody
			lacking[m]++
		}
	}
	return lacking
}
