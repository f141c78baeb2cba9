package controller

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// placer chooses brokers for the new partitions of one request. It evens out a
// topic first and the cluster second, so small topics fill the gaps that others
// left. Remaining ties are broken at random, which spreads the partitions of a
// failed broker over all the others.
type placer struct {
	candidates []*candidate
	rng        *rand.Rand
}

// candidate is a broker with its load, counting the placements made so far.
type candidate struct {
	*metadata.Broker
	cluster, topic metadata.Load
}

func (d *decision) newPlacer() *placer {
	p := &placer{rng: rand.New(rand.NewPCG(d.options.Seed, d.image.Index()))}
	for _, broker := range d.image.Brokers() {
		p.candidates = append(p.candidates, &candidate{Broker: broker, cluster: d.image.Load(broker.ID)})
	}
	return p
}

// place returns the replicas of count partitions that will follow existing.
func (p *placer) place(existing []*metadata.Partition, count, replicas int) ([][]int32, error) {
	if err := p.checkEnoughBrokers(replicas); err != nil {
		return nil, err
	}
	p = &placer{slices.DeleteFunc(slices.Clone(p.candidates), func(s *candidate) bool { return s.IsCordoned }), p.rng}
	for _, s := range p.candidates {
		s.topic = loadOf(existing, s.ID)
	}

	// Leaders come first, so that followers can even out what the leaders leave.
	leaders := make([]*candidate, count)
	for at := range leaders {
		leaders[at] = p.best(nil, compareLeaders)
		leaders[at].topic.Preferred++
		leaders[at].cluster.Preferred++
	}
	partitions := make([][]*candidate, count)
	for at, leader := range leaders {
		chosen := []*candidate{leader}
		for len(chosen) < replicas {
			chosen = append(chosen, p.best(chosen, func(a, b *candidate) int { return compareFollowers(chosen, a, b) }))
		}
		partitions[at] = chosen
	}
	assignments := make([][]int32, count)
	for at, chosen := range partitions {
		p.evenOut(chosen)
		for _, s := range chosen {
			assignments[at] = append(assignments[at], s.ID)
		}
	}
	return assignments, nil
}

func (p *placer) checkEnoughBrokers(replicas int) error {
	usable, isAnyActive := 0, false
	for _, s := range p.candidates {
		if !s.IsCordoned {
			usable, isAnyActive = usable+1, isAnyActive || s.IsActive()
		}
	}
	var besides string
	if cordoned := len(p.candidates) - usable; cordoned > 0 {
		besides = fmt.Sprintf(", besides %d whose log directories are all cordoned", cordoned)
	}
	switch {
	case !isAnyActive:
		return protocol.Errorf(kerr.InvalidReplicationFactor, "no broker is available to hold a replica%s", besides)
	case replicas > usable:
		return protocol.Errorf(kerr.InvalidReplicationFactor,
			"replication factor %d needs as many brokers, and the cluster has %d%s", replicas, usable, besides)
	}
	return nil
}

// addReplicas returns new replicas for each partition that has too few, and nil for the
// others. It keeps those that a partition has, adds only running brokers, and
// spreads the preferred leaders over them all.
func (p *placer) addReplicas(partitions []*metadata.Partition, replicas int) [][]int32 {
	for _, s := range p.candidates {
		s.topic = metadata.Load{Replicas: loadOf(partitions, s.ID).Replicas}
	}
	targets := make([][]int32, len(partitions))
	for at, partition := range partitions {
		if len(partition.Replicas) >= replicas {
			continue
		}
		target := slices.Clone(partition.Replicas)
		chosen := slices.DeleteFunc(slices.Clone(p.candidates), func(s *candidate) bool {
			return !slices.Contains(target, s.ID)
		})
		for len(target) < replicas {
			added := p.best(chosen, func(a, b *candidate) int {
				return cmp.Or(compareAvailability(a, b), compareFollowers(chosen, a, b))
			})
			chosen, target = append(chosen, added), append(target, added.ID)
		}
		leader := slices.MinFunc(chosen, compareLeaders)
		leader.topic.Preferred++
		targets[at] = union([]int32{leader.ID}, target)
	}
	return targets
}

// evenOut hands followers to idler brokers of the same rack. Choosing one partition
// at a time can leave the last ones no choice but a broker that is already busy.
func (p *placer) evenOut(chosen []*candidate) {
	for at := 1; at < len(chosen); at++ {
		for _, s := range p.candidates {
			busy := chosen[at]
			if s.topic.Replicas+1 < busy.topic.Replicas && s.Rack == busy.Rack && s.IsActive() &&
				!slices.Contains(chosen, s) {
				busy.topic.Replicas--
				busy.cluster.Replicas--
				s.topic.Replicas++
				s.cluster.Replicas++
				chosen[at] = s
			}
		}
	}
}

func loadOf(partitions []*metadata.Partition, brokerID int32) (load metadata.Load) {
	for _, partition := range partitions {
		if partition.Replicas[0] == brokerID {
			load.Preferred++
		}
		if slices.Contains(partition.Replicas, brokerID) {
			load.Replicas++
		}
	}
	return load
}

// best gives one more replica to the least of the candidates not yet taken.
func (p *placer) best(taken []*candidate, compare func(a, b *candidate) int) *candidate {
	var best *candidate
	ties := 0
	for _, s := range p.candidates {
		if slices.Contains(taken, s) {
			continue
		}
		if best == nil || compare(s, best) < 0 {
			best, ties = s, 1
		} else if compare(s, best) == 0 {
			if ties++; p.rng.IntN(ties) == 0 {
				best = s
			}
		}
	}
	best.topic.Replicas++
	best.cluster.Replicas++
	return best
}

func compareLeaders(a, b *candidate) int {
	return cmp.Or(
		compareAvailability(a, b),
		cmp.Compare(a.topic.Preferred, b.topic.Preferred),
		cmp.Compare(a.cluster.Preferred, b.cluster.Preferred),
		cmp.Compare(a.cluster.Replicas, b.cluster.Replicas))
}

func compareFollowers(chosen []*candidate, a, b *candidate) int {
	return cmp.Or(
		cmp.Compare(countInRack(chosen, a.Rack), countInRack(chosen, b.Rack)),
		compareAvailability(a, b),
		cmp.Compare(a.topic.Replicas, b.topic.Replicas),
		cmp.Compare(a.cluster.Replicas, b.cluster.Replicas))
}

func compareAvailability(a, b *candidate) int {
	switch {
	case a.IsActive() == b.IsActive() && a.IsCordoned == b.IsCordoned:
		return 0
	case a.IsActive() == b.IsActive() && b.IsCordoned, a.IsActive() && !b.IsActive():
		return -1
	}
	return 1
}

func countInRack(candidates []*candidate, rack string) (count int) {
	for _, s := range candidates {
		if s.Rack == rack {
			count++
		}
	}
	return count
}

// checkReplicas checks a list of brokers that a user chose for one partition.
func (d *decision) checkReplicas(replicas []int32) error {
	if len(replicas) == 0 {
		return protocol.Errorf(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	}
	for at, id := range replicas {
		if d.image.Broker(id) == nil {
			return protocol.Errorf(kerr.InvalidReplicaAssignment,
				"the assignment names broker %d, which is not registered", id)
		}
		if slices.Contains(replicas[:at], id) {
			return protocol.Errorf(kerr.InvalidReplicaAssignment,
				"the assignment names broker %d twice for one partition", id)
		}
	}
	return nil
}

// checkNewPartition checks the brokers that a user chose for a new partition.
func (d *decision) checkNewPartition(replicas []int32, wantCount int) error {
	if err := d.checkReplicas(replicas); err != nil {
		return err
	}
	if err := d.checkNotCordoned(replicas, nil); err != nil {
		return err
	}
	if len(replicas) != wantCount {
		return protocol.Errorf(kerr.InvalidReplicaAssignment,
			"the assignment gives a partition %d replicas, and the topic's others have %d", len(replicas), wantCount)
	}
	if !slices.ContainsFunc(replicas, d.isActive) {
		return protocol.Errorf(kerr.InvalidReplicaAssignment, "the brokers %v are all stopped or stopping", replicas)
	}
	return nil
}

func (d *decision) isActive(brokerID int32) bool { return d.image.Broker(brokerID).IsActive() }
