package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// ConsumerGroupDescribe describes consumer groups. A client must be allowed to
// describe every topic that a group's members are assigned.
func (s *Service) ConsumerGroupDescribe(
	ctx context.Context, client Client, request *kmsg.ConsumerGroupDescribeRequest,
) *kmsg.ConsumerGroupDescribeResponse {
	response := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range request.Groups {
		described, err := s.describeConsumerGroup(ctx, client, id)
		if err != nil {
			described = kmsg.NewConsumerGroupDescribeResponseGroup()
			described.Group, described.ErrorCode, described.ErrorMessage = id, protocol.Code(err), protocol.Message(err)
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func (s *Service) describeConsumerGroup(
	ctx context.Context, client Client, id string,
) (described kmsg.ConsumerGroupDescribeResponseGroup, err error) {
	if err := checkGroupID(id); err != nil {
		return described, err
	}
	err = s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		g, err := find[*consumerGroup](sh, id, consumerType)
		if err == nil {
			described = g.describe(op.Image())
		}
		return err
	})
	allowed := map[string]bool{}
	for _, m := range described.Members {
		for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
			if allowed[t.Topic] = allowed[t.Topic] || client.mayDescribe(t.Topic); !allowed[t.Topic] {
				return described, protocol.Errorf(kerr.TopicAuthorizationFailed,
					"the group reads a topic that the client may not describe")
			}
		}
	}
	return described, err
}

func (g *consumerGroup) describe(image *metadata.Image) kmsg.ConsumerGroupDescribeResponseGroup {
	described := kmsg.NewConsumerGroupDescribeResponseGroup()
	described.Group, described.State, described.AssignorName = g.id, g.state(), g.preferredAssignor(g.assignorVotes)
	described.Epoch, described.AssignmentEpoch = g.target.GroupEpoch(), g.target.AssignmentEpoch()
	for _, m := range g.sortedMembers() {
		member := kmsg.NewConsumerGroupDescribeResponseGroupMember()
		member.MemberID, member.MemberEpoch, member.InstanceID, member.RackID = m.id, m.epoch, m.instanceID, m.rackID
		member.ClientID, member.ClientHost = m.clientID, m.clientHost
		member.SubscribedTopics, member.SubscribedTopicRegex = m.topics, new(m.pattern)
		held := partitionEpochs{}
		maps.Copy(held, m.assigned)
		maps.Copy(held, m.pendingRevocation)
		member.Assignment.TopicPartitions = nameTopics(image, held.sorted())
		member.TargetAssignment.TopicPartitions = nameTopics(image, g.target.Of(m.id))
		if member.MemberType = 1; m.classic != nil {
			member.MemberType = 0
		}
		described.Members = append(described.Members, member)
	}
	return described
}

// nameTopics groups sorted partitions by topic, leaving out deleted topics.
func nameTopics(image *metadata.Image, sorted []protocol.PartitionID) []kmsg.AssignmentTopicPartition {
	var named []kmsg.AssignmentTopicPartition
	for id, partitions := range byTopic(sorted) {
		if topic := image.TopicByID(id); topic != nil {
			named = append(named, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: partitions})
		}
	}
	return named
}
