package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 4, smallRequestBytes}, addOffsetsToTxn) }

func addOffsetsToTxn(ctx context.Context, c *caller, request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	if err := cmp.Or(c.checkTransaction(opWrite, request.TransactionalID), c.checkGroup(opRead, request.Group)); err != nil {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: protocol.Code(err)}
	}
	// A producer may get here before any consumer has caused the topic to be made.
	topic, err := c.coordinatorTopic(ctx, groupCoordinator)
	if err == nil {
		home := protocol.TopicPartition{Topic: topic, Partition: coordinator.PartitionFor(request.Group, len(c.view.Image.Topic(topic).Partitions))}
		producer := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		err = c.Transactions.AddPartitions(txn.WithConnection(ctx, &c.line), request.TransactionalID, producer, []protocol.TopicPartition{home}, c.transactionProtocol())
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: protocol.Code(c.transactionError(err))}
}
