package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

type (
	describedStreamsGroup = kmsg.StreamsGroupDescribeResponseGroup
	describedSubtopology  = kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology
)

// StreamsGroupDescribe describes streams groups. A client must be allowed to describe
// every topic of a group's topology.
func (s *Service) StreamsGroupDescribe(
	ctx context.Context, client Client, request *kmsg.StreamsGroupDescribeRequest,
) *kmsg.StreamsGroupDescribeResponse {
	response := kmsg.NewPtrStreamsGroupDescribeResponse()
	for _, id := range request.Groups {
		described, err := s.describeStreamsGroup(ctx, client, id, request.IncludeTopologyDescription)
		if err != nil {
			described = kmsg.NewStreamsGroupDescribeResponseGroup()
			described.Group, described.ErrorCode, described.ErrorMessage = id, protocol.Code(err), protocol.Message(err)
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func (s *Service) describeStreamsGroup(
	ctx context.Context, client Client, id string, wantsDescription bool,
) (described describedStreamsGroup, err error) {
	if err := checkGroupID(id); err != nil {
		return described, err
	}
	var topology *streams.Topology
	err = s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		g, err := find[*streamsGroup](sh, id, streamsType)
		if err != nil {
			return err
		}
		if described, topology = g.describe(op.Image()), g.topology; wantsDescription {
			g.attachDescription(&described)
		}
		return nil
	})
	if err == nil && topology != nil {
		err = checkMayDescribe(client, topology)
	}
	return described, err
}

func (g *streamsGroup) describe(image *metadata.Image) describedStreamsGroup {
	described := kmsg.NewStreamsGroupDescribeResponseGroup()
	described.Group, described.State, described.AssignorName = g.id, g.state(), new(streamsAssignor)
	described.Epoch, described.AssignmentEpoch = g.target.GroupEpoch(), g.target.AssignmentEpoch()
	if g.topology != nil {
		described.Topology = g.describeTopology(image)
	}
	for _, id := range g.memberIDs() {
		m, member := g.members[id], kmsg.NewStreamsGroupDescribeResponseGroupMember()
		member.MemberID, member.MemberEpoch, member.InstanceID, member.RackID = id, m.epoch, m.instanceID, m.rackID
		member.ClientID, member.ClientHost = m.clientID, m.clientHost
		member.TopologyEpoch, member.ProcessID = m.topologyEpoch, m.processID
		if m.endpoint != nil {
			member.UserEndpoint = &kmsg.StreamsGroupDescribeResponseGroupMemberUserEndpoint{
				Host: m.endpoint.host, Port: m.endpoint.port(),
			}
		}
		for _, tag := range m.tags {
			member.ClientTags = append(member.ClientTags,
				kmsg.StreamsGroupDescribeResponseGroupMemberClientTag{Key: tag.key, Value: tag.value})
		}
		member.TaskOffsets, member.TaskEndOffsets = m.offsets, m.endOffsets
		member.Assignment, member.TargetAssignment = m.assigned.Lists(), g.target.Of(id).Lists()
		described.Members = append(described.Members, member)
	}
	return described
}

// describeTopology gives the sizes of the internal topics once they are all there, and until then
// those that the application asked for.
func (g *streamsGroup) describeTopology(image *metadata.Image) *kmsg.StreamsGroupDescribeResponseGroupTopology {
	var partitions map[string]int32
	if topics, err := g.topics.at(image, g.topology); err == nil {
		partitions = topics.Partitions
	}
	sized := func(topics []kmsg.TopicInfo) []kmsg.TopicInfo {
		topics = slices.Clone(topics)
		for i, topic := range topics {
			topics[i].NumPartitions = cmp.Or(partitions[topic.Topic], topic.NumPartitions)
		}
		slices.SortFunc(topics, func(a, b kmsg.TopicInfo) int { return cmp.Compare(a.Topic, b.Topic) })
		return topics
	}
	subtopologies := []describedSubtopology{}
	for _, s := range g.topology.Subtopologies {
		subtopologies = append(subtopologies, describedSubtopology{
			SubtopologyID: s.SubtopologyID,
			SourceTopics:  sortedNames(s.SourceTopics), RepartitionSinkTopics: sortedNames(s.RepartitionSinkTopics),
			StateChangelogTopics:    sized(s.StateChangelogTopics),
			RepartitionSourceTopics: sized(s.RepartitionSourceTopics),
		})
	}
	slices.SortFunc(subtopologies, func(a, b describedSubtopology) int {
		return cmp.Compare(a.SubtopologyID, b.SubtopologyID)
	})
	return &kmsg.StreamsGroupDescribeResponseGroupTopology{Epoch: g.topology.Epoch, Subtopologies: subtopologies}
}
