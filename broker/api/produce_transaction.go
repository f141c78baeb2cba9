package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
)

// isTransactional picks the writes that may have to ask their transaction's coordinator first.
func isTransactional(_ *call, request *kmsg.ProduceRequest) bool { return request.TransactionID != nil }

// verifyTransactional prepares the transactional batches of a Produce request. It
// returns nil if there are none. An error applies to every partition.
func verifyTransactional(ctx context.Context, c *call, request *kmsg.ProduceRequest) (*txnVerification, error) {
	var v *txnVerification
	for i := range request.Topics {
		data := &request.Topics[i]
		for _, partitionData := range data.Partitions {
			batch, ok := transactionalBatch(partitionData.Records)
			if !ok {
				continue
			}
			producer := txn.Producer{ID: batch.ProducerID(), Epoch: batch.ProducerEpoch()}
			switch {
			case request.TransactionID == nil:
				return nil, protocol.Errorf(kerr.TransactionalIDAuthorizationFailed,
					"transactional records need a transactional id")
			case v == nil && c.principal.checkTransaction(opWrite, *request.TransactionID) != nil:
				return nil, kerr.TransactionalIDAuthorizationFailed
			case producer.ID < 0:
				continue // without a producer the flag means nothing
			case v == nil:
				v = newTxnVerification(c, *request.TransactionID, producer)
			case v.Producer != producer:
				return nil, protocol.Errorf(kerr.InvalidProducerIDMapping,
					"the request has transactional records of more than one producer")
			}
			// A partition that fails here is refused for the same reason when its turn comes.
			topic := producedTopic(c.view.Image, request, data)
			if checkProduce(c, request, data, topic, &partitionData) != nil {
				continue
			}
			tp := protocol.TopicPartition{Topic: topic.Name, Partition: partitionData.Partition}
			if partition, err := c.broker.partition(topic, tp.Partition); err != nil {
				v.refusals[tp] = err // even if the replica arrives before the append, it has no guard
			} else {
				v.guard(tp, partition, batch.BaseSequence())
			}
		}
	}
	if v != nil {
		v.confirm(ctx, c)
	}
	return v, nil
}

func transactionalBatch(data []byte) (record.Batch, bool) {
	if len(data) < record.HeaderSize || !record.Batch(data).IsTransactional() {
		return nil, false
	}
	batch, err := record.Sole(data, true)
	return batch, err == nil && len(batch) >= record.HeaderSize
}

// permit completes the append of a batch, or refuses it. v may be nil.
func (v *txnVerification) permit(tp protocol.TopicPartition, request *replica.AppendRequest) error {
	if v == nil || !request.Batch.IsTransactional() {
		return nil
	}
	request.Guard, request.TransactionV2 = v.guards[tp], v.Protocol == txn.V2
	err := v.refusals[tp]
	// Producers do not expect a coordinator's errors from Produce. This one makes
	// every client retry, and says that nothing was written.
	isUnreachable := isAnyOf(err, kerr.NetworkException, kerr.CoordinatorLoadInProgress,
		kerr.CoordinatorNotAvailable, kerr.NotCoordinator, kerr.OperationNotAttempted)
	if isUnreachable || v.Protocol != txn.V2 && isAnyOf(err, kerr.ConcurrentTransactions) {
		return protocol.Errorf(kerr.NotEnoughReplicas,
			"cannot confirm that the partition is in the transaction: %v", err)
	}
	return err
}
