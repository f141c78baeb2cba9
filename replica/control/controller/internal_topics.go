package controller

import (
	"strconv"
	"strings"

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
			"groups and transactions are found by their number, and would markLost their state", topic)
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

// followReplicasMark starts the reassignments that a new metadata.ReplicasMark
// asks for. They are in the entry that changes the mark, so each change takes
// effect once, and what an admin reassigns afterwards stays as it is.
func (d *decision) followReplicasMark(record *metadata.ConfigRecord) {
	topic := d.image.Topic(record.Resource.Name)
	if record.Name != metadata.MarkedReplicas || record.Value == nil {
		return
	}
	replicas, _ := strconv.Atoi(*record.Value) // checkReplicasMark has seen it
	for index, target := range d.newPlacer().addReplicas(topic.Partitions, replicas) {
		if target != nil {
			pc := d.changePartition(topic, int32(index))
			pc.startReassignment(target)
			pc.save()
		}
	}
}

func (d *decision) checkReplicasMark(r metadata.Resource, mark map[string]string) error {
	if r.Type != metadata.ReplicasMark {
		return nil
	}
	replicas, err := strconv.Atoi(mark[metadata.MarkedReplicas])
	topic := d.image.Topic(r.Name)
	if err != nil || topic == nil || d.image.Level() < metadata.Level2 || !d.image.CanAddReplicas(topic, replicas) {
		return protocol.Errorf(kerr.InvalidRequest, "%s cannot be given more replicas now", r.Name)
	}
	return nil
}
