package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	promptly := func(c suite.Case) suite.Case {
		return c.Setting("log.retention.check.interval.ms", "100").Setting("log.initial.task.delay.ms", "0").Setting("log.cleaner.backoff.ms", "100")
	}
	add("retention",
		promptly(suite.Wire("deletes old segments, the active one too", retainsByTime)),
		promptly(suite.Wire("keeps at least retention.bytes", retainsBySize)),
	)
	add("compaction",
		promptly(suite.Wire("keeps each key's newest record at its offset", compactsKeys)),
		promptly(suite.Wire("removes a tombstone after its horizon", removesTombstones)),
		promptly(suite.Wire("keeps the header of a producer's last batch", keepsLastHeaders)),
	)
}

const minuteMs = 60_000

// segmentPerMinute makes batches whose times are a minute apart start a segment each.
const segmentPerMinute = "segment.ms=30000"

// keyedBatch takes records as "key=value", or "key" for a tombstone.
func keyedBatch(minute int64, records ...string) suite.Batch {
	b := suite.NewBatch(records...)
	for i, text := range records {
		key, value, hasValue := strings.Cut(text, "=")
		if b.Items[i].Key, b.Items[i].Value = []byte(key), nil; hasValue {
			b.Items[i].Value = []byte(value)
		}
	}
	return b.At(slices.Repeat([]int64{suite.BaseTime + minute*minuteMs}, len(records))...)
}

func setTopicConfigs(t *suite.T, topic suite.Topic, configs ...string) {
	suite.OK(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeTopic, topic.Name, kmsg.IncrementalAlterConfigOpSet, configs...))
}

func awaitLogStart(t *suite.T, topic suite.Topic, want int64) {
	t.Await("the log start to move", func() bool { return t.Offset(topic, 0, suite.Earliest) == want })
}

func retainsByTime(t *suite.T) {
	topic := t.Topic(1, segmentPerMinute)
	t.Append(topic, 0, keyedBatch(0, "a=old", "b=old"))
	t.Append(topic, 0, keyedBatch(10*60, "c=newer"))
	setTopicConfigs(t, topic, "retention.ms="+strconv.FormatInt((6*time.Hour).Milliseconds(), 10))
	awaitLogStart(t, topic, 2)
	suite.Fails(t, suite.Fetch(topic, 0, 1), kerr.OffsetOutOfRange)
	require.Equal(t, []string{"newer"}, suite.Values(t.Read(topic, 0, 2)))

	setTopicConfigs(t, topic, "retention.ms=1")
	awaitLogStart(t, topic, 3)
	require.Empty(t, t.Read(topic, 0, 3))
	require.EqualValues(t, 3, t.Offset(topic, 0, suite.Latest))
}

func retainsBySize(t *suite.T) {
	topic := t.Topic(1, segmentPerMinute)
	for minute := range int64(4) {
		t.Append(topic, 0, keyedBatch(minute, "k=v"))
	}
	setTopicConfigs(t, topic, "retention.bytes="+strconv.Itoa(len(keyedBatch(0, "k=v").Bytes())+1))
	awaitLogStart(t, topic, 2)
	suite.Fails(t, suite.Fetch(topic, 0, 0), kerr.OffsetOutOfRange)
}

// compact writes the batches, and a last one that closes their segments, and
// only then turns compaction on, so that it sees all of them in one pass.
func compact(t *suite.T, batches []suite.Batch, configs ...string) suite.Topic {
	topic := t.Topic(1, segmentPerMinute, "min.cleanable.dirty.ratio=0")
	for _, b := range append(batches, keyedBatch(60, "active=1")) {
		t.Append(topic, 0, b)
	}
	setTopicConfigs(t, topic, append(configs, "cleanup.policy=compact")...)
	return topic
}

// awaitLayout waits until the first segment's batches are the given ones. Each
// is written as its offset range and then its records' offsets and keys.
func awaitLayout(t *suite.T, topic suite.Topic, want ...string) {
	t.Await("compaction to leave "+strings.Join(want, ", "), func() bool {
		var layout []string
		for _, b := range t.Batches(fetchedPartition(suite.OK(t, suite.Fetch(topic, 0, 0)))) {
			text := fmt.Sprintf("%d-%d", b.FirstOffset, b.FirstOffset+int64(b.LastOffsetDelta))
			for _, r := range b.Items {
				text += fmt.Sprintf(" %d:%s", b.FirstOffset+int64(r.OffsetDelta), r.Key)
			}
			layout = append(layout, text)
		}
		return slices.Equal(layout, want)
	})
}

func compactsKeys(t *suite.T) {
	topic := compact(t, []suite.Batch{
		keyedBatch(0, "a=1", "b=1"),
		keyedBatch(1, "a=2", "c=1", "b=2"),
		keyedBatch(2, "a=3"),
	})
	awaitLayout(t, topic, "2-4 3:c 4:b", "5-5 5:a")
	require.EqualValues(t, 0, t.Offset(topic, 0, suite.Earliest))
	require.EqualValues(t, 3, t.Offset(topic, 0, 0))
}

func removesTombstones(t *suite.T) {
	topic := compact(t, []suite.Batch{keyedBatch(0, "a=1", "b=1"), keyedBatch(1, "a")}, "delete.retention.ms=0")
	t.Unrecorded(func() {
		// Kafka returns to a log only when it has new records.
		minute := int64(60)
		t.Await("the tombstone to go", func() bool {
			minute++
			t.Append(topic, 0, keyedBatch(minute, "active=1"))
			return t.Offset(topic, 0, suite.BaseTime+minuteMs) > 2
		})
	})
	require.EqualValues(t, 1, t.Offset(topic, 0, 0))
}

func keepsLastHeaders(t *suite.T) {
	// Producer state expires by the records' time, so these are recent.
	minute := (time.Now().UnixMilli()-suite.BaseTime)/minuteMs - 70
	topic := t.Topic(1, segmentPerMinute, "min.cleanable.dirty.ratio=0")
	last := keyedBatch(minute, "a=2").From(7, 0, 1)
	t.Unrecorded(func() {
		for _, b := range []suite.Batch{keyedBatch(minute, "a=1").From(7, 0, 0), last, keyedBatch(minute, "a=3"), keyedBatch(minute+1, "b=1")} {
			t.Append(topic, 0, b)
		}
		setTopicConfigs(t, topic, "cleanup.policy=compact")
		awaitLayout(t, topic, "1-1", "2-2 2:a")
		require.EqualValues(t, 1, t.Append(topic, 0, last), "a retry")
	})
	require.EqualValues(t, 4, t.Offset(topic, 0, suite.Latest))
}
