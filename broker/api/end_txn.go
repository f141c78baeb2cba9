package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// EndTxn commits or aborts a transaction (KIP-98).
//
//	v1  answers before throttling
//	v2  the error PRODUCER_FENCED (KIP-588)
//	v3  flexible
//	v4  the error TRANSACTION_ABORTABLE (KIP-890)
//	v5  bumps the producer's epoch, and returns the new one (KIP-890)
func init() {
	register(endTxn, spec{
		versions: versions{0, 5},
		maxBytes: smallRequestBytes,
		txn:      txnVersions{producerFenced: 2, v2: 5},
	})
}

func endTxn(ctx context.Context, c *call, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	if err := c.principal.checkTransaction(opWrite, request.TransactionalID); err != nil {
		return &kmsg.EndTxnResponse{ErrorCode: protocol.Code(err), ProducerID: -1, ProducerEpoch: -1}
	}
	producer := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	next, err := c.broker.Transactions.End(txn.WithConnection(ctx, &c.session.txn),
		request.TransactionalID, producer, request.Commit, transactionProtocol(c))
	return &kmsg.EndTxnResponse{
		ErrorCode: protocol.Code(transactionError(c, err)), ProducerID: next.ID, ProducerEpoch: next.Epoch,
	}
}
