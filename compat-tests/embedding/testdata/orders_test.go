package orders

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheLeaderCrashes(t *testing.T) {
	c := brokertest.Start(t, brokertest.Brokers(3), brokertest.Topic("orders", 1))
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()
	var written, read []string
	for i := range 100 {
		if i == 50 {
			c.Crash(t, c.Leader(t, "orders", 0))
		}
		written = append(written, strconv.Itoa(i))
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(written[i])}).FirstErr())
	}

	reader, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.ConsumeTopics("orders"))
	require.NoError(t, err)
	defer reader.Close()
	for len(read) < len(written) {
		reader.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	require.Equal(t, written, read)
}

func TestRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := brokertest.Start(t, brokertest.InMemory(), brokertest.Topic("orders", 1))
		client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial))
		require.NoError(t, err)
		defer client.Close()
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())

		time.Sleep(8 * 24 * time.Hour)
		starts, err := kadm.NewClient(client).ListStartOffsets(t.Context(), "orders")
		require.NoError(t, err)
		require.EqualValues(t, 1, starts["orders"][0].Offset)
	})
}

func TestTheProducerRetries(t *testing.T) {
	c := brokertest.Start(t, brokertest.Topic("orders", 1))
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()

	rule := c.Inject(t, brokertest.Fault{API: "Produce", Topic: "orders", Error: "NOT_ENOUGH_REPLICAS", Times: 2})
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	require.Equal(t, 2, rule.Fired())
}

func TestInAProgram(t *testing.T) {
	require.NoError(t, serve(t.Context(), t.TempDir(), func(addrs []string) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(addrs...))
		require.NoError(t, err)
		defer client.Close()
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr()
	}))
}

func serve(ctx context.Context, dir string, work func(addrs []string) error) error {
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", DataDir: dir, Topics: []broker.Topic{{Name: "orders", Partitions: 6}}})
	if err != nil {
		return err
	}
	defer b.Close()
	return work(b.Addrs())
}
