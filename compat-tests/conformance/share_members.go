package conformance

import (
	"math"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const shareGroups = "share groups"

func init() {
	add(shareGroups,
		suite.Wire("members join, are fenced and leave", shareMembership, kmsg.ShareGroupHeartbeat).
			Setting("group.share.assignment.interval.ms", "0"),
		suite.Wire("a faulty heartbeat is refused", faultyShareHeartbeats, kmsg.ShareGroupHeartbeat),
		suite.Wire("a full group refuses a member", fullShareGroup, kmsg.ShareGroupHeartbeat).Setting("group.share.max.size", "3"),
		suite.Wire("every member and every partition is assigned", shareAssignment, kmsg.ShareGroupDescribe),
		suite.Wire("share no id with groups of other types", shareGroupType, kmsg.ShareGroupDescribe),
		suite.Wire("a group's settings are checked and described", shareGroupSettings).Needs(kmsg.ShareFetch),
	)
}

// topicAndGroup has the group deleted before the topic. Kafka takes half a minute
// to delete a share group whose topic has just gone.
func topicAndGroup(t *suite.T, partitions int32) (suite.Topic, string) {
	return t.Topic(partitions), t.Group()
}

func shareHeartbeat(group, member string, epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: topics}
}

// joinShareGroup returns the member's epoch. The member leaves after the case.
func joinShareGroup(t *suite.T, group, member string, topics ...string) int32 {
	t.Cleanup(func() { suite.Do(t, shareHeartbeat(group, member, -1)) })
	return suite.OK(t, shareHeartbeat(group, member, 0, topics...)).MemberEpoch
}

func describeShareGroup(group string) *kmsg.ShareGroupDescribeRequest {
	return &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}, IncludeAuthorizedOperations: true}
}

// The topic does not exist, so no epoch depends on how soon partitions are ready.
func shareMembership(t *suite.T) {
	group, topic := t.Group(), t.MissingTopic().Name
	first := joinShareGroup(t, group, "a", topic)
	require.Nil(t, suite.OK(t, shareHeartbeat(group, "a", first)).Assignment)
	second := joinShareGroup(t, group, "b", topic)
	require.Equal(t, first+1, second)

	withRack := shareHeartbeat(group, "a", first)
	withRack.RackID = new("east")
	require.Equal(t, second, suite.OK(t, withRack).MemberEpoch)
	require.Equal(t, second, suite.OK(t, shareHeartbeat(group, "a", first, topic)).MemberEpoch, "after a lost answer")
	suite.Fails(t, shareHeartbeat(group, "a", second+1), kerr.FencedMemberEpoch)
	suite.Fails(t, shareHeartbeat(group, "b", first), kerr.FencedMemberEpoch)
	suite.Fails(t, shareHeartbeat(group, "c", second), kerr.UnknownMemberID)
	require.Len(t, suite.OK(t, describeShareGroup(group)).Groups[0].Members, 2)
	suite.Fails(t, suite.DeleteGroups(group), kerr.NonEmptyGroup)

	require.EqualValues(t, -1, suite.OK(t, shareHeartbeat(group, "a", -1)).MemberEpoch)
	suite.Fails(t, shareHeartbeat(group, "a", -1), kerr.UnknownMemberID)
	suite.OK(t, shareHeartbeat(group, "b", -1))
	require.Equal(t, "Empty", suite.OK(t, describeShareGroup(group)).Groups[0].GroupState)
	suite.OK(t, suite.DeleteGroups(group))
	suite.Fails(t, describeShareGroup(group), kerr.GroupIDNotFound)
}

func faultyShareHeartbeats(t *suite.T) {
	group := t.Group()
	emptyRack := shareHeartbeat(group, "a", 0, "t")
	emptyRack.RackID = new("")
	for _, request := range []*kmsg.ShareGroupHeartbeatRequest{
		shareHeartbeat("", "a", 0, "t"), shareHeartbeat(group, "", 0, "t"), shareHeartbeat(group, strings.Repeat("a", 37), 0, "t"),
		shareHeartbeat(group, "a", 0), shareHeartbeat(group, "a", -2), emptyRack,
	} {
		suite.Fails(t, request, kerr.InvalidRequest)
	}
	suite.Fails(t, shareHeartbeat(group, "a", 1), kerr.GroupIDNotFound)
	suite.Fails(t, shareHeartbeat(group, "a", -1), kerr.GroupIDNotFound)
	suite.Fails(t, describeShareGroup(""), kerr.InvalidGroupID)
}

func fullShareGroup(t *suite.T) {
	group, topic := t.Group(), t.MissingTopic().Name
	for _, member := range []string{"a", "b", "c", "a"} {
		joinShareGroup(t, group, member, topic)
	}
	suite.Fails(t, shareHeartbeat(group, "d", 0, topic), kerr.GroupMaxSizeReached)
}

func shareAssignment(t *suite.T) {
	topic, group := topicAndGroup(t, 2)
	epochs := map[string]int32{}
	var described kmsg.ShareGroupDescribeResponseGroup
	// Epochs, and who gets what, depend on how soon the partitions' state is ready.
	t.Unrecorded(func() {
		for _, member := range []string{"a", "b", "c"} {
			epochs[member] = joinShareGroup(t, group, member, topic.Name)
		}
		t.Await("every member has partitions at the group's epoch", func() bool {
			for member, epoch := range epochs {
				epochs[member] = suite.OK(t, shareHeartbeat(group, member, epoch)).MemberEpoch
			}
			described = suite.OK(t, describeShareGroup(group)).Groups[0]
			return !slices.ContainsFunc(described.Members, func(m kmsg.ShareGroupDescribeResponseGroupMember) bool {
				return m.MemberEpoch != described.GroupEpoch || len(m.Assignment.TopicPartitions) == 0
			})
		})
	})
	var seats []int32
	for _, member := range described.Members {
		seats = append(seats, member.Assignment.TopicPartitions[0].Partitions...)
	}
	require.ElementsMatch(t, []int32{0, 0, 1, 1}, seats)
	require.Equal(t, []string{"Stable", "simple"}, []string{described.GroupState, described.Assignor})
	suite.Fails(t, alterShareOffset(group, topic.Name, 0, 0), kerr.NonEmptyGroup)
	suite.Fails(t, deleteShareOffsets(group, topic.Name), kerr.NonEmptyGroup)
}

func shareGroupType(t *suite.T) {
	shared, classic, topic := t.Group(), t.Group(), t.Topic(1)
	joinShareGroup(t, shared, "a", t.MissingTopic().Name)
	suite.Fails(t, suite.OffsetCommit(shared, topic, 0, 1), kerr.GroupIDNotFound)
	suite.Fails(t, suite.OffsetDelete(shared, topic, 0), kerr.GroupIDNotFound)
	require.EqualValues(t, -1, suite.Offsets(suite.OK(t, suite.OffsetFetch(shared, &topic, 0)))[0].Offset)
	suite.Fails(t, suite.DescribeGroups(shared), kerr.GroupIDNotFound)
	suite.Fails(t, &kmsg.JoinGroupRequest{
		Group: shared, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: math.MaxInt16,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	}, kerr.InconsistentGroupProtocol)
	t.Unrecorded(func() { // other cases' groups are listed too
		listed := suite.OK(t, &kmsg.ListGroupsRequest{TypesFilter: []string{"Share"}}).Groups
		require.Contains(t, listed, kmsg.ListGroupsResponseGroup{Group: shared, ProtocolType: "share", GroupState: "Stable", GroupType: "share"})
	})

	suite.OK(t, suite.OffsetCommit(classic, topic, 0, 1))
	suite.Fails(t, shareHeartbeat(classic, "a", 0, topic.Name), kerr.GroupIDNotFound)
	suite.Fails(t, describeShareGroup(classic), kerr.GroupIDNotFound)
	suite.Fails(t, alterShareOffset(classic, topic.Name, 0, 0), kerr.GroupIDNotFound)
	suite.Fails(t, deleteShareOffsets(classic, topic.Name), kerr.GroupIDNotFound)
}

func setGroupConfigs(group string, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	return suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeGroupConfig, group, kmsg.IncrementalAlterConfigOpSet, configs...)
}

// configureGroup returns once every broker has the settings, which are "name=value".
func configureGroup(t *suite.T, group string, configs ...string) {
	suite.OK(t, setGroupConfigs(group, configs...))
	t.Cleanup(func() { suite.Do(t, suite.AlterConfigs(kmsg.ConfigResourceTypeGroupConfig, group)) })
	name, value, _ := strings.Cut(configs[0], "=")
	t.AwaitEveryBroker("the group's settings have arrived", func(_ suite.Broker, via suite.Via) bool {
		return *suite.OK(via, suite.DescribeConfigs(kmsg.ConfigResourceTypeGroupConfig, group, name)).Resources[0].Configs[0].Value == value
	})
}

func shareGroupSettings(t *suite.T) {
	group := t.Group()
	for _, config := range []string{
		"share.auto.offset.reset=none", "share.auto.offset.reset=by_duration:-PT1H", "share.isolation.level=READ_COMMITTED",
		"share.delivery.count.limit=11", "share.record.lock.duration.ms=60001", "share.partition.max.record.locks=99",
		"share.session.timeout.ms=1", "share.heartbeat.interval.ms=15001", "share.renew.acknowledge.enable=maybe",
	} {
		suite.Fails(t, setGroupConfigs(group, config), kerr.InvalidConfig)
	}
	configureGroup(t, group, "share.heartbeat.interval.ms=6000", "share.auto.offset.reset=by_duration:PT1H")
	describe := suite.DescribeConfigs(kmsg.ConfigResourceTypeGroupConfig, group,
		"share.heartbeat.interval.ms", "share.auto.offset.reset", "share.delivery.count.limit", "share.isolation.level",
		"share.partition.max.record.locks", "share.record.lock.duration.ms", "share.renew.acknowledge.enable", "share.session.timeout.ms")
	describe.IncludeSynonyms = true
	for _, config := range suite.OK(t, describe).Resources[0].Configs {
		require.Equal(t, kmsg.ConfigSourceDefaultConfig, config.ConfigSynonyms[len(config.ConfigSynonyms)-1].Source, config.Name)
	}
	epoch := joinShareGroup(t, group, "a", t.MissingTopic().Name)
	t.Await("the member is told the group's interval", func() bool {
		return suite.OK(t, shareHeartbeat(group, "a", epoch)).HeartbeatIntervalMillis == 6000
	})
}
