package meter

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func failedProduce() *kmsg.ProduceResponse {
	return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: 6}, {}, {ErrorCode: 6}}}}}
}

func failedOffsetFetch() *kmsg.OffsetFetchResponse {
	return &kmsg.OffsetFetchResponse{ErrorCode: -1, Groups: []kmsg.OffsetFetchResponseGroup{
		{ErrorCode: 16},
		{Topics: []kmsg.OffsetFetchResponseGroupTopic{{Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{ErrorCode: 3}, {ErrorCode: 9999}}}}},
	}}
}

func TestErrorsAreFoundAtEveryDepth(t *testing.T) {
	for want, response := range map[*map[int16]uint64]kmsg.Response{
		{6: 2}:               failedProduce(),
		{-1: 2, 16: 1, 3: 1}: failedOffsetFetch(),
		{70: 1, 1: 1}:        &kmsg.FetchResponse{ErrorCode: 70, Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: 1}}}}},
	} {
		var requests Requests
		requests.Count(Answer{Key: response.Key(), Response: response})
		require.Equal(t, *want, maps.Collect(maps.Collect(requests.All())[response.Key()].Errors()))
	}
}

func TestLatencyFallsInTheFirstBucketThatHoldsIt(t *testing.T) {
	var requests Requests
	for _, took := range []time.Duration{0, LatencyBounds[0], LatencyBounds[0] + 1, time.Hour} {
		requests.Count(Answer{Took: took})
	}
	latencies := &maps.Collect(requests.All())[0].Latencies
	require.Equal(t, []uint64{2, 1, 1}, []uint64{latencies[0].Load(), latencies[1].Load(), latencies[len(LatencyBounds)].Load()})
}

func TestCountingAllocatesNothing(t *testing.T) {
	var broker Broker
	responses := []kmsg.Response{failedProduce(), failedOffsetFetch()}
	require.Zero(t, testing.AllocsPerRun(100, func() {
		for _, response := range responses {
			broker.Requests.Count(Answer{Key: response.Key(), Response: response})
		}
		broker.Traffic.Topic(protocol.UUID{1}).ProducedBytes.Add(1)
	}))
}

func TestTopicsAreBoundedAndTotalsNeverFall(t *testing.T) {
	var traffic Traffic
	for i := range MaxTopics + 10 {
		traffic.Topic(protocol.UUID{byte(i), byte(i >> 8)}).ProducedRecords.Add(1)
	}
	require.Len(t, traffic.Topics(), MaxTopics)
	require.EqualValues(t, 10, traffic.Other.ProducedRecords.Load())

	traffic.Retain(func(id protocol.UUID) bool { return id != protocol.UUID{} })
	require.NotSame(t, &traffic.Other, traffic.Topic(protocol.UUID{9, 9, 9}), "a deleted topic frees its place")

	response := kmsg.NewPtrDescribeClusterResponse()
	traffic.Totals().AddTo(response)
	totals, found := TotalsIn(response)
	require.True(t, found)
	require.Equal(t, Totals{ProducedRecords: MaxTopics + 10}, totals)
}

// BenchmarkCountProduce does all that counting adds to a Produce request of one partition.
func BenchmarkCountProduce(b *testing.B) {
	var broker Broker
	response := &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}}
	opened := time.Now()
	b.ReportAllocs()
	for b.Loop() {
		started := time.Since(opened)
		topic := broker.Traffic.Topic(protocol.UUID{1})
		topic.ProducedRecords.Add(1)
		topic.ProducedBytes.Add(100)
		broker.Requests.Count(Answer{Took: time.Since(opened) - started, RequestBytes: 100, Bytes: 50, Response: response})
	}
}
