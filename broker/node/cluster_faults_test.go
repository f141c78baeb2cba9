package node

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
)

var faultSeeds = flag.Int("fault-seeds", 4, "how many random fault schedules to run")

// Each schedule strikes one node at a time, with no time to recover in between
// except before a loss of data. None may cost the load a record.
func TestRandomFaultsLoseNothing(t *testing.T) {
	for seed := range uint64(*faultSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			settings := []string{"replica.lag.time.max.ms=2000", "leader.imbalance.check.interval.seconds=1"}
			withRoles(t, []string{bothRoles, bothRoles, bothRoles, "broker"}, settings, func(t *testing.T, c *cluster) {
				c.createTopic(orders, ledBy(1), minISR2, "segment.ms=500")
				rng, load := rand.New(rand.NewPCG(seed, 0)), c.startLoad()
				for range 12 {
					strike(t, c, rng, load)
				}
				load.finish()
			})
		})
	}
}

func strike(t *testing.T, c *cluster, rng *rand.Rand, load *load) {
	victim, other := rng.Int32N(4)+1, rng.Int32N(4)+1
	if leader := c.state(orders).Leader; leader > 0 && rng.IntN(2) == 0 {
		victim = leader
	}
	faults := []struct {
		name      string
		losesData bool
		inflict   func()
	}{
		{"kill", false, func() { c.kill(victim) }},
		{"stop", false, func() { c.stop(victim) }},
		{"power loss", true, func() { c.cutPower(rng, victim) }},
		{"wipe", true, func() { c.wipe(victim) }},
		{"isolation", false, func() { c.isolate(victim) }},
		{"one-way cut", false, func() { c.network.CutOneWay(hostOf(victim), hostOf(other)) }},
		{"lost replies", false, func() { c.network.CutOneWay(hostOf(victim), "client") }},
		{"dropped connections", false, func() { c.network.DropConns(hostOf(victim)) }},
		{"reassignment", false, func() { _ = c.reassign(victim%4+1, (victim+1)%4+1, (victim+2)%4+1) }},
	}
	fault := faults[rng.IntN(len(faults))]
	if fault.losesData {
		c.awaitFullHealth()
	}
	t.Logf("%s on node %d, with %+v", fault.name, victim, *c.state(orders))
	fault.inflict()
	load.runFor([]int{0, 1, 20, 200, 600}[rng.IntN(5)])
	c.network.HealAll()
	if c.nodes[victim] == nil {
		c.start(victim)
	}
	load.runFor(rng.IntN(3))
}

// awaitFullHealth waits until every replica is in sync and the quorum is whole.
func (c *cluster) awaitFullHealth() {
	c.await("the cluster is whole", func() bool {
		state := c.state(orders)
		return len(state.ISR) == len(state.Replicas) && len(c.quorum(4).CurrentVoters) == 3
	})
}
