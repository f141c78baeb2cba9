package stored

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The groups named classic and consumer each have a member, and idle has only offsets.
func (b *broker) writeGroups() {
	commit := func(group, member string, epoch int32, offset int64) {
		send[*kmsg.OffsetCommitResponse](b, &kmsg.OffsetCommitRequest{Group: group, MemberID: member, Generation: epoch, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: "orders", TopicID: b.topicID("orders"), Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("by " + group)}},
		}}})
	}
	commit("idle", "", -1, 1)
	commit("deleted", "", -1, 1)
	must(b.admin.DeleteGroups(b.context(), "deleted"))

	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2}}}}
	joined := send[*kmsg.JoinGroupResponse](b, &kmsg.JoinGroupRequest{
		Group: "classic", InstanceID: new("instance"), SessionTimeoutMillis: 45_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
	send[*kmsg.SyncGroupResponse](b, &kmsg.SyncGroupRequest{
		Group: "classic", Generation: joined.Generation, MemberID: joined.MemberID, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
	commit("classic", joined.MemberID, joined.Generation, 2)

	beat := send[*kmsg.ConsumerGroupHeartbeatResponse](b, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "consumer", MemberID: "reader", RackID: new("north"), RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{"orders"}, SubscribedTopicRegex: new("prof.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	for range 2 { // The pattern is matched in the background.
		time.Sleep(2 * time.Second)
		beat = b.consumerHeartbeat(beat.MemberEpoch)
	}
	commit("consumer", "reader", beat.MemberEpoch, 3)
}

func (b *broker) consumerHeartbeat(epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	return send[*kmsg.ConsumerGroupHeartbeatResponse](b, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "consumer", MemberID: "reader", MemberEpoch: epoch, RebalanceTimeoutMillis: -1,
	})
}

func (b *broker) checkGroups() {
	t := b.t
	require.Equal(t, []string{"classic", "consumer", "idle", "payer", "workers"}, must(b.admin.ListGroups(b.context())).Groups())
	for group, offset := range map[string]int64{"idle": 1, "classic": 2, "consumer": 3} {
		want := kadm.Offset{Topic: "orders", TopicID: b.topicID("orders"), At: offset, Metadata: "by " + group}
		require.Equal(t, []kadm.Offset{want}, must(b.admin.FetchOffsets(b.context(), group)).Offsets().Sorted())
	}

	classic := must(b.admin.DescribeGroups(b.context(), "classic"))["classic"]
	require.Equal(t, []any{"Stable", "range", 1}, []any{classic.State, classic.Protocol, len(classic.Members)})
	require.Equal(t, kadm.TopicsList{{Topic: "orders", Partitions: []int32{0, 1, 2}}}, classic.AssignedPartitions().Sorted())
	send[*kmsg.HeartbeatResponse](b, &kmsg.HeartbeatRequest{Group: "classic", Generation: 1, MemberID: classic.Members[0].MemberID, InstanceID: new("instance")})

	consumer := must(b.admin.DescribeConsumerGroups(b.context(), "consumer"))["consumer"]
	require.Equal(t, []any{"Stable", "uniform", 1}, []any{consumer.State, consumer.AssignorName, len(consumer.Members)})
	member := consumer.Members[0]
	require.Equal(t, []any{new("north"), []string{"orders"}, new("prof.*")}, []any{member.RackID, member.SubscribedTopics, member.SubscribedTopicRegex})
	require.Equal(t, kadm.TopicsList{{Topic: "orders", Partitions: []int32{0, 1, 2}}, {Topic: "profiles", Partitions: []int32{0}}}, member.Assignment.Sorted())
	require.Equal(t, member.MemberEpoch, b.consumerHeartbeat(member.MemberEpoch).MemberEpoch)
}

// The share group named workers has accepted, released or rejected the first five of six tasks.
func (b *broker) writeShareGroup() {
	const accept, release, reject = 1, 2, 3
	b.createTopic("tasks", 1, nil)
	send[*kmsg.IncrementalAlterConfigsResponse](b, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}})
	for n := range 5 {
		b.produce(b.client, keyed("tasks", "task", fmt.Sprint(n)))
	}
	beat := send[*kmsg.ShareGroupHeartbeatResponse](b, &kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: "worker", SubscribedTopicNames: []string{"tasks"}})
	time.Sleep(2 * time.Second) // The partition is assigned once its state is stored.
	send[*kmsg.ShareGroupHeartbeatResponse](b, &kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: "worker", MemberEpoch: beat.MemberEpoch})

	require.Equal(b.t, map[int64]int16{0: 1, 1: 1, 2: 1, 3: 1, 4: 1}, b.acquireTasks())
	send[*kmsg.ShareAcknowledgeResponse](b, &kmsg.ShareAcknowledgeRequest{
		GroupID: new("workers"), MemberID: new("worker"), ShareSessionEpoch: 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: b.topicID("tasks"), Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
				{LastOffset: 4, AcknowledgeTypes: []int8{accept, release, accept, reject, release}},
			},
		}}}},
	})
	b.produce(b.client, keyed("tasks", "task", "5"))
}

// acquireTasks returns each delivered offset's delivery count.
func (b *broker) acquireTasks() map[int64]int16 {
	response := send[*kmsg.ShareFetchResponse](b, &kmsg.ShareFetchRequest{
		GroupID: new("workers"), MemberID: new("worker"), MaxWaitMillis: 5000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: b.topicID("tasks"), Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	})
	deliveries := map[int64]int16{}
	for _, acquired := range response.Topics[0].Partitions[0].AcquiredRecords {
		for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
			deliveries[offset] = acquired.DeliveryCount
		}
	}
	return deliveries
}

func (b *broker) checkShareGroup() {
	group := must(b.admin.DescribeShareGroups(b.context(), "workers"))["workers"]
	require.Len(b.t, group.Members, 1)
	require.Equal(b.t, kadm.TopicsList{{Topic: "tasks", Partitions: []int32{0}}}, group.Members[0].Assignment.Sorted())
	require.Equal(b.t, map[int64]int16{1: 2, 4: 2, 5: 1}, b.acquireTasks())

	settings := send[*kmsg.DescribeConfigsResponse](b, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers", ConfigNames: []string{"share.auto.offset.reset"},
	}}})
	require.Equal(b.t, new("earliest"), settings.Resources[0].Configs[0].Value)
}
