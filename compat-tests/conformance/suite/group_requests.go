package suite

import "github.com/twmb/franz-go/pkg/kmsg"

// FindCoordinator looks up the keys; below v4, only the first.
func FindCoordinator(keyType int8, keys ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKey: keys[0], CoordinatorKeys: keys}
}

// OffsetCommit commits one offset from outside the group.
func OffsetCommit(group string, topic Topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	p := kmsg.NewOffsetCommitRequestTopicPartition()
	p.Partition, p.Offset = partition, offset
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Generation = group, -1
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{p},
	}}
	return req
}

// OffsetFetch asks for a group's offsets in one topic, or in all if topic is nil.
func OffsetFetch(group string, topic *Topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	g := kmsg.NewOffsetFetchRequestGroup()
	g.Group = group
	req := &kmsg.OffsetFetchRequest{Group: group}
	if topic != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic.Name, Partitions: partitions}}
		g.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: partitions}}
	}
	req.Groups = []kmsg.OffsetFetchRequestGroup{g}
	return req
}

// Offsets returns the partitions of an OffsetFetch reply of any version.
func Offsets(resp *kmsg.OffsetFetchResponse) []kmsg.OffsetFetchResponseTopicPartition {
	var all []kmsg.OffsetFetchResponseTopicPartition
	for _, topic := range resp.Topics {
		all = append(all, topic.Partitions...)
	}
	for _, group := range resp.Groups {
		for _, topic := range group.Topics {
			for _, p := range topic.Partitions {
				all = append(all, kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	return all
}

// OffsetDelete removes a group's offset in one partition.
func OffsetDelete(group string, topic Topic, partition int32) *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: topic.Name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}},
	}}}
}

// LeaveGroup removes one member.
func LeaveGroup(group, memberID string) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: group, MemberID: memberID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}}
}

// DescribeGroups describes classic groups.
func DescribeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

// DeleteGroups deletes groups.
func DeleteGroups(groups ...string) *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Groups: groups}
}
