package fetch

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const testPartitions = 3

// testLeader is broker 1, which leads every partition of one topic.
type testLeader struct {
	*Service
	t *testing.T
}

func withLeader(t *testing.T, replicas []int32, test func(*testing.T, *testLeader)) {
	synctest.Test(t, func(t *testing.T) {
		records := []metadata.Record{&metadata.TopicRecord{Name: "orders", ID: testTopicID}}
		for index := range int32(testPartitions) {
			records = append(records, &metadata.PartitionRecord{
				ID:    protocol.PartitionID{Topic: testTopicID, Partition: index},
				State: metadata.Partition{Leader: 1, Replicas: replicas, ISR: replicas},
			})
		}
		image, err := metadata.Empty().Apply(1, records)
		require.NoError(t, err)
		store, err := storage.Open(storage.Options{FS: vfs.NewMem(), Dirs: []string{"data"}, NodeID: 1})
		require.NoError(t, err)
		defer func() { require.NoError(t, store.Close(0)) }()
		manager := replica.NewManager(replica.Options{
			NodeID: 1, Store: store,
			TopicSettings: func(*metadata.Image, string) replica.TopicSettings {
				return replica.TopicSettings{Log: storage.DefaultConfig(), MinISR: 1}
			},
			ThrottleRates: func(*metadata.Image) (int64, int64) { return 0, 0 },
		})
		defer manager.Close()
		manager.Apply(metadata.Diff(metadata.Empty(), image))
		service := NewService(Options{Image: func() *metadata.Image { return image }, Replicas: manager, MaxSessions: 10})
		test(t, &testLeader{Service: service, t: t})
	})
}

// write appends a batch of one record and returns its size.
func (l *testLeader) write(index int32) int {
	partition, err := l.options.Replicas.Partition(protocol.PartitionID{Topic: testTopicID, Partition: index})
	require.NoError(l.t, err)
	builder := record.NewBuilder(record.NoProducer)
	builder.Add(time.Now().UnixMilli(), nil, []byte("value"))
	batch := builder.Finish()
	_, err = partition.Append(replica.AppendRequest{Batch: batch, LeaderEpoch: -1})
	require.NoError(l.t, err)
	return len(batch)
}

// outcome is what a test looks at in a response.
type outcome struct {
	*kmsg.FetchResponse
	bytes map[int32]int // by partition, for those that the response mentions
	took  time.Duration
}

func (l *testLeader) fetch(request *kmsg.FetchRequest) outcome {
	began := time.Now()
	response, regions := l.Fetch(l.t.Context(), request, Limits{MaxBytes: math.MaxInt32})
	result := outcome{FetchResponse: response, bytes: map[int32]int{}, took: time.Since(began)}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			result.bytes[partition.Partition] = regions[0].Size
			regions[0].Release()
			regions = regions[1:]
		}
	}
	return result
}

func waiting(request *kmsg.FetchRequest, minBytes int) *kmsg.FetchRequest {
	request.MaxWaitMillis, request.MinBytes = 10_000, int32(minBytes)
	return request
}

func TestLongPoll(t *testing.T) {
	withLeader(t, []int32{1}, func(t *testing.T, l *testLeader) {
		empty := l.fetch(waiting(requestFor(0, closingEpoch, 0, 1), 1))
		assert.Equal(t, map[int32]int{0: 0, 1: 0}, empty.bytes)
		assert.Equal(t, 10*time.Second, empty.took)

		size := l.write(0)
		time.AfterFunc(time.Second, func() { l.write(1) })
		filled := l.fetch(waiting(requestFor(0, closingEpoch, 0, 1), size+1))
		assert.Equal(t, map[int32]int{0: size, 1: size}, filled.bytes)
		assert.Equal(t, time.Second, filled.took)

		failed := l.fetch(waiting(requestFor(0, closingEpoch, 2, testPartitions), 1))
		assert.Zero(t, failed.took)
		assert.Equal(t, kerr.UnknownTopicOrPartition.Code, failed.Topics[0].Partitions[1].ErrorCode)
	})
}

func TestSessionLooksOnlyAtWhatChanged(t *testing.T) {
	withLeader(t, []int32{1}, func(t *testing.T, l *testLeader) {
		id := l.fetch(requestFor(0, openingEpoch, 0, 1, 2)).SessionID
		assert.Empty(t, l.fetch(requestFor(id, 1)).bytes)
		assert.Empty(t, l.sessions.byID[id].active)

		size := l.write(1)
		assert.Equal(t, map[int32]int{1: size}, l.fetch(requestFor(id, 2)).bytes)
		assert.Equal(t, map[int32]int{1: size}, l.fetch(requestFor(id, 3)).bytes, "its position has not moved")
		onward := requestFor(id, 4, 1)
		onward.Topics[0].Partitions[0].FetchOffset = 1
		assert.Empty(t, l.fetch(onward).bytes)
		assert.Empty(t, l.sessions.byID[id].active)
	})
}

func TestPartitionsTakeTurnsUnderTheByteLimit(t *testing.T) {
	withLeader(t, []int32{1}, func(t *testing.T, l *testLeader) {
		id := l.fetch(requestFor(0, openingEpoch, 0, 1, 2)).SessionID
		for index := range int32(testPartitions) {
			l.write(index)
		}
		var served []int32
		for epoch := range int32(6) {
			request := requestFor(id, epoch+1)
			request.MaxBytes = 1
			for index, size := range l.fetch(request).bytes {
				if size > 0 {
					served = append(served, index)
				}
			}
		}
		assert.Equal(t, []int32{0, 1, 2, 0, 1, 2}, served)
	})
}

func TestFollowerIsToldOfTheHighWatermark(t *testing.T) {
	withLeader(t, []int32{1, 2}, func(t *testing.T, l *testLeader) {
		follow := func(offset, highWatermark int64) outcome {
			request := waiting(requestFor(0, closingEpoch, 0), 1)
			request.ReplicaState.ID = 2
			request.Topics[0].Partitions[0].FetchOffset, request.Topics[0].Partitions[0].HighWatermark = offset, highWatermark
			return l.fetch(request)
		}
		size := l.write(0)
		told := follow(1, 0)
		assert.Equal(t, newsLinger, told.took)
		assert.EqualValues(t, 1, told.Topics[0].Partitions[0].HighWatermark)
		assert.Equal(t, 10*time.Second, follow(1, 1).took)

		time.AfterFunc(newsLinger/2, func() { l.write(0) })
		assert.Equal(t, map[int32]int{0: size}, follow(1, 0).bytes, "news and records share a response")
	})
}
