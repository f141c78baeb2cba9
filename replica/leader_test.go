package replica

import (
	"context"
	"math"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// onStage runs a test on a fake clock.
func onStage(t *testing.T, test func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) { test(t, newStage(t)) })
}

// awaiting starts AwaitCommit and returns once it has answered or waits.
func awaiting(ctx context.Context, p *Partition, appended Appended) chan error {
	answer := make(chan error, 1)
	go func() { answer <- p.AwaitCommit(ctx, appended) }()
	synctest.Wait()
	return answer
}

func isSegment(name string) bool { return strings.HasSuffix(name, ".log") }

func isWaiting[T any](answer chan T) bool {
	synctest.Wait()
	return len(answer) == 0
}

func TestSoleReplicaCommitsOnAppend(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1} })
		leader := s.elect(1)
		changed := wait.NewSignal()
		leader.Watch(changed)

		appended := write(t, leader, "a", "b")
		assert.Equal(t, Appended{Appended: storage.Appended{EndOffset: 2, LogAppendTimeMs: -1}, IsSole: true}, appended)
		committed, err := leader.Committed(appended)
		require.NoError(t, err)
		assert.True(t, committed)
		<-changed

		leader.Unwatch(changed)
		write(t, leader, "c")
		assert.Empty(t, changed)
	})
}

func TestWriteIsAcknowledgedOnceTheISRHasIt(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2, 3)
		first := awaiting(t.Context(), leader, write(t, leader, "a"))
		s.replicate(2)
		s.fetch(3)
		require.True(t, isWaiting(first), "broker 3 has the record but has not said so")
		unread, err := consume(leader, nil)
		require.NoError(t, err)
		assert.Zero(t, unread.Region.Size)

		second := awaiting(t.Context(), leader, write(t, leader, "b"))
		s.fetch(3)
		require.NoError(t, <-first)
		assert.True(t, isWaiting(second))
		s.replicate(2, 3)
		require.NoError(t, <-second)
		assert.EqualValues(t, 2, s.replica(2).log().Offsets().HighWatermark)
	})
}

func TestWaitingWriteEnds(t *testing.T) {
	for name, test := range map[string]struct {
		event func(*stage)
		want  error
	}{
		"on a new leader":   {func(s *stage) { s.elect(2, 3) }, kerr.NotLeaderForPartition},
		"on topic deletion": {func(s *stage) { s.commit(&metadata.RemoveTopicRecord{ID: testID.Topic}) }, kerr.NotLeaderForPartition},
		"on shutdown":       {func(s *stage) { s.broker(1).stop() }, kerr.NotLeaderForPartition},
		"on its timeout":    {func(*stage) {}, context.DeadlineExceeded},
		"on an ISR shrink":  {func(s *stage) { s.setISR(1) }, nil},
		"in the same leader's next epoch": {func(s *stage) {
			s.elect(1, 2)
			s.replicate(2)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(t *testing.T, s *stage) {
				leader := s.elect(1, 2, 3)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				answer := awaiting(ctx, leader, write(t, leader, "a"))
				test.event(s)
				assert.ErrorIs(t, <-answer, test.want)
				assert.Empty(t, leader.waiters)
			})
		})
	}
}

func TestWriteFromAnEarlierReignIsNeverAcknowledged(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		lost := write(t, s.elect(1, 2), "lost")
		write(t, s.elect(2, 1), "kept")
		s.replicate(1)
		_, err := s.elect(1, 2).Committed(lost)
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
	})
}

func TestMinISR(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.configureTopic("min.insync.replicas", "2")
		leader := s.elect(1, 2)
		committed := write(t, leader, "a")
		s.replicate(2)
		s.setISR(1)

		_, err := leader.Committed(committed)
		assert.ErrorIs(t, err, kerr.NotEnoughReplicasAfterAppend)
		_, err = leader.Append(AppendRequest{Batch: batchOf(record.NoProducer, "b"), RequireMinISR: true, LeaderEpoch: -1})
		assert.ErrorIs(t, err, kerr.NotEnoughReplicas)
		write(t, leader, "acks=1")
		assert.Equal(t, storage.Offsets{LastStable: 1, HighWatermark: 1, End: 2}, leader.log().Offsets())

		s.configureTopic("min.insync.replicas", "1")
		assert.EqualValues(t, 2, leader.log().Offsets().HighWatermark)
	})
}

func TestRetryAfterFailoverGetsItsOffsetAndStillWaits(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		send := func(p *Partition) Appended {
			appended, err := p.Append(AppendRequest{Batch: batchOf(record.Header{ProducerID: 7}, "a"), LeaderEpoch: -1})
			require.NoError(t, err)
			return appended
		}
		write(t, s.elect(1, 2, 3), "first")
		send(s.replica(1))
		s.fetch(2)

		retry := send(s.elect(2, 3))
		assert.True(t, retry.Duplicate)
		assert.EqualValues(t, 1, retry.BaseOffset)
		answer := awaiting(t.Context(), s.replica(2), retry)
		require.True(t, isWaiting(answer))
		s.replicate(3)
		assert.NoError(t, <-answer)
	})
}

func TestLeaderCountsItselfOnlyOnceSynced(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.configureTopic("flush.messages", "1")
		leader := s.elect(1, 2)
		release := make(chan struct{})
		s.broker(1).setFault(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync && leader.log().DurableEnd() == 0 && isSegment(op.Name) {
				<-release
			}
			return nil
		})
		appended := make(chan Appended, 1)
		go func() { appended <- write(t, leader, "a") }()
		require.True(t, isWaiting(appended))
		s.replicate(2)
		assert.Equal(t, []string{"0:0:a"}, contents(t, s.replica(2)), "followers copy during the leader's sync")
		assert.Zero(t, leader.log().Offsets().HighWatermark)

		close(release)
		<-appended
		assert.EqualValues(t, 1, leader.log().Offsets().HighWatermark)
	})
}

func TestANewLeaderCommitsWhatItHadNotSyncedAsAFollower(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.configureTopic("flush.messages", "1")
		write(t, s.elect(1, 2), "a")
		s.broker(2)
		synctest.Wait() // until its own fetcher, which would sync, is stuck dialing
		s.fetch(2)
		require.Zero(t, s.replica(2).log().DurableEnd())

		leader := s.elect(2, 1)
		s.fetch(1)
		synctest.Wait()
		assert.EqualValues(t, 1, leader.log().Offsets().HighWatermark)
	})
}

func TestALeaderCommitsWhatItCouldNotSyncAtFirst(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.configureTopic("flush.messages", "1")
		leader := s.elect(1)
		s.broker(1).setFault(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync && isSegment(op.Name) {
				return syscall.EMFILE
			}
			return nil
		})
		appended, err := leader.Append(AppendRequest{Batch: batchOf(record.NoProducer, "a"), LeaderEpoch: unknown})
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		require.EqualValues(t, 1, appended.EndOffset)
		time.Sleep(5 * time.Second)
		require.Equal(t, storage.Offsets{End: 1}, leader.log().Offsets())

		s.broker(1).setFault(nil)
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, 1, leader.log().Offsets().HighWatermark)
	})
}

func TestRequestChecks(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.elect(1, 2)
		leader, follower := s.elect(1, 2), s.replica(2)
		write(t, leader, "a")
		s.replicate(2)
		for name, test := range map[string]struct {
			on   *Partition
			edit func(*ReadRequest)
			want error
		}{
			"current epoch":             {leader, func(r *ReadRequest) { r.CurrentLeaderEpoch = 1 }, nil},
			"older epoch":               {leader, func(r *ReadRequest) { r.CurrentLeaderEpoch = 0 }, kerr.FencedLeaderEpoch},
			"newer epoch":               {leader, func(r *ReadRequest) { r.CurrentLeaderEpoch = 2 }, kerr.UnknownLeaderEpoch},
			"beyond the end":            {leader, func(r *ReadRequest) { r.Offset = 2 }, kerr.OffsetOutOfRange},
			"last epoch is unknown":     {leader, func(r *ReadRequest) { r.LastFetchedEpoch = 2 }, kerr.OffsetOutOfRange},
			"consumer on a follower":    {follower, nil, nil},
			"old consumer on follower":  {follower, func(r *ReadRequest) { r.LeaderOnly = true }, kerr.NotLeaderForPartition},
			"replica on a follower":     {follower, func(r *ReadRequest) { r.ReplicaID = 3 }, kerr.NotLeaderForPartition},
			"stranger":                  {leader, func(r *ReadRequest) { r.ReplicaID = 9 }, kerr.NotLeaderForPartition},
			"stranger with an epoch":    {leader, func(r *ReadRequest) { r.ReplicaID, r.CurrentLeaderEpoch = 9, 1 }, kerr.UnknownLeaderEpoch},
			"follower's former process": {leader, func(r *ReadRequest) { r.ReplicaID, r.ReplicaEpoch = 2, 19 }, kerr.NotLeaderForPartition},
		} {
			_, err := consume(test.on, test.edit)
			assert.ErrorIs(t, err, test.want, name)
		}

		_, err := consume(leader, func(r *ReadRequest) { r.CurrentLeaderEpoch = -2 })
		assert.NoError(t, err)
		_, err = leader.EpochEnd(-2, 0)
		assert.ErrorIs(t, err, kerr.FencedLeaderEpoch)

		_, err = follower.Append(AppendRequest{Batch: batchOf(record.NoProducer, "b"), LeaderEpoch: -1})
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition)
		_, err = leader.Append(AppendRequest{Batch: batchOf(record.NoProducer, "b"), LeaderEpoch: 0})
		assert.ErrorIs(t, err, kerr.NotLeaderForPartition, "a coordinator of an earlier epoch")
	})
}

func TestConsumerIsSentToItsRack(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2)
		write(t, leader, "a")
		s.replicate(2)
		result, err := consume(leader, func(r *ReadRequest) { r.Rack = "b" })
		require.NoError(t, err)
		assert.EqualValues(t, 2, result.PreferredReplica)
		assert.Zero(t, result.Region.Size)

		result, err = consume(s.replica(2), func(r *ReadRequest) { r.Rack = "b" })
		require.NoError(t, err)
		assert.EqualValues(t, -1, result.PreferredReplica)
		assert.Positive(t, result.Region.Size)
	})
}

func TestListOffset(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		list := func(p *Partition, timestamp int64, sender int32) (storage.TimedOffset, error) {
			return p.ListOffset(ListOffsetRequest{Timestamp: timestamp, Isolation: storage.ToHighWatermark, CurrentLeaderEpoch: -1, ReplicaID: sender})
		}
		expect := func(want storage.TimedOffset, p *Partition, timestamp int64, sender int32) {
			t.Helper()
			got, err := list(p, timestamp, sender)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		write(t, s.elect(1, 2, 3), "a", "b", "c")
		s.fetch(2)
		expect(noOffset, s.replica(1), 1001, Consumer)
		expect(storage.TimedOffset{Offset: 3, Timestamp: -1}, s.replica(2), latestOffset, DebuggingConsumer)

		leader := s.elect(2, 3)
		for _, timestamp := range []int64{latestOffset, maxTimestampOffset, 1001} {
			_, err := list(leader, timestamp, Consumer)
			assert.ErrorIs(t, err, kerr.OffsetNotAvailable)
		}
		expect(storage.TimedOffset{Timestamp: -1}, leader, earliestOffset, Consumer)

		s.replicate(3)
		expect(storage.TimedOffset{Offset: 3, Timestamp: -1, LeaderEpoch: 1}, leader, latestOffset, Consumer)
		expect(storage.TimedOffset{Offset: 1, Timestamp: 1001}, leader, 1001, Consumer)
		expect(storage.TimedOffset{Offset: 2, Timestamp: 1002}, leader, maxTimestampOffset, Consumer)
		expect(noOffset, leader, 1003, Consumer)
		expect(noOffset, leader, -5, Consumer)
	})
}

func TestDeleteRecordsWaitsForRunningReplicas(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		leader := s.elect(1, 2, 3)
		write(t, leader, "a", "b")
		_, err := leader.DeleteRecords(1)
		require.ErrorIs(t, err, kerr.OffsetOutOfRange, "not committed yet")
		s.replicate(2, 3)

		offset, err := leader.DeleteRecords(-1)
		require.NoError(t, err)
		lowWatermark := make(chan int64, 1)
		go func() {
			reached, err := leader.AwaitLowWatermark(t.Context(), offset)
			assert.NoError(t, err)
			lowWatermark <- reached
		}()
		s.replicate(2)
		require.True(t, isWaiting(lowWatermark))
		s.commit(&metadata.BrokerRecord{Broker: metadata.Broker{ID: 3, Epoch: 30, Fenced: true}})
		assert.EqualValues(t, 2, <-lowWatermark)

		s.configureTopic("cleanup.policy", "compact")
		_, err = leader.DeleteRecords(2)
		assert.ErrorIs(t, err, kerr.PolicyViolation)
	})
}

func TestLeaderThrottleSparesTheISR(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.configure(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker}, "rate", "10")
		s.configureTopic("throttled", "0:1")
		leader := s.elect(1, 2)
		write(t, leader, "a")
		assert.Positive(t, s.fetch(2).Region.Size)
		write(t, leader, "b")
		assert.Positive(t, s.fetch(2).Region.Size)

		held := s.fetch(3)
		assert.Zero(t, held.Region.Size)
		assert.True(t, held.Recheck)
		time.Sleep(throttleMemory)
		assert.Positive(t, s.fetch(3).Region.Size)
	})
}

func TestRemovalLimitReachesEveryReplica(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1} })
		leader := s.elect(1)
		assert.EqualValues(t, int64(math.MaxInt64), leader.removalLimit)
		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1, 2} })
		assert.Zero(t, leader.removalLimit)
		assert.Zero(t, s.replica(2).removalLimit)

		x := s.ask(2, 0)
		writeTag(&x.answer.UnknownTags, tagRemovalLimit, 40)
		require.NoError(t, x.deliver())
		assert.EqualValues(t, 40, s.replica(2).removalLimit)
		assert.True(t, s.ask(2, 0).result.News, "the leader's limit differs")

		s.change(func(p *metadata.Partition) { p.Replicas = []int32{1, 2, 3} })
		assert.Zero(t, s.replica(2).removalLimit, "the old limit says nothing of the new replica")
	})
}
