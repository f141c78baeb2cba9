package applications

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

var migrates = flag.Bool("migration", false, "run the tests that import from the reference Kafka")

func startKafka(t *testing.T, options reference.Options) *programs.Cluster {
	if !*migrates {
		t.Skip("run by make migration")
	}
	options.Settings = map[string]string{
		"default.replication.factor": strconv.Itoa(max(options.Nodes, 1)), "log.cleaner.backoff.ms": "500",
		"log.cleaner.dedupe.buffer.size": "4000000", "broker.session.timeout.ms": "60000",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		"share.coordinator.state.topic.num.partitions": "1",
	}
	kafka, err := reference.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	return programs.Connect(t, kafka.Addrs())
}

func importCommand(t *testing.T, source, target *programs.Cluster, flags ...string) *exec.Cmd {
	args := []string{"import", "--from", source.Bootstrap(), "-b", target.Bootstrap(), "--timeout", "2m"}
	return exec.Command(chaos.Binary(t), append(args, flags...)...)
}

// TestMigration moves a Streams application and a Java consumer group from three nodes of Kafka to three
// of Klamm. The import follows under load, through kill -9 of itself and of a Klamm node.
func TestMigration(t *testing.T) {
	source := startKafka(t, reference.Options{Nodes: 3})
	nodes := chaos.Start(t, chaos.Options{Nodes: 3})
	target := programs.Connect(t, nodes.Addrs())
	id, input, output := programs.Name("wordcount"), source.CreateTopic(3), source.CreateTopic(3)
	count := func(cluster *programs.Cluster) *programs.Process {
		return programs.Launch(t, reference.Command(t.Context(), "kafka-run-class.sh", "WordCount.java", programs.PropertiesFile(t, map[string]string{
			"bootstrap.servers": cluster.Bootstrap(), "application.id": id, "processing.guarantee": "exactly_once_v2",
			"state.dir": t.TempDir(), "statestore.cache.max.bytes": "0", "commit.interval.ms": "500",
			"consumer.session.timeout.ms": "10000", "consumer.heartbeat.interval.ms": "1000", "transaction.timeout.ms": "60000",
		}), input, output))
	}
	stopWriting, app := writeSentences(t, source, input), count(source)
	stopLedger := writeLedger(t, source)
	reader := consumeWithJava(t, source, input, 100)
	shapeLogs(t, source)

	importer := programs.Launch(t, importCommand(t, source, target, "--follow"))
	awaitImported(importer, source, target, input)
	importer.Kill()
	awaitProgress(source, app, id, input)
	importer = programs.Launch(t, importCommand(t, source, target, "--follow"))
	awaitImported(importer, source, target, output)
	nodes.Nodes[0].Kill()
	awaitImported(importer, source, target, output)
	nodes.Nodes[0].Start()
	backup := filepath.Join(t.TempDir(), "backup")
	t.Log(programs.Run(t, exec.Command(chaos.Binary(t), "backup", backup, "-b", source.Bootstrap(), "--topic", "ledger")))

	// The application stops first, so that it leaves work to do.
	require.NoError(t, reader.Finish())
	require.NoError(t, app.Finish())
	stopLedger()
	source.AwaitMembers(id, 0)
	written := stopWriting()
	t.Log(programs.Run(t, importCommand(t, source, target)))
	require.NoError(t, importer.Finish(), "the import that follows ends by itself")

	for _, topic := range []string{input, output, "ledger", "trimmed"} {
		require.Equal(t, placed(source.ReadCommitted(topic)), placed(target.ReadCommitted(topic)), topic)
		require.Equal(t, source.Ends(topic), target.Ends(topic), topic)
	}
	require.Equal(t, placed(source.Read("compacted")), placed(target.Read("compacted")))
	shares, err := target.Admin.DescribeShareGroupOffsets(target.Context(), "workers")
	require.NoError(t, err)
	require.EqualValues(t, 7, shares["workers"].Offsets["trimmed"][0].StartOffset)
	requireWholeLedger(t, source, programs.Connect(t, brokertest.Start(t, brokertest.Restore(backup)).Addrs()))

	before := len(target.ReadCommitted(output))
	require.Less(t, before, written*wordsPerSentence)
	app, rest := count(target), consumeWithJava(t, target, input, written-100)
	counts := target.AwaitRecords(output, written*wordsPerSentence)
	require.NoError(t, app.Finish())
	requireExactCounts(t, target.Read(input), target.ReadCommitted(output))
	require.NoError(t, rest.Finish())
	seen := slices.Concat(reader.Lines(), rest.Lines())
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(seen))), written, "each record is read once")
	t.Logf("%d records; Streams counted %d words on Kafka and %d on Klamm", written, before, len(counts)-before)
}

// consumeWithJava prints the places of so many records, as a member of a group with the consumer protocol.
func consumeWithJava(t *testing.T, cluster *programs.Cluster, topic string, records int) *programs.Process {
	return programs.Launch(t, cluster.ToolCommand("kafka-console-consumer.sh", "--topic", topic, "--group", "readers",
		"--command-property", "group.protocol=consumer", "--from-beginning", "--max-messages", strconv.Itoa(records),
		"--formatter-property", "print.partition=true", "--formatter-property", "print.offset=true"))
}

// shapeLogs makes a compacted topic, a trimmed one and a share group.
func shapeLogs(t *testing.T, source *programs.Cluster) {
	for topic, settings := range map[string]map[string]*string{
		"trimmed":   nil,
		"compacted": {"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0")},
	} {
		_, err := source.Admin.CreateTopic(source.Context(), 1, -1, settings, topic)
		require.NoError(t, err)
		source.AwaitTopic(topic, 1)
		for _, size := range []int{10, 2, 5, 1} {
			source.Produce(numberedRecords(topic, 1, size))
		}
	}
	var start, shared kadm.Offsets
	start.AddOffset("trimmed", 0, 5, -1)
	shared.AddOffset("trimmed", 0, 7, -1)
	_, err := source.Admin.DeleteRecords(source.Context(), start)
	require.NoError(t, err)
	programs.Eventually(t, func() error {
		if count := len(source.Read("compacted")); count > 11 {
			return fmt.Errorf("%d records are left to compact", count)
		}
		replies, err := source.Admin.AlterShareGroupOffsets(source.Context(), "workers", shared)
		if err != nil {
			return err
		}
		return replies.Error()
	})
}

// writeLedger writes each number to three partitions in one transaction, and aborts every third.
func writeLedger(t *testing.T, cluster *programs.Cluster) (stop func()) {
	_, err := cluster.Admin.CreateTopic(cluster.Context(), 3, -1, nil, "ledger")
	require.NoError(t, err)
	cluster.AwaitTopic("ledger", 3)
	client := cluster.Client(kgo.TransactionalID("ledger"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	programs.Eventually(t, func() error {
		_, _, err := client.ProducerID(cluster.Context())
		return err
	})
	running, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		var err error
		for n, pace := 0, time.Tick(100*time.Millisecond); running.Err() == nil && err == nil; <-pace {
			n++
			err = client.BeginTransaction()
			for partition := int32(0); partition < 3 && err == nil; partition++ {
				record := &kgo.Record{Topic: "ledger", Partition: partition, Value: fmt.Append(nil, n)}
				err = client.ProduceSync(t.Context(), record).FirstErr()
			}
			if err == nil {
				err = client.EndTransaction(t.Context(), n%3 != 0)
			}
		}
		done <- err
	}()
	return func() {
		cancel()
		require.NoError(t, <-done)
	}
}

func requireWholeLedger(t *testing.T, source, restored *programs.Cluster) {
	records := restored.ReadCommitted("ledger")
	require.NotEmpty(t, records)
	require.Subset(t, placed(source.ReadCommitted("ledger")), placed(records))
	copies := map[string]int{}
	for _, value := range programs.Values(records) {
		copies[value]++
	}
	for value, count := range copies {
		assert.Equal(t, 3, count, "transaction %s", value)
	}
}

// awaitImported waits until the target has records that are written after this call.
func awaitImported(importer *programs.Process, source, target *programs.Cluster, topic string) {
	sum := func(cluster *programs.Cluster) (total int64) {
		ends, _ := cluster.Admin.ListEndOffsets(cluster.Context(), topic) // what is missing counts as behind
		ends.Each(func(o kadm.ListedOffset) { total += max(o.Offset, 0) })
		return total
	}
	now := sum(source)
	importer.Await(func() error {
		if copied := sum(target); copied <= now {
			return fmt.Errorf("%d offsets of %s are copied, not more than %d", copied, topic, now)
		}
		return nil
	})
}

func placed(records []*kgo.Record) []string {
	lines := contents(records)
	for i, r := range records {
		lines[i] = fmt.Sprint(r.Offset, " ", lines[i])
	}
	return lines
}
