package brokertest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func member(t testing.TB, c *brokertest.Cluster, group string) *kgo.Client {
	return connect(t, c, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func transact(t testing.TB, client *kgo.Client, end kgo.TransactionEndTry, values ...string) {
	t.Helper()
	require.NoError(t, client.BeginTransaction())
	produce(t, client, 0, values...)
	require.NoError(t, client.EndTransaction(within(t), end))
}

func heldRecords(t testing.TB, admin *kadm.Client, topic string) (count int64) {
	t.Helper()
	starts, err := admin.ListStartOffsets(within(t), topic)
	require.NoError(t, err)
	ends, err := admin.ListEndOffsets(within(t), topic)
	require.NoError(t, err)
	require.NoError(t, ends.Error())
	ends.Each(func(end kadm.ListedOffset) { count += end.Offset - starts[topic][end.Partition].Offset })
	return count
}

func TestOpenClientsSurviveClear(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			inMemory(t, brokers, func(t *testing.T, c *brokertest.Cluster) {
				producer, consumer := connect(t, c, kgo.TransactionalID("till")), member(t, c, "billing")
				admin := kadm.NewClient(connect(t, c))
				for round := range 3 {
					value := fmt.Sprint("round ", round)
					transact(t, producer, kgo.TryCommit, value)
					require.Equal(t, []string{value}, poll(t, consumer, 1))
					require.NoError(t, consumer.CommitUncommittedOffsets(within(t)))
					memberID, generation := consumer.GroupMetadata()
					c.Inject(t, brokertest.Fault{API: "Produce", Error: "INVALID_RECORD"})

					c.Clear(t)
					require.Zero(t, heldRecords(t, admin, "orders"))
					committed, err := admin.FetchOffsets(within(t), "billing")
					require.NoError(t, err)
					require.Empty(t, committed)
					time.Sleep(10 * time.Second) // a few heartbeats
					idAfter, generationAfter := consumer.GroupMetadata()
					require.Equal(t, []any{memberID, generation}, []any{idAfter, generationAfter})
				}
			})
		})
	}
}

func TestClearEmptiesAllButSchemas(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		client, leaver := connect(t, c), member(t, c, "gone")
		admin := kadm.NewClient(client)
		for _, topic := range []string{"orders", "prices", "_schemas"} {
			require.NoError(t, client.ProduceSync(within(t), &kgo.Record{Topic: topic, Key: []byte("k")}).FirstErr())
		}
		poll(t, leaver, 1)
		require.NoError(t, leaver.CommitUncommittedOffsets(within(t)))
		leaver.Close()
		abandoned := connect(t, c, kgo.TransactionalID("abandoned"), kgo.TransactionTimeout(10*time.Minute))
		require.NoError(t, abandoned.BeginTransaction())
		produce(t, abandoned, 0, "never committed")
		c.Crash(t, c.Leader(t, "orders", 0))

		c.Clear(t)
		held := map[string]int64{}
		for _, topic := range []string{"orders", "prices", "_schemas"} {
			held[topic] = heldRecords(t, admin, topic)
		}
		require.Equal(t, map[string]int64{"orders": 0, "prices": 0, "_schemas": 1}, held)
		groups, err := admin.ListGroups(within(t))
		require.NoError(t, err)
		require.Empty(t, groups)

		// The idempotent producer goes on with its sequence, even at a leader that has recovered its log.
		c.Crash(t)
		c.Restart(t)
		produce(t, client, 0, "next")
		require.Equal(t, []string{"next"}, poll(t, member(t, c, "gone"), 1))
	}, brokertest.Topic("_schemas", 1), brokertest.Topic("prices", 1),
		brokertest.TopicSetting("prices", "cleanup.policy", "compact"))
}

func TestAwaitRecordsCountsWhatAConsumerWouldGet(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		producer := connect(t, c, kgo.TransactionalID("till"))
		transact(t, producer, kgo.TryCommit, "a", "b")
		transact(t, producer, kgo.TryAbort, "aborted")
		transact(t, producer, kgo.TryCommit, "c")
		produce(t, connect(t, c), 1, "d")
		require.NoError(t, producer.BeginTransaction())
		produce(t, producer, 0, "open")

		c.AwaitRecords(t, "orders", 4)
		require.Contains(t, failureOf(func(t testing.TB) { c.AwaitRecords(t, "orders", 5) }),
			`after 30s, the topic "orders" has 4 of 5 records`)
		require.NoError(t, producer.EndTransaction(within(t), kgo.TryCommit))
		c.AwaitRecords(t, "orders", 5)
		require.Contains(t, failureOf(func(t testing.TB) { c.AwaitRecords(t, "other", 1) }), `there is no topic "other"`)
	})
}

func TestAwaitingAGroup(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		caughtUp := func(t testing.TB) { c.AwaitCaughtUp(t, "billing") }
		require.Contains(t, failureOf(caughtUp), `there is no group "billing"`)
		producer, consumer := connect(t, c, kgo.TransactionalID("till")), member(t, c, "billing")
		c.AwaitStable(t, "billing", 1)
		c.AwaitCaughtUp(t, "billing")

		transact(t, producer, kgo.TryCommit, "a")
		poll(t, consumer, 1)
		require.Contains(t, failureOf(caughtUp), "has records, and no committed offset")
		require.NoError(t, consumer.CommitUncommittedOffsets(within(t)))
		transact(t, producer, kgo.TryAbort, "aborted")
		c.AwaitCaughtUp(t, "billing") // only markers and an aborted record follow its offset

		require.NoError(t, producer.BeginTransaction())
		produce(t, producer, 0, "b")
		require.Contains(t, failureOf(caughtUp), "has an open transaction")

		require.Contains(t, failureOf(func(t testing.TB) { c.AwaitStable(t, "billing", 2) }), "its members number 1")
		member(t, c, "billing")
		c.AwaitStable(t, "billing", 2)
	})
}
