package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

// cluster is the machines and the network between them.
type cluster struct {
	scenario  scenario
	journal   *journal
	links     *links
	machines  []*machine // by node id, from 1
	voters    string
	processes sync.WaitGroup
	// voterChanges belongs to the goroutine that runs the schedule.
	voterChanges voterChanges
	// appending is offered a signal at each write to a segment.
	appending chan struct{}

	controller atomic.Pointer[machine] // the last to take office
	newest     atomic.Pointer[metadata.Image]
	// keepsBackups is set while a fault that restores one may come.
	keepsBackups atomic.Bool
}

func newCluster(s scenario, rng *rand.Rand) *cluster {
	c := &cluster{
		scenario: s, journal: &journal{began: time.Now()}, links: newLinks(newRand(rng.Uint64()), s.networkDelay),
		appending: make(chan struct{}),
	}
	c.newest.Store(metadata.Empty())
	c.keepsBackups.Store(slices.ContainsFunc(s.strikes, func(s strike) bool { return s.fault.usesBackups }))
	var voters []string
	for i, role := range s.roles {
		m := &machine{
			cluster: c, id: int32(i + 1), role: role, host: fmt.Sprint("node", i+1), port: firstPort,
			disk: vfs.NewMem(), drive: newDrive(newRand(rng.Uint64()), s.syncDelay),
			logDirs: slices.Clone(s.logDirs),
		}
		m.clock.usual = randomDelay(rng, 2*s.clockSkew) - s.clockSkew
		c.machines = append(c.machines, m)
		if role.isVoter() {
			voters = append(voters, fmt.Sprintf("%d@%s:%d", m.id, m.host, controllerPort))
		}
	}
	c.voters = strings.Join(voters, ",")
	return c
}

func (c *cluster) close() {
	for _, m := range c.machines {
		m.crash((*vfs.Mem).Kill)
	}
	c.processes.Wait()
}

// learn keeps the newest metadata that any node has ever had.
func (c *cluster) learn(image *metadata.Image) {
	for known := c.newest.Load(); image.Index() > known.Index() && !c.newest.CompareAndSwap(known, image); {
		known = c.newest.Load()
	}
}

func (c *cluster) image() *metadata.Image {
	for _, m := range c.machines {
		if n := m.node(); n != nil {
			c.learn(n.Audit().Image())
		}
	}
	return c.newest.Load()
}

// partition is one partition of an image.
type partition struct {
	*metadata.Partition
	id   protocol.PartitionID
	name protocol.TopicPartition
}

func (p partition) String() string {
	return fmt.Sprintf("%s (leader %d, epoch %d, replicas %v, ISR %v, ELR %v, last known %v)",
		p.name, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR, p.ELR, p.LastKnownELR)
}

func partitionsOf(image *metadata.Image) (partitions []partition) {
	for topic := range image.Topics() {
		for i, state := range topic.Partitions {
			partitions = append(partitions, partition{
				state, protocol.PartitionID{Topic: topic.ID, Partition: int32(i)}, protocol.TopicPartition{Topic: topic.Name, Partition: int32(i)},
			})
		}
	}
	return partitions
}

func (c *cluster) where(keep func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return !keep(m) })
}

func (c *cluster) brokers() []*machine {
	return c.where(func(m *machine) bool { return m.role.isBroker() })
}

func (c *cluster) quorum() []*machine {
	return c.where(func(m *machine) bool { return m.role.isVoter() })
}

func hostsOf(machines ...*machine) (hosts []string) {
	for _, m := range machines {
		hosts = append(hosts, m.host)
	}
	return hosts
}

func (c *cluster) everyHost() []string { return append(hostsOf(c.machines...), clientHost) }

// target gives clients bootstrap names that follow a broker to a new port, as DNS would.
func (c *cluster) target() workload.Target {
	aliases := map[string]*machine{}
	target := workload.Target{Brokers: len(c.brokers())}
	for _, m := range c.brokers() {
		alias := fmt.Sprintf("bootstrap%d:%d", m.id, firstPort)
		aliases[alias], target.Addrs = m, append(target.Addrs, alias)
	}
	target.ClientOptions = []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		if m := aliases[address]; m != nil {
			address = m.address()
		}
		return c.links.dialAsClient(ctx, address)
	})}
	return target
}

// whyUnwell says what keeps a machine from being a full member, or returns "".
func (c *cluster) whyUnwell(m *machine) string {
	if m.node() == nil {
		return fmt.Sprintf("node %d has not started", m.id)
	}
	for _, p := range partitionsOf(c.image()) {
		if slices.Contains(p.Replicas, m.id) && !slices.Contains(p.ISR, m.id) {
			return fmt.Sprintf("node %d is not in sync for %s", m.id, p)
		}
	}
	return ""
}

// wound says whether a machine may lack acknowledged records that it once held.
// With min.insync.replicas=2, the cluster promises to survive one such at a time.
type wound struct {
	holds  int // the faults that may still take data from it
	isOpen bool
}

// mayWound reserves the cluster's one wound for a machine, unless another has it.
// The wound heals once it is released and the machine is in every ISR again.
func (c *cluster) mayWound(m *machine) (release func(), ok bool) {
	for _, other := range c.machines {
		if other != m && other.wound.isOpen {
			return nil, false
		}
	}
	m.wound.holds++
	m.wound.isOpen = true
	return func() { m.wound.holds-- }, true
}

// mayCutPower is mayWound, except that synced writes need no reservation.
func (c *cluster) mayCutPower(m *machine) (release func(), ok bool) {
	if c.scenario.survivesPowerLoss() {
		return func() {}, true
	}
	return c.mayWound(m)
}

// tend does an operator's routine work.
func (c *cluster) tend() {
	c.changeVotersIfDue()
	for _, m := range c.machines {
		m.backUpIfDue()
		m.startIfDue()
		m.restartIfOffline()
		if m.mayLackUnsynced.Load() && c.scenario.copies != loneNode && c.whyUnwell(m) == "" {
			m.mayLackUnsynced.Store(false)
		}
		if m.wound.isOpen && m.wound.holds == 0 && !m.isTamperedWith() && c.whyUnwell(m) == "" {
			m.wound.isOpen = false
			c.journal.add(m.host, "is in sync again")
		}
	}
}
