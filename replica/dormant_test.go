package replica

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

var (
	soleState = metadata.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}
	secondID  = protocol.PartitionID{Topic: testID.Topic, Partition: 1}
)

func (s *stage) withSoleReplicas(count int) *testBroker {
	s.commit(manyPartitions(testID.Topic, count, soleState)...)
	return s.broker(1)
}

func TestDormantReplicaWakesToTheLatestMetadata(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		broker := s.withSoleReplicas(2)
		s.change(func(p *metadata.Partition) { p.Leader, p.LeaderEpoch = metadata.NoLeader, 1 })
		s.change(func(p *metadata.Partition) { p.Leader, p.LeaderEpoch = 1, 2 })
		s.configureTopic("cleanup.policy", "compact")
		require.True(t, broker.IsDormant(testID))
		assert.Empty(t, broker.store.Describe()[0].Partitions)

		write(t, s.replica(1), "a")
		assert.Equal(t, []string{"0:2:a"}, contents(t, s.replica(1)))
		assert.True(t, s.replica(1).log().Config().Compact)
		assert.False(t, broker.IsDormant(testID))

		described := broker.DescribeDirs()[0].Partitions
		require.Len(t, described, 2)
		assert.Positive(t, described[0].Bytes)
		assert.Equal(t, protocol.TopicPartition{Topic: testTopic, Partition: 1}, described[1].TopicPartition)
		assert.True(t, broker.IsDormant(secondID))
	})
}

func TestOnlyASoleNewReplicaOnASoleDiskIsDormant(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		disk := vfs.NewMem()
		s.start(1, disk)
		s.withSoleReplicas(2)
		write(t, s.replica(1), "a")
		s.broker(1).stop()
		assert.False(t, s.start(1, disk).IsDormant(testID), "it has files")
		assert.True(t, s.broker(1).IsDormant(secondID))

		s.broker(1).stop()
		s.dirs = append(s.dirs, "more")
		assert.False(t, s.start(1, disk).IsDormant(secondID), "its directory is a choice")
	})
}

func TestDormantReplicaLeadsOneThatIsAdded(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		broker := s.withSoleReplicas(1)
		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1, 2} })
		require.False(t, broker.IsDormant(testID))
		assert.False(t, s.broker(2).IsDormant(testID))
		write(t, s.replica(1), "a")
		s.replicate(2)
		assert.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)))
	})
}

func TestRemovedDormantReplicaGetsNoLog(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		broker := s.withSoleReplicas(1)
		late, _ := broker.table.get(testID)
		s.commit(&metadata.RemoveTopicRecord{ID: testID.Topic})
		late.wake()
		assert.ErrorIs(t, late.checkLeader(), kerr.NotLeaderForPartition)
		assert.Empty(t, broker.DescribeDirs()[0].Partitions)
	})
}

func TestFailedDiskTakesDormantReplicasOffline(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		broker := s.withSoleReplicas(2)
		write(t, s.replica(1), "a")
		broker.setFault(func(vfs.Op) error { return errors.New("the disk is gone") })
		_, err := s.replica(1).Append(AppendRequest{Batch: batchOf(record.NoProducer, "b"), LeaderEpoch: -1})
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		synctest.Wait()
		assert.Equal(t, []protocol.PartitionID{testID, secondID}, broker.Offline())
	})
}

func TestAllWhoWakeAReplicaAtOnceCanWrite(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		const partitions, writers = 200, 4
		broker := s.withSoleReplicas(partitions)
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for index := range int32(partitions) {
					p, err := broker.Partition(protocol.PartitionID{Topic: testID.Topic, Partition: index})
					if assert.NoError(t, err) {
						_, err = p.Append(AppendRequest{Batch: batchOf(record.NoProducer, "a"), LeaderEpoch: -1})
						assert.NoError(t, err)
					}
				}
			})
		}
		all.Wait()
		assert.Len(t, contents(t, s.replica(1)), writers)
	})
}
