package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// Version 5 bumps the producer's epoch, and returns the new one.
func init() { register(spec{0, 5, smallRequestBytes}, endTxn) }

func endTxn(ctx context.Context, c *caller, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	if err := c.checkTransaction(opWrite, request.TransactionalID); err != nil {
		return &kmsg.EndTxnResponse{ErrorCode: protocol.Code(err), ProducerID: -1, ProducerEpoch: -1}
	}
	producer := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	next, err := c.Transactions.End(txn.WithConnection(ctx, &c.line), request.TransactionalID, producer, request.Commit, c.transactionProtocol())
	return &kmsg.EndTxnResponse{ErrorCode: protocol.Code(c.transactionError(err)), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}
