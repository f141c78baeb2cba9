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

// WaitsInRun is true for a write that may have to ask its transaction's coordinator first.
func (c *caller) WaitsInRun() bool {
	request, ok := c.request.(*kmsg.ProduceRequest)
	return ok && request.TransactionID != nil
}

// admitTransactional prepares the transactional batches of a Produce request. It
// returns nil if there are none. An error applies to every partition.
func (c *caller) admitTransactional(ctx context.Context, request *kmsg.ProduceRequest) (*admission, error) {
	var a *admission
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
				return nil, protocol.Errorf(kerr.TransactionalIDAuthorizationFailed, "transactional records need a transactional id")
			case a == nil && c.checkTransaction(opWrite, *request.TransactionID) != nil:
				return nil, kerr.TransactionalIDAuthorizationFailed
			case producer.ID < 0:
				continue // without a producer the flag means nothing
			case a == nil:
				a = c.newAdmission(*request.TransactionID, producer)
			case a.Producer != producer:
				return nil, protocol.Errorf(kerr.InvalidProducerIDMapping, "the request has transactional records of more than one producer")
			}
			// A partition that fails here is refused for the same reason when its turn comes.
			topic := c.producedTopic(request, data)
			if c.checkProduce(request, data, topic, &partitionData) != nil {
				continue
			}
			tp := protocol.TopicPartition{Topic: topic.Name, Partition: partitionData.Partition}
			if partition, err := c.partition(topic, tp.Partition); err != nil {
				a.refusals[tp] = err // even if the replica arrives before the append, it has no guard
			} else {
				a.guard(tp, partition, batch.BaseSequence())
			}
		}
	}
	if a != nil {
		a.confirm(ctx, c)
	}
	return a, nil
}

func transactionalBatch(data []byte) (record.Batch, bool) {
	if len(data) < record.HeaderSize || !record.Batch(data).IsTransactional() {
		return nil, false
	}
	batch, err := record.Sole(data, true)
	return batch, err == nil && len(batch) >= record.HeaderSize
}

// permit completes the append of a batch, or refuses it. a may be nil.
func (a *admission) permit(tp protocol.TopicPartition, request *replica.AppendRequest) error {
	if a == nil || !request.Batch.IsTransactional() {
		return nil
	}
	request.Guard, request.TransactionV2 = a.guards[tp], a.Protocol == txn.V2
	err := a.refusals[tp]
	// Producers do not expect a coordinator's errors from Produce. This one makes
	// every client retry, and says that nothing was written.
	if isAnyOf(err, kerr.NetworkException, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator,
		kerr.OperationNotAttempted) || a.Protocol != txn.V2 && isAnyOf(err, kerr.ConcurrentTransactions) {
		return protocol.Errorf(kerr.NotEnoughReplicas, "cannot confirm that the partition is in the transaction: %v", err)
	}
	return err
}
