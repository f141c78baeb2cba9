package brokertest_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/protocol/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 2 * time.Minute

// inMemory runs a test on a fake clock, with a topic "orders" of two partitions.
func inMemory(t *testing.T, brokers int, test func(*testing.T, *brokertest.Cluster), with ...brokertest.Option) {
	synctest.Test(t, func(t *testing.T) {
		test(t, brokertest.Start(t, append(with, brokertest.InMemory(), brokertest.Brokers(brokers), brokertest.Topic("orders", 2),
			brokertest.Setting("offsets.topic.num.partitions", "2"), brokertest.Setting("transaction.state.log.num.partitions", "2"),
			brokertest.Setting("share.coordinator.state.topic.num.partitions", "2"))...))
	})
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func connect(t testing.TB, c *brokertest.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial), kgo.DefaultProduceTopic("orders"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50 * time.Millisecond),
	}, options...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func produce(t testing.TB, client *kgo.Client, partition int32, values ...string) {
	t.Helper()
	for _, value := range values {
		require.NoError(t, client.ProduceSync(within(t), &kgo.Record{Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

func poll(t testing.TB, client *kgo.Client, count int) (values []string) {
	t.Helper()
	for ctx := within(t); len(values) < count; {
		fetches := client.PollRecords(ctx, count-len(values))
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func endOffsets(t testing.TB, c *brokertest.Cluster) (ends []int64) {
	t.Helper()
	listed, err := kadm.NewClient(connect(t, c)).ListEndOffsets(within(t), "orders")
	require.NoError(t, err)
	require.NoError(t, listed.Error())
	for partition := range int32(len(listed["orders"])) {
		ends = append(ends, listed["orders"][partition].Offset)
	}
	return ends
}

// dial opens a connection that sends requests as they are, and never retries.
func dial(t testing.TB, c *brokertest.Cluster, id int) *wire.Conn {
	conn, err := c.Dial(within(t), "tcp", c.Addrs()[id-1])
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return wire.NewConn(conn, "raw")
}

func ask[Response kmsg.Response](t testing.TB, conn *wire.Conn, request kmsg.Request) Response {
	t.Helper()
	response, err := conn.Do(within(t), request)
	require.NoError(t, err)
	return response.(Response)
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(20 * time.Millisecond) {
		require.Less(t, time.Since(began), patience, "waiting until %s", what)
	}
}

// ownTest stands in for a test where there is none, or where one must fail.
type ownTest struct {
	testing.TB
	cleanups      []func()
	failures, log string
}

// runOwnTest returns when the test and its cleanups have ended.
func runOwnTest(test func(t testing.TB)) *ownTest {
	t, done := new(ownTest), make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for i := len(t.cleanups) - 1; i >= 0; i-- {
				t.cleanups[i]()
			}
		}()
		test(t)
	}()
	<-done
	return t
}

func (*ownTest) Helper()                             {}
func (t *ownTest) Cleanup(cleanup func())            { t.cleanups = append(t.cleanups, cleanup) }
func (t *ownTest) Failed() bool                      { return t.failures != "" }
func (t *ownTest) Logf(format string, args ...any)   { t.log += fmt.Sprintf(format, args...) }
func (t *ownTest) Errorf(format string, args ...any) { t.failures += fmt.Sprintf(format, args...) }

func (t *ownTest) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// failureOf returns what a call fails its test with.
func failureOf(call func(t testing.TB)) string { return runOwnTest(call).failures }
