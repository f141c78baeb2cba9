package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// What transactions do to partitions and to groups' offsets.
//
// The cases in which a verification fails run alone. Kafka batches concurrent
// verifications, and picks the error code for all by the version of the first.
func init() {
	addTransactional(
		suite.Wire("a write needs its partition in the transaction", writeNeedsPartition, kmsg.Produce).Alone(),
		suite.Wire("a write needs the current producer", writeChecksProducer, kmsg.Produce),
		suite.Wire("a write reaches a coordinator on another broker", writeAcrossBrokers, kmsg.Produce).From(10).Brokers(2).Alone(),
		suite.Wire("read_committed stops at the first open transaction", readCommitted, kmsg.Fetch),
		suite.Wire("offset look-ups respect isolation", lookUpCommitted, kmsg.ListOffsets).From(2),
		suite.Wire("an operator can abort with a marker", abortWithMarker, kmsg.WriteTxnMarkers),
		suite.Wire("a repeated marker cannot end the next transaction", repeatedMarker, kmsg.WriteTxnMarkers).From(2),
		suite.Wire("producers are described", describeProducersCase, kmsg.DescribeProducers),
		suite.Wire("a group is added to a transaction", addOffsetsCase, kmsg.AddOffsetsToTxn),
		suite.Wire("offsets are pending until the marker", pendingOffsets, kmsg.TxnOffsetCommit).Alone(),
		suite.Wire("offsets need the current producer and member", offsetsAreFenced, kmsg.TxnOffsetCommit),
		suite.Stock("a consumer sees only committed records", stockTransactions, kmsg.EndTxn),
	)
}

func writeNeedsPartition(t *suite.T) {
	topic, x, version := t.Topic(1), newTransactor(t), t.Version(kmsg.Produce)
	if version <= olderProduce {
		suite.Fails(t, x.produce(topic, 0, 0, "early"), since(version, 11, kerr.TransactionAbortable, kerr.InvalidTxnState))
		x.join(topic, 0)
	}
	suite.OK(t, x.produce(topic, 0, 0, "a"))
	suite.OK(t, x.produce(topic, 0, 1, "b"))
	require.Zero(t, suite.OK(t, x.produce(topic, 0, 0, "a")).Topics[0].Partitions[0].BaseOffset, "a retry")
	outside := suite.NewBatch("c").From(x.producerID, x.epoch, 2)
	suite.Fails(t, suite.Produce(topic, 0, outside.Bytes()), kerr.InvalidTxnState)
	require.Equal(t, "Ongoing", x.describe().State)

	x.finish(endVersionFor(t, kmsg.Produce, olderProduce+1), true)
	late := since(version, 11, kerr.TransactionAbortable, kerr.InvalidTxnState)
	suite.Fails(t, x.produce(topic, 0, 2, "late"), since(version, olderProduce+1, kerr.InvalidProducerEpoch, late))
	read := fetchCommitted(t, topic, 0)
	require.Equal(t, read.HighWatermark, read.LastStableOffset)
	require.Equal(t, []string{"a", "b"}, suite.Values(t.Batches(read)))
}

func writeChecksProducer(t *suite.T) {
	topic, x := t.Topic(2), newTransactor(t).restarted()
	x.join(topic, 0, 1)
	suite.Fails(t, x.at(0).produce(topic, 0, 0, "a"), kerr.InvalidProducerEpoch)
	suite.Fails(t, x.impostor().produce(topic, 0, 0, "a"), kerr.InvalidProducerIDMapping)
	suite.Fails(t, suite.Produce(topic, 0, x.batch(0, "a")), kerr.TransactionalIDAuthorizationFailed)

	mixed := x.produce(topic, 0, 0, "a")
	mixed.Topics[0].Partitions = append(mixed.Topics[0].Partitions, x.impostor().produce(topic, 1, 0, "b").Topics[0].Partitions...)
	suite.Fails(t, mixed, kerr.InvalidProducerIDMapping)
	require.Empty(t, t.Read(topic, 0, 0))

	// Only the older protocol lets a producer that a partition does not know start anywhere.
	suite.Fails(t, x.produce(topic, 1, 5, "b"), since(t.Version(kmsg.Produce), olderProduce+1, kerr.OutOfOrderSequenceNumber, nil))
}

func writeAcrossBrokers(t *suite.T) {
	create := suite.CreateTopic(t.TopicName(), -1, -1)
	create.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{awayBroker(t).ID, t.Home.ID}}}
	t.Unrecorded(func() { suite.OK(t, create) })
	topic, x, leader := t.AwaitTopic(create.Topics[0].Topic, 1), newTransactor(t), t.DialBroker(awayBroker(t))

	suite.Fails(leader, x.at(1).produce(topic, 0, 0, "a"), kerr.InvalidProducerEpoch)
	x = x.restarted()
	if version := t.Version(kmsg.Produce); version <= olderProduce {
		suite.Fails(leader, x.produce(topic, 0, 0, "a"), since(version, 11, kerr.TransactionAbortable, kerr.InvalidTxnState))
		x.join(topic, 0)
	}
	suite.OK(leader, x.produce(topic, 0, 0, "a"))
	x.finish(endVersionFor(t, kmsg.Produce, olderProduce+1), true)
	require.EqualValues(t, 2, fetchCommitted(leader, topic, 0).LastStableOffset)
}

func readCommitted(t *suite.T) {
	topic, first, second := t.Topic(1), newTransactor(t), newTransactor(t)
	t.Append(topic, 0, suite.NewBatch("plain"))
	first.write(topic, 0, "first")
	second.write(topic, 0, "second")
	second.finish(olderEndTxn, false)

	// Kafka also lists the second producer's abort here, though it returns none of
	// its records. Klamm lists only the aborts that a reply's records need.
	var read kmsg.FetchResponseTopicPartition
	t.Unrecorded(func() { read = fetchCommitted(t, topic, 0) })
	require.Equal(t, []int64{1, 4}, []int64{read.LastStableOffset, read.HighWatermark})
	require.Equal(t, []string{"plain"}, suite.Values(t.Batches(read)))
	require.Empty(t, t.Batches(fetchCommitted(t, topic, 2)))
	uncommitted := suite.OK(t, suite.Fetch(topic, 0, 0)).Topics[0].Partitions[0]
	require.Len(t, t.Batches(uncommitted), 4)
	require.Empty(t, uncommitted.AbortedTransactions)

	first.finish(olderEndTxn, false)
	first.write(topic, 1, "kept")
	first.finish(olderEndTxn, true)
	require.ElementsMatch(t, []kmsg.FetchResponseTopicPartitionAbortedTransaction{
		{ProducerID: first.producerID, FirstOffset: 1}, {ProducerID: second.producerID, FirstOffset: 2},
	}, fetchCommitted(t, topic, 0).AbortedTransactions)
	require.Len(t, fetchCommitted(t, topic, 4).AbortedTransactions, 1, "an abort is listed until its marker is passed")
	require.Empty(t, fetchCommitted(t, topic, 5).AbortedTransactions)
}

func lookUpCommitted(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t)
	t.Append(topic, 0, suite.NewBatch("plain").At(suite.BaseTime-1))
	x.write(topic, 0, "open")
	committed := func(timestamp int64) int64 {
		req := suite.ListOffsets(topic, 0, timestamp)
		req.IsolationLevel = 1
		return suite.OK(t, req).Topics[0].Partitions[0].Offset
	}
	require.Equal(t, []int64{1, -1, 2}, []int64{committed(suite.Latest), committed(suite.BaseTime), t.Offset(topic, 0, suite.Latest)})
	x.finish(olderEndTxn, true)
	require.Equal(t, []int64{3, 1}, []int64{committed(suite.Latest), committed(suite.BaseTime)})
}

func abortWithMarker(t *suite.T) {
	const coordinatorEpoch = 1000
	topic, x := t.Topic(1), newTransactor(t).restarted()
	x.write(topic, 0, "stuck")
	suite.Fails(t, x.marker(topic.Name, 1, coordinatorEpoch), kerr.UnknownTopicOrPartition)
	suite.Fails(t, x.marker(t.MissingTopic().Name, 0, coordinatorEpoch), kerr.UnknownTopicOrPartition)
	suite.Fails(t, x.at(0).marker(topic.Name, 0, coordinatorEpoch), kerr.InvalidProducerEpoch)
	suite.OK(t, &kmsg.WriteTxnMarkersRequest{})
	require.Zero(t, fetchCommitted(t, topic, 0).LastStableOffset)

	suite.OK(t, x.marker(topic.Name, 0, coordinatorEpoch))
	suite.OK(t, x.marker(topic.Name, 0, coordinatorEpoch))
	suite.Fails(t, x.marker(topic.Name, 0, coordinatorEpoch-1), kerr.TransactionCoordinatorFenced)
	read := fetchCommitted(t, topic, 0)
	require.EqualValues(t, 3, read.LastStableOffset)
	require.Len(t, read.AbortedTransactions, 1)
}

func repeatedMarker(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t)
	suite.OK(t, x.produce(topic, 0, 0, "a"))
	x = x.finish(olderEndTxn+1, false)
	repeat := x.marker(topic.Name, 0, 1000)
	repeat.Markers[0].TransactionVersion = 2
	suite.OK(t, repeat)
	suite.OK(t, x.produce(topic, 0, 0, "b"))
	suite.Fails(t, repeat, kerr.InvalidProducerEpoch)
	require.EqualValues(t, 3, fetchCommitted(t, topic, 0).LastStableOffset)
}

func describeProducersCase(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t)
	active := func() []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
		return suite.OK(t, activeProducers(topic.Name, 0)).Topics[0].Partitions[0].ActiveProducers
	}
	require.Empty(t, active())
	t.Append(topic, 0, suite.NewBatch("plain"))
	x.write(topic, 0, "a", "b")
	require.Equal(t, []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{{
		ProducerID: x.producerID, LastSequence: 1, LastTimestamp: suite.BaseTime + 1, CoordinatorEpoch: -1, CurrentTxnStartOffset: 1,
	}}, active())
	x.finish(olderEndTxn+1, true)
	require.EqualValues(t, -1, active()[0].CurrentTxnStartOffset)

	suite.Fails(t, activeProducers(topic.Name, 1), kerr.UnknownTopicOrPartition)
	suite.Fails(t, activeProducers(t.MissingTopic().Name, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, activeProducers("not a topic", 0), kerr.InvalidTopicException)
}

// varyingOffsetsPartition is for cases that describe a transaction with a group in
// it: the group's name, and so its partition, differs from run to run.
func varyingOffsetsPartition(t *suite.T) {
	t.Varies(`DescribeTransactions.*__consumer_offsets.*Partitions`)
}

func addOffsetsCase(t *suite.T) {
	varyingOffsetsPartition(t)
	group, x := t.Group(), newTransactor(t).restarted()
	suite.Fails(t, x.at(0).addOffsets(group), fencedError(t, kmsg.AddOffsetsToTxn, 2))
	suite.Fails(t, x.impostor().addOffsets(group), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.named("").addOffsets(group), kerr.InvalidRequest)
	suite.OK(t, x.addOffsets(group))
	suite.OK(t, x.addOffsets(group))
	require.Equal(t, "__consumer_offsets", x.describe().Topics[0].Topic)
	x.finish(olderEndTxn, true)
}

const firstV2OffsetCommit = 5

func pendingOffsets(t *suite.T) {
	topic, group, x, version := t.Topic(1), t.Group(), newTransactor(t), t.Version(kmsg.TxnOffsetCommit)
	fetch := func(stable bool, want *kerr.Error) int64 {
		req := suite.OffsetFetch(group, &topic, 0)
		req.RequireStable = stable
		return suite.Offsets(suite.Fails(t, req, want))[0].Offset
	}
	suite.OK(t, suite.OffsetCommit(group, topic, 0, 1))
	for _, commit := range []bool{false, true} {
		if version < firstV2OffsetCommit {
			suite.Fails(t, x.commitOffset(group, topic, 0, 9), since(version, 4, kerr.TransactionAbortable, kerr.InvalidTxnState))
			suite.OK(t, x.addOffsets(group))
		}
		suite.OK(t, x.commitOffset(group, topic, 0, 4))
		suite.OK(t, x.commitOffset(group, topic, 0, 5))
		require.Equal(t, []int64{1, -1}, []int64{fetch(false, nil), fetch(true, kerr.UnstableOffsetCommit)})
		x = x.finish(endVersionFor(t, kmsg.TxnOffsetCommit, firstV2OffsetCommit), commit)
	}
	require.EqualValues(t, 5, fetch(true, nil))
}

func offsetsAreFenced(t *suite.T) {
	topic, group, x, version := t.Topic(1), t.Group(), newTransactor(t).restarted(), t.Version(kmsg.TxnOffsetCommit)
	suite.OK(t, x.addOffsets(group))
	suite.Fails(t, x.at(0).commitOffset(group, topic, 0, 1), kerr.InvalidProducerEpoch)
	suite.Fails(t, x.impostor().commitOffset(group, topic, 0, 1), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.commitOffset("", topic, 0, 1), kerr.InvalidGroupID)
	suite.Fails(t, x.commitOffset(group, topic, 1, 1), kerr.UnknownTopicOrPartition)
	suite.Fails(t, x.commitOffset(group, t.MissingTopic(), 0, 1), since(version, 6, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))
	if version >= 3 {
		stale := x.commitOffset(group, topic, 0, 1)
		stale.MemberID, stale.Generation = "gone", 3
		suite.Fails(t, stale, since(version, 6, kerr.GroupIDNotFound, kerr.IllegalGeneration))
		suite.OK(t, suite.OffsetCommit(group, topic, 0, 0))
		suite.Fails(t, stale, kerr.UnknownMemberID)
	}
	x.finish(olderEndTxn, false)
}

func stockTransactions(t *suite.T) {
	topic := t.Topic(1)
	producer := t.Client(kgo.TransactionalID(t.TransactionalID()), kgo.DefaultProduceTopic(topic.Name))
	for _, value := range []string{"aborted", "committed", "aborted", "committed"} {
		require.NoError(t, producer.BeginTransaction())
		t.Write(producer, kgo.StringRecord(value))
		require.NoError(t, producer.EndTransaction(t.Context(), value == "committed"))
	}
	for _, r := range t.Poll(t.Client(kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 2) {
		require.Equal(t, "committed", string(r.Value))
	}
}
