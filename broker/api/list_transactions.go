package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Version 1 filters by age, and version 2 by a pattern of the id.
func init() { register(spec{0, 2, listRequestBytes}, listTransactions) }

func listTransactions(ctx context.Context, c *caller, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := c.Transactions.List(ctx, request)
	response.TransactionStates = slices.DeleteFunc(response.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return !c.may(opDescribe, kmsg.ACLResourceTypeTransactionalId, t.TransactionalID)
	})
	return response
}
