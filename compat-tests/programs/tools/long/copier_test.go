package long

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

type copierStatus struct {
	Stage                     string
	TotalProcessed, Remaining int
}

func TestTransactionalMessageCopier(t *testing.T) {
	programs.Begin(t)
	t.Run("assigned", func(t *testing.T) { copyAcrossKills(t) })
	t.Run("group", func(t *testing.T) { copyAcrossKills(t, "--group-mode", "--use-group-metadata") })
}

// copyAcrossKills has the copier abort transactions at random, while each broker in
// turn is killed and then the copier itself. The committed output must equal the input.
func copyAcrossKills(t *testing.T, mode ...string) {
	const recordsPerRound = 1000
	cluster := programs.StartKillable(t)
	input, output, id := cluster.CreateTopic(1), cluster.CreateTopic(1), programs.Name("copier")
	start := func() *programs.Process {
		return programs.Launch(t, reference.Command(t.Context(), "kafka-run-class.sh", append([]string{
			"org.apache.kafka.tools.TransactionalMessageCopier", "--broker-list", cluster.Bootstrap(),
			"--input-topic", input, "--input-partition", "0", "--output-topic", output,
			"--transactional-id", id, "--consumer-group", id, "--transaction-size", "10", "--enable-random-aborts",
		}, mode...)...))
	}

	for node := range cluster.Addrs {
		fill(cluster.Cluster, input, 1, recordsPerRound, fmt.Sprint("broker", node))
		copier := start()
		awaitCopying(t, copier)
		cluster.Without(node, func() { require.Equal(t, recordsPerRound, finishCopying(t, copier)) })
	}
	fill(cluster.Cluster, input, 1, recordsPerRound, "copier")
	copier := start()
	awaitCopying(t, copier)
	copier.Kill()
	require.Positive(t, finishCopying(t, start()))

	want := programs.Values(cluster.Read(input))
	require.Equal(t, want, programs.Values(cluster.AwaitRecords(output, len(want))))
	aborted := len(cluster.Read(output)) - len(want)
	require.Positive(t, aborted)
	t.Logf("%d records copied, %d more in aborted transactions", len(want), aborted)
}

func lastStatus(t *testing.T, copier *programs.Process) (last copierStatus) {
	if all := reports[copierStatus](t, copier); len(all) > 0 {
		last = all[len(all)-1]
	}
	return last
}

// awaitCopying returns while the copier is in the middle of its work.
func awaitCopying(t *testing.T, copier *programs.Process) {
	copier.Await(func() error {
		if lastStatus(t, copier).TotalProcessed == 0 {
			return errors.New("nothing is copied")
		}
		return nil
	})
	require.Positive(t, lastStatus(t, copier).Remaining)
}

// finishCopying returns the number of records that the copier reports as committed.
func finishCopying(t *testing.T, copier *programs.Process) int {
	require.NoError(t, copier.Finish())
	last := lastStatus(t, copier)
	require.Equal(t, "ShutdownComplete", last.Stage)
	require.Zero(t, last.Remaining)
	return last.TotalProcessed
}
