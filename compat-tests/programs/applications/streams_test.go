package applications

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func TestMain(m *testing.M) { chaos.Main(m) }

// TestStreams counts words with exactly_once_v2 while each broker in turn is
// killed, and then the application, which loses its local state. With caching
// off, each word's output must be 1, 2, 3 and so on, with no gap and no repeat.
func TestStreams(t *testing.T) {
	brokers := programs.StartKillable(t)
	cluster := brokers.Cluster
	id, input, output := programs.Name("wordcount"), cluster.CreateTopic(3), cluster.CreateTopic(3)
	start := func() *programs.Process {
		return programs.Launch(t, reference.Command(t.Context(), "kafka-run-class.sh", "WordCount.java", programs.PropertiesFile(t, map[string]string{
			"bootstrap.servers": cluster.Bootstrap(), "application.id": id, "processing.guarantee": "exactly_once_v2",
			"state.dir": t.TempDir(), "statestore.cache.max.bytes": "0", "consumer.session.timeout.ms": "6000", "consumer.heartbeat.interval.ms": "1000",
			// By default, records reach the brokers only in the instant before their commit.
			"producer.linger.ms": "0", "commit.interval.ms": "1000",
		}), input, output))
	}

	stopWriting := writeSentences(t, cluster, input)
	app := start()
	awaitProgress(cluster, app, id, input)
	for node := range brokers.Addrs {
		awaitOpenTransaction(cluster, app, output)
		brokers.Without(node, func() { awaitProgress(cluster, app, id, input) })
	}
	awaitOpenTransaction(cluster, app, output)
	app.Kill()
	app = start()
	awaitProgress(cluster, app, id, input)
	written := stopWriting()
	cluster.AwaitCommitted(id, input, cluster.Ends(input))

	counts := cluster.AwaitRecords(output, written*wordsPerSentence)
	require.NoError(t, app.Finish())
	requireExactCounts(t, cluster.Read(input), cluster.ReadCommitted(output))
	require.Regexp(t, "[1-9]", app.Stdout(), "no records were restored from the changelog")
	t.Logf("%d counts, %d more in aborted transactions; restored %v", len(counts), len(cluster.Read(output))-len(counts), app.Lines())
}

const wordsPerSentence = 3

// writeSentences writes steadily, so that the application is always at work.
// The function it returns stops that and says how many were written.
func writeSentences(t *testing.T, cluster *programs.Cluster, topic string) (stop func() int) {
	client := cluster.Client()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	written := 0
	go func() {
		var err error
		for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil && err == nil; <-pace {
			sentence := fmt.Appendf(nil, "a%d b%d c%d", written%7, written%11, written%13)
			err = client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: sentence, Value: sentence}).FirstErr()
			written++
		}
		done <- err
	}()
	return func() int {
		cancel()
		require.NoError(t, <-done)
		return written
	}
}

// awaitProgress waits until the application has committed input that is written after this call.
func awaitProgress(cluster *programs.Cluster, app *programs.Process, group, topic string) {
	ends := cluster.Ends(topic)
	app.Await(func() error {
		committed, err := cluster.Admin.FetchOffsets(cluster.Context(), group)
		for partition := range int32(3) {
			if at := committed[topic][partition].At; err == nil && at <= ends[partition] {
				return fmt.Errorf("partition %d is committed up to %d, not beyond %d", partition, at, ends[partition])
			}
		}
		return err
	})
}

func awaitOpenTransaction(cluster *programs.Cluster, app *programs.Process, topic string) {
	app.Await(func() error {
		end := cluster.Ends(topic)[0]
		stable, err := cluster.Admin.ListCommittedOffsets(cluster.Context(), topic)
		if err = cmp.Or(err, stable.Error()); err == nil && stable[topic][0].Offset >= end {
			return fmt.Errorf("%s has no open transaction", topic)
		}
		return err
	})
}

func requireExactCounts(t *testing.T, sentences, counts []*kgo.Record) {
	want, got := map[string]int{}, map[string]int{}
	for _, sentence := range sentences {
		for word := range strings.FieldsSeq(string(sentence.Value)) {
			want[word]++
		}
	}
	for _, count := range counts {
		word := string(count.Key)
		got[word]++
		require.Equal(t, strconv.Itoa(got[word]), string(count.Value), "%s at offset %d of partition %d", word, count.Offset, count.Partition)
	}
	require.Equal(t, want, got)
}
