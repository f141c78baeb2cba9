package applications

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// TestMirrorMaker moves a topic with its settings, and a group's position, from Apache Kafka to Klamm.
func TestMirrorMaker(t *testing.T) {
	const partitions, perPartition = 3, 100
	target := programs.Start(t, 1, nil)
	kafka, err := reference.Start(t.Context(), reference.Options{Settings: map[string]string{"offsets.topic.num.partitions": "1"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	source := programs.Connect(t, kafka.Addrs())

	alias, topic, group := programs.Name("kafka"), programs.Name("orders"), programs.Name("billing")
	_, err = source.Admin.CreateTopic(source.Context(), partitions, 1, map[string]*string{"retention.ms": new("7200000")}, topic)
	require.NoError(t, err)
	source.Produce(numberedRecords(topic, partitions, perPartition))
	// MirrorMaker drops offset mappings under load, and only the latest is sure to be kept.
	var position kadm.Offsets
	position.AddOffset(topic, 0, perPartition, -1)
	require.NoError(t, source.Admin.CommitAllOffsets(source.Context(), group, position))

	mirror := launch(t, mirrorMaker, programs.PropertiesFile(t, mirrorSettings(alias, source, target)), "--clusters", "klamm")
	copied := alias + "." + topic
	mirror.Await(func() error {
		topics, err := target.Admin.ListTopics(target.Context())
		if err == nil && !topics.Has(copied) {
			return fmt.Errorf("%s does not exist", copied)
		}
		return err
	})
	require.Equal(t, contents(source.Read(topic)), contents(target.AwaitRecords(copied, partitions*perPartition)))

	configs, err := target.Admin.DescribeTopicConfigs(target.Context(), copied)
	require.NoError(t, err)
	retention := slices.IndexFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" })
	require.Equal(t, "7200000", configs[0].Configs[retention].MaybeValue())

	target.AwaitCommitted(group, copied, map[int32]int64{0: perPartition})
}

func mirrorSettings(alias string, source, target *programs.Cluster) map[string]string {
	settings := map[string]string{
		"clusters": alias + ",klamm", alias + ".bootstrap.servers": source.Bootstrap(), "klamm.bootstrap.servers": target.Bootstrap(),
		alias + "->klamm.enabled": "true", "plugin.discovery": "service_load", "replication.factor": "1",
		"sync.group.offsets.enabled": "true", "sync.group.offsets.interval.seconds": "1", "emit.checkpoints.interval.seconds": "1",
		"offset.lag.max": "0", "offset.flush.interval.ms": "1000",
	}
	for _, internal := range []string{"checkpoints.topic", "heartbeats.topic", "offset-syncs.topic", "offset.storage", "status.storage", "config.storage"} {
		settings[internal+".replication.factor"] = "1"
	}
	return settings
}

func numberedRecords(topic string, partitions, perPartition int) []*kgo.Record {
	records := make([]*kgo.Record, partitions*perPartition)
	for i := range records {
		records[i] = &kgo.Record{
			Topic: topic, Partition: int32(i % partitions), Key: fmt.Append(nil, "key ", i), Value: fmt.Append(nil, "value ", i),
			Headers: []kgo.RecordHeader{{Key: "number", Value: fmt.Append(nil, i)}},
		}
	}
	return records
}

func contents(records []*kgo.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		lines[i] = fmt.Sprintf("%d %d %s %s %s", r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers)
	}
	return lines
}
