package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DescribeTransactions returns what this coordinator knows of transactional ids (KIP-664).
func init() {
	register(describeTransactions, spec{
		versions:     versions{0, 0},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

func describeTransactions(
	ctx context.Context, c *call, request *kmsg.DescribeTransactionsRequest,
) *kmsg.DescribeTransactionsResponse {
	response := kmsg.NewPtrDescribeTransactionsResponse()
	// Naming an id again and again must not multiply its list of partitions.
	described := map[string]bool{}
	for _, id := range request.TransactionalIDs {
		if !described[id] {
			described[id] = true
			response.TransactionStates = append(response.TransactionStates, describeTransaction(ctx, c, id))
		}
	}
	return response
}

func describeTransaction(ctx context.Context, c *call, id string) kmsg.DescribeTransactionsResponseTransactionState {
	if err := c.principal.checkTransaction(opDescribe, id); err != nil {
		return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: protocol.Code(err)}
	}
	state := c.broker.Transactions.Describe(ctx, id)
	state.Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
		return !c.principal.mayDescribeTopic(t.Topic)
	})
	return state
}
