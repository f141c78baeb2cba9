package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools/doctor"
	commands "github.com/klamm-io/klamm/cmd/klamm/client"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

// klammJSON runs a client command with --json, and returns its exit status.
func klammJSON(t *testing.T, result any, args ...string) int {
	var output bytes.Buffer
	root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(commands.Commands()...)
	root.SetArgs(append(args, "--json"))
	root.SetOut(&output)
	err := root.ExecuteContext(t.Context())
	require.NoError(t, json.Unmarshal(output.Bytes(), result), "%v", err)
	if err != nil {
		return commands.ExitStatus(err)
	}
	return 0
}

// Each client writes the same 1,000 keys to one topic, with its default partitioner.
func TestPartitioners(t *testing.T) {
	const keyCount, partitions = 1000, 12
	cluster := programs.Start(t, 1, nil)
	topic := cluster.CreateTopic(partitions)
	keys := make([]string, keyCount)
	for i := range keys { // Of every length modulo four, and with bytes that Java reads as negative.
		keys[i] = fmt.Sprintf("%d%s%s", i, strings.Repeat("x", i%23), strings.Repeat("é", i%3))
	}
	produce := func(c client) {
		lines := make([]string, keyCount)
		for i, key := range keys {
			lines[i] = key + "\t" + c.name
		}
		programs.Run(t, c.driver(cluster, "produce", "topic="+topic, "codec=none"), lines...)
	}
	examine := func() (report doctor.Report, status int) {
		status = klammJSON(t, &report, "doctor", topic, "-b", cluster.Bootstrap())
		return report, status
	}

	produce(java4)
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("franz-go")})
	}
	require.NoError(t, newStockClient(t, cluster).ProduceSync(t.Context(), records...).FirstErr())
	report, status := examine()
	require.Zero(t, status, "Java and franz-go agree, but the doctor found %v", report.Findings)

	produce(kcat)
	report, status = examine()
	require.Equal(t, 5, status)
	require.Len(t, report.Findings, 1)
	require.Equal(t, doctor.MixedPartitioners, report.Findings[0].Cause)
	require.Contains(t, report.Findings[0].Summary, "murmur2 (Java, franz-go) and crc32 (librdkafka)")

	produce(sarama)
	report, _ = examine()
	require.Len(t, report.Findings, 1)
	require.Contains(t, report.Findings[0].Summary, "murmur2 (Java, franz-go), fnv1a (sarama) and crc32 (librdkafka)")

	predicted := map[string]map[string]any{}
	for _, key := range keys {
		var places map[string]any
		require.Zero(t, klammJSON(t, &places, "key", key, "--partitions", strconv.Itoa(partitions)))
		predicted[key] = places
	}
	family := map[string]string{java4.name: "murmur2", "franz-go": "murmur2", kcat.name: "crc32", sarama.name: "fnv1a"}
	for _, record := range cluster.AwaitRecords(topic, len(family)*keyCount) {
		require.EqualValues(t, record.Partition, predicted[string(record.Key)][family[string(record.Value)]], "key %q from %s", record.Key, record.Value)
	}
}

func newStockClient(t *testing.T, cluster *programs.Cluster) *kgo.Client {
	stock, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(cluster.Bootstrap(), ",")...))
	require.NoError(t, err)
	t.Cleanup(stock.Close)
	return stock
}
