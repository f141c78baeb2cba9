package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const modelBrokers = 5

// model runs one partition's replicas against the controller, under faults that
// the durability promise covers, and knows what was committed.
type model struct {
	*cluster
	rng       *rand.Rand
	nodes     map[int32]*node
	committed []entry
	written   int
	delayed   []*kmsg.AlterPartitionRequest
	previous  metadata.Partition
	// lossy holds the brokers that lost records and have not caught up since.
	lossy map[int32]bool
}

type entry struct {
	leaderEpoch int32
	value       int
}

type node struct {
	running, offline bool
	past             history
	log              []entry
	wanted           []protocol.PartitionID
}

func newModel(t require.TestingT, seed uint64) *model {
	m := &model{cluster: newCluster(t, modelBrokers), rng: rand.New(rand.NewPCG(seed, 0)), nodes: map[int32]*node{}, lossy: map[int32]bool{}}
	for id := range int32(modelBrokers) {
		m.nodes[id+1] = &node{running: true}
	}
	m.createT(1+m.rng.IntN(3), 1, 2, 3)
	m.previous = *m.state()
	return m
}

func (m *model) minISR() int { return min(testPolicy{}.MinISR(m.image, "t"), len(m.state().Replicas)) }

func (m *model) isServing(id int32) bool {
	return id != metadata.NoLeader && m.nodes[id].running && !m.nodes[id].offline
}

// produce appends at the leader, copies to most running followers, and commits
// what the whole ISR has if the ISR is large enough.
func (m *model) produce() {
	p := m.state()
	if !m.isServing(p.Leader) {
		return
	}
	leader := m.nodes[p.Leader]
	m.written++
	leader.log = append(slices.Clone(leader.log), entry{p.LeaderEpoch, m.written})
	for _, id := range p.Replicas {
		if m.isServing(id) && m.rng.IntN(5) > 0 {
			m.nodes[id].log = leader.log
		}
	}
	if len(p.ISR) >= m.minISR() && len(where(p.ISR, m.isCaughtUp)) == len(p.ISR) {
		m.committed, m.delayed = leader.log, nil // a leader counts proposed members too
		for _, id := range p.ISR {
			delete(m.lossy, id)
		}
	}
}

func (m *model) isCaughtUp(id int32) bool {
	return m.isServing(id) && slices.Equal(m.nodes[id].log, m.nodes[m.state().Leader].log)
}

func (m *model) propose(id int32) {
	p := m.state()
	switch {
	case !m.isServing(p.Leader) || id == p.Leader || !slices.Contains(p.Replicas, id):
	case slices.Contains(p.ISR, id):
		m.delayed = append(m.delayed, m.proposal(without(p.ISR, id)...))
	case m.isServing(id):
		m.nodes[id].log = m.nodes[p.Leader].log
		m.delayed = append(m.delayed, m.proposal(union(p.ISR, ids(id))...))
	}
}

func (m *model) deliver() {
	if len(m.delayed) > 0 {
		_ = m.send(m.delayed[m.rng.IntN(len(m.delayed))]) // most are stale by now
	}
}

// mayLose reports whether one more broker may lose records: fewer than the
// minimum ISR may, and another trusted replica must really hold them.
func (m *model) mayLose(id int32) bool {
	p := m.state()
	holders := where(without(slices.Concat(p.ISR, p.ELR, p.LastKnownELR), id), func(other int32) bool {
		return !m.lossy[other] && m.holdsCommitted(other)
	})
	return len(m.lossy)+1 < m.minISR() && len(holders) > 0
}

func (m *model) stop(id int32) {
	n := m.nodes[id]
	if !n.running {
		return
	}
	n.running, n.past = false, crashed
	switch fate := m.rng.IntN(4); {
	case fate == 0 && !n.offline:
		for !m.heartbeat(Heartbeat{NodeID: id, WantShutdown: true}).MayShutDown {
		}
		n.past = stoppedCleanly
	case fate == 1 && m.mayLose(id):
		n.log, m.lossy[id] = n.log[:m.rng.IntN(len(n.log)+1)], true
	case fate == 2 && m.mayLose(id):
		n.log, n.past, m.lossy[id] = nil, wiped, true
	}
}

func (m *model) restart(id int32) {
	n := m.nodes[id]
	if n.running {
		return
	}
	r := m.registration(id, n.past)
	if m.rng.IntN(2) == 0 {
		r.AppliedIndex = m.image.Index()
	}
	if _, err := m.register(r); err != nil {
		require.ErrorIs(m.t, err, kerr.DuplicateBrokerRegistration)
		return
	}
	n.running, n.offline, n.wanted = true, false, nil
}

func (m *model) beat(id int32) {
	n := m.nodes[id]
	if !n.running {
		return
	}
	h := Heartbeat{NodeID: id}
	for _, wanted := range n.wanted {
		end := LogEnd{PartitionID: wanted, LeaderEpoch: -1, End: int64(len(n.log))}
		if len(n.log) > 0 {
			end.LeaderEpoch = n.log[len(n.log)-1].leaderEpoch
		}
		h.LogEnds = append(h.LogEnds, end)
	}
	if n.offline {
		h.Offline = []protocol.PartitionID{m.id()}
	}
	n.wanted = m.heartbeat(h).WantLogEnds
}

// administer makes a change that an operator may make while no records are at risk.
func (m *model) administer(id int32) {
	if len(m.lossy) > 0 {
		return
	}
	switch m.rng.IntN(4) {
	case 0:
		_ = m.electT(preferredElection)
	case 1:
		_ = m.reassign(true, nil)
	case 2:
		require.NoError(m.t, m.alter(metadata.TopicResource("t"), set(minISRSetting, strconv.Itoa(1+m.rng.IntN(3)))))
	default:
		target := union(ids(id), ids(1+m.rng.Int32N(modelBrokers)))
		require.NoError(m.t, m.reassign(true, union(target, ids(1+m.rng.Int32N(modelBrokers)))))
	}
}

func (m *model) step() {
	id := 1 + m.rng.Int32N(modelBrokers)
	switch roll := m.rng.IntN(100); {
	case roll < 18:
		m.produce()
	case roll < 33:
		m.propose(id)
	case roll < 48:
		m.deliver()
	case roll < 68:
		m.beat(id)
	case roll < 80:
		m.restart(id)
	case roll < 88:
		m.stop(id)
	case roll < 91:
		m.kill(id) // rightly or not
	case roll < 94:
		m.tickAfter(sessionTimeout / 2)
	case roll < 95:
		m.failOver()
	case roll < 96 && m.nodes[id].running && m.mayLose(id):
		m.nodes[id].offline, m.lossy[id] = true, true
	default:
		m.administer(id)
	}
}

func (m *model) holdsCommitted(id int32) bool {
	log := m.nodes[id].log
	return len(log) >= len(m.committed) && slices.Equal(log[:len(m.committed)], m.committed)
}

func (m *model) check() error {
	p, before := m.state(), m.previous
	m.previous = *p
	trusted := slices.Concat(p.ISR, p.ELR, p.LastKnownELR)
	lacksRecords := func(id int32) bool { return m.isServing(id) && !m.holdsCommitted(id) }
	isUnusable := func(id int32) bool { return !m.image.Broker(id).IsActive() || m.image.Broker(id).IsOffline(m.id()) }
	for rule, broken := range map[string]bool{
		"running ISR and ELR members hold every committed record": slices.ContainsFunc(union(p.ISR, p.ELR), lacksRecords),
		"some trusted replica holds every committed record":       !slices.ContainsFunc(trusted, m.holdsCommitted),
		"the lists are disjoint and within the replicas":          hasRepeats(trusted) || !containsAll(p.Replicas, trusted),
		"a leader is in the ISR, and an ISR has a leader":         slices.Contains(p.ISR, p.Leader) != (len(p.ISR) > 0),
		"the ISR holds only usable replicas":                      slices.ContainsFunc(p.ISR, isUnusable),
		"the ELR is empty while the ISR is large enough":          len(p.ISR) >= m.minISR() && len(p.ELR) > 0,
		"a new leader has a new epoch":                            p.Leader != before.Leader && p.LeaderEpoch <= before.LeaderEpoch,
		"every change has a new partition epoch":                  !p.Equal(&before) && p.PartitionEpoch <= before.PartitionEpoch,
		"no election is unclean":                                  m.uncleanElections() > 0,
	} {
		if broken {
			return fmt.Errorf("broken: %s; went from %+v to %+v", rule, before, *p)
		}
	}
	return nil
}

func (m *model) heal() {
	m.now = m.now.Add(sessionTimeout)
	for range 4 {
		m.tickAfter(sessionTimeout / 2)
		for id := range int32(modelBrokers) {
			m.nodes[id+1].offline = false
			m.restart(id + 1)
			m.beat(id + 1)
		}
	}
}

func TestNoCommittedRecordIsLostAndALeaderAlwaysReturns(t *testing.T) {
	recoveries, commits := 0, 0
	for seed := range uint64(300) {
		m := newModel(t, seed)
		for step := range 400 {
			m.step()
			require.NoError(t, m.check(), "seed %d, step %d", seed, step)
		}
		m.heal()
		require.NoError(t, m.check(), "seed %d", seed)
		require.NotEqual(t, metadata.NoLeader, m.state().Leader, "seed %d: %+v", seed, m.state())
		recoveries += m.logs.FilterMessageSnippet("most complete").Len()
		commits += len(m.committed)
	}
	require.Greater(t, recoveries, 300, "the runs must reach recovery often to prove anything about it")
	require.Greater(t, commits, 1000)
}
