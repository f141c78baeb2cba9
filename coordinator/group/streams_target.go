package group

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/replica/metadata"
)

// streamsAssignor is the only one.
const streamsAssignor = "sticky"

type streamsTarget = target.Engine[streams.Tasks, streamsBasis]

// topologyTopics is a topology configured for the topics of one image.
type topologyTopics struct {
	*streams.Configured // nil until it has been worked out
	imageIndex          uint64
	hash                int64
}

// at returns t as it is for an image. Most images change none of the topology's topics, and cost only a hash.
func (t topologyTopics) at(image *metadata.Image, topology *streams.Topology) (next topologyTopics, err error) {
	if t.Configured != nil && t.imageIndex == image.Index() {
		return t, nil
	}
	next = topologyTopics{t.Configured, image.Index(), hashTopics(existingTopics(image, topology.Topics()))}
	if t.Configured == nil || next.hash != t.hash {
		next.Configured, err = topology.Configure(func(name string) int32 { return partitionCount(image, name) })
	}
	return next, err
}

// partitionCount is 0 for a topic that does not exist.
func partitionCount(image *metadata.Image, name string) int32 {
	if topic := image.Topic(name); topic != nil {
		return int32(len(topic.Partitions))
	}
	return 0
}

// basisOf names the settings as Kafka's record does.
func basisOf(topology *streams.Topology, topics topologyTopics, settings StreamsSettings) streamsBasis {
	basis := streamsBasis{topology.Epoch, []keyValue{{"num.standby.replicas", strconv.Itoa(settings.StandbyReplicas)}}}
	if topics.Obstacle != nil {
		basis.validatedTopologyEpoch = notValidated
	}
	if len(settings.RackAwareTags) > 0 {
		tags := keyValue{"rack.aware.assignment.tags", strings.Join(settings.RackAwareTags, ",")}
		basis.assignmentConfigs = append(basis.assignmentConfigs, tags)
	}
	return basis
}

// delayFirstTarget lets the members that start together share one target, so that
// none begins to restore state which it must then give away.
func (g *streamsGroup) delayFirstTarget(op *coordinator.Op, delay time.Duration) {
	if key := (timerKey{g, syncTimer, ""}); delay > 0 && !op.IsScheduled(key) {
		g.shard.schedule(op, g.id, key, delay, func(op *coordinator.Op) error {
			if g.isEmpty() || g.topics.Configured == nil {
				return nil
			}
			return g.updateTarget(op)
		})
	}
}

func (g *streamsGroup) isInFirstDelay(op *coordinator.Op) bool {
	return op.IsScheduled(timerKey{g, syncTimer, ""})
}

// updateTarget computes the target for the group's epoch if that is due. g.topics must fit that epoch.
func (g *streamsGroup) updateTarget(op *coordinator.Op) error {
	if g.isInFirstDelay(op) {
		return nil
	}
	computed, err := g.target.Update(op, g)
	if computed {
		g.shard.options.rebalances.streams.Add(1)
	}
	return err
}

// AssignmentInterval implements target.Group.
func (g *streamsGroup) AssignmentInterval(op *coordinator.Op) time.Duration {
	return g.settings(op.Image()).AssignmentInterval
}

// HasReleasedAll implements target.Group. It does not wait for a static member that is away.
func (g *streamsGroup) HasReleasedAll() bool {
	for _, m := range g.members {
		if m.epoch != staticLeaveEpoch && len(m.assigned)+len(m.pendingRevocation) > 0 {
			return false
		}
	}
	return true
}

// Assign implements target.Group. A topology that is not ready has no tasks.
func (g *streamsGroup) Assign(image *metadata.Image) (iter.Seq2[string, streams.Tasks], int64) {
	ids, settings := g.memberIDs(), g.settings(image)
	members := make([]streams.Member, len(ids))
	for i, id := range ids {
		m := g.members[id]
		members[i] = streams.Member{ProcessID: m.processID, Previous: g.target.Of(id), Offsets: m.offsets}
		for _, key := range settings.RackAwareTags {
			value, _ := m.tag(key)
			members[i].Place = append(members[i].Place, value)
		}
	}
	parts := streams.Assign(g.topology, g.topics.Tasks, members, settings.StandbyReplicas)
	return func(yield func(string, streams.Tasks) bool) {
		for i, id := range ids {
			if !yield(id, parts[i]) {
				return
			}
		}
	}, g.topics.hash
}
