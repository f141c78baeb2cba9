package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// Versions 0 to 3 come from producers. Later ones come from brokers, on behalf of
// producers, and can verify without adding.
func init() { register(spec{0, 5, listRequestBytes}, addPartitionsToTxn) }

func addPartitionsToTxn(ctx context.Context, c *caller, request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	if request.Version < 4 {
		response.Topics = c.addForProducer(ctx, request)
	} else if response.ErrorCode = protocol.Code(c.checkCluster(opClusterAction)); response.ErrorCode != 0 {
		return response
	}
	for _, transaction := range request.Transactions {
		response.Transactions = append(response.Transactions, c.addForBroker(ctx, transaction))
	}
	return response
}

func (c *caller) addForProducer(ctx context.Context, request *kmsg.AddPartitionsToTxnRequest) (results []kmsg.AddPartitionsToTxnResponseTopic) {
	e := txn.AddPartitionsRequest{
		TransactionalID: request.TransactionalID, Protocol: c.transactionProtocol(),
		Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
	}
	for _, topic := range request.Topics {
		e.Partitions = txn.AppendPartitions(e.Partitions, topic.Topic, topic.Partitions)
	}
	denied := c.checkTransaction(opWrite, request.TransactionalID)
	refusals := e.RefuseAllIfAny(func(tp protocol.TopicPartition) error {
		switch {
		case denied != nil:
			return denied
		case protocol.IsInternalTopic(tp.Topic) || c.checkTopic(opWrite, tp.Topic) != nil:
			return kerr.TopicAuthorizationFailed
		case c.view.Image.Topic(tp.Topic).Partition(tp.Partition) == nil:
			return kerr.UnknownTopicOrPartition
		}
		return nil
	})
	if refusals == nil {
		refusals = c.Transactions.AddOrVerifyHere(txn.WithConnection(ctx, &c.line), e)
	}
	for _, topic := range request.Topics {
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			result.Partitions = append(result.Partitions,
				kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: c.refusalCode(refusals, topic.Topic, index)})
		}
		results = append(results, result)
	}
	return results
}

func (c *caller) addForBroker(ctx context.Context, request kmsg.AddPartitionsToTxnRequestTransaction) kmsg.AddPartitionsToTxnResponseTransaction {
	e := txn.AddPartitionsRequest{
		TransactionalID: request.TransactionalID, Protocol: c.transactionProtocol(), VerifyOnly: request.VerifyOnly,
		Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
	}
	for _, topic := range request.Topics {
		e.Partitions = txn.AppendPartitions(e.Partitions, topic.Topic, topic.Partitions)
	}
	refusals := c.Transactions.AddOrVerifyHere(ctx, e)
	results := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: request.TransactionalID}
	for _, topic := range request.Topics {
		result := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			result.Partitions = append(result.Partitions,
				kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: c.refusalCode(refusals, topic.Topic, index)})
		}
		results.Topics = append(results.Topics, result)
	}
	return results
}

func (c *caller) refusalCode(refusals txn.Refusals, topic string, index int32) int16 {
	return protocol.Code(c.transactionError(refusals[protocol.TopicPartition{Topic: topic, Partition: index}]))
}
