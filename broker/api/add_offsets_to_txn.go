package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// AddOffsetsToTxn adds a group's partition of __consumer_offsets to a transaction, ahead of a TxnOffsetCommit
// (KIP-98). Producers on transaction version 2 do not send it.
//
//	v1  answers before throttling
//	v2  the error PRODUCER_FENCED (KIP-588)
//	v3  flexible
//	v4  the error TRANSACTION_ABORTABLE (KIP-890)
func init() {
	register(addOffsetsToTxn, spec{
		versions: versions{0, 4},
		maxBytes: smallRequestBytes,
		txn:      txnVersions{producerFenced: 2, v2: noVersion},
	})
}

func addOffsetsToTxn(ctx context.Context, c *call, request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	if err := c.principal.checkTransactionalOffsets(request.TransactionalID, request.Group); err != nil {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: protocol.Code(err)}
	}
	// A producer may get here before any consumer has caused the topic to be made.
	topic, err := coordinatorTopic(ctx, c, groupCoordinator)
	if err == nil {
		home := protocol.TopicPartition{
			Topic: topic, Partition: coordinator.PartitionFor(request.Group, len(c.view.Image.Topic(topic).Partitions)),
		}
		producer := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		err = c.broker.Transactions.AddPartitions(txn.WithConnection(ctx, &c.session.txn),
			request.TransactionalID, producer, []protocol.TopicPartition{home}, transactionProtocol(c))
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: protocol.Code(transactionError(c, err))}
}
