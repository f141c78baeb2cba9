package replica

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

func manyPartitions(topic protocol.UUID, count int, state metadata.Partition) []metadata.Record {
	records := make([]metadata.Record, count)
	for index := range records {
		records[index] = &metadata.PartitionRecord{ID: protocol.PartitionID{Topic: topic, Partition: int32(index)}, State: state}
	}
	return records
}

func TestReplicaMovedAwayIsDeleted(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		old := s.elect(1)
		write(t, old, "a")
		s.change(func(p *metadata.Partition) { p.Replicas, p.ISR, p.Leader, p.LeaderEpoch = []int32{2}, []int32{2}, 2, 1 })

		_, err := s.broker(1).Partition(testID)
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
		_, err = consume(old, nil)
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
		assert.Empty(t, s.broker(1).store.Stored())

		s.change(func(p *metadata.Partition) { p.Replicas = []int32{2, 1} })
		assert.Empty(t, contents(t, s.replica(1)), "it comes back as a new replica")
	})
}

func TestRecreatedTopicStartsEmpty(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		write(t, s.elect(1), "a")
		successor := protocol.PartitionID{Topic: protocol.UUID{2}}
		s.commit(
			&metadata.RemoveTopicRecord{ID: testID.Topic},
			&metadata.TopicRecord{Name: testTopic, ID: successor.Topic},
			&metadata.PartitionRecord{ID: successor, State: metadata.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}},
			&metadata.ConfigRecord{Resource: metadata.Resource{Type: kmsg.ConfigResourceTypeBroker}, Name: "rate", Value: new("1")},
		)
		_, err := s.broker(1).Partition(testID)
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
		p, err := s.broker(1).Partition(successor)
		require.NoError(t, err)
		assert.Zero(t, write(t, p, "b").BaseOffset)
	})
}

func TestRestartKeepsAssignedReplicasAndDeletesStrays(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		disk := vfs.NewMem()
		s.start(1, disk)
		write(t, s.elect(1), "a")
		s.broker(1).stop()
		s.start(1, disk)
		require.Equal(t, []string{"0:0:a"}, contents(t, s.replica(1)))

		s.broker(1).stop()
		s.commit(&metadata.RemoveTopicRecord{ID: testID.Topic})
		assert.Empty(t, s.start(1, disk).store.Stored())
	})
}

func TestFailedDiskTakesTheReplicaOffline(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader, broker := s.elect(1, 2), s.broker(1)
		answer := awaiting(t.Context(), leader, write(t, leader, "a"))
		broker.setFault(func(vfs.Op) error { return errors.New("the disk is gone") })

		_, err := leader.Append(AppendRequest{Batch: batchOf(record.NoProducer, "b"), LeaderEpoch: -1})
		assert.ErrorIs(t, err, kerr.KafkaStorageError)
		assert.ErrorIs(t, <-answer, kerr.KafkaStorageError)
		_, err = broker.Partition(testID)
		assert.ErrorIs(t, err, kerr.KafkaStorageError)
		assert.Equal(t, []protocol.PartitionID{testID}, broker.Offline())
		assert.EqualValues(t, 1, broker.offline.Load())
		assert.Empty(t, broker.LogEnds([]protocol.PartitionID{testID}))

		s.commit(&metadata.RemoveTopicRecord{ID: testID.Topic})
		assert.Empty(t, broker.Offline())
	})
}

func TestLostDirectoryIsOfflineRatherThanEmpty(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		disk := vfs.NewMem()
		s.start(1, disk)
		write(t, s.elect(1), "a")
		s.broker(1).stop()
		require.NoError(t, disk.RemoveAll("data/orders-0"))

		_, err := s.start(1, disk).Partition(testID)
		assert.ErrorIs(t, err, kerr.KafkaStorageError)
		assert.Equal(t, []protocol.PartitionID{testID}, s.broker(1).Offline())
	})
}

func TestLogEndNamesTheLastRecordsEpoch(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		ids := []protocol.PartitionID{testID}
		s.elect(1)
		assert.Equal(t, []controller.LogEnd{{PartitionID: testID, LeaderEpoch: -1}}, s.broker(1).LogEnds(ids))
		write(t, s.replica(1), "a")
		s.elect(1)
		assert.Equal(t, []controller.LogEnd{{PartitionID: testID, LeaderEpoch: 0, End: 1}}, s.broker(1).LogEnds(ids))
	})
}

func TestNewAssignmentEndsAFollowersPoll(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		wait := func(follower int32, knownIndex uint64) (time.Duration, <-chan struct{}) {
			request := &kmsg.FetchRequest{MaxWaitMillis: 500}
			writeTag(&request.UnknownTags, tagMetadataIndex, int64(knownIndex))
			return s.broker(1).FollowerWait(follower, request)
		}
		before := s.image.Index()
		_, interrupted := wait(2, before)
		s.change(func(p *metadata.Partition) { p.Replicas, p.ISR, p.Leader = []int32{1, 2}, []int32{1}, 1 })
		<-interrupted

		limit, _ := wait(2, before)
		assert.Equal(t, firstBackoff, limit, "its metadata is behind")
		limit, _ = wait(2, s.image.Index())
		assert.Equal(t, 500*time.Millisecond, limit)
		limit, _ = wait(3, before)
		assert.Equal(t, 500*time.Millisecond, limit, "it has nothing new to fetch")
		time.Sleep(time.Minute)
		limit, _ = wait(2, before)
		assert.Equal(t, 500*time.Millisecond, limit, "a follower cut off from metadata does not spin")
	})
}

func TestNewFetchEndsAFollowersEarlierPoll(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		request := &kmsg.FetchRequest{MaxWaitMillis: 500}
		writeTag(&request.UnknownTags, tagMetadataIndex, int64(s.image.Index()))
		_, abandoned := s.broker(1).FollowerWait(2, request)
		_, otherFollowers := s.broker(1).FollowerWait(3, request)
		_, current := s.broker(1).FollowerWait(2, request)
		<-abandoned
		select {
		case <-current:
			t.Error("the new fetch may not wait")
		case <-otherFollowers:
			t.Error("another follower's fetch may not wait")
		default:
		}
	})
}

func TestIdlePartitionsHaveNoGoroutines(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.broker(1)
		s.broker(2)
		synctest.Wait()
		before := runtime.NumGoroutine()
		s.commit(manyPartitions(testID.Topic, 1000, metadata.Partition{Leader: 1, Replicas: []int32{1, 2}, ISR: []int32{1, 2}})...)
		synctest.Wait()
		assert.LessOrEqual(t, runtime.NumGoroutine(), before+1, "the follower's one fetcher")
	})
}

func TestAppendAndReadDoNotAllocate(t *testing.T) {
	s := newStage(t)
	leader := s.elect(1, 2)
	batch := batchOf(record.NoProducer, make([]string, 10)...)
	follower := ReadRequest{MaxBytes: 1 << 20, CurrentLeaderEpoch: 0, LastFetchedEpoch: -1, ReplicaID: 2, ReplicaEpoch: 20}
	allocations := testing.AllocsPerRun(1000, func() {
		appended, appendErr := leader.Append(AppendRequest{Batch: batch, RequireMinISR: true, LeaderEpoch: -1})
		follower.Offset = appended.BaseOffset
		result, readErr := leader.Read(follower)
		result.Region.Release()
		if appendErr != nil || readErr != nil || result.Region.Size != len(batch) {
			t.Fatal(appendErr, readErr, result.Region.Size)
		}
	})
	assert.Zero(t, allocations)
}

const idlePartitions = 100_000

func idleStage(b *testing.B) *stage {
	s := newStage(b)
	s.commit(manyPartitions(testID.Topic, idlePartitions, metadata.Partition{Leader: 1, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}})...)
	return s
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkLeadIdlePartitions starts a broker that leads 100,000 partitions.
// The memory is the replicas' and their logs'.
func BenchmarkLeadIdlePartitions(b *testing.B) {
	s := idleStage(b)
	for range b.N {
		b.StopTimer()
		before := heapBytes()
		b.StartTimer()
		broker := s.start(1, vfs.NewMem())
		b.StopTimer()
		b.ReportMetric((heapBytes()-before)/idlePartitions, "B/partition")
		broker.stop()
	}
}

// BenchmarkApplyOneChange changes one partition of a topic of 100,000.
func BenchmarkApplyOneChange(b *testing.B) {
	s := idleStage(b)
	broker := s.broker(1)
	delete(s.brokers, 1)
	for b.Loop() {
		b.StopTimer()
		s.change(func(p *metadata.Partition) { p.LeaderEpoch++ })
		change := metadata.Diff(broker.seen, s.image)
		broker.seen = s.image
		b.StartTimer()
		broker.Apply(change)
	}
}

// Tombstones are not kept for a replica while it is unassigned, so the keys in
// a copy from before would never be deleted.
func TestCompactedCopyFromAnEarlierAssignmentIsNotResumed(t *testing.T) {
	for name, test := range map[string]struct {
		policy      string
		adding, elr []int32
		kept        bool
	}{
		"assigned anew":      {policy: "compact", adding: []int32{2}},
		"not compacted":      {policy: "delete", adding: []int32{2}, kept: true},
		"assigned all along": {policy: "compact", kept: true},
		"trusted":            {policy: "compact", adding: []int32{2}, elr: []int32{2}, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(t *testing.T, s *stage) {
				disk := vfs.NewMem()
				s.configureTopic("cleanup.policy", test.policy)
				s.start(2, disk)
				write(t, s.elect(1, 2), "a")
				s.replicate(2)
				s.broker(2).stop()

				s.change(func(p *metadata.Partition) { p.ISR, p.Adding, p.ELR = []int32{1}, test.adding, test.elr })
				s.start(2, disk)
				require.Equal(t, test.kept, len(contents(t, s.replica(2))) > 0)
				s.replicate(2)
				require.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)))
			})
		})
	}
}
