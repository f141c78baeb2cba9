package replica

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// hangTruncation leaves broker 2 in the middle of dropping a record that broker 1 lacks.
func hangTruncation(t *testing.T, s *stage) (delivered chan error, release func()) {
	write(t, s.elect(2, 1), "shared")
	s.replicate(1)
	write(t, s.replica(2), "dropped")
	require.NoError(t, s.replica(2).Sync())
	s.elect(1, 2)
	release, delivered = s.broker(2).stallSyncs(), make(chan error, 1)
	x := s.ask(2, 0)
	go func() { delivered <- x.deliver() }()
	require.True(t, isWaiting(delivered))
	return delivered, release
}

func TestReplicaElectedDuringItsTruncationLeadsAfterIt(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		delivered, release := hangTruncation(t, s)
		began := time.Now()
		s.elect(2, 1)
		elected := s.elect(2, 1)
		assert.Equal(t, diskPatience, time.Since(began), "metadata waits for a hung disk once")
		_, err := elected.Append(AppendRequest{Batch: batchOf(record.NoProducer, "early"), LeaderEpoch: unknown})
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)

		release()
		require.NoError(t, <-delivered)
		write(t, elected, "new")
		assert.Equal(t, []string{"0:0:shared", "1:3:new"}, contents(t, elected))
	})
}

func TestConsumerDoesNotWaitForAFollowersTruncation(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		_, release := hangTruncation(t, s)
		result, err := consume(s.replica(2), nil)
		require.NoError(t, err)
		assert.Zero(t, result.Region.Size)

		release()
		result, err = consume(s.replica(2), nil)
		require.NoError(t, err)
		assert.NotZero(t, result.Region.Size)
	})
}

func TestReplicaFetchesFromItsNextLeaderOnlyAfterItsTruncation(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		delivered, release := hangTruncation(t, s)
		s.broker(2).dialed.Store(nil)
		s.elect(3, 2)
		synctest.Wait()
		assert.Nil(t, s.broker(2).dialed.Load())

		release()
		require.NoError(t, <-delivered)
		assert.EqualValues(t, 3, s.broker(2).dialed.Load().ID)
	})
}

func TestReplicaThatReturnsToAHungDiskOpensAfterItsDeletion(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		_, release := hangTruncation(t, s)
		for range 2 {
			s.change(func(p *metadata.Partition) { p.Replicas, p.ISR = []int32{1}, []int32{1} })
			s.change(func(p *metadata.Partition) { p.Replicas = []int32{1, 2} })
		}
		returned := s.elect(2)
		_, err := consume(returned, nil)
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
		assert.Zero(t, returned.Offsets())
		assert.Empty(t, s.broker(2).LogEnds([]protocol.PartitionID{testID}), "its end is not known")

		release()
		write(t, returned, "new")
		assert.Equal(t, []string{"0:2:new"}, contents(t, returned))
		assert.Empty(t, s.broker(2).Offline())
	})
}

func TestFetchersOfTwoDirectoriesDoNotEndEachOthersPolls(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		var polls []<-chan struct{}
		for dirIndex := range 2 {
			request := &kmsg.FetchRequest{MaxWaitMillis: 500}
			writeFetcherTags(&request.UnknownTags, dirIndex, s.image.Index())
			assert.Equal(t, dirIndex == 0, readTag(&request.UnknownTags, tagMetadataIndex) != 0, "to an older leader")
			_, ended := s.broker(1).FollowerWait(2, request)
			polls = append(polls, ended)
		}
		assert.False(t, wait.For(t.Context(), polls[0], time.Second))
		s.elect(1, 2)
		for _, ended := range polls {
			assert.True(t, wait.For(t.Context(), ended, time.Second), "a new partition may be for either")
		}
	})
}
