package node

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// policy gives the controller the meaning of settings. It implements controller.Policy.
type policy struct{ cache *metadataCache }

func (p policy) DefaultPartitions() int32 {
	return int32(config.NumPartitions.Get(p.cache.static))
}

func (p policy) DefaultReplicas() int16 {
	if !p.cache.static.IsSet(config.DefaultReplicationFactor.Name()) {
		return 0
	}
	return int16(config.DefaultReplicationFactor.Get(p.cache.static))
}

func (p policy) ValidateConfigs(r metadata.Resource, configs map[string]string) error {
	switch r.Type {
	case kmsg.ConfigResourceTypeTopic:
		return p.cache.static.ValidateTopic(configs)
	case kmsg.ConfigResourceTypeBroker:
		return config.ValidateDynamicBroker(r.Name != "", configs)
	case kmsg.ConfigResourceTypeGroupConfig:
		// A node of the first release writes no dead letters, and cannot store the state of their records.
		name := config.GroupDeadLetterTopic.Name()
		if configs[name] != "" && p.cache.view.Load().Image.Level() < metadata.Level2 {
			return protocol.Errorf(kerr.InvalidConfig, "%s can be set once every node has been upgraded", name)
		}
		return p.cache.static.ValidateGroup(configs)
	case kmsg.ConfigResourceTypeClientMetrics:
		return p.cache.static.ValidateClientMetrics(configs)
	default:
		return protocol.Errorf(kerr.InvalidRequest, "resources of type %d have no settings here", r.Type)
	}
}

func (p policy) IsListConfig(r metadata.Resource, name string) bool {
	// Kafka appends to no setting of a subscription.
	return r.Type != kmsg.ConfigResourceTypeClientMetrics && config.IsList(r.Type, name)
}

func (p policy) ListConfigDefault(_ *metadata.Image, r metadata.Resource, name string) string {
	return config.ListDefault(r.Type, name)
}

func (p policy) MinISR(image *metadata.Image, topic string) int {
	return api.MinISRSetting(p.cache.topicAt(image, topic))
}

func (p policy) UncleanElection(image *metadata.Image, topic string) bool {
	return config.TopicUncleanLeaderElection.Get(p.cache.topicAt(image, topic))
}
