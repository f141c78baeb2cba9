package controller

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The internal topics hold the coordinators' state. Kafka lets an admin grow or
// expire them like any other. Either silently loses that state, so it is refused.
// The handler of DeleteTopics refuses them too, but a node may reset its cluster.

const (
	cleanupPolicySetting = "cleanup.policy"
	compactPolicy        = "compact"
)

func checkMayGrow(topic string) error {
	if protocol.IsInternalTopic(topic) {
		return protocol.Errorf(kerr.InvalidTopicException, "the internal topic %s cannot get more partitions: "+
			"groups and transactions are found by their number, and would lose their state", topic)
	}
	return nil
}

// checkStaysCompacted refuses to expose an internal topic to retention. A policy
// that an earlier release let through does not stand in the way of other changes.
func checkStaysCompacted(r metadata.Resource, before, after map[string]string) error {
	policy := after[cleanupPolicySetting]
	if r.Type != kmsg.ConfigResourceTypeTopic || !protocol.IsInternalTopic(r.Name) ||
		policy == before[cleanupPolicySetting] || strings.TrimSpace(policy) == compactPolicy {
		return nil
	}
	return protocol.Errorf(kerr.InvalidConfig, "the internal topic %s must keep %s=%s: "+
		"retention would delete state that is still in use", r.Name, cleanupPolicySetting, compactPolicy)
}

// FitReplicas notes an internal topic's new metadata.ReplicaFit. If its count has changed, the
// reassignments that add the replicas start in the same entry.
func (c *Controller) FitReplicas(
	image *metadata.Image, now time.Time, fit metadata.ReplicaFitRecord,
) ([]metadata.Record, error) {
	topic := image.TopicByID(fit.Topic)
	if topic == nil || image.Level() < metadata.Level2 || !image.CanAddReplicas(topic, int(fit.Replicas)) {
		return nil, protocol.Errorf(kerr.InvalidRequest, "the topic cannot be given more replicas now")
	}
	d := c.begin(image, now)
	d.apply(&fit)
	if fit.Replicas == image.ReplicaFit(topic.ID).Replicas {
		return d.finish(), nil
	}
	for index, target := range d.newPlacer().addReplicas(topic.Partitions, int(fit.Replicas)) {
		if target != nil {
			pc := d.changePartition(topic, int32(index))
			pc.startReassignment(target)
			pc.save()
		}
	}
	return d.finish(), nil
}
