package conformance

import (
	"encoding/base64"
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add(shareGroups,
		suite.Wire("offsets are altered, described and deleted", shareOffsets,
			kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets),
		suite.Wire("the share coordinator keeps and fences state", shareState, kmsg.WriteShareGroupState, kmsg.ReadShareGroupStateSummary),
	)
}

func alterShareOffset(group, topic string, partition int32, start int64) *kmsg.AlterShareGroupOffsetsRequest {
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: start}},
	}}}
}

// setShareOffset sets the start of partition 0, waiting for a new cluster's share coordinator.
func setShareOffset(t *suite.T, group string, topic suite.Topic, start int64) {
	t.Await("the share offset is set", func() bool {
		return suite.FirstError(suite.Do(t, alterShareOffset(group, topic.Name, 0, start))) == nil
	})
}

func deleteShareOffsets(group, topic string) *kmsg.DeleteShareGroupOffsetsRequest {
	return &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: topic}}}
}

// describeShareOffsets asks about all topics if none is named.
func describeShareOffsets(group, topic string, partitions ...int32) *kmsg.DescribeShareGroupOffsetsRequest {
	wanted := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group}
	if topic != "" {
		wanted.Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: topic, Partitions: partitions}}
	}
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{wanted}}
}

// shareOffsetOf returns the start and the lag of partition 0.
func shareOffsetOf(t *suite.T, group string, topic suite.Topic) string {
	p := suite.OK(t, describeShareOffsets(group, topic.Name, 0)).Groups[0].Topics[0].Partitions[0]
	return fmt.Sprint(p.StartOffset, p.Lag)
}

func shareOffsets(t *suite.T) {
	topic, group := topicAndGroup(t, 2)
	missing := t.MissingTopic().Name
	t.Append(topic, 0, suite.NewBatch("a", "b", "c"))
	suite.Fails(t, alterShareOffset(group, missing, 0, 0), kerr.UnknownTopicOrPartition) // and creates no group
	suite.Fails(t, deleteShareOffsets(group, topic.Name), kerr.GroupIDNotFound)
	require.Empty(t, suite.OK(t, describeShareOffsets(group, "")).Groups[0].Topics)

	setShareOffset(t, group, topic, 2)
	setShareOffset(t, group, topic, 1)
	require.Equal(t, since(t.Version(kmsg.DescribeShareGroupOffsets), 1, "1 2", "1 -1"), shareOffsetOf(t, group, topic))
	require.Len(t, suite.OK(t, describeShareOffsets(group, "")).Groups[0].Topics[0].Partitions, 1)
	suite.OK(t, describeShareOffsets(group, topic.Name, 1, 2))
	suite.OK(t, describeShareOffsets(group, missing, 0))
	suite.Fails(t, alterShareOffset(group, topic.Name, 2, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, alterShareOffset(group, missing, 0, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, alterShareOffset("", topic.Name, 0, 0), kerr.InvalidGroupID)

	suite.Fails(t, deleteShareOffsets(group, missing), kerr.UnknownTopicOrPartition)
	suite.OK(t, deleteShareOffsets(group, topic.Name))
	suite.Fails(t, deleteShareOffsets(group, topic.Name), kerr.UnknownTopicOrPartition)
	require.Equal(t, "-1 -1", shareOffsetOf(t, group, topic))

	setShareOffset(t, group, topic, 1)
	suite.OK(t, suite.DeleteGroups(group))
	require.Equal(t, "-1 -1", shareOffsetOf(t, group, topic))
}

// shareState speaks to the share coordinator as a broker would.
func shareState(t *suite.T) {
	const shareKey = 2
	topic, group := topicAndGroup(t, 1)
	suite.Fails(t, suite.FindCoordinator(shareKey, group), kerr.InvalidRequest)
	var coordinator *suite.Conn
	t.Unrecorded(func() { // the key has the topic's id in it
		key := group + ":" + base64.RawURLEncoding.EncodeToString(topic.ID[:]) + ":0"
		coordinator = t.DialBroker(t.Broker(t.Coordinator(key, shareKey)))
	})
	initialize := func(stateEpoch int32) *kmsg.InitializeShareGroupStateRequest {
		return &kmsg.InitializeShareGroupStateRequest{GroupID: group, Topics: []kmsg.InitializeShareGroupStateRequestTopic{{
			TopicID: topic.ID, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{{StateEpoch: stateEpoch, StartOffset: 10}},
		}}}
	}
	read := func(leaderEpoch int32) *kmsg.ReadShareGroupStateRequest {
		return &kmsg.ReadShareGroupStateRequest{GroupID: group, Topics: []kmsg.ReadShareGroupStateRequestTopic{{
			TopicID: topic.ID, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{{LeaderEpoch: leaderEpoch}},
		}}}
	}
	write := func(stateEpoch, leaderEpoch int32) *kmsg.WriteShareGroupStateRequest {
		return &kmsg.WriteShareGroupStateRequest{GroupID: group, Topics: []kmsg.WriteShareGroupStateRequestTopic{{
			TopicID: topic.ID, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{{
				StateEpoch: stateEpoch, LeaderEpoch: leaderEpoch, StartOffset: 12,
				StateBatches: []kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch{{FirstOffset: 11, LastOffset: 14, DeliveryCount: 1}},
			}},
		}}}
	}
	summary := &kmsg.ReadShareGroupStateSummaryRequest{GroupID: group, Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{{
		TopicID: topic.ID, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{}},
	}}}
	start := func() int64 { return suite.OK(coordinator, summary).Topics[0].Partitions[0].StartOffset }

	t.Await("the share coordinator has loaded", func() bool { return suite.FirstError(suite.Do(coordinator, summary)) == nil })
	suite.Fails(coordinator, read(0), kerr.InvalidRequest)
	suite.OK(coordinator, initialize(2))
	suite.Fails(coordinator, initialize(1), kerr.FencedStateEpoch)
	suite.OK(coordinator, read(3))
	suite.Fails(coordinator, write(2, 2), kerr.FencedLeaderEpoch)
	suite.Fails(coordinator, write(1, 3), kerr.FencedStateEpoch)
	suite.OK(coordinator, write(2, 3))
	require.EqualValues(t, 12, suite.OK(coordinator, read(4)).Topics[0].Partitions[0].StateBatches[0].FirstOffset)
	if t.Version(kmsg.WriteShareGroupState) >= 1 { // below it the count of finished records is not sent
		require.EqualValues(t, 12, start())
	}
	suite.OK(coordinator, &kmsg.DeleteShareGroupStateRequest{GroupID: group, Topics: []kmsg.DeleteShareGroupStateRequestTopic{{
		TopicID: topic.ID, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{{}},
	}}})
	require.EqualValues(t, -1, start())
}
