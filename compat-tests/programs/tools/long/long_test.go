// Package long has the tests of Kafka's tools that take too long for every change: those that
// Kafka's system tests drive, and the rarely used ones. It is not offered to other programs.
package long

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestMain(m *testing.M) { chaos.Main(m) }

// reports decodes the lines of JSON that a tool has printed so far.
func reports[T any](t *testing.T, p *programs.Process) (all []T) {
	for _, line := range p.Lines() {
		if strings.HasPrefix(line, "{") {
			var report T
			require.NoError(t, json.Unmarshal([]byte(line), &report), line)
			all = append(all, report)
		}
	}
	return all
}

// fill adds count records to each of a topic's partitions, with values that start with the label and all differ.
func fill(cluster *programs.Cluster, topic string, partitions, count int, label string) {
	var records []*kgo.Record
	for partition := range int32(partitions) {
		for n := range count {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, "%s-%d-%d", label, partition, n)})
		}
	}
	cluster.Produce(records)
}
