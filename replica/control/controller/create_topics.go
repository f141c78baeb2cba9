package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// MaxPartitionsPerRequest is the most partitions that one CreateTopics or
// CreatePartitions request may add, as in Kafka.
const MaxPartitionsPerRequest = 10_000

const (
	useDefault        = -1 // as a partition count or replication factor
	metadataTopicName = "__cluster_metadata"
)

// growth is one request that adds partitions.
type growth struct {
	*decision
	placer       *placer
	validateOnly bool
	added        int
}

func (d *decision) newGrowth(validateOnly bool) *growth {
	return &growth{decision: d, placer: d.newPlacer(), validateOnly: validateOnly}
}

func (d *decision) createTopics(req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	resp := kmsg.NewPtrCreateTopicsResponse()
	g := d.newGrowth(req.ValidateOnly)
	mentions := occurrences(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	tooMany := checkRequestSize(d.partitionsRequested(req.Topics, mentions))
	for _, topic := range req.Topics {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic = topic.Topic
		var err error
		switch count := mentions[topic.Topic]; {
		case tooMany != nil:
			err = tooMany
		case count == 0:
			continue
		case count > 1:
			err = namedTwice(topic.Topic)
			delete(mentions, topic.Topic)
		default:
			err = g.createTopic(topic, &result)
		}
		result.ErrorCode, result.ErrorMessage = protocol.Code(err), protocol.Message(err)
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func namedTwice(topic string) error {
	return protocol.Errorf(kerr.InvalidRequest, "the request names topic %q more than once", topic)
}

func (d *decision) partitionsRequested(topics []kmsg.CreateTopicsRequestTopic, mentions map[string]int) (total int64) {
	for _, topic := range topics {
		switch {
		case mentions[topic.Topic] > 1:
		case len(topic.ReplicaAssignment) > 0:
			total += int64(len(topic.ReplicaAssignment))
		case topic.NumPartitions == useDefault:
			total += int64(d.options.Policy.DefaultPartitions())
		default:
			total += int64(max(0, topic.NumPartitions))
		}
	}
	return total
}

func checkRequestSize(partitions int64) error {
	if partitions > MaxPartitionsPerRequest {
		return protocol.Errorf(kerr.PolicyViolation,
			"the request adds %d partitions; the limit for one request is %d", partitions, MaxPartitionsPerRequest)
	}
	return nil
}

func (g *growth) checkRoom(count int) error {
	if err := checkRequestSize(int64(g.added) + int64(count)); err != nil {
		return err
	}
	if total := g.image.PartitionCount() + g.added + count; total > g.options.MaxPartitions {
		return protocol.Errorf(kerr.PolicyViolation,
			"the cluster would have %d partitions; its limit is %d", total, g.options.MaxPartitions)
	}
	return nil
}

func (g *growth) createTopic(topic kmsg.CreateTopicsRequestTopic, result *kmsg.CreateTopicsResponseTopic) error {
	if err := g.checkNewName(topic.Topic); err != nil {
		return err
	}
	configs, err := g.initialConfigs(topic)
	if err != nil {
		return err
	}
	assignments, err := g.initialAssignments(topic)
	if err != nil {
		return err
	}
	if err := g.chargeMutations(len(assignments)); err != nil {
		return err
	}
	id := protocol.NewUUID()
	result.TopicID, result.NumPartitions, result.ReplicationFactor =
		id, int32(len(assignments)), int16(len(assignments[0]))
	if !g.validateOnly {
		g.emit(&metadata.TopicRecord{Name: topic.Topic, ID: id})
		g.emit(configRecords(metadata.TopicResource(topic.Topic), nil, configs)...)
	}
	g.addPartitions(id, 0, assignments)
	return nil
}

func (g *growth) checkNewName(name string) error {
	if name == metadataTopicName {
		return protocol.Errorf(kerr.InvalidRequest, "the name %q is reserved", name)
	}
	if g.image.Topic(name) != nil {
		return protocol.Errorf(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	if err := protocol.ValidateTopicName(name); err != nil {
		return err
	}
	// Whoever may create topics must not be able to keep groups from ever starting.
	if other := g.image.Lookalike(name); other != "" && !protocol.IsInternalTopic(name) {
		return protocol.Errorf(kerr.InvalidTopicException,
			"%q collides with topic %q, because metric names do not tell '.' from '_'", name, other)
	}
	return nil
}

func (g *growth) initialConfigs(topic kmsg.CreateTopicsRequestTopic) (map[string]string, error) {
	r, configs := metadata.TopicResource(topic.Topic), map[string]string{}
	if protocol.IsInternalTopic(topic.Topic) {
		configs[cleanupPolicySetting] = compactPolicy
	} else if len(topic.Configs) == 0 {
		return nil, nil
	}
	for _, config := range topic.Configs {
		if config.Value == nil {
			return nil, protocol.Errorf(kerr.InvalidConfig, "the setting %q has a null value", config.Name)
		}
		configs[config.Name] = *config.Value
	}
	compacted := map[string]string{cleanupPolicySetting: compactPolicy}
	return configs, cmp.Or(g.checkConfigs(r, configs), checkStaysCompacted(r, compacted, configs))
}

func (g *growth) initialAssignments(topic kmsg.CreateTopicsRequestTopic) ([][]int32, error) {
	count, replicas := topic.NumPartitions, topic.ReplicationFactor
	if len(topic.ReplicaAssignment) > 0 {
		if count != useDefault || replicas != useDefault {
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"with a replica assignment, the partition count and replication factor must both be -1")
		}
		return g.chosenAssignments(topic.ReplicaAssignment)
	}
	if replicas == useDefault {
		replicas = cmp.Or(g.options.Policy.DefaultReplicas(), int16(g.image.DefaultReplicas()))
	}
	if count == useDefault {
		count = g.options.Policy.DefaultPartitions()
	}
	if replicas < 1 {
		return nil, protocol.Errorf(kerr.InvalidReplicationFactor,
			"replication factor %d is neither positive nor -1 for the default", replicas)
	}
	if count < 1 {
		return nil, protocol.Errorf(kerr.InvalidPartitions,
			"partition count %d is neither positive nor -1 for the default", count)
	}
	if err := g.checkRoom(int(count)); err != nil {
		return nil, err
	}
	return g.placer.place(nil, int(count), int(replicas))
}

func (g *growth) chosenAssignments(chosen []kmsg.CreateTopicsRequestTopicReplicaAssignment) ([][]int32, error) {
	byIndex := make(map[int32][]int32, len(chosen))
	for _, partition := range chosen {
		if err := g.checkNewPartition(partition.Replicas, len(chosen[0].Replicas)); err != nil {
			return nil, err
		}
		byIndex[partition.Partition] = partition.Replicas
	}
	indexes := slices.Sorted(maps.Keys(byIndex))
	if len(indexes) != len(chosen) || indexes[0] != 0 || int(indexes[len(indexes)-1]) != len(chosen)-1 {
		return nil, protocol.Errorf(kerr.InvalidReplicaAssignment,
			"the assignment must name each partition from 0 to %d once", len(chosen)-1)
	}
	assignments := make([][]int32, len(chosen))
	for index, replicas := range byIndex {
		assignments[index] = replicas
	}
	return assignments, g.checkRoom(len(chosen))
}

// addPartitions starts each partition with its active replicas in sync.
func (g *growth) addPartitions(topicID protocol.UUID, firstIndex int, assignments [][]int32) {
	g.added += len(assignments)
	if g.validateOnly {
		return
	}
	for at, replicas := range assignments {
		isr := where(replicas, g.isActive)
		g.emit(&metadata.PartitionRecord{
			ID:    protocol.PartitionID{Topic: topicID, Partition: int32(firstIndex + at)},
			State: metadata.Partition{Leader: isr[0], Replicas: slices.Clone(replicas), ISR: isr},
		})
	}
}
