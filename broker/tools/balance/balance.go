// Package balance plans where replicas and leaders should be. It does no I/O, and
// the same cluster always gets the same plan.
//
// A plan is made in three steps, of which none undoes an earlier one:
//
//  1. Each partition gets the wanted number of replicas on usable brokers, spread as evenly
//     over the racks as their sizes allow.
//  2. Replicas go from the fullest broker to the emptiest, until no move that keeps that spread
//     would bring two brokers closer. See replicas.go.
//  3. Each partition's first replica, its preferred leader, is chosen so that the brokers lead
//     as evenly as is possible. That copies nothing. See leaders.go.
//
// Replicas are counted, not weighed. Sizes change by the hour, and a plan that followed
// them would never be finished. Each topic is spread instead, as its partitions tend to be alike.
package balance

import (
	"cmp"
	"fmt"
	"slices"
)

// Broker is one that may hold replicas. Those without a Rack count as one rack.
type Broker struct {
	ID   int32
	Rack string
}

// Partition is a partition as it is now.
type Partition struct {
	Topic    string
	Number   int32
	Replicas []int32
	// Want is the number of replicas that it should have.
	Want int
	// IsFixed keeps it as it is. It still counts towards its brokers' loads.
	IsFixed bool
}

// Goal says how much a plan may change.
type Goal int

const (
	// Least copies only the replicas that are missing, and keeps each leader that can stay.
	Least Goal = iota
	// Even also moves replicas and leaders to even out the racks and the brokers.
	Even
)

// Plan returns the new replicas of each partition, in the order given.
func Plan(brokers []Broker, partitions []Partition, goal Goal) ([][]int32, error) {
	c := newCluster(brokers, partitions, goal)
	for _, p := range c.movable {
		if p.Want > len(brokers) {
			return nil, fmt.Errorf("topic %q needs %d brokers for its replicas, and would have %d", p.Topic, p.Want, len(brokers))
		}
		c.repair(p)
	}
	c.evenOutReplicas()
	c.evenOutLeaders()
	planned := make([][]int32, len(partitions))
	for i := range c.all {
		planned[i] = c.all[i].planned
	}
	return planned, nil
}

type partition struct {
	Partition
	planned []int32
}

type share struct {
	topic  string
	broker int32
}

// cluster is a plan in the making.
type cluster struct {
	goal Goal
	ids  []int32 // of the usable brokers, in order
	rack map[int32]string
	all  []partition
	// movable takes turns among the topics, so that the first few to move are not all of one.
	movable []*partition
	// load counts the planned replicas of each broker, and shares those of each topic there.
	load   map[int32]int
	shares map[share]int
}

func newCluster(brokers []Broker, partitions []Partition, goal Goal) *cluster {
	c := &cluster{
		goal: goal, rack: map[int32]string{}, all: make([]partition, len(partitions)),
		load: map[int32]int{}, shares: map[share]int{},
	}
	for _, b := range brokers {
		c.ids, c.rack[b.ID] = append(c.ids, b.ID), b.Rack
	}
	slices.Sort(c.ids)
	for i, given := range partitions {
		p := &c.all[i]
		p.Partition = given
		for _, id := range given.Replicas {
			if _, isUsable := c.rack[id]; isUsable || p.IsFixed {
				c.add(p, id)
			}
		}
		if !p.IsFixed {
			c.movable = append(c.movable, p)
		}
	}
	slices.SortFunc(c.movable, func(a, b *partition) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Topic, b.Topic))
	})
	return c
}

func (c *cluster) add(p *partition, id int32) {
	p.planned = append(p.planned, id)
	c.load[id]++
	c.shares[share{p.Topic, id}]++
}

func (c *cluster) drop(p *partition, id int32) {
	p.planned = slices.DeleteFunc(p.planned, func(other int32) bool { return other == id })
	c.load[id]--
	c.shares[share{p.Topic, id}]--
}

// inRackOf counts the partition's replicas in a broker's rack.
func (c *cluster) inRackOf(p *partition, broker int32) (count int) {
	for _, id := range p.planned {
		if c.rack[id] == c.rack[broker] {
			count++
		}
	}
	return count
}

// repair is the first step.
func (c *cluster) repair(p *partition) {
	byBurden := func(a, b int32) int {
		return cmp.Or(cmp.Compare(c.inRackOf(p, a), c.inRackOf(p, b)), cmp.Compare(c.load[a], c.load[b]),
			cmp.Compare(c.shares[share{p.Topic, a}], c.shares[share{p.Topic, b}]))
	}
	for {
		free := slices.DeleteFunc(slices.Clone(c.ids), func(id int32) bool { return slices.Contains(p.planned, id) })
		if len(p.planned) < p.Want {
			c.add(p, slices.MinFunc(free, byBurden))
			continue
		}
		if len(p.planned) < 2 {
			return
		}
		// The leader stays: if its rack is the most crowded, that has another replica to give up.
		worst := slices.MaxFunc(p.planned[1:], byBurden)
		isCrowded := len(free) > 0 && c.inRackOf(p, worst) > c.inRackOf(p, slices.MinFunc(free, byBurden))+1
		if len(p.planned) == p.Want && (c.goal == Least || !isCrowded) {
			return
		}
		c.drop(p, worst)
	}
}

// descending returns the usable brokers, those with the highest counts first.
func (c *cluster) descending(counts map[int32]int) []int32 {
	return slices.SortedStableFunc(slices.Values(c.ids), func(a, b int32) int { return cmp.Compare(counts[b], counts[a]) })
}
