package group

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/protocol"
)

// maxClientTags is far above the five that Kafka Streams allows itself.
const maxClientTags = 100

// streamsBeat is a heartbeat whose form has been checked. That needs no group, so it is
// done outside the shard's turn. Each field is nil if the member did not say.
type streamsBeat struct {
	*kmsg.StreamsGroupHeartbeatRequest
	client              Client
	answer              *answer
	topology            *streams.Topology
	owned               streams.Tasks
	offsets, endOffsets []kmsg.TaskOffset // in the order of the tasks
}

func (b *streamsBeat) joins() bool { return b.MemberEpoch == 0 }

func readStreamsBeat(client Client, r *kmsg.StreamsGroupHeartbeatRequest) (b *streamsBeat, err error) {
	b = &streamsBeat{StreamsGroupHeartbeatRequest: r, client: client, answer: &answer{connection: client.Connection}}
	if r.Topology != nil {
		b.topology = streams.NewTopology(r.Topology)
		if err := cmp.Or(b.topology.CheckTopicNames(), checkMayDescribe(client, b.topology)); err != nil {
			return nil, err
		}
	}
	if fault := streamsHeartbeatFault(r); fault != "" {
		return nil, protocol.Errorf(kerr.InvalidRequest, "%s", fault)
	}
	if err := b.checkContents(); err != nil {
		return nil, err
	}
	if r.ActiveTasks != nil {
		b.owned = streams.FromLists(r.ActiveTasks, r.StandbyTasks, r.WarmupTasks)
	}
	if b.offsets, err = sortedOffsets(r.TaskOffsets); err == nil {
		b.endOffsets, err = sortedOffsets(r.TaskEndOffsets)
	}
	return b, err
}

func checkMayDescribe(client Client, topology *streams.Topology) error {
	if slices.ContainsFunc(topology.Topics(), func(topic string) bool { return !client.mayDescribe(topic) }) {
		return protocol.Errorf(kerr.TopicAuthorizationFailed,
			"the topology has a topic that the client may not describe")
	}
	return nil
}

// streamsHeartbeatFault says what is wrong with a request's form, or returns "".
func streamsHeartbeatFault(r *kmsg.StreamsGroupHeartbeatRequest) string {
	isBlank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joins, hasTasks := r.MemberEpoch == 0, r.ActiveTasks != nil
	switch {
	case isBlank(&r.MemberID):
		return "the member id is blank"
	case isBlank(&r.Group):
		return "the group id is blank"
	case isBlank(r.InstanceID):
		return "the instance id is blank"
	case isBlank(r.RackID):
		return "the rack id is blank"
	case joins && r.RebalanceTimeoutMillis == -1:
		return "a member that joins must give its rebalance timeout"
	case joins && (!hasTasks || len(r.ActiveTasks)+len(r.StandbyTasks)+len(r.WarmupTasks) > 0):
		return "a member that joins must give empty lists of tasks"
	case joins != (r.Topology != nil):
		return "a member must give its topology when it joins, and only then"
	case r.MemberEpoch == staticLeaveEpoch && r.InstanceID == nil:
		return "only a member with an instance id can leave with epoch -2"
	case r.MemberEpoch < staticLeaveEpoch:
		return "the member epoch is below -2"
	case hasTasks != (r.StandbyTasks != nil) || hasTasks != (r.WarmupTasks != nil):
		return "a member must give its tasks of all three roles, or of none"
	}
	return ""
}

// checkContents refuses what no record or reply could hold.
func (b *streamsBeat) checkContents() error {
	if len(b.ClientTags) > maxClientTags {
		return protocol.Errorf(kerr.InvalidRequest,
			"the member has %d client tags; the limit is %d", len(b.ClientTags), maxClientTags)
	}
	names := []string{b.Group, b.MemberID, orEmpty(b.InstanceID), orEmpty(b.RackID), orEmpty(b.ProcessID)}
	if b.UserEndpoint != nil {
		names = append(names, b.UserEndpoint.Host)
	}
	for _, tag := range b.ClientTags {
		names = append(names, tag.Key, tag.Value)
	}
	if b.topology == nil {
		return checkNames(names...)
	}
	for _, s := range b.topology.Subtopologies {
		for _, topic := range slices.Concat(s.RepartitionSourceTopics, s.StateChangelogTopics) {
			for _, setting := range topic.Configs {
				names = append(names, setting.Key, setting.Value)
			}
		}
	}
	return cmp.Or(b.topology.Check(), checkNames(names...))
}

func taskOf(o kmsg.TaskOffset) streams.Task {
	return streams.Task{Subtopology: o.SubtopologyID, Partition: o.Partition}
}

func sortedOffsets(reported []kmsg.TaskOffset) ([]kmsg.TaskOffset, error) {
	if len(reported) > streams.MaxTasks {
		return nil, protocol.Errorf(kerr.InvalidRequest,
			"the member reports the offsets of %d tasks; the limit is %d", len(reported), streams.MaxTasks)
	}
	sorted := slices.Clone(reported)
	slices.SortFunc(sorted, func(a, b kmsg.TaskOffset) int { return taskOf(a).Compare(taskOf(b)) })
	for i, o := range sorted {
		if i > 0 && taskOf(o) == taskOf(sorted[i-1]) {
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"the member reports two offsets for task %d of subtopology %.100q", o.Partition, o.SubtopologyID)
		}
		sorted[i].UnknownTags = kmsg.Tags{} // they point into the request
	}
	return sorted, nil
}

// applyTo returns a member's metadata with the fields that the heartbeat has.
func (b *streamsBeat) applyTo(p streamsMetadata) streamsMetadata {
	p.clientID, p.clientHost = b.client.ID, b.client.Host
	p.instanceID, p.rackID = cmp.Or(b.InstanceID, p.instanceID), cmp.Or(b.RackID, p.rackID)
	if b.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeoutMs = b.RebalanceTimeoutMillis
	}
	if b.ProcessID != nil {
		p.processID = *b.ProcessID
	}
	if b.joins() {
		p.topologyEpoch, p.endpoint = b.topology.Epoch, nil
	}
	if b.UserEndpoint != nil {
		p.endpoint = &endpoint{b.UserEndpoint.Host, int16(b.UserEndpoint.Port)}
	}
	if b.ClientTags != nil {
		p.tags = nil
		for _, tag := range b.ClientTags {
			p.tags = append(p.tags, keyValue{tag.Key, tag.Value})
		}
		slices.SortStableFunc(p.tags, func(a, b keyValue) int { return cmp.Compare(a.key, b.key) })
		p.tags = slices.CompactFunc(p.tags, func(a, b keyValue) bool { return a.key == b.key })
	}
	return p
}
