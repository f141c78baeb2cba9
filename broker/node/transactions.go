package node

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/coordinator/txn"
)

func (n *Node) startTransactions() {
	peers := n.newPeerPool()
	transactions := txn.New(txn.Options{
		NodeID:                  n.id,
		Logger:                  n.Logger,
		Clock:                   n.Clock,
		MaxTimeout:              config.TransactionMaxTimeout.Get(n.Settings),
		IDExpiration:            config.TransactionalIDExpiration.Get(n.Settings),
		ExpirationCheckInterval: config.TransactionalIDExpirationCheckInterval.Get(n.Settings),
		NextProducerID:          n.backend.NextProducerID,
		Send: func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error) {
			if markers, ok := request.(*kmsg.WriteTxnMarkersRequest); ok && brokerID == n.id {
				return n.backend.WriteMarkers(ctx, markers), nil
			}
			return peers.Do(ctx, brokerID, request)
		},
	})
	n.onClose(transactions.Close)
	n.backend.Transactions = transactions
	n.internalTopics.Add(internaltopics.TransactionState, transactions)
}
