package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 5, smallRequestBytes}, initProducerID) }

func initProducerID(ctx context.Context, c *caller, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	producer, err := c.initProducer(ctx, request)
	return &kmsg.InitProducerIDResponse{ErrorCode: protocol.Code(c.transactionError(err)), ProducerID: producer.ID, ProducerEpoch: producer.Epoch}
}

func (c *caller) initProducer(ctx context.Context, request *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	if err := c.checkInitProducer(request.TransactionalID); err != nil {
		return txn.NoProducer, err
	}
	if (request.ProducerID == -1) != (request.ProducerEpoch == -1) {
		return txn.NoProducer, kerr.InvalidRequest
	}
	if request.TransactionalID != nil {
		from := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		return c.Transactions.InitProducer(ctx, *request.TransactionalID, from, request.TransactionTimeoutMillis)
	}
	// A producer that is only idempotent always starts afresh.
	id, err := c.NextProducerID(ctx)
	if err != nil {
		return txn.NoProducer, err
	}
	return txn.Producer{ID: id}, nil
}

// checkInitProducer gives an id to whoever could write to some topic.
func (c *caller) checkInitProducer(transactionalID *string) error {
	if transactionalID != nil {
		return c.checkTransaction(opWrite, *transactionalID)
	}
	if c.Authorizer.AllowsSome(c.view.Image, c.identity, opWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return c.checkCluster(kmsg.ACLOperationIdempotentWrite)
}
