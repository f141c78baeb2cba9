package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol/codec"
)

// The kinds of a streams group's records, with Kafka's names for them.
const (
	keyStreamsEpoch       = 17 // StreamsGroupMetadata
	keyStreamsMember      = 19 // StreamsGroupMemberMetadata
	keyStreamsTargetEpoch = 20 // StreamsGroupTargetAssignmentMetadata
	keyStreamsTarget      = 21 // StreamsGroupTargetAssignmentMember
	keyStreamsCurrent     = 22 // StreamsGroupCurrentMemberAssignment
	keyStreamsTopology    = 23 // StreamsGroupTopology
)

// notValidated is the validated epoch of a topology that is not ready to run.
const notValidated = -1

// streamsBasis is what a group epoch stands on, besides the members and the topics.
type streamsBasis struct {
	validatedTopologyEpoch int32
	assignmentConfigs      []keyValue
}

func (b streamsBasis) equal(other streamsBasis) bool {
	return b.validatedTopologyEpoch == other.validatedTopologyEpoch &&
		slices.Equal(b.assignmentConfigs, other.assignmentConfigs)
}

var streamsFormat = target.Format[streams.Tasks, streamsBasis]{
	MetadataKind: keyStreamsEpoch, AssignmentEpochKind: keyStreamsTargetEpoch, MemberKind: keyStreamsTarget,
	DefaultExtra: streamsBasis{validatedTopologyEpoch: notValidated},
	MetadataFields: func(c *codec.Codec, m *target.Metadata[streamsBasis]) {
		codec.Int32(c, &m.Epoch)
		codec.Int64(c, &m.Hash)
		validated := func(c *codec.Codec) { codec.Int32(c, &m.Extra.validatedTopologyEpoch) }
		configs := func(c *codec.Codec) { codec.List(c, &m.Extra.assignmentConfigs, keyValueFields) }
		codec.Tags(c,
			codec.Tag{Number: 0, Present: m.Extra.validatedTopologyEpoch != notValidated, Fields: validated},
			codec.Tag{Number: 1, Present: m.Extra.assignmentConfigs != nil, Fields: configs})
	},
	Encode: func(tasks streams.Tasks) []byte { return target.Value(targetTasksFields(&tasks)) },
	Decode: func(value []byte) (tasks streams.Tasks, err error) {
		err = target.ReadValue(value, targetTasksFields(&tasks))
		return tasks, err
	},
	Equal: maps.Equal[streams.Tasks, streams.Tasks],
}

func targetTasksFields(tasks *streams.Tasks) func(*codec.Codec) {
	return func(c *codec.Codec) {
		streams.TargetFields(c, tasks)
		codec.Tags(c)
	}
}

func keyValueFields(c *codec.Codec, pair *keyValue) {
	codec.String(c, &pair.key)
	codec.String(c, &pair.value)
	codec.Tags(c)
}

func (p *streamsMetadata) fields(c *codec.Codec) {
	codec.NullableString(c, &p.instanceID)
	codec.NullableString(c, &p.rackID)
	codec.String(c, &p.clientID)
	codec.String(c, &p.clientHost)
	codec.Int32(c, &p.rebalanceTimeoutMs)
	codec.Int32(c, &p.topologyEpoch)
	codec.String(c, &p.processID)
	isPresent := int8(-1)
	if p.endpoint != nil {
		isPresent = 1
	}
	if codec.Int8(c, &isPresent); isPresent > 0 {
		p.endpoint = cmp.Or(p.endpoint, &endpoint{})
		codec.String(c, &p.endpoint.host)
		codec.Int16(c, &p.endpoint.portBits)
		codec.Tags(c)
	}
	codec.List(c, &p.tags, keyValueFields)
	codec.Tags(c)
}

func (h *currentTasks) fields(c *codec.Codec) {
	codec.Int32(c, &h.epoch)
	codec.Int32(c, &h.previousEpoch)
	codec.Int8(c, &h.state)
	streams.CurrentFields(c, &h.assigned, max(h.epoch, 0))
	streams.CurrentFields(c, &h.pendingRevocation, max(h.epoch, 0))
	codec.Tags(c)
}

func (g *streamsGroup) memberRecord(id string, p streamsMetadata) coordinator.Record {
	return target.NamedKey(keyStreamsMember, g.id, id).Record(p.fields)
}

func (g *streamsGroup) currentRecord(id string, h currentTasks) coordinator.Record {
	return target.NamedKey(keyStreamsCurrent, g.id, id).Record(h.fields)
}

func (g *streamsGroup) memberTombstones(id string) []coordinator.Record {
	return []coordinator.Record{
		target.NamedKey(keyStreamsCurrent, g.id, id).Tombstone(),
		g.target.MemberTombstone(id),
		target.NamedKey(keyStreamsMember, g.id, id).Tombstone(),
	}
}

func (g *streamsGroup) tombstones() []coordinator.Record {
	var records []coordinator.Record
	for _, id := range g.memberIDs() {
		records = append(records, g.memberTombstones(id)...)
	}
	return append(records, g.target.Tombstones(target.GroupKey(keyStreamsTopology, g.id).Tombstone())...)
}

func (s *shard) applyStreamsGroup(kind int16, r coordinator.Record) error {
	isOfMember := kind == keyStreamsMember || kind == keyStreamsTarget || kind == keyStreamsCurrent
	key, err := target.ReadKey(r.Key, kind, isOfMember)
	if err != nil {
		return err
	}
	g, isStreams := s.groups[key.Group].(*streamsGroup)
	if r.Value == nil {
		if isStreams {
			return g.applyTombstone(key)
		}
		return nil
	}
	if !isStreams {
		g = newStreamsGroup(s, key.Group)
		s.groups[key.Group] = g
	}
	return g.applyValue(key, r.Value)
}

// applyValue may leave the group in any state if it fails, since the shard is then thrown away.
func (g *streamsGroup) applyValue(key target.Key, data []byte) (err error) {
	switch key.Kind {
	case keyStreamsTopology:
		g.topology, g.topics = &streams.Topology{}, topologyTopics{}
		err = target.ReadValue(data, g.topology.Fields)
	case keyStreamsMember:
		var next streamsMetadata
		err = target.ReadValue(data, next.fields)
		g.setMetadata(g.restoredMember(key.Name), next)
	case keyStreamsCurrent:
		var next currentTasks
		err = target.ReadValue(data, next.fields)
		g.setCurrentTasks(g.restoredMember(key.Name), next)
	default:
		err = g.target.Apply(key, data)
	}
	return err
}

// restoredMember makes a member on the first record about it, which after
// compaction need not be its metadata.
func (g *streamsGroup) restoredMember(id string) *streamsMember {
	if g.members[id] == nil {
		g.members[id] = &streamsMember{id: id, currentTasks: currentTasks{state: tasksStable}}
	}
	return g.members[id]
}

func (g *streamsGroup) applyTombstone(key target.Key) error {
	switch key.Kind {
	case keyStreamsEpoch:
		g.shard.forget(g.id)
	case keyStreamsTopology:
		g.topology, g.topics, g.description = nil, topologyTopics{}, topologyDescription{}
	case keyStreamsMember, keyStreamsCurrent:
		if m := g.members[key.Name]; m != nil {
			g.setCurrentTasks(m, currentTasks{state: tasksStable})
			if key.Kind == keyStreamsMember {
				g.setMetadata(m, streamsMetadata{})
				delete(g.members, m.id)
			}
		}
		if g.isEmpty() {
			g.shutdownBy = ""
		}
	default:
		return g.target.Apply(key, nil)
	}
	return nil
}

// setMetadata also keeps instances and endpoints in step.
func (g *streamsGroup) setMetadata(m *streamsMember, next streamsMetadata) {
	if m.instanceID != nil && g.instances[*m.instanceID] == m {
		delete(g.instances, *m.instanceID)
	}
	if next.instanceID != nil {
		g.instances[*next.instanceID] = m
	}
	g.endpoints.replace(m.endpoint, next.endpoint)
	m.streamsMetadata = next
}

// setCurrentTasks also keeps holders and endpoints in step.
func (g *streamsGroup) setCurrentTasks(m *streamsMember, next currentTasks) {
	if m.endpoint != nil && !maps.Equal(m.assigned, next.assigned) {
		g.endpoints.expire()
	}
	for _, tasks := range []streams.Tasks{m.assigned, m.pendingRevocation} {
		for task := range tasks {
			g.holders[task] = slices.DeleteFunc(g.holders[task], func(h *streamsMember) bool { return h == m })
			if len(g.holders[task]) == 0 {
				delete(g.holders, task)
			}
		}
	}
	m.currentTasks = next
	for _, tasks := range []streams.Tasks{m.assigned, m.pendingRevocation} {
		for task := range tasks {
			g.holders[task] = append(g.holders[task], m)
		}
	}
}
