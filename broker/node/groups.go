package node

import (
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (n *Node) startGroups() {
	peers := n.newPeerPool()
	groups := group.New(group.Options{
		Logger:                 n.Logger,
		Clock:                  n.Clock,
		MinSessionTimeout:      config.GroupMinSessionTimeout.Get(n.Settings),
		MaxSessionTimeout:      config.GroupMaxSessionTimeout.Get(n.Settings),
		InitialRebalanceDelay:  config.GroupInitialRebalanceDelay.Get(n.Settings),
		MissingTopicDelay:      missingTopicDelay(n.Settings),
		MaxSize:                min(config.GroupMaxSize.Get(n.Settings), maxGroupMembers),
		OffsetsRetention:       config.OffsetsRetention.Get(n.Settings),
		RetentionCheckInterval: config.OffsetsRetentionCheckInterval.Get(n.Settings),
		MetadataMaxBytes:       config.OffsetMetadataMaxBytes.Get(n.Settings),
		CommitTimeout:          config.OffsetsCommitTimeout.Get(n.Settings),
		EndOffsets:             endOffsets{n.id, n.Image, n.replicas, peers}.find,
		Consumer:               consumerOptions(&n.metadata),
		Streams:                streamsOptions(&n.metadata),
		Share:                  n.startShares(peers),
	})
	n.onClose(groups.Close)
	n.backend.Groups = groups
	n.internalTopics.Add(internaltopics.Offsets, groups)
}

// missingTopicDelay is Kafka's default for the initial rebalance delay, unless the operator chose one.
func missingTopicDelay(settings *config.Values) time.Duration {
	if settings.IsSet(config.GroupInitialRebalanceDelay.Name()) {
		return 0
	}
	return 3 * time.Second
}

func consumerOptions(cache *metadataCache) group.ConsumerOptions {
	policy := strings.ToLower(config.ConsumerMigrationPolicy.Get(cache.static))
	return group.ConsumerOptions{
		MaxSize:              min(config.ConsumerMaxSize.Get(cache.static), maxGroupMembers),
		Assignors:            config.ConsumerAssignors.Get(cache.static),
		Upgrade:              policy == "bidirectional" || policy == "upgrade",
		Downgrade:            policy == "bidirectional" || policy == "downgrade",
		RegexRefreshInterval: config.ConsumerRegexRefreshInterval.Get(cache.static),
		Timing: func(image *metadata.Image, groupID string) group.ConsumerTiming {
			settings := cache.groupAt(image, groupID)
			return group.ConsumerTiming{
				SessionTimeout:     config.GroupConsumerSessionTimeout.Get(settings),
				HeartbeatInterval:  config.GroupConsumerHeartbeatInterval.Get(settings),
				AssignmentInterval: config.GroupConsumerAssignmentInterval.Get(settings),
			}
		},
	}
}
