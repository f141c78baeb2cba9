package node

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

func (n *Node) startTransactions() {
	peers := newPeers(n.dialBroker)
	n.onClose(peers.close)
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
			return peers.do(ctx, brokerID, request)
		},
	})
	n.onClose(transactions.Close)
	n.backend.Transactions = transactions
	n.addCoordinator(transactions, n.transactionTopic, config.TransactionTopicReplicationFactor)
}

func (n *Node) transactionTopic() Topic {
	topic := Topic{
		Name:       protocol.TransactionStateTopic,
		Partitions: int32(config.TransactionTopicPartitions.Get(n.Settings)),
		Replicas:   n.internalReplicas(config.TransactionTopicReplicationFactor),
		Settings:   compactedSettings(config.TransactionTopicSegmentBytes.Get(n.Settings)),
	}
	topic.Settings[config.TopicCompressionType.Name()] = "uncompressed"
	topic.Settings[config.TopicUncleanLeaderElection.Name()] = "false"
	topic.Settings[config.TopicMinInsyncReplicas.Name()] = strconv.Itoa(min(config.TransactionTopicMinISR.Get(n.Settings), int(topic.Replicas)))
	return topic
}
