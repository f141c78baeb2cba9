package stored

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

// firstTimestamp is where the fake clock starts.
var firstTimestamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// codecs is in the order of their numbers in a batch.
var codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// order is the record at offset n of orders-0. Every second one begins a segment.
func order(n int) *kgo.Record {
	r := keyed("orders", fmt.Sprint("order-", n), strings.Repeat(fmt.Sprint("item ", n), 50))
	r.Headers = []kgo.RecordHeader{{Key: "origin", Value: []byte("shop")}, {Key: "empty"}}
	r.Timestamp = firstTimestamp.Add(time.Duration(n) * time.Second)
	return r
}

// Of orders, partition 0 has a batch in each codec, 1 has lost its start, and 2 was added later and is empty.
func (b *broker) writeTopics() {
	b.createTopic("orders", 2, map[string]string{"segment.ms": "1500", "index.interval.bytes": "1"})
	must(b.admin.UpdatePartitions(b.context(), 3, "orders"))
	for n, codec := range codecs {
		b.produce(b.newClient(kgo.ProducerBatchCompression(codec)), order(n))
	}
	for _, value := range []string{"deleted", "deleted", "kept"} {
		b.produce(b.client, &kgo.Record{Topic: "orders", Partition: 1, Value: []byte(value)})
	}
	var start kadm.Offsets
	start.AddOffset("orders", 1, 2, -1)
	must(b.admin.DeleteRecords(b.context(), start))

	b.createTopic("deleted", 1, nil)
	b.produce(b.client, keyed("deleted", "k", "v"))
	must(b.admin.DeleteTopics(b.context(), "deleted"))
	must(b.admin.AlterBrokerConfigs(b.context(), []kadm.AlterConfig{{Name: "message.max.bytes", Value: new("2000000")}}))
}

func (b *broker) checkTopics() {
	t := b.t
	topics := must(b.admin.ListTopics(b.context()))
	require.Equal(t, []string{"orders", "payments", "profiles", "tasks"}, topics.Names())
	require.Len(t, topics["orders"].Partitions, 3)
	settings := map[string]string{}
	for _, setting := range must(b.admin.DescribeTopicConfigs(b.context(), "orders"))[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	require.Subset(t, settings, map[string]string{"retention.ms": "-1", "segment.ms": "1500", "max.message.bytes": "2000000"})

	records := b.read("orders", 0)
	require.Len(t, records, len(codecs))
	for n, got := range records {
		want := order(n)
		require.Equal(t, []any{int64(n), uint8(n), want.Key, want.Value, want.Headers, want.Timestamp},
			[]any{got.Offset, got.Attrs.CompressionType(), got.Key, got.Value, got.Headers, got.Timestamp.UTC()})
		found := must(b.admin.ListOffsetsAfterMilli(b.context(), want.Timestamp.UnixMilli(), "orders"))
		require.EqualValues(t, n, found["orders"][0].Offset)
	}
	require.Equal(t, []string{"2:=kept"}, summary(b.read("orders", 1)))
	require.Empty(t, b.read("orders", 2))

	// A new producer gets a new id, and the log goes on where it ended.
	next := &kgo.Record{Topic: "orders", Partition: 1}
	b.produce(b.newClient(), next)
	require.EqualValues(t, 3, next.Offset)
	require.Greater(t, next.ProducerID, records[len(records)-1].ProducerID)
}

func (b *broker) checkRetryIsRecognized() {
	first := b.read("orders", 0)[1]
	batch := record.NewBuilder(record.Header{ProducerID: first.ProducerID, ProducerEpoch: first.ProducerEpoch})
	batch.Add(first.Timestamp.UnixMilli(), first.Key, first.Value)
	response := send[*kmsg.ProduceResponse](b, &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: "orders", TopicID: b.topicID("orders"), Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Finish()}},
	}}})
	require.Equal(b.t, first.Offset, response.Topics[0].Partitions[0].BaseOffset)
}

func (b *broker) writeCompacted() {
	b.createTopic("profiles", 1, map[string]string{
		"cleanup.policy": "compact", "max.compaction.lag.ms": "1000", "delete.retention.ms": fmt.Sprint((5 * thirtyYears).Milliseconds()),
	})
	b.produce(b.client, keyed("profiles", "a", "old"), keyed("profiles", "b", "only"), keyed("profiles", "c", "old"))
	b.produce(b.client, keyed("profiles", "a", "new"))
	b.produce(b.client, &kgo.Record{Topic: "profiles", Key: []byte("c")})
	time.Sleep(time.Minute)
	b.checkCompacted()
}

func (b *broker) checkCompacted() {
	require.Equal(b.t, []string{"1:b=only", "3:a=new", "4:c"}, summary(b.read("profiles", 0)))
}

// writeMetadataSnapshot changes a setting until the metadata log has been cut short. What
// was written before is then read from a snapshot, and what is written after from entries.
func (b *broker) writeMetadataSnapshot() {
	const setting = "leader.replication.throttled.replicas"
	set := func(value string) {
		must(b.admin.AlterTopicConfigs(b.context(), []kadm.AlterConfig{{Name: setting, Value: &value}}, "orders"))
	}
	const overwritten = "123456789:1"
	set(overwritten)
	logHasIt := func() bool {
		log, err := os.ReadFile(filepath.Join(b.dir, "raft", "metadata.log"))
		require.NoError(b.t, err)
		return bytes.Contains(log, []byte(overwritten))
	}
	require.True(b.t, logHasIt())
	for n := 0; logHasIt(); n++ {
		require.Less(b.t, n, 1000)
		set(strings.Repeat("0:1,", 4000) + fmt.Sprint(n, ":1"))
		synctest.Wait()
	}
	must(b.admin.AlterTopicConfigs(b.context(), []kadm.AlterConfig{{Name: setting, Op: kadm.DeleteConfig}}, "orders"))
}
