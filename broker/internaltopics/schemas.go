package internaltopics

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// SchemasTopic holds the schema registry's state. To clients it is an ordinary topic, since other
// registries and imports write to it. So it follows the cluster's growth only if it was created here.
const SchemasTopic = "_schemas"

// maxSchemasBatchBytes has room for the largest schema, however JSON escapes it.
const maxSchemasBatchBytes = 16 << 20

// schemas has as many replicas as the offsets, and always one partition.
var schemas = Definition{
	name:         SchemasTopic,
	partitions:   config.OffsetsTopicPartitions,
	replicas:     config.OffsetsTopicReplicationFactor,
	segmentBytes: config.OffsetsTopicSegmentBytes,
	configs: map[string]string{
		config.TopicMaxMessageBytes.Name():       strconv.Itoa(maxSchemasBatchBytes),
		config.TopicUncleanLeaderElection.Name(): "false",
	},
}

// EnsureSchemas creates SchemasTopic unless it exists. It needs metadata.Level2.
func (m *Manager) EnsureSchemas(ctx context.Context) error {
	o := &m.options
	wanted := schemas.fitted(o.Settings, o.View().Image)
	wanted.Partitions = 1
	if err := o.Admin.CreateTopic(ctx, wanted); errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	} else if err != nil {
		return err
	}
	created := o.View().Image.Topic(SchemasTopic)
	if created == nil {
		return kerr.UnknownTopicOrPartition
	}
	fit := metadata.ReplicaFit{Replicas: int32(wanted.Replicas)}
	return o.FitReplicas(ctx, metadata.ReplicaFitRecord{Topic: created.ID, ReplicaFit: fit})
}
