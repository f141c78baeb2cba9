package config

import (
	"maps"
	"slices"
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
		if setting.Name == minInsyncReplicas.Name() {
			setting.showAsClusterDefault()
		}
	}
	return settings
}

// showAsClusterDefault describes min.insync.replicas as Kafka does, which copies it from the file into a
// setting of the whole cluster when that is founded. Here nothing is copied, so the file keeps its effect.
func (d *Description) showAsClusterDefault() {
	at := slices.IndexFunc(d.Synonyms, func(s Synonym) bool { return s.Source != kmsg.ConfigSourceDynamicTopicConfig })
	if inherited := d.Synonyms[at]; inherited.Source != kmsg.ConfigSourceDynamicDefaultBrokerConfig {
		inherited.Source = kmsg.ConfigSourceDynamicDefaultBrokerConfig
		d.Synonyms = slices.Insert(d.Synonyms, at, inherited)
		d.Source = sourceOf(d.Synonyms)
	}
}

// DescribeClusterDefaults returns, by name, the dynamic settings that are set for all brokers.
// min.insync.replicas is always one, and is minISR if nothing gives it a value.
func (v *Values) DescribeClusterDefaults(minISR int) []Description {
	name, shown := minInsyncReplicas.Name(), map[string]string{}
	if shown[name] = strconv.Itoa(minISR); v.IsSet(name) {
		shown[name] = v.static[name].Value
	}
	maps.Copy(shown, v.clusterDefaults)
	return v.WithDynamic(shown, nil).describeClusterDefaults()
}
