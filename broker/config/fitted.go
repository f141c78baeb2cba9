package config

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MinInsyncReplicasIsSet reports whether the topic, the cluster or the broker's
// own settings give min.insync.replicas a value.
func (r *ResourceValues) MinInsyncReplicasIsSet() bool {
	name := minInsyncReplicas.Name()
	_, onTopic := r.overrides[name]
	_, onCluster := r.broker.clusterDefaults[name]
	return onTopic || onCluster || r.broker.IsSet(name)
}

// FitDefaults gives the two settings whose defaults depend on the cluster the
// defaults that are in force. It changes settings in place, and returns them.
func FitDefaults(settings []Description, replicas, minISR int) []Description {
	defaults := map[string]int{DefaultReplicationFactor.Name(): replicas, minInsyncReplicas.Name(): minISR}
	for i := range settings {
		setting := &settings[i]
		number, isFitted := defaults[setting.Name]
		if !isFitted {
			continue
		}
		value := new(strconv.Itoa(number))
		if setting.Source == kmsg.ConfigSourceDefaultConfig {
			setting.Value = value
		}
		for j := range setting.Synonyms {
			if synonym := &setting.Synonyms[j]; synonym.Source == kmsg.ConfigSourceDefaultConfig {
				synonym.Value = value
			}
		}
	}
	return settings
}
