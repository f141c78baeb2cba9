package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

type isrMember = kmsg.AlterPartitionRequestTopicPartitionNewEpochISR

func (c controllerCall) isr() []isrMember { return c.request.Topics[0].Partitions[0].NewEpochISR }

// callWithin returns the broker's next call to the controller, if one comes in time.
func (b *testBroker) callWithin(limit time.Duration) (controllerCall, bool) {
	select {
	case call := <-b.calls:
		return call, true
	case <-time.After(limit):
		return controllerCall{}, false
	}
}

func TestAnswersToAnExpansion(t *testing.T) {
	for name, test := range map[string]struct {
		answer         func(controllerCall)
		resent, undone bool
	}{
		"accepted":         {answer: func(c controllerCall) { c.answer(0) }},
		"ineligible":       {answer: func(c controllerCall) { c.answer(kerr.IneligibleReplica.Code) }, undone: true},
		"stale state":      {answer: func(c controllerCall) { c.answer(kerr.InvalidUpdateVersion.Code) }},
		"stale leader":     {answer: func(c controllerCall) { c.answer(kerr.FencedLeaderEpoch.Code) }},
		"wrong controller": {answer: func(c controllerCall) { c.answer(kerr.NotController.Code) }, resent: true},
		"lost":             {answer: func(c controllerCall) { c.reply <- nil }, resent: true},
		"left out":         {answer: func(c controllerCall) { c.reply <- &kmsg.AlterPartitionResponse{} }, resent: true},
		"stale broker": {answer: func(c controllerCall) {
			c.reply <- &kmsg.AlterPartitionResponse{ErrorCode: kerr.StaleBrokerEpoch.Code}
		}, resent: true},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(t *testing.T, s *stage) {
				leader := s.elect(1)
				assert.True(t, s.fetch(2).Recheck)
				call := <-s.broker(1).calls
				require.Equal(t, []isrMember{{BrokerID: 1, BrokerEpoch: -1}, {BrokerID: 2, BrokerEpoch: 20}}, call.isr())
				require.EqualValues(t, 10, call.request.BrokerEpoch)
				answer := awaiting(t.Context(), leader, write(t, leader, "a"))
				s.commit(&metadata.BrokerRecord{Broker: metadata.Broker{ID: 2, Epoch: 20, Fenced: true}})

				test.answer(call)
				again, resent := s.broker(1).callWithin(time.Hour)
				require.Equal(t, test.resent, resent)
				if resent {
					assert.Equal(t, call.request, again.request)
				}
				require.Equal(t, test.undone, !isWaiting(answer), "broker 2 counts for as long as it may be in the ISR")

				s.setISR(1)
				assert.NoError(t, <-answer)
			})
		})
	}
}

func TestSilentFollowerIsProposedForRemoval(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2, 3)
		s.replicate(2, 3)
		_, called := s.broker(1).callWithin(time.Hour)
		require.False(t, called, "idle followers need not fetch")
		require.False(t, leader.inLagMonitor)

		write(t, leader, "a")
		s.replicate(2)
		_, called = s.broker(1).callWithin(testLagMax)
		require.False(t, called)
		call, called := s.broker(1).callWithin(testLagMax/checksPerLimit + time.Millisecond)
		require.True(t, called)
		assert.Equal(t, []isrMember{{BrokerID: 1, BrokerEpoch: -1}, {BrokerID: 2, BrokerEpoch: -1}}, call.isr())
	})
}

func TestProposalsShareARequest(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		const partitions = 50
		s.commit(manyPartitions(testID.Topic, partitions, metadata.Partition{Leader: 1, Replicas: []int32{1, 2}, ISR: []int32{1}})...)
		var first controllerCall
		for index := range int32(partitions) {
			p, err := s.broker(1).Partition(protocol.PartitionID{Topic: testID.Topic, Partition: index})
			require.NoError(t, err)
			_, err = consume(p, func(r *ReadRequest) { r.ReplicaID, r.ReplicaEpoch = 2, 20 })
			require.NoError(t, err)
			if index == 0 {
				first = <-s.broker(1).calls
			}
		}
		first.answer(0)
		assert.Len(t, (<-s.broker(1).calls).request.Topics[0].Partitions, partitions-1)
	})
}
