package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() { register(spec{0, 0, listRequestBytes}, describeTransactions) }

func describeTransactions(ctx context.Context, c *caller, request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	response := kmsg.NewPtrDescribeTransactionsResponse()
	// Naming an id again and again must not multiply its list of partitions.
	described := map[string]bool{}
	for _, id := range request.TransactionalIDs {
		if !described[id] {
			described[id] = true
			response.TransactionStates = append(response.TransactionStates, c.Transactions.Describe(ctx, id))
		}
	}
	return response
}
