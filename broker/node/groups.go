package node

import (
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
)

func (n *Node) startGroups() {
	groups := group.New(group.Options{
		Logger:                 n.Logger,
		MinSessionTimeout:      config.GroupMinSessionTimeout.Get(n.Settings),
		MaxSessionTimeout:      config.GroupMaxSessionTimeout.Get(n.Settings),
		InitialRebalanceDelay:  config.GroupInitialRebalanceDelay.Get(n.Settings),
		MaxSize:                config.GroupMaxSize.Get(n.Settings),
		OffsetsRetention:       config.OffsetsRetention.Get(n.Settings),
		RetentionCheckInterval: config.OffsetsRetentionCheckInterval.Get(n.Settings),
		MetadataMaxBytes:       config.OffsetMetadataMaxBytes.Get(n.Settings),
		CommitTimeout:          config.OffsetsCommitTimeout.Get(n.Settings),
	})
	n.onClose(groups.Close)
	n.backend.Groups = groups
	n.addCoordinator(groups, Topic{
		Name:       protocol.OffsetsTopic,
		Partitions: int32(config.OffsetsTopicPartitions.Get(n.Settings)),
		Replicas:   n.internalReplicas(config.OffsetsTopicReplicationFactor),
		Settings:   compactedSettings(config.OffsetsTopicSegmentBytes.Get(n.Settings)),
	})
}
