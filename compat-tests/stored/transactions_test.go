package stored

import (
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Three transactions, named for how they end, each write a payment and an offset of the group payer.
// A plain record follows. Each payment begins a segment, so the transactions are also in indexes and producer state.
func (b *broker) writeTransactions() {
	b.createTopic("payments", 1, map[string]string{"segment.ms": "500"})
	for n, id := range []string{"committed", "aborted", "open"} {
		producer := b.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(15*time.Minute))
		require.NoError(b.t, producer.BeginTransaction())
		payment := keyed("payments", "payment", id)
		b.produce(producer, payment)
		send[*kmsg.TxnOffsetCommitResponse](b, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: id, Group: "payer", ProducerID: payment.ProducerID, ProducerEpoch: payment.ProducerEpoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: "orders", TopicID: b.topicID("orders"), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(n + 1)}},
			}},
		})
		if id != "open" {
			require.NoError(b.t, producer.EndTransaction(b.context(), id == "committed"))
		}
		time.Sleep(time.Second)
	}
	b.produce(b.client, keyed("payments", "payment", "plain"))
}

func (b *broker) committedPayments() []string {
	return summary(b.read("payments", 0, kgo.FetchIsolationLevel(kgo.ReadCommitted())))
}

func (b *broker) checkTransactions() {
	t := b.t
	described := must(b.admin.DescribeTransactions(b.context(), "committed", "aborted", "open"))
	for id, state := range map[string]string{"committed": "CompleteCommit", "aborted": "CompleteAbort", "open": "Ongoing"} {
		require.Equal(t, state, described[id].State)
	}
	require.Equal(t, []string{"0:payment=committed", "2:payment=aborted", "4:payment=open", "5:payment=plain"}, summary(b.read("payments", 0)))
	require.Equal(t, []string{"0:payment=committed"}, b.committedPayments())
	require.EqualValues(t, 4, must(b.admin.ListCommittedOffsets(b.context(), "payments"))["payments"][0].Offset)
	payerOffset := func() int64 { return must(b.admin.FetchOffsets(b.context(), "payer"))["orders"][0].At }
	require.EqualValues(t, 1, payerOffset())

	open := described["open"]
	send[*kmsg.EndTxnResponse](b, &kmsg.EndTxnRequest{TransactionalID: "open", ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch, Commit: true})
	require.Equal(t, []string{"0:payment=committed", "4:payment=open", "5:payment=plain"}, b.committedPayments())
	require.EqualValues(t, 3, payerOffset())
}

func (b *broker) checkOpenTransactionTimedOut() {
	b.produce(b.client, keyed("payments", "payment", "later"))
	require.Equal(b.t, []string{"0:payment=committed", "5:payment=plain", "7:payment=later"}, b.committedPayments())
}
