package conformance

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

var deliveryAPIs = []kmsg.Key{kmsg.ShareFetch, kmsg.ShareAcknowledge}

func init() {
	add(shareGroups,
		suite.Wire("records are accepted, released or rejected", shareAcknowledgements, deliveryAPIs...),
		suite.Wire("a faulty acknowledgement changes nothing", faultyShareAcknowledgements, deliveryAPIs...),
		suite.Wire("a session checks its epochs", shareSessions, deliveryAPIs...),
		suite.Wire("a session's end releases its records", shareSessionEnd, deliveryAPIs...),
		suite.Wire("a record is given up at the delivery limit", shareDeliveryLimit, deliveryAPIs...),
		suite.Wire("redelivery halves the range that was first acquired", shareHalving, deliveryAPIs...),
		suite.Wire("a lock runs out", shareLockTimeout, deliveryAPIs...).Setting("group.share.min.record.lock.duration.ms", "1000"),
		suite.Wire("a lock can be renewed", shareRenewal, deliveryAPIs...).From(2),
		suite.Wire("record_limit takes no more than was asked for", shareRecordLimit, deliveryAPIs...).From(2),
		suite.Wire("the locks on a partition are limited", shareLockLimit, deliveryAPIs...),
		suite.Wire("deleted records are passed over", shareDeletedRecords, deliveryAPIs...),
		suite.Stock("stock consumers share one partition", stockShareConsumers, kmsg.ShareFetch),
		suite.Stock("read_committed skips aborted records", stockShareIsolation, kmsg.ShareFetch, kmsg.EndTxn),
	)
}

// The types of acknowledgement.
const (
	accept int8 = iota + 1
	release
	reject
	renew
)

// shareReader is a share session on partition 0, over a connection of its own.
// Brokers do not ask whether it is a member of the group.
type shareReader struct {
	t             *suite.T
	conn          *suite.Conn
	group, member string
	topic         suite.Topic
	epoch         int32
}

// newShareReader makes a topic with batches of these sizes, and a group that starts at its beginning.
func newShareReader(t *suite.T, batchSizes []int, groupConfigs ...string) *shareReader {
	topic, group := topicAndGroup(t, 1)
	r := &shareReader{t: t, conn: t.Dial(), group: group, member: "a", topic: topic}
	for _, size := range batchSizes {
		t.Append(r.topic, 0, suite.NewBatch(make([]string, size)...))
	}
	if len(groupConfigs) > 0 {
		configureGroup(t, r.group, groupConfigs...)
	}
	setShareOffset(t, r.group, r.topic, 0)
	return r
}

func (r *shareReader) other(member string) *shareReader {
	return &shareReader{t: r.t, conn: r.t.Dial(), group: r.group, member: member, topic: r.topic}
}

func (r *shareReader) nextEpoch() int32 {
	r.epoch++
	return r.epoch - 1
}

type shareAcks = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

func acks(first, last int64, types ...int8) shareAcks {
	return shareAcks{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

func (r *shareReader) fetch(maxRecords int32, batches ...shareAcks) *kmsg.ShareFetchRequest {
	var partition kmsg.ShareFetchRequestTopicPartition
	for _, batch := range batches {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(batch))
	}
	return &kmsg.ShareFetchRequest{
		GroupID: &r.group, MemberID: &r.member, ShareSessionEpoch: r.nextEpoch(),
		MaxWaitMillis: 15_000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: maxRecords, BatchSize: 500,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: r.topic.ID, Partitions: []kmsg.ShareFetchRequestTopicPartition{partition}}},
	}
}

func (r *shareReader) acknowledge(batches ...shareAcks) *kmsg.ShareAcknowledgeRequest {
	return &kmsg.ShareAcknowledgeRequest{
		GroupID: &r.group, MemberID: &r.member, ShareSessionEpoch: r.nextEpoch(),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: r.topic.ID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: batches}},
		}},
	}
}

// gets requires a fetch to acquire ranges, which are written "first-last x deliveries".
func (r *shareReader) gets(want string, request *kmsg.ShareFetchRequest) {
	if want == "" {
		request.MaxWaitMillis = 100
	}
	require.Equal(r.t, want, r.acquired(request))
}

// soonGets is gets for records that the broker is about to release. It does not
// wait in one fetch, which Kafka can fail to answer when a session ends meanwhile.
func (r *shareReader) soonGets(want string) {
	var got string
	r.t.Await("a fetch acquires records", func() bool {
		request := r.fetch(10)
		request.MaxWaitMillis = 0
		got = r.acquired(request)
		return got != ""
	})
	require.Equal(r.t, want, got)
}

func (r *shareReader) acquired(request *kmsg.ShareFetchRequest) string {
	var got []string
	for _, topic := range suite.OK(r.conn, request).Topics {
		for _, acquired := range topic.Partitions[0].AcquiredRecords {
			got = append(got, fmt.Sprintf("%d-%dx%d", acquired.FirstOffset, acquired.LastOffset, acquired.DeliveryCount))
		}
	}
	return strings.Join(got, " ")
}

func shareAcknowledgements(t *suite.T) {
	a := newShareReader(t, []int{3, 3, 3})
	b := a.other("b")
	a.gets("0-5x1", a.fetch(4))
	b.gets("6-8x1", b.fetch(4))
	suite.OK(a.conn, a.acknowledge(acks(0, 2, accept, release, reject), acks(3, 4, release)))
	b.gets("1-1x2 3-4x2", b.fetch(10))
	b.gets("", b.fetch(10, acks(6, 8, accept)))
	require.Equal(t, "1 4", shareOffsetOf(t, a.group, a.topic))
}

func faultyShareAcknowledgements(t *suite.T) {
	a := newShareReader(t, []int{3, 3})
	b := a.other("b")
	a.gets("0-2x1", a.fetch(1))
	b.gets("3-5x1", b.fetch(1))
	for _, batch := range []shareAcks{acks(2, 1, accept), acks(1, 2), acks(1, 2, 1, 1, 1), acks(1, 2, 5), acks(1, 2, renew), acks(6, 9, accept)} {
		suite.Fails(a.conn, a.acknowledge(acks(0, 0, accept), batch), kerr.InvalidRequest)
	}
	suite.Fails(a.conn, a.acknowledge(acks(2, 2, accept), acks(0, 1, accept)), kerr.InvalidRequest)
	suite.Fails(a.conn, a.acknowledge(acks(3, 5, accept)), kerr.InvalidRecordState)
	suite.Fails(a.conn, a.fetch(0, acks(3, 5, accept)), kerr.InvalidRecordState)

	elsewhere := a.acknowledge(acks(0, 0, accept))
	elsewhere.Topics[0].Partitions[0].Partition = 1
	suite.Fails(a.conn, elsewhere, kerr.UnknownTopicOrPartition)
	elsewhere.ShareSessionEpoch, elsewhere.Topics[0].TopicID = a.nextEpoch(), t.MissingTopic().ID
	suite.Fails(a.conn, elsewhere, kerr.UnknownTopicID)
	require.Empty(t, suite.OK(a.conn, a.acknowledge()).Topics, "nothing was acknowledged")
	suite.OK(a.conn, a.acknowledge(acks(0, 2, accept)))
}

func shareSessions(t *suite.T) {
	a := newShareReader(t, []int{1})
	suite.Fails(a.conn, a.acknowledge(), kerr.InvalidShareSessionEpoch)
	suite.Fails(a.conn, a.acknowledge(), kerr.ShareSessionNotFound)
	suite.Fails(a.conn, a.fetch(1), kerr.ShareSessionNotFound)
	a.epoch = 0
	suite.Fails(a.conn, a.fetch(1, acks(0, 0, accept)), kerr.InvalidRequest)
	suite.Fails(a.conn, a.other("").fetch(1), kerr.InvalidRequest)

	a.epoch = 0
	a.gets("0-0x1", a.fetch(1))
	a.gets("", a.fetch(1))
	a.epoch = 5
	suite.Fails(a.conn, a.fetch(1), kerr.InvalidShareSessionEpoch)
	suite.Fails(a.conn, a.acknowledge(), kerr.InvalidShareSessionEpoch)

	a.epoch = 2
	forgetting := a.fetch(1)
	forgetting.Topics[0].TopicID = t.MissingTopic().ID
	forgetting.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: a.topic.ID, Partitions: []int32{0}}}
	suite.Fails(a.conn, forgetting, kerr.UnknownTopicID)
}

func shareSessionEnd(t *suite.T) {
	a := newShareReader(t, []int{3})
	b, c, d := a.other("b"), a.other("c"), a.other("d")
	a.gets("0-2x1", a.fetch(1))
	d.gets("", d.fetch(1)) // keeps the partition loaded
	a.epoch = -1
	suite.OK(a.conn, a.acknowledge(acks(0, 0, accept)))
	b.soonGets("1-2x2")
	b.epoch = -1
	b.gets("", b.fetch(1, acks(1, 1, accept)))
	c.soonGets("2-2x3")
	c.conn.Close()
	d.soonGets("2-2x4")
}

func shareDeliveryLimit(t *suite.T) {
	a := newShareReader(t, []int{4})
	for deliveries := 1; deliveries <= 3; deliveries++ {
		a.gets(fmt.Sprint("0-3x", deliveries), a.fetch(10))
		suite.OK(a.conn, a.acknowledge(acks(0, 3, release)))
	}
	a.gets("0-1x4", a.fetch(10))
	a.gets("2-3x4", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 3, release, release, accept, accept)))
	for offset := range int64(2) {
		a.gets(fmt.Sprintf("%d-%dx5", offset, offset), a.fetch(10))
		suite.OK(a.conn, a.acknowledge(acks(offset, offset, release)))
	}
	a.gets("", a.fetch(10))
}

func shareHalving(t *suite.T) {
	a := newShareReader(t, []int{1, 1, 1, 1, 1, 1, 1, 1, 2})
	a.gets("0-7x1", a.fetch(8))
	a.gets("8-9x1", a.fetch(8))
	suite.OK(a.conn, a.acknowledge(acks(0, 9, release)))
	a.gets("0-7x2 8-9x2", a.fetch(10))
	suite.OK(a.conn, a.acknowledge(acks(0, 9, release)))
	a.gets("0-7x3", a.fetch(1))
	suite.OK(a.conn, a.acknowledge(acks(0, 7, release)))
	for _, want := range []string{"0-3x4", "4-7x4", "8-9x3"} {
		a.gets(want, a.fetch(10))
	}
}

func shareLockTimeout(t *suite.T) {
	a := newShareReader(t, []int{2}, "share.record.lock.duration.ms=1000")
	b := a.other("b")
	a.gets("0-1x1", a.fetch(10))
	b.gets("0-1x2", b.fetch(10))
	suite.Fails(a.conn, a.acknowledge(acks(0, 1, accept)), kerr.InvalidRecordState)
}

func shareRenewal(t *suite.T) {
	a := newShareReader(t, []int{2})
	a.gets("0-1x1", a.fetch(10))
	renewal := a.acknowledge(acks(0, 1, renew, accept))
	renewal.IsRenewAck = true
	suite.OK(a.conn, renewal)

	piggybacked := a.fetch(0, acks(0, 0, renew))
	piggybacked.IsRenewAck = true
	suite.Fails(a.conn, piggybacked, kerr.InvalidRequest)
	piggybacked.MaxWaitMillis, piggybacked.MinBytes, piggybacked.MaxBytes = 0, 0, 0
	suite.OK(a.conn, piggybacked)

	configureGroup(t, a.group, "share.renew.acknowledge.enable=false")
	t.Await("renewal is refused", func() bool {
		renewal := a.acknowledge(acks(0, 0, renew))
		renewal.IsRenewAck = true
		return suite.FirstError(suite.Do(a.conn, renewal)) == kerr.InvalidRecordState
	})
}

func shareRecordLimit(t *suite.T) {
	a := newShareReader(t, []int{4, 4})
	for _, want := range []string{"0-2x1", "3-3x1 4-5x1", "6-7x1"} {
		request := a.fetch(3)
		request.ShareAcquireMode = 1
		a.gets(want, request)
	}
}

func shareLockLimit(t *suite.T) {
	a := newShareReader(t, []int{60, 60, 60}, "share.partition.max.record.locks=100")
	a.gets("0-119x1", a.fetch(500))
	suite.OK(a.conn, a.acknowledge(acks(1, 119, accept)))
	a.gets("", a.fetch(500))
	suite.OK(a.conn, a.acknowledge(acks(0, 0, accept)))
	a.gets("120-179x1", a.fetch(500))
}

func shareDeletedRecords(t *suite.T) {
	a := newShareReader(t, []int{3, 3})
	suite.OK(t, &kmsg.DeleteRecordsRequest{TimeoutMillis: 15_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: a.topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 4}},
	}}})
	a.soonGets("4-5x1")
	suite.OK(a.conn, a.acknowledge(acks(4, 5, accept)))
	t.Unrecorded(func() { // Kafka may store the start that it had before the acknowledgement
		require.Regexp(t, "^[46] 0$", shareOffsetOf(t, a.group, a.topic))
	})
}

func stockShareConsumers(t *suite.T) {
	topic, group := topicAndGroup(t, 1)
	configureGroup(t, group, "share.auto.offset.reset=earliest", "share.partition.max.record.locks=100")
	writer := t.Client(kgo.DefaultProduceTopic(topic.Name))
	for range 10 {
		t.Write(writer, &kgo.Record{})
	}
	var held []*kgo.Record
	var consumers []*kgo.Client
	for range 2 {
		consumer := t.Client(kgo.ShareGroup(group), kgo.ConsumeTopics(topic.Name), kgo.ShareMaxRecords(3), kgo.ShareMaxRecordsStrict())
		consumers, held = append(consumers, consumer), append(held, consumer.PollFetches(t.Context()).Records()...)
	}
	offsets := map[int64]bool{}
	for _, r := range held {
		offsets[r.Offset] = true
		r.Ack(kgo.AckAccept)
	}
	require.Len(t, held, 6)
	require.Len(t, offsets, 6, "no record has two holders")
	for _, consumer := range consumers {
		require.NoError(t, consumer.FlushAcks(t.Context()))
	}
}

func stockShareIsolation(t *suite.T) {
	topic, group := topicAndGroup(t, 1)
	configureGroup(t, group, "share.auto.offset.reset=earliest", "share.isolation.level=read_committed")
	writer := t.Client(kgo.DefaultProduceTopic(topic.Name), kgo.TransactionalID(t.TransactionalID()))
	for at, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		require.NoError(t, writer.BeginTransaction())
		t.Write(writer, kgo.StringRecord(fmt.Sprint(at)))
		require.NoError(t, writer.EndTransaction(t.Context(), outcome))
	}
	records := t.Poll(t.Client(kgo.ShareGroup(group), kgo.ConsumeTopics(topic.Name)), 2)
	require.Equal(t, "1 3", string(records[0].Value)+" "+string(records[1].Value))
}
