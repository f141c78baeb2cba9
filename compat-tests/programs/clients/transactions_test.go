package clients

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// TestTransactions has each client commit, abort and commit again, with records
// on several brokers and a group's offset, and then read only what it committed.
func TestTransactions(t *testing.T) {
	each(t, []client{java4, java3, confluent, sarama, kafkaJS}, func(t *testing.T, c client) {
		cluster := programs.Start(t, 3, nil)
		topic, group, id := cluster.CreateTopic(partitions), programs.Name("group"), programs.Name("id")
		transact := func(lines ...[]string) {
			programs.Run(t, c.driver(cluster, "transact", "topic="+topic, "group="+group, "id="+id), slices.Concat(lines...)...)
		}
		transaction := func(records []string, offset, outcome string) []string {
			return slices.Concat([]string{"begin"}, records, []string{"offset\t" + offset, outcome})
		}
		first, aborted, last := input("first", 20), input("aborted", 20), input("last", 20)

		transact(transaction(first, "1", "commit"), transaction(aborted, "2", "abort"))
		cluster.AwaitCommitted(group, topic, map[int32]int64{0: 1})
		// A second process takes over the transactional id.
		transact(transaction(last, "3", "commit"))
		cluster.AwaitCommitted(group, topic, map[int32]int64{0: 3})

		reader := c.consume(t, cluster, topic, programs.Name("reader"), "isolation=read_committed")
		reader.AwaitLines(len(first) + len(last))
		require.NoError(t, reader.Finish())
		committed := cluster.ReadCommitted(topic)
		require.Equal(t, byFirstField(slices.Concat(first, last)), byFirstField(asInput(committed)))
		require.Equal(t, byFirstField(printed(committed)), byFirstField(reader.Lines()))
		require.Equal(t, byFirstField(slices.Concat(first, aborted, last)), byFirstField(asInput(cluster.Read(topic))))
	})
}
