package controller

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/replica/metadata"
)

// spread returns the gap between the busiest and the idlest broker.
func (k *cluster) spread(load func(brokerID int32) metadata.Load) (preferred, replicas int) {
	var leads, holds []int
	for _, broker := range k.image.Brokers() {
		leads, holds = append(leads, load(broker.ID).Preferred), append(holds, load(broker.ID).Replicas)
	}
	return slices.Max(leads) - slices.Min(leads), slices.Max(holds) - slices.Min(holds)
}

func TestPlacementEvensOutATopic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.Int32Range(1, 9).Draw(t, "brokers")
		k := newCluster(t, brokers)
		k.options.Seed = rapid.Uint64().Draw(t, "seed")
		k.failOver()
		topic := k.create(placed("t", rapid.Int32Range(1, 60).Draw(t, "partitions"), rapid.Int16Range(1, int16(brokers)).Draw(t, "replicas")))
		for _, p := range topic.Partitions {
			require.False(t, hasRepeats(p.Replicas))
			require.Equal(t, p.Replicas, p.ISR)
			require.Equal(t, p.Replicas[0], p.Leader)
		}
		preferred, replicas := k.spread(k.image.Load)
		require.LessOrEqual(t, preferred, 1)
		require.LessOrEqual(t, replicas, 2)
	})
}

func TestPlacementEvensOutATopicWithFewChoices(t *testing.T) {
	for seed := range uint64(500) {
		k := newCluster(t, 6)
		k.options.Seed = seed
		k.failOver()
		k.create(placed("t", 15, 5))
		_, replicas := k.spread(k.image.Load)
		require.LessOrEqual(t, replicas, 2, "seed %d", seed)
	}
}

func TestPlacementEvensOutManySmallTopics(t *testing.T) {
	k := newCluster(t, 5)
	for n := range 500 {
		k.create(placed(fmt.Sprint("t", n), 1, 3))
		preferred, replicas := k.spread(k.image.Load)
		require.LessOrEqual(t, preferred, 1)
		require.LessOrEqual(t, replicas, 2)
	}
}

func TestPlacementUsesEveryRackItCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 8).Draw(t, "racks")
		k := newCluster(t, int32(len(racks)), racks...)
		rackCount := len(occurrences(racks, func(rack string) string { return rack }))
		for _, p := range k.create(placed("t", 12, rapid.Int16Range(1, int16(len(racks))).Draw(t, "replicas"))).Partitions {
			require.Len(t, occurrences(p.Replicas, func(id int32) string { return k.racks[id] }), min(rackCount, len(p.Replicas)))
		}
	})
}

func TestAFailedLeadersPartitionsSpreadOverTheOthers(t *testing.T) {
	k := newCluster(t, 3)
	k.create(placed("t", 300, 3))
	k.kill(1)
	leaders := occurrences(k.image.Topic("t").Partitions, func(p *metadata.Partition) int32 { return p.Leader })
	require.Equal(t, ids(2, 3), slices.Sorted(maps.Keys(leaders)))
	require.InDelta(t, 150, leaders[2], 15)
}

func TestPlacementTakesFencedBrokersLast(t *testing.T) {
	k := newCluster(t, 3)
	k.kill(2)
	for _, p := range k.create(placed("two", 6, 2)).Partitions {
		require.ElementsMatch(t, ids(1, 3), p.Replicas)
	}
	for _, p := range k.create(placed("three", 6, 3)).Partitions {
		require.Equal(t, p.Replicas, append(slices.Clone(p.ISR), 2))
	}
}

func TestPlacementFollowsFromTheSeed(t *testing.T) {
	place := func(seed uint64) []*metadata.Partition {
		k := newCluster(t, 6)
		k.options.Seed = seed
		k.failOver()
		return k.create(placed("t", 20, 3)).Partitions
	}
	require.Equal(t, place(1), place(1))
	require.NotEqual(t, place(1), place(2))
}

func BenchmarkCreate10000TopicsOneAtATime(b *testing.B) {
	for b.Loop() {
		k := newCluster(b, 3)
		for n := range 10_000 {
			k.create(placed(fmt.Sprint("topic.", n), 1, 3))
		}
	}
}
