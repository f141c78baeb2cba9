package replica

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/replica/metadata"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, overrides these.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100", "rapid.steps": "100", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// isrModel surrounds a leadership with a controller, two followers and a
// network on which metadata, fetches and answers are late or lost.
type isrModel struct {
	leader *leaderScript

	committed metadata.Partition // the controller's truth
	brokers   []metadata.Broker
	published []publication // not yet seen by the leader

	ends     map[int32]int64 // what each follower really holds
	fetches  []modelFetch    // on their way to the leader
	refusals []*proposal     // likewise
}

type publication struct {
	state metadata.Partition
	image *metadata.Image
}

type modelFetch struct {
	id     int32
	report fetchReport
}

func newISRModel(minISR int) *isrModel {
	leader := newLeaderScript(minISR, 0, 1, 2, 3)
	return &isrModel{leader: leader, committed: *leader.state, brokers: threeBrokers(), ends: map[int32]int64{}}
}

func (m *isrModel) publish() {
	m.published = append(m.published, publication{m.committed, imageOf(m.brokers...)})
}

func (m *isrModel) commitISR(isr []int32) {
	if !slices.Equal(isr, m.committed.ISR) {
		m.committed.ISR = isr
		m.committed.PartitionEpoch++
	}
	m.publish()
}

func (m *isrModel) expel(id int32) {
	m.commitISR(slices.DeleteFunc(slices.Clone(m.committed.ISR), func(member int32) bool { return member == id }))
}

// decide is the controller receiving the outstanding proposal, again or for the first time.
func (m *isrModel) decide() {
	p := m.leader.pending
	if p == nil || p.partitionEpoch != m.committed.PartitionEpoch || slices.Contains(m.refusals, p) {
		return
	}
	if p.joiner != unknown {
		if broker := m.brokers[p.joiner-1]; broker.Fenced || broker.Epoch != p.joinerEpoch {
			m.refusals = append(m.refusals, p)
			return
		}
	}
	m.commitISR(p.isr)
}

func (m *isrModel) learn(count int) {
	if count > 0 {
		latest := m.published[count-1]
		m.published = m.published[count:]
		m.leader.s.image = latest.image
		if latest.state.PartitionEpoch != m.leader.state.PartitionEpoch {
			m.leader.update(&latest.state, m.leader.minISR, 0, m.leader.s.now)
		}
	}
}

func (m *isrModel) send(id int32) {
	m.fetches = append(m.fetches, modelFetch{id, fetchReport{brokerEpoch: m.brokers[id-1].Epoch, end: m.ends[id]}})
}

func (m *isrModel) deliver(at int) {
	fetch := m.fetches[at]
	m.fetches = slices.Delete(m.fetches, at, at+1)
	if f := m.leader.follower(fetch.id); fetch.report.brokerEpoch >= f.brokerEpoch {
		m.leader.updateFollowerFetchState(f, fetch.report, m.leader.s)
	}
}

func (m *isrModel) hearRefusals() {
	for _, p := range m.refusals {
		m.leader.refused(p, m.leader.s.now)
	}
	m.refusals = nil
}

func (m *isrModel) actions() map[string]func(*rapid.T) {
	follower := func(t *rapid.T) int32 { return rapid.Int32Range(2, 3).Draw(t, "follower") }
	return map[string]func(*rapid.T){
		"append": func(t *rapid.T) { m.leader.append(rapid.Int64Range(1, 3).Draw(t, "records")) },
		"wait": func(t *rapid.T) {
			m.leader.s.now += rapid.SampledFrom([]time.Duration{time.Second, testLagMax + 1}).Draw(t, "time")
			m.leader.maybeShrinkISR(m.leader.s)
		},
		"copy": func(t *rapid.T) {
			id := follower(t)
			m.ends[id] = max(m.ends[id], m.leader.s.end-rapid.Int64Range(0, 2).Draw(t, "short by"))
			m.send(id)
		},
		"deliver": func(t *rapid.T) {
			if len(m.fetches) > 0 {
				m.deliver(len(m.fetches) - 1 - rapid.IntRange(0, len(m.fetches)-1).Draw(t, "age"))
			}
		},
		"decide": func(*rapid.T) { m.decide() },
		"refuse": func(*rapid.T) { m.hearRefusals() },
		"learn":  func(t *rapid.T) { m.learn(rapid.IntRange(0, len(m.published)).Draw(t, "images")) },
		"broker": func(t *rapid.T) {
			broker := &m.brokers[follower(t)-1]
			if broker.Fenced = !broker.Fenced && rapid.Bool().Draw(t, "fails"); !broker.Fenced {
				m.publish()
				return
			}
			if rapid.Bool().Draw(t, "wiped") {
				broker.Epoch++
				m.ends[broker.ID] = 0
			}
			m.expel(broker.ID)
		},
		"": m.check,
	}
}

func (m *isrModel) check(t *rapid.T) {
	before := m.leader.s.highWatermark
	after := m.leader.advance()
	require.GreaterOrEqual(t, after, before)
	require.LessOrEqual(t, after, m.leader.s.end)
	if len(m.leader.state.ISR) < m.leader.minISR {
		require.Equal(t, before, after, "it moved below the minimum ISR")
	}
	for _, id := range m.committed.ISR[1:] {
		require.GreaterOrEqual(t, m.ends[id], after, "broker %d can be elected, yet lacks committed records", id)
	}
}

// heal delivers everything until nothing is left to do.
func (m *isrModel) heal() {
	m.brokers[1].Fenced, m.brokers[2].Fenced, m.fetches = false, false, nil
	m.publish()
	for range 6 {
		m.decide()
		m.hearRefusals()
		m.learn(len(m.published))
		m.leader.s.now += time.Second
		for id := int32(2); id <= 3; id++ {
			m.ends[id] = m.leader.s.end
			m.send(id)
			m.deliver(0)
		}
	}
}

func TestEveryElectableReplicaHasEveryCommittedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newISRModel(rapid.IntRange(1, 3).Draw(t, "minISR"))
		t.Repeat(m.actions())

		m.heal()
		require.ElementsMatch(t, []int32{1, 2, 3}, m.committed.ISR)
		require.Equal(t, m.leader.s.end, m.leader.advance())
		require.False(t, m.leader.hasDeadline(m.leader.s))
	})
}
