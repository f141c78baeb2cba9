package assignor

import (
	"encoding/binary"
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// Range divides each topic evenly among its subscribers. Topics with the same
// subscribers and size are divided alike, so a member that joins them by key
// reads the same partition numbers of each.
//
// Free partitions go out in runs, in the order of the members. Those that have
// an owner move only if balance requires it.
func Range(g Group) [][]protocol.PartitionID {
	b := newBoard(g)
	for _, family := range families(g) {
		b.divide(family)
	}
	return b.result()
}

// family is topics that must be divided alike.
type family struct {
	topics  []int
	members []int // their subscribers, ascending
}

func families(g Group) []*family {
	audience := make([][]byte, len(g.Topics)) // by topic: the subscriptions that have it
	for s, topics := range g.Subscriptions {
		for _, t := range topics {
			audience[t] = binary.AppendUvarint(audience[t], uint64(s))
		}
	}
	type traits struct {
		audience   string
		partitions int
	}
	var all []*family
	known := map[traits]*family{}
	for t, topic := range g.Topics {
		key := traits{string(audience[t]), topic.Partitions}
		if known[key] == nil {
			known[key] = &family{members: g.subscribersOf(t)}
			all = append(all, known[key])
		}
		known[key].topics = append(known[key].topics, t)
	}
	return all
}

func (g Group) subscribersOf(topic int) []int {
	var members []int
	for m := range g.Members {
		if g.subscribes(m, topic) {
			members = append(members, m)
		}
	}
	return members
}

// divide assigns partition numbers. Each starts with the owner that it had in
// the first topic that has one.
func (b *board) divide(f *family) {
	owner := make([]int, b.Topics[f.topics[0]].Partitions) // indexes into f.members
	for partition := range owner {
		owner[partition] = nobody
		for _, t := range f.topics {
			if m := b.slots(t)[partition]; m != nobody {
				owner[partition], _ = slices.BinarySearch(f.members, m)
				break
			}
		}
	}
	lacking, next := trim(owner, len(f.members)), 0
	for partition := range owner {
		if owner[partition] == nobody {
			for lacking[next] == 0 {
				next++
			}
			owner[partition] = next
			lacking[next]--
		}
		for _, t := range f.topics {
			b.slots(t)[partition] = f.members[owner[partition]]
		}
	}
}
