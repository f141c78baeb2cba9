package replica

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
)

const testLagMax = 30 * time.Second

// imageOf returns an image that holds only the given registrations.
func imageOf(brokers ...metadata.Broker) *metadata.Image {
	var records []metadata.Record
	for _, broker := range brokers {
		records = append(records, &metadata.BrokerRecord{Broker: broker})
	}
	image, err := metadata.Empty().Apply(1, records)
	if err != nil {
		panic(err)
	}
	return image
}

func threeBrokers() []metadata.Broker {
	return []metadata.Broker{{ID: 1, Epoch: 10, Rack: "a"}, {ID: 2, Epoch: 20, Rack: "b"}, {ID: 3, Epoch: 30, Rack: "c"}}
}

// leaderScript drives broker 1's leadership of replicas 1, 2 and 3 as a Partition would.
type leaderScript struct {
	*leadership
	s situation
}

func newLeaderScript(minISR int, epochStart int64, isr ...int32) *leaderScript {
	state := &metadata.Partition{Leader: 1, LeaderEpoch: 5, PartitionEpoch: 7, Replicas: []int32{1, 2, 3}, ISR: isr}
	return &leaderScript{
		leadership: newLeadership(state, minISR, epochStart, 0),
		s:          situation{lagMax: testLagMax, image: imageOf(threeBrokers()...), end: epochStart, durableEnd: epochStart},
	}
}

func (l *leaderScript) advance() int64 {
	l.s.highWatermark = l.highWatermark(l.s)
	return l.s.highWatermark
}

func (l *leaderScript) append(records int64) {
	l.appended(l.s.end, l.s.now)
	l.s.end += records
	l.s.durableEnd = l.s.end
}

func (l *leaderScript) fetch(id int32, offset int64) *proposal {
	return l.updateFollowerFetchState(l.follower(id), fetchReport{brokerEpoch: int64(id) * 10, end: offset}, l.s)
}

func (l *leaderScript) commit(isr ...int32) {
	next := *l.state
	next.ISR, next.PartitionEpoch = isr, next.PartitionEpoch+1
	l.update(&next, l.minISR, l.epochStart, l.s.now)
}

func TestHighWatermarkWaitsForEveryISRMember(t *testing.T) {
	l := newLeaderScript(2, 0, 1, 2, 3)
	l.append(10)
	l.fetch(2, 10)
	assert.EqualValues(t, 0, l.advance(), "broker 3 has not fetched")
	l.fetch(3, 4)
	assert.EqualValues(t, 4, l.advance())
	l.fetch(3, 10)
	l.s.durableEnd = 8
	assert.EqualValues(t, 8, l.advance(), "the leader's own unsynced tail does not count")
	l.fetch(3, 0)
	assert.EqualValues(t, 8, l.advance(), "it never falls")
}

func TestHighWatermarkStandsStillBelowMinISR(t *testing.T) {
	l := newLeaderScript(2, 0, 1)
	l.append(10)
	require.NotNil(t, l.fetch(2, 10))
	assert.EqualValues(t, 0, l.advance(), "a proposed member does not count toward the minimum")
	l.commit(1, 2)
	assert.EqualValues(t, 10, l.advance())
}

func TestMinISRIsCappedAtTheReplicaCount(t *testing.T) {
	assert.False(t, newLeaderScript(5, 0, 1, 2, 3).underMinISR())
	assert.True(t, newLeaderScript(5, 0, 1, 2).underMinISR())
}

func TestLaggingFollowerCountsUntilItsRemovalCommits(t *testing.T) {
	l := newLeaderScript(2, 0, 1, 2, 3)
	l.append(10)
	l.fetch(2, 10)
	l.s.now = testLagMax
	require.Nil(t, l.maybeShrinkISR(l.s))
	l.s.now++
	proposed := l.maybeShrinkISR(l.s)
	require.Equal(t, &proposal{leaderEpoch: 5, partitionEpoch: 7, isr: []int32{1, 2}, joiner: unknown, joinerEpoch: unknown}, proposed)
	assert.Nil(t, l.maybeShrinkISR(l.s), "one proposal at a time")
	assert.EqualValues(t, 0, l.advance())
	l.commit(1, 2)
	assert.EqualValues(t, 10, l.advance())
}

func TestIdleFollowerStaysInSyncWithoutFetching(t *testing.T) {
	l := newLeaderScript(2, 3, 1, 2, 3)
	l.fetch(2, 3)
	l.fetch(3, 3)
	assert.False(t, l.hasDeadline(l.s))
	l.s.now = time.Hour
	require.Nil(t, l.maybeShrinkISR(l.s))

	l.append(1)
	assert.True(t, l.hasDeadline(l.s))
	l.s.now += testLagMax
	require.Nil(t, l.maybeShrinkISR(l.s), "its lag counts from the append")
	l.s.now++
	assert.Equal(t, []int32{1}, l.maybeShrinkISR(l.s).isr)
}

func TestFollowerOneFetchBehindStaysInSync(t *testing.T) {
	l := newLeaderScript(1, 0, 1, 2)
	l.append(5)
	l.fetch(2, 0)
	for range 100 {
		sent := l.s.end
		l.s.now += time.Second
		l.append(5)
		l.fetch(2, sent)
		require.Nil(t, l.maybeShrinkISR(l.s))
	}
}

func TestAdmission(t *testing.T) {
	t.Run("needs the epoch's start", func(t *testing.T) {
		l := newLeaderScript(2, 10, 1, 2)
		assert.Nil(t, l.fetch(3, 9))
		assert.Equal(t, &proposal{leaderEpoch: 5, partitionEpoch: 7, isr: []int32{1, 2, 3}, joiner: 3, joinerEpoch: 30}, l.fetch(3, 10))
	})
	t.Run("needs the high watermark", func(t *testing.T) {
		l := newLeaderScript(1, 0, 1)
		l.append(10)
		l.advance()
		assert.Nil(t, l.fetch(3, 9))
		assert.NotNil(t, l.fetch(3, 10))
	})
	for name, broker := range map[string]metadata.Broker{
		"fenced":        {ID: 3, Epoch: 30, Fenced: true},
		"shutting down": {ID: 3, Epoch: 30, ShuttingDown: true},
		"restarted":     {ID: 3, Epoch: 31},
		"unregistered":  {ID: 4},
	} {
		t.Run("bars a broker that is "+name, func(t *testing.T) {
			l := newLeaderScript(1, 0, 1)
			l.s.image = imageOf(broker)
			assert.Nil(t, l.fetch(3, 0))
			l.append(5)
			assert.EqualValues(t, 5, l.advance(), "nor is it waited for")
		})
	}
}

func TestProposedMemberHoldsTheHighWatermarkUntilRefused(t *testing.T) {
	l := newLeaderScript(1, 0, 1)
	proposed := l.fetch(2, 0)
	l.append(10)
	l.s.now = 2 * testLagMax
	assert.EqualValues(t, 0, l.advance())

	l.refused(&proposal{}, l.s.now)
	assert.EqualValues(t, 0, l.advance(), "the answer to another proposal changes nothing")
	l.refused(proposed, l.s.now)
	assert.EqualValues(t, 10, l.advance())

	assert.Nil(t, l.fetch(2, 10), "it pauses after a refusal")
	l.s.now += refusalPause
	assert.NotNil(t, l.fetch(2, 10))
}

func TestHighWatermarkWaitsForACaughtUpOutsider(t *testing.T) {
	l := newLeaderScript(1, 0, 1)
	require.NotNil(t, l.fetch(2, 0))
	require.Nil(t, l.fetch(3, 0))
	l.append(10)
	l.fetch(2, 10)
	assert.EqualValues(t, 0, l.advance())
	l.s.now += testLagMax + 1
	assert.EqualValues(t, 10, l.advance())
}

func TestOutsiderThatStopsIsWaitedForOnlyBriefly(t *testing.T) {
	l := newLeaderScript(1, 0, 1)
	l.refused(l.fetch(2, 0), l.s.now)
	l.append(5)
	assert.Zero(t, l.advance())
	assert.True(t, l.awaitsJoiner(l.s))

	l.s.now += joinPatience + 1
	assert.EqualValues(t, 5, l.advance())
	assert.False(t, l.awaitsJoiner(l.s))
}

func TestRefusalThatMetadataOvertookStillPausesProposals(t *testing.T) {
	l := newLeaderScript(1, 0, 1)
	sent := l.fetch(2, 0)
	raised := *l.state
	raised.PartitionEpoch++
	l.update(&raised, 1, 0, l.s.now)
	l.refused(sent, l.s.now)
	assert.Nil(t, l.fetch(2, 0))
	l.s.now += refusalPause
	assert.NotNil(t, l.fetch(2, 0))
}

func TestFollowerThatCannotWriteIsNeitherAdmittedNorWaitedFor(t *testing.T) {
	l := newLeaderScript(1, 0, 1)
	assert.Nil(t, l.updateFollowerFetchState(l.follower(2), fetchReport{brokerEpoch: 20, unwritable: true}, l.s))
	l.append(5)
	assert.EqualValues(t, 5, l.advance())
}

func TestExpelledFollowerIsNotWaitedFor(t *testing.T) {
	l := newLeaderScript(1, 0, 1, 2)
	l.fetch(2, 0)
	l.append(10)
	l.commit(1)
	assert.EqualValues(t, 10, l.advance())
}

func TestNewLeaderEpochForgetsProgress(t *testing.T) {
	l := newLeaderScript(1, 0, 1, 2)
	l.append(10)
	l.fetch(2, 10)
	next := *l.state
	next.LeaderEpoch, next.PartitionEpoch = 6, 8
	l.update(&next, 1, 10, l.s.now)
	assert.EqualValues(t, 0, l.advance())
	assert.EqualValues(t, 5, l.sinceEpoch)
}

func TestLowWatermarkSkipsStoppedReplicas(t *testing.T) {
	l := newLeaderScript(1, 10, 1, 2, 3)
	l.updateFollowerFetchState(l.follower(2), fetchReport{end: 10, start: 6}, l.s)
	l.updateFollowerFetchState(l.follower(3), fetchReport{end: 10, start: 2}, l.s)
	assert.EqualValues(t, 2, l.lowWatermark(8, l.s))
	brokers := threeBrokers()
	brokers[2].Fenced = true
	l.s.image = imageOf(brokers...)
	assert.EqualValues(t, 6, l.lowWatermark(8, l.s))
}

func TestRemovalLimitCoversEveryAssignedReplica(t *testing.T) {
	l := newLeaderScript(1, 100, 1, 2)
	l.updateFollowerFetchState(l.follower(2), fetchReport{end: 100, cleaned: 70}, l.s)
	assert.EqualValues(t, 0, l.removalLimit(90), "broker 3 is out of sync and silent")
	l.updateFollowerFetchState(l.follower(3), fetchReport{end: 50, cleaned: 40}, l.s)
	assert.EqualValues(t, 40, l.removalLimit(90))
	assert.EqualValues(t, 30, l.removalLimit(30))

	sole := newLeadership(&metadata.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}, 1, 0, 0)
	assert.EqualValues(t, int64(math.MaxInt64), sole.removalLimit(0))
}

func TestNearestReplica(t *testing.T) {
	l := newLeaderScript(1, 10, 1, 2)
	l.updateFollowerFetchState(l.follower(2), fetchReport{end: 8, start: 3}, l.s)
	l.updateFollowerFetchState(l.follower(3), fetchReport{end: 8}, l.s)
	nearest := func(rack string, offset int64) int { return int(l.preferredReadReplica(rack, offset, l.s.image)) }
	assert.Equal(t, 2, nearest("b", 3))
	assert.Equal(t, 2, nearest("b", 8))
	assert.Equal(t, unknown, nearest("b", 2), "below its log start")
	assert.Equal(t, unknown, nearest("b", 9), "beyond its log end")
	assert.Equal(t, unknown, nearest("a", 5), "the leader's rack")
	assert.Equal(t, unknown, nearest("c", 5), "out of sync")
	assert.Equal(t, unknown, nearest("d", 5))
}
