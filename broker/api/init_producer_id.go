package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// InitProducerId gives a producer its id and epoch (KIP-98). With a transactional id it also fences the
// producer that had that id before, and ends its open transaction.
//
//	v1  answers before throttling
//	v2  flexible
//	v3  a producer may bring its id and epoch, to go on after an error (KIP-360)
//	v4  the error PRODUCER_FENCED (KIP-588)
//	v5  the error TRANSACTION_ABORTABLE (KIP-890)
func init() {
	register(initProducerID, spec{
		versions: versions{0, 5},
		maxBytes: smallRequestBytes,
		txn:      txnVersions{producerFenced: 4},
		faults: fault.API{FitRefusal: func(refusal kmsg.Response) {
			refusal.(*kmsg.InitProducerIDResponse).ProducerEpoch = -1
		}},
	})
}

func initProducerID(ctx context.Context, c *call, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	producer, err := initProducer(ctx, c, request)
	return &kmsg.InitProducerIDResponse{
		ErrorCode: protocol.Code(transactionError(c, err)), ProducerID: producer.ID, ProducerEpoch: producer.Epoch,
	}
}

func initProducer(ctx context.Context, c *call, request *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	if err := checkInitProducer(c, request.TransactionalID); err != nil {
		return txn.NoProducer, err
	}
	if (request.ProducerID == -1) != (request.ProducerEpoch == -1) {
		return txn.NoProducer, kerr.InvalidRequest
	}
	if request.TransactionalID != nil {
		from := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		return c.broker.Transactions.InitProducer(ctx, *request.TransactionalID, from, request.TransactionTimeoutMillis)
	}
	// A producer that is only idempotent always starts afresh.
	id, err := c.broker.NextProducerID(ctx)
	if err != nil {
		return txn.NoProducer, err
	}
	return txn.Producer{ID: id}, nil
}

// checkInitProducer gives an id to whoever could write to some topic.
func checkInitProducer(c *call, transactionalID *string) error {
	if transactionalID != nil {
		return c.principal.checkTransaction(opWrite, *transactionalID)
	}
	if c.principal.mayOnSomeTopic(c.view.Image, opWrite) {
		return nil
	}
	return c.principal.checkCluster(kmsg.ACLOperationIdempotentWrite)
}
