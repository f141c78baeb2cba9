package replica

import (
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

var twoDirs = []string{"data", "other"}

func (b *testBroker) move(dirIndex int) error {
	path, err := filepath.Abs(twoDirs[dirIndex])
	require.NoError(b.t, err)
	return b.MoveReplica(protocol.TopicPartition{Topic: testTopic}, path)
}

// holdInPause begins a move, and returns once it has paused the replica's writes.
func (b *testBroker) holdInPause() (release func()) {
	released := make(chan struct{})
	b.setFault(func(op vfs.Op) error {
		if op.Kind == vfs.OpRename && strings.HasSuffix(op.Name, "-future") {
			<-released
		}
		return nil
	})
	require.NoError(b.t, b.move(1))
	synctest.Wait()
	return func() {
		close(released)
		synctest.Wait()
	}
}

func TestClientsOfAMovingLeaderGetNoError(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.dirs = twoDirs
		s.configureTopic("flush.messages", "1")
		leader, b := s.elect(1), s.broker(1)
		b.setFault(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		const writers, writes = 4, 200
		var clients sync.WaitGroup
		for range writers {
			clients.Go(func() {
				for i := range writes {
					batch := batchOf(record.NoProducer, strconv.Itoa(i))
					appended, err := leader.Append(AppendRequest{Batch: batch, RequireMinISR: true, LeaderEpoch: 0})
					assert.NoError(t, err)
					assert.NoError(t, leader.AwaitCommit(t.Context(), appended))
					read, err := consume(leader, func(r *ReadRequest) { r.Offset = appended.BaseOffset })
					assert.NoError(t, err)
					assert.NotEmpty(t, regionBytes(t, read.Region))
				}
			})
		}
		moves := 0
		for ; leader.Offsets().End < writers*writes; moves++ {
			require.NoError(t, b.move((moves+1)%2))
			for leader.log().DirIndex() == moves%2 {
				time.Sleep(time.Millisecond)
			}
		}
		clients.Wait()
		require.Greater(t, moves, 5)
		require.Len(t, contents(t, leader), writers*writes)
	})
}

func TestWritesWaitForTheEndOfAMove(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.dirs = twoDirs
		leader := s.elect(1, 2)
		write(t, leader, "a")
		release := s.broker(1).holdInPause()
		appended := make(chan Appended, 1)
		go func() { appended <- write(t, leader, "b") }()
		require.True(t, isWaiting(appended))
		s.replicate(2)
		require.EqualValues(t, 1, leader.Offsets().HighWatermark, "commits go on")
		trimmed := make(chan error, 1)
		go func() { _, err := leader.DeleteRecords(1); trimmed <- err }()
		require.True(t, isWaiting(trimmed))
		s.elect(1, 2)

		release()
		require.Equal(t, 1, leader.log().DirIndex())
		require.NoError(t, <-trimmed)
		require.EqualValues(t, 1, (<-appended).LeaderEpoch)
		require.Equal(t, []string{"1:1:b"}, contents(t, leader))
	})
}

func TestAMovingFollowerChangesFetchersAndMayBeElected(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.dirs = twoDirs
		leader := s.elect(1, 2, 3)
		write(t, leader, "a")
		s.replicate(2, 3)
		write(t, leader, "b")
		late := s.ask(2, 1000)
		release := s.broker(2).holdInPause()
		require.NoError(t, late.deliver())
		require.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)), "it is fetched again after the pause")
		release()
		_, follows := s.replica(2).viewFor(s.broker(2).fetchers.running[fetcherKey{leader: 1, dirIndex: 1}])
		require.True(t, follows)

		release = s.broker(3).holdInPause()
		elected := s.elect(3)
		require.ErrorIs(t, elected.checkLeader(), kerr.NotLeaderForPartition)
		release()
		write(t, elected, "c")
		require.Equal(t, []string{"0:0:a", "1:1:c"}, contents(t, elected))
	})
}

func TestTheLastFetchOfAMovedFollowersOldFetcherDoesNotCount(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2)
		write(t, leader, "a")
		changed := wait.NewSignal()
		leader.Watch(changed)
		read := func(arrival uint64, start int64) {
			_, err := leader.Read(ReadRequest{
				Offset: 1, LastFetchedEpoch: -1, ReplicaID: 2, ReplicaEpoch: 20, FollowerLogStart: start, Arrival: arrival,
			})
			require.NoError(t, err)
		}
		read(1, 0)
		read(2, 1)
		<-changed
		read(1, 0)
		read(2, 1)
		require.Empty(t, changed, "the two fetches would wake each other without end")
	})
}

func TestAReplicaIsMadeWhereItWasSentBeforehand(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.dirs = twoDirs
		s.change(func(p *metadata.Partition) { p.Replicas, p.Leader, p.ISR, p.LeaderEpoch = []int32{1}, 1, []int32{1}, 0 })
		require.ErrorIs(t, s.broker(2).move(1), kerr.ReplicaNotAvailable)
		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1, 2} })
		require.Equal(t, 1, s.replica(2).log().DirIndex())
	})
}
