package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// AddPartitionsToTxn tells a transaction's coordinator which partitions will need a marker (KIP-98).
//
//	v1  answers before throttling
//	v2  the error PRODUCER_FENCED (KIP-588)
//	v3  flexible
//	v4  only for brokers, on behalf of producers: several transactions, and verifying without adding (KIP-890)
//	v5  the error TRANSACTION_ABORTABLE (KIP-890)
func init() {
	register(addPartitionsToTxn, spec{
		versions: versions{0, 5},
		maxBytes: listRequestBytes,
		txn:      txnVersions{producerFenced: 2, v2: addPartitionsBrokerVersion},
	})
}

const addPartitionsBrokerVersion = 4

func addPartitionsToTxn(
	ctx context.Context, c *call, request *kmsg.AddPartitionsToTxnRequest,
) *kmsg.AddPartitionsToTxnResponse {
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	if request.Version < addPartitionsBrokerVersion {
		response.Topics = addForProducer(ctx, c, request)
	} else if response.ErrorCode = protocol.Code(c.principal.checkCluster(opClusterAction)); response.ErrorCode != 0 {
		return response
	}
	for _, transaction := range request.Transactions {
		response.Transactions = append(response.Transactions, addForBroker(ctx, c, transaction))
	}
	return response
}

func addForProducer(
	ctx context.Context, c *call, request *kmsg.AddPartitionsToTxnRequest,
) (results []kmsg.AddPartitionsToTxnResponseTopic) {
	add := txn.AddPartitionsRequest{
		TransactionalID: request.TransactionalID, Protocol: transactionProtocol(c),
		Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
	}
	for _, topic := range request.Topics {
		add.Partitions = txn.AppendPartitions(add.Partitions, topic.Topic, topic.Partitions)
	}
	denied := c.principal.checkTransaction(opWrite, request.TransactionalID)
	refusals := add.RefuseAllIfAny(func(tp protocol.TopicPartition) error {
		switch {
		case denied != nil:
			return denied
		case protocol.IsInternalTopic(tp.Topic) || c.principal.checkTopic(opWrite, tp.Topic) != nil:
			return kerr.TopicAuthorizationFailed
		case c.view.Image.Topic(tp.Topic).Partition(tp.Partition) == nil:
			return kerr.UnknownTopicOrPartition
		}
		return nil
	})
	if refusals == nil {
		refusals = c.broker.Transactions.AddOrVerifyHere(txn.WithConnection(ctx, &c.session.txn), add)
	}
	for _, topic := range request.Topics {
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			result.Partitions = append(result.Partitions,
				kmsg.AddPartitionsToTxnResponseTopicPartition{
					Partition: index, ErrorCode: addRefusalCode(c, refusals, topic.Topic, index),
				})
		}
		results = append(results, result)
	}
	return results
}

func addForBroker(
	ctx context.Context, c *call, request kmsg.AddPartitionsToTxnRequestTransaction,
) kmsg.AddPartitionsToTxnResponseTransaction {
	add := txn.AddPartitionsRequest{
		TransactionalID: request.TransactionalID, Protocol: transactionProtocol(c), VerifyOnly: request.VerifyOnly,
		Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
	}
	for _, topic := range request.Topics {
		add.Partitions = txn.AppendPartitions(add.Partitions, topic.Topic, topic.Partitions)
	}
	refusals := c.broker.Transactions.AddOrVerifyHere(ctx, add)
	results := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: request.TransactionalID}
	for _, topic := range request.Topics {
		result := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			result.Partitions = append(result.Partitions,
				kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
					Partition: index, ErrorCode: addRefusalCode(c, refusals, topic.Topic, index),
				})
		}
		results.Topics = append(results.Topics, result)
	}
	return results
}

func addRefusalCode(c *call, refusals txn.Refusals, topic string, index int32) int16 {
	return protocol.Code(transactionError(c, refusals[protocol.TopicPartition{Topic: topic, Partition: index}]))
}
