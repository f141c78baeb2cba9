package conformance

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("stock clients",
		suite.Stock("keys pick partitions, also after growth", keysPickPartitions, kmsg.CreatePartitions),
		suite.Stock("order holds per key", orderHoldsPerKey),
		suite.Stock("records without a key spread", keylessRecordsSpread),
		suite.Stock("any offset can be replayed", replaysAnyOffset),
		suite.Stock("a consumer seeks by time", seeksByTime),
		suite.Stock("every codec round-trips with headers", codecsRoundTrip),
		suite.Stock("a producer creates its topic", producerCreatesTopic).Setting("auto.create.topics.enable", "true"),
	)
}

// placedTopic creates a topic whose replicas the cluster places, so that clients must find the leaders.
func placedTopic(t *suite.T, partitions int32) suite.Topic {
	name := t.TopicName()
	suite.OK(t, suite.CreateTopic(name, partitions, int16(len(t.Replicas()))))
	return t.AwaitTopic(name, partitions)
}

func keyedRecord(topic suite.Topic, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic.Name, Key: []byte(key), Value: []byte(value)}
}

func keysPickPartitions(t *suite.T) {
	topic := placedTopic(t, 6)
	check := func(want map[string]int32) {
		producer := t.Client()
		for key, partition := range want {
			r := keyedRecord(topic, key, "order")
			t.Write(producer, r)
			require.Equal(t, partition, r.Partition, key)
			at := map[string]map[int32]kgo.Offset{topic.Name: {partition: kgo.NewOffset().At(r.Offset)}}
			require.Equal(t, key, string(t.Poll(t.Client(kgo.ConsumePartitions(at)), 1)[0].Key))
		}
	}
	check(map[string]int32{"customer-17": 4, "customer-42": 3, "customer-99": 4})
	suite.OK(t, suite.CreatePartitions(topic.Name, 12))
	t.AwaitTopic(topic.Name, 12)
	check(map[string]int32{"customer-42": 9, "customer-99": 4})
}

func orderHoldsPerKey(t *suite.T) {
	const keys, perKey = 20, 100
	topic := placedTopic(t, 6)
	var records []*kgo.Record
	for i := range keys * perKey {
		records = append(records, keyedRecord(topic, fmt.Sprint("customer-", i%keys), strconv.Itoa(i/keys)))
	}
	// Small batches keep several requests in flight.
	t.Write(t.Client(kgo.ProducerBatchMaxBytes(1024)), records...)

	next := map[string]int{}
	for _, r := range t.Poll(t.Client(kgo.ConsumeTopics(topic.Name)), len(records)) {
		require.Equal(t, strconv.Itoa(next[string(r.Key)]), string(r.Value), "key %s", r.Key)
		next[string(r.Key)]++
	}
}

// The default partitioner moves to a random partition after each 64 KiB.
func keylessRecordsSpread(t *suite.T) {
	topic := placedTopic(t, 6)
	var records []*kgo.Record
	for range 200 {
		records = append(records, &kgo.Record{Topic: topic.Name, Value: make([]byte, 32<<10)})
	}
	t.Write(t.Client(), records...)
	used := map[int32]bool{}
	for _, r := range t.Poll(t.Client(kgo.ConsumeTopics(topic.Name)), len(records)) {
		used[r.Partition] = true
	}
	require.GreaterOrEqual(t, len(used), 4)
}

// timeline writes count records to one partition, seven to a batch and a second apart. Each value is its offset.
func timeline(t *suite.T, count int) suite.Topic {
	topic, producer := placedTopic(t, 1), t.Client()
	var batch []*kgo.Record
	for i := range count {
		r := keyedRecord(topic, "k", strconv.Itoa(i))
		r.Timestamp = time.UnixMilli(suite.BaseTime).Add(time.Duration(i) * time.Second)
		if batch = append(batch, r); len(batch) == 7 || i == count-1 {
			t.Write(producer, batch...)
			batch = nil
		}
	}
	return topic
}

func replaysAnyOffset(t *suite.T) {
	const count = 20
	topic := timeline(t, count)
	for start := range count {
		consumer := t.Client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic.Name: {0: kgo.NewOffset().At(int64(start))}}))
		for i, r := range t.Poll(consumer, count-start) {
			require.Equal(t, strconv.Itoa(start+i), string(r.Value))
		}
	}
}

func seeksByTime(t *suite.T) {
	topic := timeline(t, 20)
	consumer := t.Client(kgo.ConsumeTopics(topic.Name), kgo.ConsumeResetOffset(kgo.NewOffset().AfterMilli(suite.BaseTime+9500)))
	require.Equal(t, "10", string(t.Poll(consumer, 1)[0].Value))
}

func codecsRoundTrip(t *suite.T) {
	topic := placedTopic(t, 1)
	value, headers := strings.Repeat("compressible ", 100), []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}}
	all := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for _, codec := range all {
		t.Write(t.Client(kgo.ProducerBatchCompression(codec)), &kgo.Record{Topic: topic.Name, Value: []byte(value), Headers: headers})
	}
	for codec, r := range t.Poll(t.Client(kgo.ConsumeTopics(topic.Name)), len(all)) {
		require.EqualValues(t, codec, r.Attrs.CompressionType())
		require.Equal(t, value, string(r.Value))
		require.Equal(t, headers, r.Headers)
	}
}

func producerCreatesTopic(t *suite.T) {
	topic := suite.Topic{Name: t.TopicName()}
	t.Write(t.Client(kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1)), keyedRecord(topic, "k", "first"))
	require.Equal(t, "first", string(t.Poll(t.Client(kgo.ConsumeTopics(topic.Name)), 1)[0].Value))
}
