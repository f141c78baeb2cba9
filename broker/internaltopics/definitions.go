package internaltopics

import (
	"maps"
	"strconv"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Definition names an internal topic, and the broker settings that shape it.
type Definition struct {
	name                               string
	partitions, replicas, segmentBytes *config.Setting[int]
	minISR                             *config.Setting[int] // nil leaves the cluster's default
	configs                            map[string]string    // beyond those that all have
}

// The internal topics.
var (
	Offsets = Definition{
		name:         protocol.OffsetsTopic,
		partitions:   config.OffsetsTopicPartitions,
		replicas:     config.OffsetsTopicReplicationFactor,
		segmentBytes: config.OffsetsTopicSegmentBytes,
	}
	TransactionState = Definition{
		name:         protocol.TransactionStateTopic,
		partitions:   config.TransactionTopicPartitions,
		replicas:     config.TransactionTopicReplicationFactor,
		segmentBytes: config.TransactionTopicSegmentBytes,
		minISR:       config.TransactionTopicMinISR,
		configs: map[string]string{
			config.TopicCompressionType.Name():       "uncompressed",
			config.TopicUncleanLeaderElection.Name(): "false",
		},
	}
	ShareState = Definition{
		name:         protocol.ShareStateTopic,
		partitions:   config.ShareTopicPartitions,
		replicas:     config.ShareTopicReplicationFactor,
		segmentBytes: config.ShareTopicSegmentBytes,
		minISR:       config.ShareTopicMinISR,
	}
)

// followsCluster reports whether the user has left the replication factor to us.
func (d Definition) followsCluster(settings *config.Values) bool {
	return !settings.IsSet(d.replicas.Name())
}

// fitted returns the topic as it should be with the brokers that have joined.
func (d Definition) fitted(settings *config.Values, image *metadata.Image) admin.Topic {
	replicas := d.replicas.Get(settings)
	if d.followsCluster(settings) {
		replicas = image.DefaultReplicas()
	}
	configs := map[string]string{
		config.TopicCleanupPolicy.Name():   "compact",
		config.TopicCompressionType.Name(): "producer",
		config.TopicSegmentBytes.Name():    strconv.Itoa(d.segmentBytes.Get(settings)),
	}
	maps.Copy(configs, d.configs)
	if d.minISR != nil {
		configs[minISRName] = strconv.Itoa(min(d.minISR.Get(settings), replicas))
	}
	return admin.Topic{
		Name: d.name, Partitions: int32(d.partitions.Get(settings)), Replicas: int16(replicas), Settings: configs,
	}
}
