package node

import (
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Audit is a node's state, for tests that check invariants across a cluster.
type Audit struct{ node *Node }

// Audit looks into the node without a request. It stays safe to use after Close.
func (n *Node) Audit() Audit { return Audit{n} }

// Image returns the newest metadata that the node has acted on. Its replicas do so before it is published.
func (a Audit) Image() *metadata.Image {
	if a.node.isBroker {
		return a.node.replicas.Image()
	}
	return a.node.Image()
}

// Replica returns the node's replica of a partition, or nil if none is in service.
func (a Audit) Replica(id protocol.PartitionID) *replica.Partition {
	if !a.node.isBroker {
		return nil
	}
	partition, _ := a.node.replicas.Partition(id) // nil with any error
	return partition
}

// HasOfflineReplicas reports whether any replica is damaged or lost.
func (a Audit) HasOfflineReplicas() bool {
	return a.node.isBroker && len(a.node.replicas.Offline()) > 0
}
