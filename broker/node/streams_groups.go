package node

import (
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/replica/metadata"
)

func streamsOptions(cache *metadataCache) group.StreamsOptions {
	return group.StreamsOptions{
		MaxSize:           min(config.StreamsMaxSize.Get(cache.static), maxGroupMembers),
		KeepsDescriptions: config.StreamsDescriptionPlugin.Get(cache.static) != "",
		Settings: func(image *metadata.Image, groupID string) group.StreamsSettings {
			settings := cache.groupAt(image, groupID)
			return group.StreamsSettings{
				ConsumerTiming: group.ConsumerTiming{
					SessionTimeout:     config.GroupStreamsSessionTimeout.Get(settings),
					HeartbeatInterval:  config.GroupStreamsHeartbeatInterval.Get(settings),
					AssignmentInterval: config.GroupStreamsAssignmentInterval.Get(settings),
				},
				InitialRebalanceDelay: config.GroupStreamsInitialDelay.Get(settings),
				StandbyReplicas:       config.GroupStreamsStandbys.Get(settings),
				RackAwareTags:         config.GroupStreamsRackAwareTags.Get(settings),
				TaskOffsetInterval:    config.GroupStreamsTaskOffsetInterval.Get(settings),
				AcceptableRecoveryLag: config.GroupStreamsRecoveryLag.Get(settings),
			}
		},
	}
}
