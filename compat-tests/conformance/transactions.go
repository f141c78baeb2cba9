package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const transactionsFeature = "transactions"

// addTransactional files cases that expect the broker to offer both protocols.
func addTransactional(more ...suite.Case) {
	for _, c := range more {
		add(transactionsFeature, c.Level("transaction.version", 2))
	}
}

func init() {
	addTransactional(
		suite.Wire("each init raises the epoch", initRaisesEpoch, kmsg.InitProducerID),
		suite.Wire("init checks the id and timeout", initChecksArguments, kmsg.InitProducerID),
		suite.Wire("a producer can raise its own epoch and retry", initWithOwnEpoch, kmsg.InitProducerID).From(3),
		suite.Wire("init aborts an open transaction and fences its producer", initFences, kmsg.InitProducerID),
		suite.Wire("partitions are added whole or not at all", addPartitionsCase, kmsg.AddPartitionsToTxn),
		suite.Wire("brokers verify partitions without adding them", verifyPartitions, kmsg.AddPartitionsToTxn).From(4),
		suite.Wire("an end can be repeated but not reversed", endIsFinal, kmsg.EndTxn),
		suite.Wire("an end needs the current producer", endChecksProducer, kmsg.EndTxn),
		suite.Wire("an end without a transaction", endWithoutTransaction, kmsg.EndTxn),
		suite.Wire("a late end cannot touch the next transaction", lateEnd, kmsg.EndTxn).From(olderEndTxn+1),
		suite.Wire("a timeout aborts and fences", timeoutAborts).
			Setting("transaction.abort.timed.out.transaction.cleanup.interval.ms", "500"),
		suite.Wire("transactions are described", describeTransactionsCase, kmsg.DescribeTransactions),
		suite.Wire("transactions are listed and filtered", listTransactionsCase, kmsg.ListTransactions),
		suite.Wire("only the coordinator answers for an id", onlyCoordinatorAnswers).Brokers(2),
	)
}

func initRaisesEpoch(t *suite.T) {
	first := newTransactor(t)
	require.Zero(t, first.epoch)
	require.Equal(t, first.at(1), first.restarted())
	require.Equal(t, first.at(2), first.restarted())
	require.NotEqual(t, first.producerID, newTransactor(t).producerID)
}

func initChecksArguments(t *suite.T) {
	x := transactor{t: t, id: t.TransactionalID(), producerID: -1, epoch: -1}
	suite.Fails(t, x.named("").init(), kerr.InvalidRequest)
	for _, timeoutMs := range []int32{-1, 0, 1 << 30} {
		req := x.init()
		req.TransactionTimeoutMillis = timeoutMs
		suite.Fails(t, req, kerr.InvalidTransactionTimeout)
	}
	if t.Version(kmsg.InitProducerID) >= 3 {
		suite.Fails(t, x.at(0).init(), kerr.InvalidRequest)
	}
}

func initWithOwnEpoch(t *suite.T) {
	fenced := fencedError(t, kmsg.InitProducerID, 4)
	first := newTransactor(t)
	second := first.initialized(first.init())
	require.Equal(t, first.at(1), second)
	require.Equal(t, second, first.initialized(first.init()), "a retry")
	suite.Fails(t, second.impostor().init(), fenced)
	suite.Fails(t, second.at(7).init(), fenced)

	second.restarted()
	suite.Fails(t, second.init(), fenced)

	stranger := first.impostor().named(t.TransactionalID()).at(5)
	require.Zero(t, stranger.initialized(stranger.init()).epoch, "an id that has expired starts afresh")
}

func initFences(t *suite.T) {
	topic, zombie := t.Topic(1), newTransactor(t)
	zombie.write(topic, 0, "lost")
	require.Equal(t, zombie.at(2), zombie.restarted())
	require.Len(t, fetchCommitted(t, topic, 0).AbortedTransactions, 1)
	suite.SendAt(t, olderProduce, zombie.produce(topic, 0, 1, "late")).Fails(kerr.InvalidProducerEpoch)
	suite.Fails(t, zombie.end(true), kerr.ProducerFenced)
}

func addPartitionsCase(t *suite.T) {
	topic, x := t.Topic(3), newTransactor(t).restarted()
	suite.Fails(t, x.addPartitions(t.MissingTopic().Name, 0), kerr.UnknownTopicOrPartition)
	require.NotNil(t, suite.FirstError(suite.Do(t, x.addPartitions(topic.Name, 0, 3))))
	suite.Fails(t, x.at(0).addPartitions(topic.Name, 0), fencedError(t, kmsg.AddPartitionsToTxn, 2))
	suite.Fails(t, x.at(2).addPartitions(topic.Name, 0), fencedError(t, kmsg.AddPartitionsToTxn, 2))
	suite.Fails(t, x.impostor().addPartitions(topic.Name, 0), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.named(t.TransactionalID()).addPartitions(topic.Name, 0), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.named("").addPartitions(topic.Name, 0), kerr.InvalidRequest)
	if t.Version(kmsg.AddPartitionsToTxn) <= olderAddPartitions {
		suite.Fails(t, x.addPartitions("__transaction_state", 0), kerr.TopicAuthorizationFailed)
	}
	require.Equal(t, "Empty", x.describe().State)

	suite.OK(t, x.addPartitions(topic.Name, 2))
	suite.OK(t, x.addPartitions(topic.Name, 0, 2))
	suite.OK(t, x.addPartitions(topic.Name, 0))
	require.ElementsMatch(t, []int32{0, 2}, x.describe().Topics[0].Partitions)
}

func verifyPartitions(t *suite.T) {
	topic, x, idle := t.Topic(2), newTransactor(t), newTransactor(t)
	verify := func(x transactor, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
		req := x.addPartitions(topic.Name, partitions...)
		req.Transactions[0].VerifyOnly = true
		return req
	}
	x.join(topic, 0)
	suite.OK(t, verify(x, 0))
	suite.Fails(t, verify(x, 0, 1), kerr.TransactionAbortable)
	suite.Fails(t, verify(x.at(1), 0), kerr.ProducerFenced)
	suite.Fails(t, verify(x.impostor(), 0), kerr.InvalidProducerIDMapping)

	both := verify(x, 0)
	both.Transactions = append(both.Transactions, verify(idle, 0).Transactions...)
	require.Len(t, suite.Fails(t, both, kerr.TransactionAbortable).Transactions, 2)
	require.Equal(t, []int32{0}, x.describe().Topics[0].Partitions)
}

func endIsFinal(t *suite.T) {
	version := t.Version(kmsg.EndTxn)
	for _, commit := range []bool{true, false} {
		topic, x := t.Topic(1), newTransactor(t)
		x.write(topic, 0, "a")
		next := x.finish(version, commit)
		require.Equal(t, x.at(since[int16](version, olderEndTxn+1, 1, 0)), next)
		suite.OK(t.Dial(), x.end(commit))
		suite.Fails(t, x.end(!commit), kerr.InvalidTxnState)

		batches := t.Read(topic, 0, 0)
		require.Len(t, batches, 2)
		require.Equal(t, suite.TransactionalBit|suite.ControlBit, batches[1].Attributes)
		require.Equal(t, next.epoch, batches[1].ProducerEpoch)
		require.Equal(t, commit, batches[1].Items[0].Key[3] == 1)
		require.Len(t, batches[1].Items[0].Value, 6)
	}
}

func endChecksProducer(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t).restarted()
	x.join(topic, 0)
	suite.Fails(t, x.at(0).end(true), fencedError(t, kmsg.EndTxn, 2))
	suite.Fails(t, x.at(2).end(false), fencedError(t, kmsg.EndTxn, 2))
	suite.Fails(t, x.impostor().end(true), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.named(t.TransactionalID()).end(true), kerr.InvalidProducerIDMapping)
	suite.Fails(t, x.named("").end(true), kerr.InvalidRequest)
	require.Equal(t, "Ongoing", x.describe().State)
}

func endWithoutTransaction(t *suite.T) {
	x, version := newTransactor(t), t.Version(kmsg.EndTxn)
	suite.Fails(t, x.end(true), kerr.InvalidTxnState)
	if version <= olderEndTxn {
		suite.Fails(t, x.end(false), kerr.InvalidTxnState)
		return
	}
	x = x.finish(version, false).finish(version, false)
	require.EqualValues(t, 2, x.epoch)
	suite.Fails(t, x.end(true), kerr.InvalidTxnState)
	suite.Fails(t, x.at(0).end(false), kerr.ProducerFenced)
}

func lateEnd(t *suite.T) {
	topic, first := t.Topic(1), newTransactor(t)
	suite.OK(t, first.produce(topic, 0, 0, "a"))
	second := first.finish(t.Version(kmsg.EndTxn), true)
	suite.OK(t, second.produce(topic, 0, 0, "b"))
	suite.Fails(t, first.end(true), kerr.ProducerFenced)
	suite.Fails(t, first.produce(topic, 0, 1, "late"), kerr.InvalidProducerEpoch)
	require.EqualValues(t, 2, fetchCommitted(t, topic, 0).LastStableOffset)
}

func timeoutAborts(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t)
	req := x.init()
	req.TransactionTimeoutMillis = 3000 // Kafka also gives its own replicated writes only this long.
	x = x.initialized(req)
	x.join(topic, 0)
	x.awaitState("CompleteAbort")
	require.Len(t, t.Read(topic, 0, 0), 1)
	suite.SendAt(t, olderEndTxn, x.end(true)).Fails(kerr.ProducerFenced)
	suite.Fails(t, x.end(true), kerr.InvalidTxnState)
	require.Equal(t, x.at(x.epoch+1), x.initialized(x.init()), "the producer recovers")
}

func describeTransactionsCase(t *suite.T) {
	topic, x := t.Topic(1), newTransactor(t)
	described := x.describe()
	require.Equal(t, []any{"Empty", int32(transactionTimeoutMs), int64(-1)}, []any{described.State, described.TimeoutMillis, described.StartTimestamp})
	x.join(topic, 0)
	require.Positive(t, x.describe().StartTimestamp)
	require.Empty(t, x.finish(olderEndTxn, true).describe().Topics)
	suite.Fails(t, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id, t.TransactionalID()}}, kerr.TransactionalIDNotFound)
	suite.Fails(t, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{""}}, kerr.InvalidRequest)
}

func listTransactionsCase(t *suite.T) {
	topic, open, idle := t.Topic(1), newTransactor(t), newTransactor(t)
	open.join(topic, 0)
	list := func(edit func(*kmsg.ListTransactionsRequest)) (ids []string) {
		req := kmsg.NewPtrListTransactionsRequest()
		req.ProducerIDFilters = []int64{open.producerID, idle.producerID}
		edit(req)
		var resp *kmsg.ListTransactionsResponse
		t.Await("every partition of the coordinator has loaded", func() bool {
			resp = suite.Do(t, req)
			return suite.FirstError(resp) == nil
		})
		for _, listed := range resp.TransactionStates {
			ids = append(ids, listed.TransactionalID)
		}
		return append(ids, resp.UnknownStateFilters...)
	}
	type request = *kmsg.ListTransactionsRequest
	require.ElementsMatch(t, []string{open.id, idle.id}, list(func(request) {}))
	require.Equal(t, []string{idle.id}, list(func(r request) { r.ProducerIDFilters = r.ProducerIDFilters[1:] }))
	require.Equal(t, []string{open.id}, list(func(r request) { r.StateFilters = []string{"Ongoing", "Dead"} }))
	require.Equal(t, []string{"ongoing"}, list(func(r request) { r.StateFilters = []string{"ongoing"} }))
	if t.Version(kmsg.ListTransactions) >= 1 {
		// An id that has never begun a transaction counts as begun at time -1.
		require.Equal(t, []string{idle.id}, list(func(r request) { r.DurationFilterMillis = 3_600_000 }))
	}
	if t.Version(kmsg.ListTransactions) >= 2 {
		require.Equal(t, []string{open.id}, list(func(r request) { r.TransactionalIDPattern = new("." + open.id[1:]) }))
		require.Empty(t, list(func(r request) { r.TransactionalIDPattern = new(open.id[1:]) }), "a pattern must match the whole id")
		suite.Fails(t, &kmsg.ListTransactionsRequest{TransactionalIDPattern: new("a)(b")}, kerr.InvalidRegularExpression)
	}
}

func onlyCoordinatorAnswers(t *suite.T) {
	topic, x, other := t.Topic(1), newTransactor(t), t.DialBroker(awayBroker(t))
	suite.Fails(other, x.init(), kerr.NotCoordinator)
	suite.Fails(other, x.addPartitions(topic.Name, 0), kerr.NotCoordinator)
	suite.Fails(other, x.end(false), kerr.NotCoordinator)
	suite.Fails(other, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}, kerr.NotCoordinator)
}
