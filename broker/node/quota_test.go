package node

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/sample"
	"github.com/klamm-io/klamm/protocol/wire"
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

func TestAQuotaOnRequestTimeSlowsAFlood(t *testing.T) {
	// The burst is 100 µs, and a request costs at least 10.
	withQuota(t, "request_percentage", 0.001, func(t *testing.T, l *lone) {
		conn, request := l.dial(), &kmsg.MetadataRequest{Version: 9}
		require.Zero(t, answerTo[*kmsg.MetadataResponse](l, conn, request).ThrottleMillis)
		for range 20 {
			answerTo[kmsg.Response](l, conn, request)
		}
		began := time.Now()
		for range 10 {
			require.EqualValues(t, 1000, answerTo[*kmsg.MetadataResponse](l, conn, request).ThrottleMillis)
		}
		require.Equal(t, 10*time.Second, time.Since(began))

		node := wire.NewConn(l.dialSocket(), "klamm-broker-2")
		for range 20 {
			require.Zero(t, answerTo[*kmsg.MetadataResponse](l, node, request).ThrottleMillis)
		}
	})
}

func TestWaitingIsNotRequestTime(t *testing.T) {
	withQuota(t, "request_percentage", 10, func(t *testing.T, l *lone) {
		var consumers sync.WaitGroup
		for range 50 { // more than are measured at once
			conn, request := l.dial(), sample.Request(kmsg.Fetch, sample.Subject{Topic: orders}).(*kmsg.FetchRequest)
			request.Version, request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 11, 1, megabyte, 20_000
			consumers.Go(func() {
				began := time.Now()
				for range 3 {
					response, err := conn.Do(t.Context(), request)
					assert.True(t, assert.NoError(t, err) && response.(*kmsg.FetchResponse).ThrottleMillis == 0)
				}
				assert.Equal(t, time.Minute, time.Since(began))
			})
		}
		consumers.Wait()
	})
}

func createRequest(version int16, name string, partitions int32) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: version, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1},
	}}
}

func TestAQuotaOnMutations(t *testing.T) {
	withQuota(t, "controller_mutation_rate", 1, func(t *testing.T, l *lone) {
		conn := l.dial()
		created := answerTo[*kmsg.CreateTopicsResponse](l, conn, createRequest(7, "large", 31))
		require.Zero(t, created.Topics[0].ErrorCode)
		require.Zero(t, created.ThrottleMillis)

		refused := answerTo[*kmsg.CreateTopicsResponse](l, conn, createRequest(7, "next", 1))
		require.Equal(t, kerr.ThrottlingQuotaExceeded.Code, refused.Topics[0].ErrorCode)
		require.EqualValues(t, 20_000, refused.ThrottleMillis)
		answerTo[kmsg.Response](l, conn, &kmsg.MetadataRequest{Version: 3, Topics: []kmsg.MetadataRequestTopic{{Topic: new("next")}}})
		require.Nil(t, l.Image().Topic("next"), "auto-creation counts too")
		other := wire.NewConn(l.dialSocket(), "other")
		require.Zero(t, answerTo[*kmsg.CreateTopicsResponse](l, other, createRequest(7, "other", 1)).Topics[0].ErrorCode)

		began := time.Now()
		old := answerTo[*kmsg.CreateTopicsResponse](l, conn, createRequest(5, "old", 2))
		require.Zero(t, old.Topics[0].ErrorCode)
		require.EqualValues(t, 22_000, old.ThrottleMillis)
		require.Zero(t, answerTo[*kmsg.CreateTopicsResponse](l, conn, createRequest(7, "next", 1)).Topics[0].ErrorCode)
		require.Equal(t, 22*time.Second, time.Since(began))
	})
}

func TestAQuotaOnConnectionsFromAnAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t)
		admin := l.dial()
		require.Zero(t, answerTo[*kmsg.AlterClientQuotasResponse](l, admin, &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "ip"}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "connection_creation_rate", Value: 2}},
		}}}).Entries[0].ErrorCode)
		for range 20 {
			require.True(t, isServed(t.Context(), l.dial()))
		}
		began := time.Now()
		require.False(t, isServed(t.Context(), l.dial()))
		require.Equal(t, time.Second/2, time.Since(began))
		require.Contains(t, l.logText(), "over its connection_creation_rate")
		require.True(t, isServed(t.Context(), admin))
		require.True(t, isServed(t.Context(), l.dial()), "a refused connection is not counted")
	})
}

func (l *lone) setForBroker(conn *wire.Conn, name, value string) {
	require.Zero(l.t, answerTo[*kmsg.IncrementalAlterConfigsResponse](l, conn, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}},
	}).Resources[0].ErrorCode)
}

func TestLimitsOnConnectionsChangeWhileTheBrokerRuns(t *testing.T) {
	for _, name := range []string{"max.connection.creation.rate", "listener.name.plaintext.max.connection.creation.rate"} {
		synctest.Test(t, func(t *testing.T) {
			l := startLone(t)
			l.setForBroker(l.dial(), name, "2")
			began := time.Now()
			for range 30 {
				require.True(t, isServed(t.Context(), l.dial()))
			}
			require.Equal(t, 5*time.Second, time.Since(began), name)
		})
	}
	for _, name := range []string{"max.connections", "listener.name.plaintext.max.connections", "max.connections.per.ip"} {
		synctest.Test(t, func(t *testing.T) {
			l := startLone(t, name+"=1")
			admin := l.dial()
			require.True(t, isServed(t.Context(), admin))
			require.False(t, isServed(t.Context(), l.dial()), name)
			l.setForBroker(admin, name, "2")
			require.True(t, isServed(t.Context(), l.dial()), name)
			require.False(t, isServed(t.Context(), l.dial()), name)
		})
	}
}
