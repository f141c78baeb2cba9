package balance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomCluster has replicas on brokers 1 to old, of which the first may be gone, and may have new brokers.
func randomCluster(r *rand.Rand, racks int) (brokers []Broker, partitions []Partition) {
	old := 2 + r.IntN(6)
	for id, last := 1+r.IntN(2), old+r.IntN(3); id <= last; id++ {
		brokers = append(brokers, Broker{int32(id), fmt.Sprint(r.IntN(racks))})
	}
	for topic := range 1 + r.IntN(6) {
		has := 1 + r.IntN(min(4, old))
		want := min(len(brokers), []int{has, has, 1 + r.IntN(4)}[r.IntN(3)])
		for number := range 1 + r.IntN(12) {
			p := Partition{Topic: fmt.Sprint(topic), Number: int32(number), Want: want}
			for _, i := range r.Perm(old)[:has] {
				p.Replicas = append(p.Replicas, int32(i+1))
			}
			partitions = append(partitions, p)
		}
	}
	return brokers, partitions
}

func forRandomClusters(t *testing.T, racks int, goal Goal, check func(*testing.T, []Broker, []Partition, [][]int32)) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			brokers, partitions := randomCluster(rand.New(rand.NewPCG(seed, 0)), racks)
			planned, err := Plan(brokers, partitions, goal)
			require.NoError(t, err)
			for i, replicas := range planned {
				usable := slices.DeleteFunc(slices.Clone(brokers), func(b Broker) bool { return !slices.Contains(replicas, b.ID) })
				require.Len(t, replicas, partitions[i].Want)
				require.Len(t, usable, partitions[i].Want)
			}
			check(t, brokers, partitions, planned)
		})
	}
}

func count(brokers []Broker, planned [][]int32) (replicas, leaders map[int32]int) {
	replicas, leaders = map[int32]int{}, map[int32]int{}
	for _, b := range brokers {
		replicas[b.ID], leaders[b.ID] = 0, 0
	}
	for _, ids := range planned {
		leaders[ids[0]]++
		for _, id := range ids {
			replicas[id]++
		}
	}
	return replicas, leaders
}

func gap(counts map[int32]int) int {
	values := slices.Collect(maps.Values(counts))
	return slices.Max(values) - slices.Min(values)
}

func copies(partitions []Partition, planned [][]int32) (total int) {
	for i, ids := range planned {
		for _, id := range ids {
			if !slices.Contains(partitions[i].Replicas, id) {
				total++
			}
		}
	}
	return total
}

func TestWithoutRacksTheBrokersEndWithinOneReplica(t *testing.T) {
	forRandomClusters(t, 1, Even, func(t *testing.T, brokers []Broker, _ []Partition, planned [][]int32) {
		replicas, _ := count(brokers, planned)
		require.LessOrEqual(t, gap(replicas), 1)
	})
}

func TestNoSingleChangeImprovesAPlan(t *testing.T) {
	forRandomClusters(t, 3, Even, func(t *testing.T, brokers []Broker, partitions []Partition, planned [][]int32) {
		replicas, leaders := count(brokers, planned)
		for i, ids := range planned {
			inRack := map[string]int{}
			for _, b := range brokers {
				if slices.Contains(ids, b.ID) {
					inRack[b.Rack]++
					require.Less(t, leaders[ids[0]], leaders[b.ID]+2, "%d should lead %v", b.ID, ids)
				}
			}
			for _, from := range brokers {
				for _, to := range brokers {
					if !slices.Contains(ids, from.ID) || slices.Contains(ids, to.ID) {
						continue
					}
					require.Less(t, inRack[from.Rack], inRack[to.Rack]+2, "%v crowds a rack", ids)
					if from.Rack == to.Rack || inRack[to.Rack] < inRack[from.Rack] {
						require.Less(t, replicas[from.ID], replicas[to.ID]+2)
					}
				}
			}
			partitions[i].Replicas = ids
		}
		again, err := Plan(brokers, partitions, Even)
		require.NoError(t, err)
		require.Equal(t, planned, again)
	})
}

func TestTheLeastPlanCopiesOnlyWhatIsMissing(t *testing.T) {
	forRandomClusters(t, 3, Least, func(t *testing.T, brokers []Broker, partitions []Partition, planned [][]int32) {
		missing := 0
		for i, p := range partitions {
			kept := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return id < brokers[0].ID })
			if missing += max(0, p.Want-len(kept)); len(kept) > 0 && kept[0] == p.Replicas[0] {
				require.Equal(t, kept[0], planned[i][0])
			}
		}
		require.Equal(t, missing, copies(partitions, planned))
	})
}

func evenCluster(brokers, topics, each int) (partitions []Partition) {
	for i := range topics * each {
		p := Partition{Topic: fmt.Sprint(i / each), Number: int32(i % each), Want: 3}
		for j := range 3 {
			p.Replicas = append(p.Replicas, int32((i+j)%brokers+1))
		}
		partitions = append(partitions, p)
	}
	return partitions
}

func TestNewBrokersGetTheirShareOfEachTopicAndNothingElseMoves(t *testing.T) {
	const topics, each = 500, 24
	var brokers []Broker
	for i := range 12 {
		brokers = append(brokers, Broker{int32(i + 1), fmt.Sprint(i % 3)})
	}
	partitions := evenCluster(6, topics, each)
	planned, err := Plan(brokers, partitions, Even)
	require.NoError(t, err)
	require.Equal(t, topics*each*3/2, copies(partitions, planned))
	replicas, leaders := count(brokers, planned)
	require.Zero(t, gap(replicas))
	require.Zero(t, gap(leaders))
	for topic := range slices.Chunk(planned, each) {
		replicas, _ = count(brokers, topic)
		require.LessOrEqual(t, gap(replicas), 2)
	}
}

func TestLeadersPassAlongAChain(t *testing.T) {
	partitions := []Partition{
		{Replicas: []int32{1, 2}, Want: 2}, {Replicas: []int32{1, 2}, Want: 2}, {Replicas: []int32{2, 3}, Want: 2},
	}
	c := newCluster([]Broker{{ID: 1}, {ID: 2}, {ID: 3}}, partitions, Even)
	c.evenOutLeaders()
	require.Equal(t, [][]int32{{2, 1}, {1, 2}, {3, 2}}, [][]int32{c.all[0].planned, c.all[1].planned, c.all[2].planned})
}

func TestFixedPartitionsStayAndTooFewBrokersAreRefused(t *testing.T) {
	brokers, partitions := []Broker{{ID: 1}, {ID: 2}}, evenCluster(3, 1, 1)
	_, err := Plan(brokers, partitions, Even)
	require.EqualError(t, err, `topic "0" needs 3 brokers for its replicas, and would have 2`)
	partitions[0].IsFixed = true
	planned, err := Plan(brokers, partitions, Even)
	require.NoError(t, err)
	require.Equal(t, [][]int32{{1, 2, 3}}, planned)
}
