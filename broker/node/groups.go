package node

import (
	"strings"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (n *Node) startGroups() {
	peers := newPeers(n.dialBroker)
	n.onClose(peers.close)
	groups := group.New(group.Options{
		Logger:                 n.Logger,
		Clock:                  n.Clock,
		MinSessionTimeout:      config.GroupMinSessionTimeout.Get(n.Settings),
		MaxSessionTimeout:      config.GroupMaxSessionTimeout.Get(n.Settings),
		InitialRebalanceDelay:  config.GroupInitialRebalanceDelay.Get(n.Settings),
		MaxSize:                min(config.GroupMaxSize.Get(n.Settings), maxGroupMembers),
		OffsetsRetention:       config.OffsetsRetention.Get(n.Settings),
		RetentionCheckInterval: config.OffsetsRetentionCheckInterval.Get(n.Settings),
		MetadataMaxBytes:       config.OffsetMetadataMaxBytes.Get(n.Settings),
		CommitTimeout:          config.OffsetsCommitTimeout.Get(n.Settings),
		EndOffsets:             endOffsets{n.id, n.image, n.replicas, peers}.find,
		Consumer:               n.consumerOptions(),
		Share:                  n.startShares(peers),
	})
	n.onClose(groups.Close)
	n.backend.Groups = groups
	n.addCoordinator(groups, n.offsetsTopic, config.OffsetsTopicReplicationFactor)
}

func (n *Node) offsetsTopic() Topic {
	return Topic{
		Name:       protocol.OffsetsTopic,
		Partitions: int32(config.OffsetsTopicPartitions.Get(n.Settings)),
		Replicas:   n.internalReplicas(config.OffsetsTopicReplicationFactor),
		Settings:   compactedSettings(config.OffsetsTopicSegmentBytes.Get(n.Settings)),
	}
}

func (n *Node) consumerOptions() group.ConsumerOptions {
	policy := strings.ToLower(config.ConsumerMigrationPolicy.Get(n.Settings))
	return group.ConsumerOptions{
		MaxSize:              min(config.ConsumerMaxSize.Get(n.Settings), maxGroupMembers),
		Assignors:            config.ConsumerAssignors.Get(n.Settings),
		Upgrade:              policy == "bidirectional" || policy == "upgrade",
		Downgrade:            policy == "bidirectional" || policy == "downgrade",
		RegexRefreshInterval: config.ConsumerRegexRefreshInterval.Get(n.Settings),
		Timing: func(image *metadata.Image, groupID string) group.ConsumerTiming {
			settings := n.settings.group(image, groupID)
			return group.ConsumerTiming{
				SessionTimeout:     config.GroupConsumerSessionTimeout.Get(settings),
				HeartbeatInterval:  config.GroupConsumerHeartbeatInterval.Get(settings),
				AssignmentInterval: config.GroupConsumerAssignmentInterval.Get(settings),
			}
		},
	}
}
