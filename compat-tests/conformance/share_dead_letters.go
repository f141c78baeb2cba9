package conformance

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	deadLetterTopic   = "errors.deadletterqueue.topic.name"
	deadLetterCopy    = "errors.deadletterqueue.copy.record.enable"
	deadLetterEnable  = "errors.deadletterqueue.group.enable"
	deadLetterCreates = "errors.deadletterqueue.auto.create.topics.enable"
	deadLetterPrefix  = "errors.deadletterqueue.topic.name.prefix"

	wasRejected  = "Offset rejected by client."
	wasExhausted = "Offset delivery count exceeded the threshold."
)

func init() {
	for _, c := range []suite.Case{
		suite.Wire("a record that is given up gets a letter", deadLettersOfEachCause, deliveryAPIs...),
		suite.Wire("a letter copies the key and value if they fit", deadLetterCopies),
		suite.Wire("the topic is created", deadLetterTopicIsCreated),
		suite.Wire("the settings are checked and described", deadLetterSettings),
		suite.Stock("each partition's letters go to one partition", stockDeadLetters, kmsg.ShareFetch),
		suite.Wire("a record waits for a topic that cannot take its letter", deadLetterWaits).
			KlammOnly("Kafka archives the record without a letter"),
	} {
		add("dead letters", c.Level("share.version", 2).Setting(deadLetterCreates, "true"))
	}
}

func deadLetterTopicName(t *suite.T) string { return t.OwnTopic("dlq." + t.Name("t")) }

func createDeadLetterTopic(t *suite.T, partitions int32, configs ...string) string {
	name := deadLetterTopicName(t)
	suite.OK(t, suite.CreateTopic(name, partitions, 1, configs...))
	t.AwaitTopic(name, partitions)
	return name
}

// letter is how readLetters shows the one for an offset of partition 0. copied is "key value", each quoted or null.
func (r *shareReader) letter(offset, deliveries int, message, copied string) string {
	const format = "%s _topic=%s _partition=0 _offset=%d _group=%s _delivery.count=%d _message=%s"
	return fmt.Sprintf(strings.ReplaceAll(format, "_", "__dlq.errors."), copied, r.topic.Name, offset, r.group, deliveries, message)
}

const nothingCopied = "null null"

// readLetters returns all of each letter but its time, which must be that of its writing.
// How letters are batched varies on Kafka, so cases assert this and do not compare fetches.
func readLetters(t *suite.T, topic string, count int) (letters []string) {
	nullable := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return fmt.Sprintf("%q", data)
	}
	for _, r := range t.Poll(t.Client(kgo.ConsumeTopics(topic)), count) {
		require.WithinDuration(t, time.Now(), r.Timestamp, time.Hour)
		letter := nullable(r.Key) + " " + nullable(r.Value)
		for _, header := range r.Headers {
			letter += " " + header.Key + "=" + string(header.Value)
		}
		letters = append(letters, letter)
	}
	return letters
}

// awaitNoLag does not look at the start offset, which Kafka stores only with a later change.
func (r *shareReader) awaitNoLag() {
	r.t.Unrecorded(func() {
		r.t.Await("every record is finished", func() bool { return strings.HasSuffix(shareOffsetOf(r.t, r.group, r.topic), " 0") })
	})
}

func deadLettersOfEachCause(t *suite.T) {
	const gap = 0
	queue := createDeadLetterTopic(t, 1, deadLetterEnable+"=true")
	a := newShareReader(t, []int{6}, deadLetterTopic+"="+queue, "share.delivery.count.limit=2")
	a.gets("0-5x1", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 5, accept, reject, gap, release, release, release)))
	a.gets("3-5x2", a.fetch(10))
	a.epoch = -1 // the session's end releases the last
	suite.OK(a.conn, a.acknowledge(acks(3, 4, reject, release)))
	require.ElementsMatch(t, []string{
		a.letter(1, 1, wasRejected, nothingCopied), a.letter(3, 2, wasRejected, nothingCopied),
		a.letter(4, 2, wasExhausted, nothingCopied), a.letter(5, 2, wasExhausted, nothingCopied),
	}, readLetters(t, queue, 4))
	a.awaitNoLag()
}

func deadLetterCopies(t *suite.T) {
	queue := createDeadLetterTopic(t, 1, deadLetterEnable+"=true", "max.message.bytes=2000")
	a := newShareReader(t, nil, deadLetterTopic+"="+queue, deadLetterCopy+"=true")
	first := suite.NewBatch("accepted", "rejected", "", "")
	first.Items[1].Headers = []kmsg.Header{{Key: "own", Value: []byte("is not copied")}}
	first.Items[3].Key, first.Items[3].Value = nil, nil
	t.Append(a.topic, 0, first.Compressed(kgo.CodecGzip))
	t.Append(a.topic, 0, suite.NewBatch(strings.Repeat("x", 3000), "small"))
	a.gets("0-5x1", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 0, accept), acks(1, 5, reject)))
	require.ElementsMatch(t, []string{
		a.letter(1, 1, wasRejected, `"k1" "rejected"`), a.letter(2, 1, wasRejected, `"k2" ""`),
		a.letter(3, 1, wasRejected, nothingCopied), a.letter(4, 1, wasRejected, nothingCopied),
		a.letter(5, 1, wasRejected, `"k1" "small"`),
	}, readLetters(t, queue, 5))
	a.awaitNoLag()
}

func deadLetterTopicIsCreated(t *suite.T) {
	queue := deadLetterTopicName(t)
	a := newShareReader(t, []int{1}, deadLetterTopic+"="+queue)
	a.gets("0-0x1", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 0, reject)))
	a.awaitNoLag()
	require.Equal(t, []string{a.letter(0, 1, wasRejected, nothingCopied)}, readLetters(t, queue, 1))
	t.AwaitTopic(queue, 1)
	describe := suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, queue, deadLetterEnable, "message.timestamp.type")
	describe.IncludeSynonyms = true
	for _, config := range suite.OK(t, describe).Resources[0].Configs {
		require.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, config.Source, config.Name)
	}
}

func deadLetterSettings(t *suite.T) {
	group := t.Group()
	suite.Fails(t, setGroupConfigs(group, deadLetterTopic+"=__internal"), kerr.InvalidConfig)
	suite.Fails(t, setGroupConfigs(group, deadLetterCopy+"=maybe"), kerr.InvalidConfig)
	describe := suite.DescribeConfigs(kmsg.ConfigResourceTypeGroupConfig, group, deadLetterTopic, deadLetterCopy)
	describe.IncludeSynonyms = true
	suite.OK(t, describe)
	configureGroup(t, group, deadLetterTopic+"=the-prefix-is-checked-later", deadLetterCopy+"=true")
	suite.OK(t, describe)

	describe = suite.DescribeConfigs(kmsg.ConfigResourceTypeBroker, fmt.Sprint(t.Home.ID), deadLetterCreates, deadLetterPrefix)
	describe.IncludeSynonyms = true
	require.Len(t, suite.OK(t, describe).Resources[0].Configs, 2)
}

func stockDeadLetters(t *suite.T) {
	queue := createDeadLetterTopic(t, 2, deadLetterEnable+"=true")
	topic, group := topicAndGroup(t, 3)
	configureGroup(t, group, deadLetterTopic+"="+queue, deadLetterCopy+"=true", "share.auto.offset.reset=earliest")
	for partition := range int32(3) {
		t.Append(topic, partition, suite.NewBatch(fmt.Sprint(partition)))
	}
	worker := t.Client(kgo.ShareGroup(group), kgo.ConsumeTopics(topic.Name))
	for rejected := 0; rejected < 3; {
		fetches := worker.PollFetches(t.Context())
		require.NoError(t, fetches.Err())
		for _, r := range fetches.Records() {
			r.Ack(kgo.AckReject)
			rejected++
		}
		require.NoError(t, worker.FlushAcks(t.Context()))
	}
	partitions := map[string]int32{}
	for _, r := range t.Poll(t.Client(kgo.ConsumeTopics(queue)), 3) {
		partitions[string(r.Value)] = r.Partition
	}
	require.Equal(t, map[string]int32{"0": 0, "1": 1, "2": 0}, partitions)
}

func deadLetterWaits(t *suite.T) {
	queue := createDeadLetterTopic(t, 1)
	a := newShareReader(t, []int{2}, deadLetterTopic+"="+queue)
	a.gets("0-1x1", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 1, reject, accept)))
	a.gets("", a.fetch(10))
	require.Equal(t, "0 1", shareOffsetOf(t, a.group, a.topic))
	suite.OK(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeTopic, queue, kmsg.IncrementalAlterConfigOpSet, deadLetterEnable+"=true"))
	require.Equal(t, []string{a.letter(0, 1, wasRejected, nothingCopied)}, readLetters(t, queue, 1))
	a.awaitNoLag()
}
