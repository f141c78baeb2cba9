// Package tools tests Klamm with Kafka's console tools and with kcat, one file
// for each tool. It is not offered to other programs.
package tools

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// firstTimestamp is recent enough for retention to leave the records alone.
var firstTimestamp = time.Now().Add(-time.Hour).Truncate(time.Second)

// filledTopic creates a topic with the given number of records in each
// partition. Record n has the value "PARTITION-n" and is n seconds younger than the first.
func filledTopic(cluster *programs.Cluster, counts ...int) string {
	topic := cluster.CreateTopic(len(counts))
	var records []*kgo.Record
	for partition, count := range counts {
		for n := range count {
			records = append(records, &kgo.Record{
				Topic: topic, Partition: int32(partition),
				Value: fmt.Appendf(nil, "%d-%d", partition, n), Timestamp: firstTimestamp.Add(time.Duration(n) * time.Second),
			})
		}
	}
	cluster.Produce(records)
	return topic
}

// column returns one column of a table, by the cells of another.
func column(rows []map[string]string, key, value string) map[string]string {
	cells := map[string]string{}
	for _, row := range rows {
		cells[row[key]] = row[value]
	}
	return cells
}
