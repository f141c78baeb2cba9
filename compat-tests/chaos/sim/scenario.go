package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
)

// faultPeriod is how long, on the fake clock, faults begin.
const faultPeriod = 14 * time.Second

// healthyEvery is how often a seed has no faults, since they can hide a bug too.
const healthyEvery = 20

type role string

const (
	both           role = "broker,controller"
	brokerOnly     role = "broker"
	controllerOnly role = "controller"
)

func (r role) isBroker() bool { return r != controllerOnly }
func (r role) isVoter() bool  { return r != brokerOnly }

// layouts have at least three brokers, which come first.
var layouts = [][]role{
	{both, both, both},
	{both, both, both},
	{both, both, both, brokerOnly},
	{both, both, both, brokerOnly, brokerOnly},
	{both, both, both, both, both},
	{brokerOnly, brokerOnly, brokerOnly, controllerOnly},
	{brokerOnly, brokerOnly, both, controllerOnly, controllerOnly},
}

// durability is a seed's settings for replicas and syncs.
type durability string

const (
	onDefaults durability = "default settings"
	// The other two spell out three replicas and a minimum ISR of 2.
	flushing durability = "sync.before.ack=false and flush.messages=1"
	unsynced durability = "sync.before.ack=false"
)

// copies says how many nodes hold the clients' records.
type copies string

const (
	replicated  copies = "three replicas"
	soleReplica copies = "a topic with one replica"
	loneNode    copies = "a lone node"
)

// scenario is all that a seed decides before the run begins.
type scenario struct {
	roles      []role
	durability durability
	copies     copies
	logDirs    []string // of each node
	settings   map[string]string
	// Each message and each sync takes a random time up to these.
	networkDelay, syncDelay time.Duration
	// Each node's clock is off by a random time up to this.
	clockSkew time.Duration
	plan      workload.Plan
	strikes   []strike
}

// strike is one fault in the schedule. It finds its victims when it begins.
type strike struct {
	fault     *fault
	aim       aim
	at, lasts time.Duration
	// amidWrite holds it back until a write is on its way through the cluster.
	amidWrite bool
	seed      uint64
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func newScenario(seed uint64) scenario {
	rng := newRand(seed)
	s := scenario{
		roles:        pick(rng, layouts...),
		durability:   pick(rng, onDefaults, onDefaults, onDefaults, onDefaults, onDefaults, flushing, unsynced),
		copies:       replicated,
		logDirs:      []string{"data1", "data2"},
		networkDelay: time.Duration(pick(rng, 1, 3, 10, 25)) * time.Millisecond,
		syncDelay:    time.Duration(pick(rng, 1, 2, 10, 30)) * time.Millisecond,
		clockSkew:    pick(rng, 0, 50*time.Millisecond, 5*time.Second, 10*time.Minute),
		plan:         workload.RandomPlan(rng),
	}
	if s.durability == onDefaults {
		s.copies = pick(rng, replicated, replicated, replicated, replicated, replicated, soleReplica, loneNode)
	}
	if s.copies == replicated && rng.IntN(2) == 0 {
		s.logDirs = s.logDirs[:1]
	}
	if s.copies == loneNode {
		s.roles, s.plan.Replicas, s.plan.MinISR = []role{both}, 1, 1
	}
	s.plan.OnDefaults, s.plan.SoleReplica = s.durability == onDefaults, s.copies == soleReplica
	s.plan.Interval = time.Duration(pick(rng, 250, 400, 600)) * time.Millisecond
	s.plan.Lifetime /= 2
	s.plan.MaxDecodeTime = time.Millisecond // work takes no time on this clock
	s.settings = randomSettings(rng, s.durability)
	if s.settings["replica.fetch.max.bytes"] == "1" && s.networkDelay+s.syncDelay > 25*time.Millisecond {
		// One batch for each round trip and sync is then less than the workloads write, so no follower could catch up.
		s.settings["replica.fetch.max.bytes"] = "1024"
	}
	if seed%healthyEvery != healthyEvery-1 {
		s.strikes = randomStrikes(rng, s.randomFaults(rng))
	}
	return s.withDiskMoves(seed)
}

// survivesPowerLoss reports whether every acknowledged record is synced.
func (s scenario) survivesPowerLoss() bool { return s.durability != unsynced }

func (s scenario) kind() string { return fmt.Sprintf("%s, %s", s.durability, s.copies) }

func (s scenario) String() string {
	return fmt.Sprintf("%s; roles %q, log directories %v; messages take up to %s, syncs up to %s, and clocks are off by up to %s",
		s.kind(), s.roles, s.logDirs, s.networkDelay, s.syncDelay, s.clockSkew)
}

// randomSettings has timers short enough for everything to happen within a run.
func randomSettings(rng *rand.Rand, durability durability) map[string]string {
	oneOf := func(choices ...int) string { return strconv.Itoa(pick(rng, choices...)) }
	settings := workload.BrokerSettings()
	maps.Copy(settings, map[string]string{
		"initial.broker.registration.timeout.ms":  "3600000",
		"broker.heartbeat.interval.ms":            "500",
		"broker.session.timeout.ms":               oneOf(1500, 3000, 5000),
		"controller.quorum.fetch.timeout.ms":      oneOf(800, 2000),
		"replica.lag.time.max.ms":                 oneOf(600, 2000, 6000),
		"replica.socket.timeout.ms":               oneOf(2000, 30000),
		"replica.fetch.max.bytes":                 oneOf(1, 1024, 1<<20, 1<<20),
		"leader.imbalance.check.interval.seconds": oneOf(1, 4, 300),

		"log.roll.ms":                             oneOf(1500, 5000, 60000),
		"log.index.interval.bytes":                oneOf(64, 4096),
		"log.flush.offset.checkpoint.interval.ms": oneOf(2000, 7000, 60000),
		"log.retention.check.interval.ms":         "1000",
		"log.cleaner.backoff.ms":                  oneOf(1000, 3000),
		"log.cleaner.min.cleanable.ratio":         "0.01",

		"offsets.topic.num.partitions":                 oneOf(1, 2),
		"transaction.state.log.num.partitions":         oneOf(1, 2),
		"share.coordinator.state.topic.num.partitions": "1",
	})
	if durability == onDefaults {
		return settings
	}
	maps.Copy(settings, map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "sync.before.ack": "false",
	})
	if durability == flushing {
		settings["log.flush.interval.messages"] = "1"
	} else if rng.IntN(3) == 0 {
		settings["log.flush.interval.ms"] = "700"
	}
	return settings
}

// randomFaults draws a few kinds of fault only, so that each combination gets runs
// in which it is frequent. It often adds the one that tries the seed's settings most.
func (s scenario) randomFaults(rng *rand.Rand) []*fault {
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f *fault) bool { return !f.suits(s) })
	rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	mishap := kinds[slices.IndexFunc(kinds, func(f *fault) bool { return f.usesBackups || f == diskAway })]
	kinds = kinds[:pick(rng, 2, 3, 4, 6, len(kinds))]
	if rng.IntN(4) == 0 {
		kinds = append(kinds, mishap) // these often cannot strike
	}
	if s.survivesPowerLoss() && rng.IntN(3) == 0 {
		kinds = append(kinds, powerLossOnAll)
	}
	if s.copies != replicated && rng.IntN(2) == 0 {
		kinds = append(kinds, diskAway)
	}
	return kinds
}

// randomStrikes come in bursts, with quiet between.
func randomStrikes(rng *rand.Rand, kinds []*fault) (strikes []strike) {
	upTo := func(limitsMs ...int) time.Duration {
		return time.Duration(rng.IntN(pick(rng, limitsMs...)+1)) * time.Millisecond
	}
	for at := upTo(2500); at < faultPeriod; at += upTo(20, 300, 1000, 2500, 5000) {
		strikes = append(strikes, strike{
			fault: pick(rng, kinds...), aim: pick(rng, aims...),
			at: at, lasts: upTo(0, 200, 2000, 4000, 4000, 9000), amidWrite: rng.IntN(3) > 0, seed: rng.Uint64(),
		})
	}
	return strikes
}
