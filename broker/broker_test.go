package broker_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/goleak"

	"github.com/klamm-io/klamm/broker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ExampleStart() {
	ctx := context.Background()
	b, err := broker.Start(ctx, broker.Config{
		Listen:    "127.0.0.1:0",
		Ephemeral: true,
		Topics:    []broker.Topic{{Name: "orders", Partitions: 6}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = b.Close() }()

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Key: []byte("customer-42")}).First()
	fmt.Println(record.Partition, record.Offset, err)
	// Output: 3 0 <nil>
}

func TestUsersMustLogIn(t *testing.T) {
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Ephemeral: true, Users: map[string]string{"app": "secret"}, Log: t.Output()})
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Close()) }()
	for password, isRight := range map[string]bool{"secret": true, "guess": false} {
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...), kgo.SASL(plain.Auth{User: "app", Pass: password}.AsMechanism()))
		require.NoError(t, err)
		require.Equal(t, isRight, client.Ping(t.Context()) == nil)
		client.Close()
	}
}

func TestRecordsAndOffsetsOutliveARestart(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		config := broker.Config{
			Listen: "127.0.0.1:0", DataDir: t.TempDir(), Brokers: brokers, Log: t.Output(),
			Topics: []broker.Topic{{Name: "orders", Replicas: brokers}},
		}
		for run := range 3 {
			b, err := broker.Start(t.Context(), config)
			require.NoError(t, err)
			client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
			require.NoError(t, err)
			require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: fmt.Append(nil, run)}).FirstErr())

			fetches := client.PollRecords(t.Context(), 1)
			require.NoError(t, fetches.Err())
			require.EqualValues(t, run, fetches.Records()[0].Offset)
			require.Equal(t, fmt.Sprint(run), string(fetches.Records()[0].Value))
			require.NoError(t, client.CommitUncommittedOffsets(t.Context()))
			client.Close()
			require.NoError(t, b.Close())
			require.NoError(t, b.Close())
		}
	}
}
