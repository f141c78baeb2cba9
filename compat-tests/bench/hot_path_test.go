package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/protocol/record"
)

// startShortLog keeps a long benchmark from filling the disk.
func startShortLog(t testing.TB) (address string) {
	return brokertest.Start(t, brokertest.Topic("hot", 1),
		brokertest.Setting("log.segment.bytes", "268435456"),
		brokertest.Setting("log.retention.bytes", "536870912"),
		brokertest.Setting("log.retention.check.interval.ms", "1000"),
	).Addrs()[0]
}

func TestProduceAllocatesNothingPerRecord(t *testing.T) {
	address := startShortLog(t)
	allocations := func(records int) float64 {
		producer := newRepeater(t, address, produceRequest("hot", record.NoProducer, records, 100))
		perRequest := testing.AllocsPerRun(200, func() { producer.exchange(t) })
		producer.lastProduced(t)
		return perRequest
	}
	one, many := allocations(1), allocations(2000)
	require.LessOrEqual(t, one, 12.0)
	require.LessOrEqual(t, many, one+1)
}

func TestFetchAllocatesNothingPerBatch(t *testing.T) {
	address := startShortLog(t)
	producer := newRepeater(t, address, produceRequest("hot", record.NoProducer, 10, 100))
	for range 1000 {
		producer.exchange(t)
	}
	allocations := func(maxBytes int32) float64 {
		consumer := newRepeater(t, address, fetchRequest(maxBytes))
		perRequest := testing.AllocsPerRun(200, func() { consumer.exchange(t) })
		require.Greater(t, len(consumer.lastResponse(t).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches), int(maxBytes/2))
		return perRequest
	}
	for path, sizes := range map[string][2]int32{"copied": {4 << 10, 32 << 10}, "spliced": {64 << 10, 1 << 20}} {
		few, many := allocations(sizes[0]), allocations(sizes[1])
		t.Logf("allocations when %s: %v and %v", path, few, many)
		require.LessOrEqual(t, few, 32.0)
		require.LessOrEqual(t, many, few+4) // a full socket and a pool that was emptied cost a few
	}
}

func fetchRequest(maxBytes int32) *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.SessionEpoch = 12, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: "hot", Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

// BenchmarkProduce sends batches of 100-byte records over loopback, one at a
// time. Its allocations are those of the whole broker.
func BenchmarkProduce(b *testing.B) {
	for _, records := range []int{1, 100, 2000} {
		b.Run(fmt.Sprintf("records=%d", records), func(b *testing.B) {
			producer := newRepeater(b, startShortLog(b), produceRequest("hot", record.NoProducer, records, 100))
			b.SetBytes(int64(len(producer.frame)))
			b.ReportAllocs()
			for b.Loop() {
				producer.exchange(b)
			}
			require.EqualValues(b, (b.N-1)*records, producer.lastProduced(b).BaseOffset)
		})
	}
}

// BenchmarkFetch reads the same 1 MiB again and again. Its CPU profile shows
// whether the bytes go through sendfile.
func BenchmarkFetch(b *testing.B) {
	address := startShortLog(b)
	producer := newRepeater(b, address, produceRequest("hot", record.NoProducer, 250, 1024))
	for range 4 {
		producer.exchange(b)
	}
	consumer := newRepeater(b, address, fetchRequest(1<<20))
	b.ReportAllocs()
	for b.Loop() {
		consumer.exchange(b)
	}
	fetchedBytes := len(consumer.lastResponse(b).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches)
	require.Greater(b, fetchedBytes, 1_000_000)
	b.SetBytes(int64(fetchedBytes))
}
