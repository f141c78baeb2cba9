package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListTransactions lists the transactional ids that this broker coordinates (KIP-664).
//
//	v1  a filter by age (KIP-994)
//	v2  a filter by a pattern of the id (KIP-1152)
func init() {
	register(listTransactions, spec{
		versions:     versions{0, 2},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

func listTransactions(
	ctx context.Context, c *call, request *kmsg.ListTransactionsRequest,
) *kmsg.ListTransactionsResponse {
	response := c.broker.Transactions.List(ctx, request)
	isHidden := func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return !c.principal.may(opDescribe, kmsg.ACLResourceTypeTransactionalId, t.TransactionalID)
	}
	response.TransactionStates = slices.DeleteFunc(response.TransactionStates, isHidden)
	return response
}
