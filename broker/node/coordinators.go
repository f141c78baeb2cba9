package node

import "github.com/klamm-io/klamm/broker/internaltopics"

// startCoordinators starts each with no shard. They are given one for each
// partition of their internal topic that this broker comes to lead.
func (n *Node) startCoordinators() {
	n.internalTopics = internaltopics.New(internaltopics.Options{
		NodeID: n.id, Settings: n.Settings, View: n.View, Admin: n.Admin(), Replicas: n.replicas, Logger: n.Logger,
		FitReplicas: n.plane.fitReplicas,
	})
	n.backend.EnsureInternalTopic = n.internalTopics.Ensure
	n.startGroups()
	n.startTransactions()
	n.internalTopics.Start()
	n.onClose(n.internalTopics.Close)
}
