package applications

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// TestStreamsProtocol is TestStreams with group.protocol=streams and a standby for each task. Between the
// kills of the brokers, an instance joins, one leaves, another joins, and the first is killed.
func TestStreamsProtocol(t *testing.T) {
	const threads, statefulTasks = 2, 3
	brokers := programs.StartKillable(t)
	cluster, client := brokers.Cluster, brokers.Client()
	id, input, output := programs.Name("wordcount"), cluster.CreateTopic(3), cluster.CreateTopic(3)
	started := 0
	start := func() *programs.Process {
		started++
		return programs.Launch(t, reference.Command(t.Context(), "kafka-run-class.sh", "WordCount.java", programs.PropertiesFile(t, map[string]string{
			"bootstrap.servers": cluster.Bootstrap(), "application.id": id, "processing.guarantee": "exactly_once_v2",
			"group.protocol": "streams", "num.stream.threads": fmt.Sprint(threads), "application.server": fmt.Sprint("instance:", started),
			"state.dir": t.TempDir(), "statestore.cache.max.bytes": "0", "producer.linger.ms": "0", "commit.interval.ms": "1000",
		}), input, output))
	}
	// awaitInstances also waits for the standbys, and for the coordinator to have the topology's description.
	awaitInstances := func(app *programs.Process, instances int) {
		app.Await(func() error {
			group, err := cluster.DescribeStreamsGroup(client, id)
			standbys := 0
			for _, m := range group.Members {
				for _, tasks := range m.Assignment.StandbyTasks {
					standbys += len(tasks.Partitions)
				}
			}
			if err == nil && (group.State != "Stable" || len(group.Members) != instances*threads ||
				standbys != (instances-1)*statefulTasks || group.TopologyDescription == nil) {
				err = fmt.Errorf("the group is %s, with %d members, %d standbys and the description's status %d",
					group.State, len(group.Members), standbys, group.TopologyDescriptionStatus)
			}
			return err
		})
	}
	killBroker := func(node int, app *programs.Process) {
		awaitOpenTransaction(cluster, app, output)
		brokers.Without(node, func() { awaitProgress(cluster, app, id, input) })
	}

	stopWriting := writeSentences(t, cluster, input)
	first := start()
	awaitProgress(cluster, first, id, input)
	second := start()
	awaitInstances(second, 2)
	killBroker(0, first)
	require.NoError(t, second.Finish())
	awaitInstances(first, 1)
	third := start()
	killBroker(1, first)
	awaitInstances(third, 2)
	awaitOpenTransaction(cluster, first, output)
	first.Kill()
	killBroker(2, third)
	awaitInstances(third, 1)
	written := stopWriting()
	cluster.AwaitCommitted(id, input, cluster.Ends(input))

	counts := cluster.AwaitRecords(output, written*wordsPerSentence)
	require.NoError(t, third.Finish())
	requireExactCounts(t, cluster.Read(input), cluster.ReadCommitted(output))
	t.Logf("%d counts, %d more in aborted transactions", len(counts), len(cluster.Read(output))-len(counts))
}
