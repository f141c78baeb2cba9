package node

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/sample"
)

const megabyte = 1_000_000

// withQuota gives every client id a quota, on a node that has the topic orders.
func withQuota(t *testing.T, key string, rate float64, test func(*testing.T, *lone)) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t)
		answerTo[kmsg.Response](l, l.dial(), sample.Request(kmsg.CreateTopics, sample.Subject{Topic: orders}))
		require.Zero(t, answerTo[*kmsg.AlterClientQuotasResponse](l, l.dial(), &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate}},
		}}}).Entries[0].ErrorCode)
		test(t, l)
	})
}

func (l *lone) client() *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers("lone:9092"), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DefaultProduceTopic(orders),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return l.Network.Dial(ctx, address) }))
	require.NoError(l.t, err)
	l.t.Cleanup(client.Close)
	return client
}

func (l *lone) produceMegabytes(count int) {
	records, value := make([]*kgo.Record, count*100), make([]byte, megabyte/100)
	for i := range records {
		records[i] = kgo.SliceRecord(value)
	}
	require.NoError(l.t, l.client().ProduceSync(l.t.Context(), records...).FirstErr())
}

func TestAQuotaHoldsAProducer(t *testing.T) {
	withQuota(t, "producer_byte_rate", megabyte, func(t *testing.T, l *lone) {
		began := time.Now()
		l.produceMegabytes(40)
		require.InEpsilon(t, 1, 40/time.Since(began).Seconds(), 0.1, "MB/s")
	})
}

func TestAQuotaHoldsAConsumer(t *testing.T) {
	withQuota(t, "consumer_byte_rate", megabyte, func(t *testing.T, l *lone) {
		l.produceMegabytes(40)
		consumer, began := l.client(), time.Now()
		consumer.AddConsumeTopics(orders)
		for count := 0; count < 4000; {
			count += consumer.PollFetches(t.Context()).NumRecords()
		}
		require.InEpsilon(t, 1, 40/time.Since(began).Seconds(), 0.1, "MB/s")
	})
}

func sampleBatch(valueBytes int) []byte {
	builder := record.NewBuilder(record.Header{ProducerID: -1, ProducerEpoch: -1, BaseSequence: -1})
	builder.Add(time.Now().UnixMilli(), nil, make([]byte, valueBytes))
	return builder.Finish()
}

func TestAQuotaHoldsAProducerThatIgnoresItWithHugeRequests(t *testing.T) {
	withQuota(t, "producer_byte_rate", 1000, func(t *testing.T, l *lone) {
		request := sample.Request(kmsg.Produce, sample.Subject{Topic: orders, Batch: sampleBatch(100_000)})
		request.SetVersion(9)
		conn, began := l.dial(), time.Now()
		for range 4 {
			response := answerTo[*kmsg.ProduceResponse](l, conn, request)
			require.Zero(t, response.Topics[0].Partitions[0].ErrorCode)
			require.EqualValues(t, 30_000, response.ThrottleMillis)
		}
		require.InEpsilon(t, 300, time.Since(began).Seconds(), 0.1)
	})
}
