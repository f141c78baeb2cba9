package conformance

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	defaultMaxBatchBytes = 1_048_588
	firstProduceWithZstd = 7
	firstProduceByID     = 13
)

func init() {
	add("produce",
		suite.Wire("appends at consecutive offsets", appendsConsecutively, kmsg.Produce),
		suite.Wire("judges each partition of a request by itself", judgesPartitionsApart, kmsg.Produce),
		suite.Wire("reports unknown topics and partitions", produceToUnknown, kmsg.Produce),
		suite.Wire("refuses to write to an internal topic", produceToInternal, kmsg.Produce),
		suite.Wire("sends nothing for acks=0", acksZero, kmsg.Produce),
		suite.Wire("rejects other acks", rejectsAcks, kmsg.Produce),
		suite.Wire("keeps null and empty keys, values and headers", keepsNulls),
		suite.Wire("overwrites the batch's leader epoch", overwritesLeaderEpoch),
		suite.Wire("recomputes the batch's greatest timestamp", recomputesMaxTimestamp),
		suite.Wire("limits the size of a batch", limitsBatchSize, kmsg.Produce),
		suite.Wire("has Kafka's default size limit", defaultBatchSize),
		suite.Wire("wants keys on a compacted topic", wantsKeys, kmsg.Produce),
		suite.Wire("limits timestamps", limitsTimestamps, kmsg.Produce),
		suite.Wire("stamps the append time", stampsAppendTime, kmsg.Produce),
		suite.Wire("caps the minimum ISR at the replica count", capsMinISR),
		suite.Wire("points to the leader", pointsToLeader, kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch).From(3).Brokers(3),
	)
}

// refuses produces a batch to partition 0, which must fail with want.
func refuses(t *suite.T, topic suite.Topic, b suite.Batch, want *kerr.Error) kmsg.ProduceResponseTopicPartition {
	return suite.Fails(t, suite.Produce(topic, 0, b.Bytes()), want).Topics[0].Partitions[0]
}

func appendsConsecutively(t *suite.T) {
	topic := t.Topic(1)
	req := suite.Produce(topic, 0, suite.NewBatch("a", "b", "c").Bytes())
	req.Acks = 1
	require.EqualValues(t, 0, suite.OK(t, req).Topics[0].Partitions[0].BaseOffset)
	require.EqualValues(t, 3, t.Append(topic, 0, suite.NewBatch("d")))
	require.Equal(t, []string{"a", "b", "c", "d"}, suite.Values(t.Read(topic, 0, 0)))
}

func judgesPartitionsApart(t *suite.T) {
	first, second := t.Topic(2, "max.message.bytes=200"), t.Topic(1)
	good, large := suite.NewBatch("a").Bytes(), suite.NewBatch(strings.Repeat("x", 300)).Bytes()
	req := suite.Produce(first, 0, large)
	req.Topics[0].Partitions = append(req.Topics[0].Partitions,
		kmsg.ProduceRequestTopicPartition{Partition: 1, Records: good}, kmsg.ProduceRequestTopicPartition{Partition: 2, Records: good})
	req.Topics = append(req.Topics, suite.Produce(second, 0, good).Topics...)
	require.Len(t, suite.Do(t, req).Topics, 2)
	require.EqualValues(t, 0, t.Offset(first, 0, suite.Latest))
	require.EqualValues(t, 1, t.Offset(first, 1, suite.Latest))
	require.EqualValues(t, 1, t.Offset(second, 0, suite.Latest))

	req.Topics = nil
	require.Empty(t, suite.OK(t, req).Topics)
}

func produceToUnknown(t *suite.T) {
	topic, batch := t.Topic(1), suite.NewBatch("a")
	refuses(t, t.MissingTopic(), batch, since(t.Version(kmsg.Produce), firstProduceByID, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))
	suite.Fails(t, suite.Produce(topic, 1, batch.Bytes()), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.Produce(topic, -1, batch.Bytes()), kerr.UnknownTopicOrPartition)
	suite.Do(t, suite.Produce(suite.Topic{Name: t.Name("bad name")}, 0, batch.Bytes()))
}

func produceToInternal(t *suite.T) {
	t.Group()
	id := suite.OK(t, suite.Metadata(offsetsTopic)).Topics[0].TopicID
	refuses(t, suite.Topic{Name: offsetsTopic, ID: id}, suite.NewBatch("a"), kerr.InvalidTopicException)
}

func acksZero(t *suite.T) {
	topic := t.Topic(1)
	req := suite.Produce(topic, 0, suite.NewBatch("a").Bytes())
	req.Acks = 0
	suite.Send(t, req)
	// A reply to the produce would arrive here, with the wrong correlation id.
	require.EqualValues(t, 1, t.Append(topic, 0, suite.NewBatch("b")))

	req.Topics[0].Partitions[0].Partition = 1
	suite.Closes(t, t.Version(kmsg.Produce), req)
}

func rejectsAcks(t *suite.T) {
	topic := t.Topic(1)
	for _, acks := range []int16{2, -2} {
		req := suite.Produce(topic, 0, suite.NewBatch("a").Bytes())
		req.Acks = acks
		suite.Fails(t, req, kerr.InvalidRequiredAcks)
	}
	require.Zero(t, t.Offset(topic, 0, suite.Latest))
}

func keepsNulls(t *suite.T) {
	topic, b := t.Topic(1), suite.NewBatch("a", "", "c")
	b.Items[0].Key, b.Items[0].Value = nil, nil
	b.Items[1].Key = []byte{}
	b.Items[2].Headers = []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}
	t.Append(topic, 0, b)
	require.Equal(t, b.Payload(), t.Read(topic, 0, 0)[0].Records)
}

func overwritesLeaderEpoch(t *suite.T) {
	topic := t.Topic(1)
	epoch := suite.OK(t, suite.Metadata(topic.Name)).Topics[0].Partitions[0].LeaderEpoch
	for _, claimed := range []int32{-1, 0, 77} {
		b := suite.NewBatch("a")
		b.PartitionLeaderEpoch = claimed
		require.Equal(t, epoch, t.Read(topic, 0, t.Append(topic, 0, b))[0].PartitionLeaderEpoch)
	}
}

func recomputesMaxTimestamp(t *suite.T) {
	topic := t.Topic(1)
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip} {
		for _, claimed := range []int64{-1, suite.BaseTime, suite.BaseTime + 999} {
			b := suite.NewBatch("a", "b", "c").At(suite.BaseTime, suite.BaseTime+50, suite.BaseTime+20).Compressed(codec)
			b.MaxTimestamp = claimed
			require.Equal(t, suite.BaseTime+50, t.Read(topic, 0, t.Append(topic, 0, b))[0].MaxTimestamp)
		}
	}
}

// batchOfSize returns a batch of one record that encodes to exactly size bytes.
func batchOfSize(size int) suite.Batch {
	// The overhead depends on the value's length, through two varints.
	length := size
	for range 2 {
		length -= len(suite.NewBatch(strings.Repeat("x", length)).Bytes()) - size
	}
	return suite.NewBatch(strings.Repeat("x", length))
}

func limitsBatchSize(t *suite.T) {
	topic := t.Topic(1, "max.message.bytes=1000")
	refuses(t, topic, batchOfSize(1001), kerr.MessageTooLarge)
	require.EqualValues(t, 0, t.Append(topic, 0, batchOfSize(1000)))
	// The limit is on the bytes as sent.
	t.Append(topic, 0, batchOfSize(5000).Compressed(kgo.CodecGzip))
}

func defaultBatchSize(t *suite.T) {
	topic := t.Topic(1)
	refuses(t, topic, batchOfSize(defaultMaxBatchBytes+1), kerr.MessageTooLarge)
	t.Append(topic, 0, batchOfSize(defaultMaxBatchBytes))
	refuses(t, t.Topic(1, "segment.bytes=1048576"), batchOfSize(defaultMaxBatchBytes), kerr.RecordListTooLarge)
}

func wantsKeys(t *suite.T) {
	topic := t.Topic(1, "cleanup.policy=compact")
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecLz4} {
		b := suite.NewBatch("a", "b", "c", "d").Compressed(codec)
		b.Items[1].Key, b.Items[3].Key = nil, nil
		p := refuses(t, topic, b, kerr.InvalidRecord)
		if t.Version(kmsg.Produce) >= 8 {
			require.Len(t, p.ErrorRecords, 2)
			require.EqualValues(t, 1, p.ErrorRecords[0].RelativeOffset)
		}
	}
	require.Zero(t, t.Offset(topic, 0, suite.Latest))
}

func limitsTimestamps(t *suite.T) {
	topic, hour := t.Topic(1), time.Hour.Milliseconds()
	future := suite.BaseTime + 18*hour
	t.Append(topic, 0, suite.NewBatch("no timestamp").At(-1))
	refuses(t, topic, suite.NewBatch("a", "b").At(suite.BaseTime, future), kerr.InvalidTimestamp)

	strict := t.Topic(1, "message.timestamp.before.max.ms=3600000", "message.timestamp.after.max.ms=36000000", "cleanup.policy=compact")
	refuses(t, strict, suite.NewBatch("old"), kerr.InvalidTimestamp)
	t.Append(strict, 0, suite.NewBatch("ahead").At(future))
	// A bad timestamp decides the code even when another record fails first.
	mixed := suite.NewBatch("no key", "old").At(future, suite.BaseTime)
	mixed.Items[0].Key = nil
	refuses(t, strict, mixed, kerr.InvalidTimestamp)
}

func stampsAppendTime(t *suite.T) {
	topic := t.Topic(1, "message.timestamp.type=LogAppendTime")
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecSnappy} {
		p := suite.OK(t, suite.Produce(topic, 0, suite.NewBatch("a", "b").Compressed(codec).Bytes())).Topics[0].Partitions[0]
		require.WithinDuration(t, time.Now(), time.UnixMilli(p.LogAppendTime), 10*time.Minute)
		stored := t.Read(topic, 0, p.BaseOffset)[0]
		require.NotZero(t, stored.Attributes&suite.LogAppendTimeBit)
		require.Equal(t, p.LogAppendTime, stored.MaxTimestamp)
	}
	require.EqualValues(t, 0, t.Offset(topic, 0, suite.BaseTime+1))
}

func capsMinISR(t *suite.T) {
	t.Append(t.Topic(1, "min.insync.replicas=9"), 0, suite.NewBatch("a"))
}

func pointsToLeader(t *suite.T) {
	name := t.TopicName()
	suite.OK(t, createAssigned(name, t.Replicas()[:2]))
	topic := t.AwaitTopic(name, 1)
	t.Append(topic, 0, suite.NewBatch("a"))
	for i, id := range t.Replicas()[1:] {
		c, isFollower := t.DialBroker(t.Broker(id)), i == 0
		resp := suite.Fails(c, suite.Produce(topic, 0, suite.NewBatch("b").Bytes()), kerr.NotLeaderForPartition)
		if resp.Version >= 10 {
			require.Equal(t, t.Home.ID, resp.Topics[0].Partitions[0].CurrentLeader.LeaderID)
		}
		suite.Fails(c, suite.ListOffsets(topic, 0, suite.Latest), kerr.NotLeaderForPartition)
		suite.Fails(c, suite.OffsetForLeaderEpoch(topic, 0, -1, 0), kerr.NotLeaderForPartition)
		if !isFollower || t.Version(kmsg.Fetch) < 11 {
			suite.Fails(c, suite.Fetch(topic, 0, 0), kerr.NotLeaderForPartition)
			continue
		}
		t.Await("the follower serves the record", func() bool {
			return len(suite.Do(c, suite.Fetch(topic, 0, 0)).Topics[0].Partitions[0].RecordBatches) > 0
		})
	}
}
