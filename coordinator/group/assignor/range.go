package assignor

import "github.com/klamm-io/klamm/protocol"

// Range cuts each topic into consecutive runs, one for each of its subscribers in
// the order of the members. The first runs are longer by one if the topic does not
// divide evenly. So topics with the same subscribers and size are divided alike, and a
// member that joins them by key reads the same partition numbers of each.
//
// It does not look at the previous owners.
func Range(g Group) [][]protocol.PartitionID {
	subscribers := make([]int, len(g.Topics))
	for _, member := range g.Members {
		for _, t := range g.Subscriptions[member.Subscription] {
			subscribers[t]++
		}
	}
	assigned, next := make([][]protocol.PartitionID, len(g.Members)), make([]int, len(g.Topics))
	for m, member := range g.Members {
		for _, t := range g.Subscriptions[member.Subscription] {
			id, left := g.Topics[t].ID, g.Topics[t].Partitions-next[t]
			for range (left + subscribers[t] - 1) / subscribers[t] {
				assigned[m] = append(assigned[m], protocol.PartitionID{Topic: id, Partition: int32(next[t])})
				next[t]++
			}
			subscribers[t]--
		}
	}
	return assigned
}
