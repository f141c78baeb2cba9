package broker_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/broker/brokertest"
)

var transactionProtocols = map[string]*kversion.Versions{"older": kversion.V3_7_0(), "v2": kversion.Stable()}

func transactionalClient(t testing.TB, addrs []string, id string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addrs...), kgo.TransactionalID(id), kgo.DefaultProduceTopic(id),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// transact writes value to each of three partitions.
func transact(ctx context.Context, t testing.TB, client *kgo.Client, value string, end kgo.TransactionEndTry) {
	require.NoError(t, client.BeginTransaction())
	var records []*kgo.Record
	for partition := range int32(3) {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
	require.NoError(t, client.EndTransaction(ctx, end))
}

func TestTransactionsInATightLoop(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		cluster := brokertest.Start(t, brokertest.Brokers(brokers), brokertest.Topic("older", 3), brokertest.Topic("v2", 3))
		for name, versions := range transactionProtocols {
			t.Run(fmt.Sprintf("%s on %d", name, brokers), func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				client := transactionalClient(t, cluster.Addrs(), name, kgo.MaxVersions(versions),
					kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
				const transactions = 51
				var want []string
				for i := range transactions {
					transact(ctx, t, client, strconv.Itoa(i), i%2 == 0)
					if i%2 == 0 {
						want = append(want, strconv.Itoa(i))
					}
				}
				got := make([][]string, 3)
				for count := 0; count < 3*len(want); {
					fetches := client.PollFetches(ctx)
					require.NoError(t, fetches.Err())
					for r := range fetches.RecordsAll() {
						got[r.Partition], count = append(got[r.Partition], string(r.Value)), count+1
					}
				}
				require.Equal(t, [][]string{want, want, want}, got)

				described, err := kadm.NewClient(client).DescribeTransactions(ctx, name)
				require.NoError(t, err)
				require.EqualValues(t, map[string]int{"older": 0, "v2": transactions}[name], described[name].ProducerEpoch)
			})
		}
	}
}

// BenchmarkTransaction times one producer's transaction of three records in
// three partitions, from its beginning to the reply to its commit.
func BenchmarkTransaction(b *testing.B) {
	for _, brokers := range []int{1, 3} {
		for name, versions := range transactionProtocols {
			b.Run(fmt.Sprintf("%s/brokers=%d", name, brokers), func(b *testing.B) {
				cluster := brokertest.Start(b, brokertest.Brokers(brokers), brokertest.Topic(name, 3),
					brokertest.Setting("default.replication.factor", strconv.Itoa(brokers)))
				client := transactionalClient(b, cluster.Addrs(), name, kgo.MaxVersions(versions))
				transact(b.Context(), b, client, "warm-up", kgo.TryCommit)
				for b.Loop() {
					transact(b.Context(), b, client, "value", kgo.TryCommit)
				}
			})
		}
	}
}
