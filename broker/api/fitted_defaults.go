package api

import (
	"math"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// MinISRSetting returns a topic's min.insync.replicas, for metadata.Partition.MinISR.
func MinISRSetting(topic *config.ResourceValues) int {
	if !topic.MinInsyncReplicasIsSet() {
		return metadata.DefaultMinISR
	}
	return config.TopicMinInsyncReplicas.Get(topic)
}

// MinISR returns how many of a partition's replicas must be in sync, by this
// broker's settings.
func (v *View) MinISR(topic string, p *metadata.Partition) int {
	return p.MinISR(MinISRSetting(v.TopicSettings(topic)))
}

// describeTopicSettings reports, as the default minimum ISR, the one that holds
// for all of the topic's partitions.
func (v *View) describeTopicSettings(topic *metadata.Topic) []config.Description {
	minISR := math.MaxInt
	for _, p := range topic.Partitions {
		minISR = min(minISR, p.MinISR(metadata.DefaultMinISR))
	}
	return config.FitDefaults(v.TopicSettings(topic.Name).Describe(), v.Image.DefaultReplicas(), minISR)
}

// fitBrokerDefaults reports the defaults that a topic created now would get.
func (v *View) fitBrokerDefaults(settings []config.Description) []config.Description {
	return config.FitDefaults(settings, v.Image.DefaultReplicas(), v.defaultMinISR())
}

func (v *View) defaultMinISR() int {
	if v.Settings.IsSet(config.DefaultReplicationFactor.Name()) {
		return metadata.MinISRFor(config.DefaultReplicationFactor.Get(v.Settings))
	}
	return metadata.MinISRFor(v.Image.DefaultReplicas())
}
