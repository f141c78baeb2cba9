package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// logTheme is about topics, their records, and offsets that are committed from outside a group.
var logTheme = theme{"log", func(*world) {}, slices.Concat(
	times(14, produce),
	times(6, fetch, listOffsets),
	times(3, commit, fetchOffsets),
	times(1, createTopic, createTopic, deleteTopic, createPartitions, alterConfigs, editConfig, describeConfigs,
		metadata, epochEnd, deleteRecords, deleteOffset, deleteGroup, describeGroup),
)}

// config avoids settings whose effect depends on time or on a compressor's output.
func (w *world) config() string {
	return usually(w, pick(w,
		"max.message.bytes=150", "max.message.bytes=100000", "cleanup.policy=compact", "cleanup.policy=delete",
		"compression.type=uncompressed", "compression.type=producer", "message.timestamp.before.max.ms=1000",
		"index.interval.bytes=1", "retention.bytes=100000000",
	), "cleanup.policy=shred", "max.message.bytes=-1", "max.message.bytes", "no.such.config=1")
}

func (w *world) timestamp() int64 { return suite.BaseTime + w.rng.Int64N(20) }

func (w *world) batch() suite.Batch {
	const producerID, twoDaysMs = 1 << 40, 48 * 3_600_000
	var values []string
	var timestamps []int64
	for range 1 + w.rng.IntN(3) {
		values = append(values, strings.Repeat("v", pick(w, 0, 1, 10, 100)))
		timestamps = append(timestamps, usually(w, w.timestamp(), -1, suite.BaseTime, suite.BaseTime+twoDaysMs))
	}
	b := suite.NewBatch(values...).At(timestamps...).Compressed(kgo.CompressionCodecType(max(w.rng.IntN(8)-3, 0)))
	if w.rng.IntN(3) == 0 {
		b = b.From(producerID+w.rng.Int64N(2), usually[int16](w, 0, 1, 2), usually(w, w.rng.Int32N(4), -1, 100))
	}
	usually(w, func() {},
		func() { b.Items[0].Key = nil },
		func() { b.Items[0].Value = nil },
		func() { b.MaxTimestamp = -1 },
		func() { b.FirstOffset = 3 },
		func() { b.NumRecords++ },
		func() { b.Attributes |= suite.ControlBit },
	)()
	return b
}

func produce(w *world) {
	data := w.batch().Bytes()
	data[len(data)-1] ^= usually[byte](w, 0, 0, 1)
	req := suite.Produce(w.topic(), w.partition(), data)
	req.Acks = usually[int16](w, -1, 1, 1, 5)
	send(w, req)
}

func fetch(w *world) {
	limit := func() int32 { return pick[int32](w, 0, 100, 300, 1<<20, 1<<20) }
	req := suite.Fetch(w.topic(), 0, 0)
	req.MaxBytes, req.IsolationLevel, req.Topics[0].Partitions = limit(), pick[int8](w, 0, 1), nil
	for _, partition := range pick(w, []int32{0}, []int32{0}, []int32{0, 1}, []int32{1, 0}, []int32{7, 0}) {
		p := suite.FetchPartition(partition, usually(w, w.rng.Int64N(4), -1, 8, 1000))
		p.PartitionMaxBytes, p.CurrentLeaderEpoch = limit(), usually[int32](w, -1, 0, 1)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	w.fetch(req)
}

func (w *world) fetch(req *kmsg.FetchRequest) {
	if resp := send(w, req); !w.t.Cluster.Klamm {
		dropLaterAborts(resp)
	}
}

func listOffsets(w *world) {
	timestamp := pick(w, suite.Latest, suite.Earliest, suite.MaxTimestamp, w.timestamp(), w.timestamp(), -w.rng.Int64N(8))
	topic := w.topic()
	if timestamp == suite.MaxTimestamp && w.trimmed[topic.Name] {
		// Kafka may answer with a deleted record, and Klamm deliberately does not.
		timestamp = suite.Earliest
	}
	req := suite.ListOffsets(topic, w.partition(), timestamp)
	req.IsolationLevel, req.Topics[0].Partitions[0].CurrentLeaderEpoch = pick[int8](w, 0, 1), usually[int32](w, -1, 0, 1)
	send(w, req)
}

func epochEnd(w *world) {
	send(w, suite.OffsetForLeaderEpoch(w.topic(), w.partition(), usually[int32](w, -1, 0, 1), usually[int32](w, 0, -1, 1)))
}

func deleteRecords(w *world) {
	name := w.topic().Name
	w.trimmed[name] = true
	send(w, &kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic:      name,
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: w.partition(), Offset: w.rng.Int64N(6) - 2}},
	}}})
}

func createTopic(w *world) {
	configs := pick(w, nil, []string{w.config()})
	req := suite.CreateTopic(pick(w, w.topics...).Name, usually(w, 1+w.rng.Int32N(3), -1, 0), usually[int16](w, 1, -1, 0, 9), configs...)
	req.ValidateOnly = usually(w, false, true)
	change(w, req)
}

func deleteTopic(w *world) { change(w, suite.DeleteTopics(pick(w, w.topics...).Name)) }

func createPartitions(w *world) {
	req := suite.CreatePartitions(w.topic().Name, w.rng.Int32N(5))
	req.ValidateOnly = usually(w, false, true)
	change(w, req)
}

func alterConfigs(w *world) {
	configs := []string{w.config(), w.config()}
	change(w, suite.AlterConfigs(kmsg.ConfigResourceTypeTopic, w.topic().Name, configs[:w.rng.IntN(3)]...))
}

func editConfig(w *world) {
	op := kmsg.IncrementalAlterConfigOp(max(w.rng.IntN(6)-2, 0))
	change(w, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeTopic, w.topic().Name, op, w.config()))
}

func describeConfigs(w *world) {
	req := suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, w.topic().Name)
	req.IncludeSynonyms = pick(w, false, true)
	send(w, req)
}

// metadata stays above the versions that always create missing topics, which Kafka does in the background.
func metadata(w *world) {
	const firstWithFlag = 4
	req := suite.Metadata(w.topic().Name, w.topic().Name)
	req.IncludeTopicAuthorizedOperations = pick(w, false, true)
	sendBetween(w, firstWithFlag, newest, req)
}
