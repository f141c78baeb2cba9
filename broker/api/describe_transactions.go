package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 0, listRequestBytes}, describeTransactions) }

func describeTransactions(ctx context.Context, c *caller, request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	response := kmsg.NewPtrDescribeTransactionsResponse()
	// Naming an id again and again must not multiply its list of partitions.
	described := map[string]bool{}
	for _, id := range request.TransactionalIDs {
		if !described[id] {
			described[id] = true
			response.TransactionStates = append(response.TransactionStates, c.describeTransaction(ctx, id))
		}
	}
	return response
}

func (c *caller) describeTransaction(ctx context.Context, id string) kmsg.DescribeTransactionsResponseTransactionState {
	if err := c.checkTransaction(opDescribe, id); err != nil {
		return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: protocol.Code(err)}
	}
	state := c.Transactions.Describe(ctx, id)
	state.Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
		return !c.mayDescribeTopic(t.Topic)
	})
	return state
}
