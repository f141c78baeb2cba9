package replica

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

func TestFollowerKeepsRecordsAboveItsHighWatermark(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1, 2), "a")
		s.fetch(2)
		s.ask(2, 0) // commits the record, but the answer never arrives
		s.elect(1, 2)
		assert.Equal(t, storage.Offsets{End: 1}, s.replica(2).log().Offsets())
		assert.Nil(t, s.fetch(2).Diverging)
	})
}

func TestFollowerDialsItsLeadersNewAddress(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.elect(1, 2)
		follower := s.broker(2)
		moved := *s.image.Broker(1)
		moved.Epoch++
		moved.Endpoints = []metadata.Endpoint{{Host: "elsewhere", Port: 9092}}
		s.commit(&metadata.BrokerRecord{Broker: moved})
		synctest.Wait()
		assert.Equal(t, moved.Endpoints, follower.dialed.Load().Endpoints)
	})
}

func TestTruncationStepsBackThroughInterleavedEpochs(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1, 2), "shared")
		s.replicate(2)
		write(t, s.replica(1), "0")
		write(t, s.elect(2, 1), "1")
		write(t, s.elect(1, 2), "2")
		write(t, s.elect(2, 1), "3")
		s.elect(1, 2)

		assert.Equal(t, &EpochEnd{Epoch: 2, End: 3}, s.fetch(2).Diverging)
		assert.Equal(t, &EpochEnd{Epoch: 0, End: 2}, s.fetch(2).Diverging)
		assert.EqualValues(t, 1, s.replica(1).log().Offsets().HighWatermark, "a diverged fetch is no progress")
		s.replicate(2)
		assert.Equal(t, []string{"0:0:shared", "1:0:0", "2:2:2"}, contents(t, s.replica(2)))
	})
}

func TestFollowerDropsSupersededAnswers(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1, 2), "a")
		fromOldEpoch := s.ask(2, 0)
		s.elect(1, 2)
		require.NoError(t, fromOldEpoch.deliver())
		assert.Empty(t, contents(t, s.replica(2)))

		repeated := s.ask(2, 0)
		require.NoError(t, repeated.deliver())
		require.NoError(t, repeated.deliver())
		assert.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)))
	})
}

func TestFollowerDropsBatchesFromALaterEpoch(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1, 2), "a")
		successors := batchOf(record.NoProducer, "b")
		successors.Stamp(1, 1)

		x := s.ask(2, 0)
		x.answer.RecordBatches = append(x.answer.RecordBatches, successors...)
		require.NoError(t, x.deliver())
		x = s.ask(2, 0)
		x.answer.RecordBatches = successors
		require.ErrorContains(t, x.deliver(), "cannot follow offset 1")
		assert.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)))
	})
}

func TestFollowerBehindTheLogStartBeginsThere(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2)
		write(t, leader, "a")
		s.replicate(2)
		s.setISR(1)
		write(t, leader, "b", "c", "d")
		_, err := leader.DeleteRecords(2) // inside a batch
		require.NoError(t, err)

		s.replicate(2)
		assert.Equal(t, []string{"2:0:c", "3:0:d"}, contents(t, s.replica(2)))
		assert.Equal(t, leader.log().Offsets(), s.replica(2).log().Offsets())
	})
}

func TestEmptyFollowerBeyondAnUncleanLeaderBeginsAtItsEnd(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1), "a", "b")
		_, err := s.replica(1).DeleteRecords(-1)
		require.NoError(t, err)
		write(t, s.elect(2), "c")
		s.replicate(1)
		assert.Equal(t, s.replica(2).log().Offsets().End, s.replica(1).log().Offsets().End)
	})
}

// replicationModel lets leadership move among an ISR of all three brokers while
// fetches are partial, late or lost.
type replicationModel struct {
	*stage
	leader    int32
	delayed   *exchange
	written   int
	committed []string
}

func (m *replicationModel) followers() []int32 {
	return slices.DeleteFunc([]int32{1, 2, 3}, func(id int32) bool { return id == m.leader })
}

func (m *replicationModel) deliver(t *rapid.T) {
	if m.delayed != nil {
		require.NoError(t, m.delayed.deliver())
		m.delayed = nil
	}
}

func (m *replicationModel) check(t *rapid.T) {
	leader := m.replica(m.leader)
	if highWatermark := int(leader.log().Offsets().HighWatermark); highWatermark > len(m.committed) {
		m.committed = append(m.committed, contents(t, leader)[len(m.committed):highWatermark]...)
	}
	for id := range int32(3) {
		replica := m.replica(id + 1)
		held := contents(t, replica)
		require.GreaterOrEqual(t, len(held), len(m.committed), "broker %d", id+1)
		require.True(t, slices.Equal(m.committed, held[:len(m.committed)]), "broker %d holds %v, not %v", id+1, held, m.committed)
		require.LessOrEqual(t, int(replica.log().Offsets().HighWatermark), len(m.committed))
	}
}

func TestReplicasKeepCommittedRecordsAndConverge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &replicationModel{stage: newStage(t), leader: 1}
		m.elect(1, 2, 3)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				m.written++
				write(t, m.replica(m.leader), slices.Repeat([]string{fmt.Sprint(m.written)}, rapid.IntRange(1, 2).Draw(t, "records"))...)
			},
			"fetch": func(t *rapid.T) {
				for _, id := range rapid.SliceOfN(rapid.SampledFrom(m.followers()), 1, 4).Draw(t, "followers") {
					x := m.ask(id, rapid.SampledFrom([]int{0, math.MaxInt32}).Draw(t, "max bytes"))
					if m.delayed = &x; rapid.Bool().Draw(t, "arrives") {
						m.deliver(t)
					}
				}
			},
			"late answer": m.deliver,
			"elect": func(t *rapid.T) {
				m.leader = rapid.Int32Range(1, 3).Draw(t, "leader")
				m.elect(append([]int32{m.leader}, m.followers()...)...)
			},
			"": m.check,
		})

		m.replicate(m.followers()...)
		m.check(t)
		for id := range int32(3) {
			require.Equal(t, m.committed, contents(t, m.replica(id+1)))
		}
	})
}
