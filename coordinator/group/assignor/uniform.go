package assignor

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// Uniform makes the members' numbers of partitions as even as their
// subscriptions allow. If all subscribe alike, it moves the fewest partitions
// that achieve this. Otherwise it moves one only to make the numbers more even.
func Uniform(g Group) [][]protocol.PartitionID {
	b := newBoard(g)
	switch {
	case len(b.owner) == 0:
	case len(g.Subscriptions) == 1:
		dealInTurns(b.owner, trim(b.owner, len(g.Members)))
	default:
		l := newLeveler(b)
		l.fill()
		l.level()
	}
	return b.result()
}

// dealInTurns gives out the free slots one at a time, which spreads each topic
// over the members.
func dealInTurns(owner, lacking []int) {
	var queue []int
	for m, n := range lacking {
		if n > 0 {
			queue = append(queue, m)
		}
	}
	for slot := range owner {
		if owner[slot] == nobody {
			m := queue[0]
			owner[slot], queue = m, queue[1:]
			if lacking[m]--; lacking[m] > 0 {
				queue = append(queue, m)
			}
		}
	}
}

// leveler balances members whose subscriptions differ. There, a member may be
// able to relieve another only by way of a third: A hands a partition to B, and
// B one of another topic to C. The loads are as even as they can be exactly when
// no such chain leads from any member to one with at least two partitions fewer.
type leveler struct {
	*board
	topicOf     []int   // by slot
	subscribers [][]int // by topic
	held        [][]int // by member: slots, the most recently gained last
	isFinal     []bool  // by member: no chain can change its load any more

	// The state of one search. A mark is current if it equals round.
	round                 int
	topicMark, memberMark []int
	gains                 []int // by member: the slot that it would be handed, or nobody
	queue                 []int
}

func newLeveler(b *board) *leveler {
	topics, members := len(b.Topics), len(b.Members)
	l := &leveler{
		board: b, topicOf: make([]int, len(b.owner)), subscribers: make([][]int, topics), held: make([][]int, members),
		isFinal: make([]bool, members), topicMark: make([]int, topics),
		memberMark: make([]int, members), gains: make([]int, members),
	}
	for m, member := range b.Members {
		for _, t := range b.Subscriptions[member.Subscription] {
			l.subscribers[t] = append(l.subscribers[t], m)
		}
	}
	for t := range topics {
		for slot := b.first[t]; slot < b.first[t+1]; slot++ {
			if l.topicOf[slot] = t; b.owner[slot] != nobody {
				l.give(slot, b.owner[slot])
			}
		}
	}
	return l
}

func (l *leveler) give(slot, member int) {
	l.owner[slot], l.held[member] = member, append(l.held[member], slot)
}

// fill gives each free slot to its least loaded subscriber. Topics with few
// subscribers go first, since they leave the least choice.
func (l *leveler) fill() {
	order := make([]int, len(l.Topics))
	for t := range order {
		order[t] = t
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(len(l.subscribers[a]), len(l.subscribers[b]))
	})
	lightest := &byLoad{held: l.held}
	for _, t := range order {
		if !slices.Contains(l.slots(t), nobody) {
			continue
		}
		lightest.members = append(lightest.members[:0], l.subscribers[t]...)
		heap.Init(lightest)
		for slot := l.first[t]; slot < l.first[t+1]; slot++ {
			if l.owner[slot] == nobody {
				l.give(slot, lightest.members[0])
				heap.Fix(lightest, 0)
			}
		}
	}
}

// level relieves the most loaded members, one chain at a time. If no chain
// starts at them, they and all whom they reach are final.
func (l *leveler) level() {
	for {
		least, most := l.beginSearch()
		if most-least < 2 {
			return
		}
		if end := l.search(least, most); end != nobody {
			l.handOver(end)
			continue
		}
		for _, m := range l.queue {
			l.isFinal[m] = true
		}
	}
}

// beginSearch queues the most loaded members, and returns the range of loads.
func (l *leveler) beginSearch() (least, most int) {
	least, l.queue = math.MaxInt, l.queue[:0]
	for m, slots := range l.held {
		if l.isFinal[m] {
			continue
		}
		if least = min(least, len(slots)); len(slots) > most {
			most, l.queue = len(slots), l.queue[:0]
		}
		if len(slots) == most {
			l.queue = append(l.queue, m)
		}
	}
	l.round++
	for _, m := range l.queue {
		l.memberMark[m], l.gains[m] = l.round, nobody
	}
	return least, most
}

// search returns the member at the end of a shortest chain, or nobody. It goes
// breadth first, since each link moves a partition.
func (l *leveler) search(least, most int) int {
	for next := 0; next < len(l.queue); next++ {
		best, bestLoad := nobody, most-1
		for _, slot := range slices.Backward(l.held[l.queue[next]]) {
			t := l.topicOf[slot]
			if l.topicMark[t] == l.round {
				continue
			}
			l.topicMark[t] = l.round
			for _, m := range l.subscribers[t] {
				if l.memberMark[m] == l.round || l.isFinal[m] {
					continue
				}
				l.memberMark[m], l.gains[m], l.queue = l.round, slot, append(l.queue, m)
				if load := len(l.held[m]); load == least {
					return m
				} else if load < bestLoad {
					best, bestLoad = m, load
				}
			}
		}
		if best != nobody {
			return best
		}
	}
	return nobody
}

// handOver moves the slots along the chain that ends at member.
func (l *leveler) handOver(member int) {
	for slot := l.gains[member]; slot != nobody; slot = l.gains[member] {
		giver := l.owner[slot]
		at := len(l.held[giver]) - 1
		for l.held[giver][at] != slot {
			at--
		}
		l.held[giver] = slices.Delete(l.held[giver], at, at+1)
		l.give(slot, member)
		member = giver
	}
}

// byLoad is a heap of members, with the least loaded on top.
type byLoad struct {
	members []int
	held    [][]int
}

func (h *byLoad) Len() int      { return len(h.members) }
func (h *byLoad) Swap(i, j int) { h.members[i], h.members[j] = h.members[j], h.members[i] }
func (h *byLoad) Less(i, j int) bool {
	return len(h.held[h.members[i]]) < len(h.held[h.members[j]])
}

func (h *byLoad) Push(member any) { h.members = append(h.members, member.(int)) }

func (h *byLoad) Pop() any {
	last := h.members[len(h.members)-1]
	h.members = h.members[:len(h.members)-1]
	return last
}
