package assignor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/protocol"
)

type assignment = [][]protocol.PartitionID

func topicID(index int) protocol.UUID { return protocol.UUID{1, byte(index >> 8), byte(index)} }

func indexOf(id protocol.UUID) int { return int(id[1])<<8 | int(id[2]) }

// build makes a group in which member m reads topic t if reads(m, t). Member 0
// also reads the topics that nobody else does.
func build(sizes []int, members int, reads func(m, t int) bool) Group {
	var g Group
	subscriptions := make([][]int, members)
	for t, size := range sizes {
		g.Topics = append(g.Topics, Topic{topicID(t), size})
		isRead := false
		for m := members - 1; m >= 0; m-- {
			if reads(m, t) || m == 0 && !isRead {
				subscriptions[m], isRead = append(subscriptions[m], t), true
			}
		}
	}
	for _, topics := range subscriptions {
		s := slices.IndexFunc(g.Subscriptions, func(other []int) bool { return slices.Equal(other, topics) })
		if s < 0 {
			s, g.Subscriptions = len(g.Subscriptions), append(g.Subscriptions, topics)
		}
		g.Members = append(g.Members, Member{Subscription: s})
	}
	return g
}

func everything(int, int) bool { return true }

func (g Group) after(previous assignment) Group {
	g.Members = slices.Clone(g.Members)
	for m := range min(len(previous), len(g.Members)) {
		g.Members[m].Previous = previous[m]
	}
	return g
}

// draw makes a small group with any history, however lopsided or stale.
func draw(t *rapid.T, alike bool) Group {
	sizes := rapid.SliceOfN(rapid.IntRange(1, 9), 0, 5).Draw(t, "sizes")
	g := build(sizes, rapid.IntRange(1, 7).Draw(t, "members"), func(int, int) bool { return alike || rapid.Bool().Draw(t, "reads") })
	for topic := range 6 {
		for partition := range int32(10) {
			if m := rapid.IntRange(0, 9).Draw(t, "owner"); m < len(g.Members) {
				g.Members[m].Previous = append(g.Members[m].Previous, protocol.PartitionID{Topic: topicID(topic), Partition: partition})
			}
		}
	}
	return g
}

// owners checks that each partition went to exactly one of its subscribers.
func owners(t require.TestingT, g Group, result assignment) map[protocol.PartitionID]int {
	owner, total := map[protocol.PartitionID]int{}, 0
	for m, partitions := range result {
		for _, p := range partitions {
			require.NotContains(t, owner, p)
			require.True(t, g.subscribes(m, indexOf(p.Topic)))
			require.Less(t, int(p.Partition), g.Topics[indexOf(p.Topic)].Partitions)
			owner[p] = m
		}
	}
	for _, topic := range g.Topics {
		total += topic.Partitions
	}
	require.Len(t, owner, total)
	return owner
}

// moves counts the partitions that still exist and changed hands.
func moves(g Group, result assignment) (count int) {
	for m, member := range g.Members {
		for _, p := range member.Previous {
			t := indexOf(p.Topic)
			if t < len(g.Topics) && int(p.Partition) < g.Topics[t].Partitions && !slices.Contains(result[m], p) {
				count++
			}
		}
	}
	return count
}

func TestUniformIsAsEvenAsSubscriptionsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := draw(t, false)
		result := Uniform(g)
		owners(t, g, result)
		for from := range result {
			reached := []int{from}
			for i := 0; i < len(reached); i++ {
				for to := range result {
					canTake := slices.ContainsFunc(result[reached[i]], func(p protocol.PartitionID) bool { return g.subscribes(to, indexOf(p.Topic)) })
					if canTake && !slices.Contains(reached, to) {
						require.Less(t, len(result[from]), len(result[to])+2, "member %d could relieve member %d", to, from)
						reached = append(reached, to)
					}
				}
			}
		}
		require.Equal(t, result, Uniform(g.after(result)), "a balanced assignment stays")
	})
}

func TestUniformMovesTheFewestPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := draw(t, true)
		result := Uniform(g)
		total := len(owners(t, g, result))
		share, larger := total/len(g.Members), total%len(g.Members)
		surplus, above := 0, 0
		for m, member := range g.Members {
			require.Contains(t, []int{share, share + 1}, len(result[m]))
			if held := moves(Group{Topics: g.Topics, Members: []Member{member}}, assignment{nil}); held > share {
				surplus, above = surplus+held-share, above+1
			}
		}
		require.Equal(t, surplus-min(above, larger), moves(g, result))
	})
}

func TestRangeDividesEachTopicEvenlyAndLikeTopicsAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := draw(t, rapid.Bool().Draw(t, "alike"))
		result := Range(g)
		owner := owners(t, g, result)
		layouts := map[string][]int{}
		for index, topic := range g.Topics {
			var layout []int
			loads := map[int]int{}
			for partition := range int32(topic.Partitions) {
				m := owner[protocol.PartitionID{Topic: topic.ID, Partition: partition}]
				layout = append(layout, m)
				loads[m]++
			}
			require.True(t, slices.IsSorted(layout), "each member has one run, in their order: %v", layout)
			var subscribers []int
			for m := range g.Members {
				if g.subscribes(m, index) {
					subscribers = append(subscribers, m)
				}
			}
			for _, m := range subscribers {
				require.InDelta(t, float64(topic.Partitions)/float64(len(subscribers)), loads[m], 0.999)
			}
			kind := fmt.Sprint(subscribers, topic.Partitions)
			if like, ok := layouts[kind]; ok {
				require.Equal(t, like, layout)
			}
			layouts[kind] = layout
		}
		require.Equal(t, result, Range(g.after(result)), "a balanced assignment stays")
	})
}

func TestRangeGivesTheFirstMembersTheLongerRuns(t *testing.T) {
	var numbers [][]int32
	for m, partitions := range Range(build([]int{7}, 3, everything)) {
		numbers = append(numbers, nil)
		for _, p := range partitions {
			numbers[m] = append(numbers[m], p.Partition)
		}
	}
	assert.Equal(t, [][]int32{{0, 1, 2}, {3, 4}, {5, 6}}, numbers)
}

// large is a case of 10,000 partitions.
type large struct {
	name   string
	assign Func
	topics int
	reads  func(m, t int) bool
}

func someTopics(m, t int) bool { return rand.New(rand.NewPCG(uint64(m), uint64(t))).IntN(2) == 0 }

var largeCases = []large{
	{"uniform/1 topic", Uniform, 1, everything},
	{"uniform/1000 topics", Uniform, 1000, everything},
	{"uniform/100 topics, each member a random half", Uniform, 100, someTopics},
	{"range/1 topic", Range, 1, everything},
	{"range/10 topics", Range, 10, everything},
}

func (c large) group(members int) Group {
	return build(slices.Repeat([]int{10_000 / c.topics}, c.topics), members, c.reads)
}

func TestAJoinerUnderUniformTakesOnlyItsOwnShare(t *testing.T) {
	for _, c := range largeCases {
		if !strings.HasPrefix(c.name, "uniform") {
			continue
		}
		g := c.group(1000).after(c.assign(c.group(999)))
		result := c.assign(g)
		assert.Len(t, result[999], 10, c.name)
		assert.Equal(t, 10, moves(g, result), c.name)
	}
}

// BenchmarkAssign gives 10,000 partitions to 1,000 members.
func BenchmarkAssign(b *testing.B) {
	for _, c := range largeCases {
		for _, before := range []int{0, 1, 999} {
			g := c.group(1000)
			if before > 0 {
				g = g.after(c.assign(c.group(before)))
			}
			b.Run(fmt.Sprintf("%s/%d members before", c.name, before), func(b *testing.B) {
				var result assignment
				for b.Loop() {
					result = c.assign(g)
				}
				b.ReportMetric(float64(moves(g, result)), "moved")
			})
		}
	}
}
