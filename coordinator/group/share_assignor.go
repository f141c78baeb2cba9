package group

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// shareAssignment is a set of partitions, ordered by topic id. It is never modified.
type shareAssignment []sharedTopic

type sharedTopic struct {
	id         protocol.UUID
	name       string  // only in statePartitions
	partitions []int32 // sorted
}

func (a shareAssignment) search(id protocol.UUID) (at int, found bool) {
	return slices.BinarySearchFunc(a, id, func(t sharedTopic, id protocol.UUID) int {
		return bytes.Compare(t.id[:], id[:])
	})
}

func (a shareAssignment) of(id protocol.UUID) []int32 {
	if at, found := a.search(id); found {
		return a[at].partitions
	}
	return nil
}

func (a shareAssignment) has(id protocol.PartitionID) bool {
	_, found := slices.BinarySearch(a.of(id.Topic), id.Partition)
	return found
}

func (a shareAssignment) equal(b shareAssignment) bool {
	return slices.EqualFunc(a, b, func(x, y sharedTopic) bool {
		return x.id == y.id && slices.Equal(x.partitions, y.partitions)
	})
}

func (a shareAssignment) ids() []protocol.PartitionID {
	var ids []protocol.PartitionID
	for _, topic := range a {
		for _, index := range topic.partitions {
			ids = append(ids, protocol.PartitionID{Topic: topic.id, Partition: index})
		}
	}
	return ids
}

// newShareAssignment sorts ids, which may have repeats.
func newShareAssignment(ids []protocol.PartitionID) (a shareAssignment) {
	slices.SortFunc(ids, metadata.ComparePartitionIDs)
	for id, partitions := range byTopic(slices.Compact(ids)) {
		a = append(a, sharedTopic{id: id, partitions: partitions})
	}
	return a
}

// assignShares gives every partition to a member, and every member that
// subscribes to any a partition. Topics with the same subscribers are divided
// together. Members keep what they can of their earlier targets.
func assignShares(
	members map[string]*shareMember, topics shareAssignment, previous func(memberID string) shareAssignment,
) map[string]shareAssignment {
	type pool struct {
		members    []string
		partitions []protocol.PartitionID
	}
	ids, pools := slices.Sorted(maps.Keys(members)), map[string]*pool{}
	for at, topic := range topics {
		var subscribers []string
		var key strings.Builder
		for _, id := range ids {
			if _, subscribes := slices.BinarySearch(members[id].subscription, topic.name); subscribes {
				subscribers = append(subscribers, id)
				key.WriteByte('+')
			} else {
				key.WriteByte('-')
			}
		}
		if pools[key.String()] == nil {
			pools[key.String()] = &pool{members: subscribers}
		}
		pools[key.String()].partitions = append(pools[key.String()].partitions, topics[at:at+1].ids()...)
	}

	given := map[string][]protocol.PartitionID{}
	for _, p := range pools {
		earlier := make([][]protocol.PartitionID, len(p.members))
		for at, id := range p.members {
			earlier[at] = previous(id).ids()
		}
		for at, hand := range deal(p.partitions, earlier) {
			given[p.members[at]] = append(given[p.members[at]], hand...)
		}
	}
	targets := make(map[string]shareAssignment, len(members))
	for id := range members {
		targets[id] = newShareAssignment(given[id])
	}
	return targets
}

// deal divides partitions among the members whose earlier hands are given. Each
// partition has as many seats as it takes for every member to get one, and hands
// differ in size by at most one.
func deal(partitions []protocol.PartitionID, earlier [][]protocol.PartitionID) [][]protocol.PartitionID {
	if len(partitions) == 0 || len(earlier) == 0 {
		return nil
	}
	seatsEach := (len(earlier) + len(partitions) - 1) / len(partitions)
	d := dealer{partitions: partitions, seats: make(map[protocol.PartitionID]int, len(partitions))}
	for _, id := range partitions {
		d.seats[id] = seatsEach
	}
	total := seatsEach * len(partitions)
	size, larger := total/len(earlier), total%len(earlier)

	hands := make([][]protocol.PartitionID, len(earlier))
	for at := range hands {
		hands[at] = d.keep(nil, earlier[at], size)
	}
	for _, grow := range []func(at int) []protocol.PartitionID{
		func(at int) []protocol.PartitionID { return d.keep(hands[at], earlier[at], size+1) },
		func(at int) []protocol.PartitionID { return d.fill(hands[at], size+1) },
	} {
		for at := 0; at < len(hands) && larger > 0; at++ {
			if len(hands[at]) <= size {
				if hands[at] = grow(at); len(hands[at]) > size {
					larger--
				}
			}
		}
	}
	for at := range hands {
		hands[at] = d.fill(hands[at], size)
	}
	return hands
}

// dealer hands out the seats that are left.
type dealer struct {
	partitions []protocol.PartitionID // from the first that may have a seat
	seats      map[protocol.PartitionID]int
}

// keep adds those of candidates that have a seat to a hand, up to size.
func (d *dealer) keep(hand, candidates []protocol.PartitionID, size int) []protocol.PartitionID {
	for _, id := range candidates {
		if len(hand) >= size {
			break
		}
		// Partitions have several seats only when hands hold one or two.
		if d.seats[id] > 0 && (len(hand) == 0 || hand[0] != id) {
			d.seats[id]--
			hand = append(hand, id)
		}
	}
	return hand
}

func (d *dealer) fill(hand []protocol.PartitionID, size int) []protocol.PartitionID {
	for len(d.partitions) > 0 && d.seats[d.partitions[0]] == 0 {
		d.partitions = d.partitions[1:]
	}
	return d.keep(hand, d.partitions, size)
}
