package conformance

import (
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("consumer groups", withConsumerSettings(
		suite.Wire("a member joins and leaves", consumerJoinsAndLeaves, consumerAPIs...),
		suite.Wire("a partition moves once it is released", partitionMovesOnRelease, consumerAPIs...),
		suite.Wire("malformed heartbeats are refused", malformedHeartbeats, consumerAPIs...),
		suite.Wire("the coordinator chooses a member id", coordinatorChoosesID, kmsg.ConsumerGroupHeartbeat).Until(0),
		suite.Wire("epochs fence heartbeats", epochsFenceHeartbeats, consumerAPIs...),
		suite.Wire("epochs fence commits", epochsFenceCommits, kmsg.OffsetCommit, kmsg.OffsetFetch).From(8),
		suite.Wire("a static member keeps its partitions", staticConsumerReturns, consumerAPIs...),
		suite.Wire("a full group refuses members", fullConsumerGroup, consumerAPIs...),
		suite.Wire("range gives like topics to the same members", rangeCopartitions, consumerAPIs...),
		suite.Wire("a group follows its topics", consumersFollowTopics, consumerAPIs...),
		suite.Wire("a pattern subscribes to whole names", patternSubscription, consumerAPIs...).From(1),
		suite.Wire("a member that keeps a partition is removed", stubbornConsumerIsRemoved, consumerAPIs...),
		suite.Wire("a group has settings of its own", groupSettings, kmsg.DescribeConfigs, kmsg.IncrementalAlterConfigs).From(1),
	)...)
}

func consumerJoinsAndLeaves(t *suite.T) {
	topic, group := t.Topic(3), t.Group()
	requireNoConsumerGroup(t, group)
	suite.Fails(t, describeConsumerGroups(""), kerr.InvalidGroupID)
	c := newConsumer(t, group, "a", topic, t.MissingTopic())
	c.joining.RackID = new("rack")
	require.ElementsMatch(t, []int32{0, 1, 2}, c.join().partitions(topic))
	require.Nil(t, c.heartbeat().Assignment)
	full := c.joining
	full.MemberEpoch, full.Topics = c.epoch, c.assigned
	require.NotNil(t, c.send(&full).Assignment)

	requireConsumerGroup(t, group, "Stable", 1)
	suite.OK(t, &kmsg.ListGroupsRequest{TypesFilter: []string{"consumer"}})
	suite.Fails(t, suite.DescribeGroups(group), kerr.GroupIDNotFound)
	suite.Fails(t, suite.DeleteGroups(group), kerr.NonEmptyGroup)
	suite.Fails(t, suite.OffsetDelete(group, topic, 0), kerr.GroupSubscribedToTopic)

	suite.OK(t, c.at(leaveEpoch))
	suite.Fails(t, c.at(leaveEpoch), kerr.UnknownMemberID)
	requireConsumerGroup(t, group, "Empty", 0)
	c.joining.SubscribedTopicNames = []string{}
	c.join().send(c.at(leaveEpoch))
	suite.OK(t, suite.DeleteGroups(group))
	requireNoConsumerGroup(t, group)
}

// contestedPair has two topics of one partition. The first member reads both, and
// the second, which has just joined, only moved, so that balance leaves no choice.
func contestedPair(t *suite.T, rebalanceTimeoutMs int32) (first, second *consumer, kept, moved suite.Topic) {
	kept, moved = t.Topic(1), t.Topic(1)
	group := t.Group()
	first = newConsumer(t, group, "a", kept, moved)
	first.joining.RebalanceTimeoutMillis = rebalanceTimeoutMs
	first.join().acknowledge()
	return first, newConsumer(t, group, "b", moved).join(), kept, moved
}

func partitionMovesOnRelease(t *suite.T) {
	a, b, kept, moved := contestedPair(t, longTimeoutMs)
	group := a.joining.Group
	a.heartbeat()
	require.Empty(t, a.partitions(moved))
	require.Less(t, a.epoch, b.epoch)
	b.heartbeat()
	require.Empty(t, b.assigned)
	requireConsumerGroup(t, group, "Reconciling", 2)

	a.acknowledge()
	b.heartbeat()
	require.Len(t, a.partitions(kept), 1)
	require.Len(t, b.partitions(moved), 1)
	requireConsumerGroup(t, group, "Stable", 2)

	suite.OK(t, b.at(leaveEpoch))
	requireConsumerGroup(t, group, "Assigning", 1)
	a.heartbeat()
	require.Len(t, a.assigned, 2)

	narrower := a.at(a.epoch)
	narrower.SubscribedTopicNames = subscriptionTo(moved)
	a.send(narrower)
	require.Empty(t, a.partitions(kept))
	a.acknowledge()
	requireConsumerGroup(t, group, "Stable", 1)
}

func malformedHeartbeats(t *suite.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	c := newConsumer(t, t.Group(), "a", t.MissingTopic())
	refused := func(want *kerr.Error, edit func(*request)) {
		req := c.joining
		edit(&req)
		suite.Fails(t, &req, want)
	}
	refused(kerr.InvalidRequest, func(r *request) { r.Group = "" })
	refused(kerr.InvalidRequest, func(r *request) { r.MemberID, r.MemberEpoch = "", 1 })
	refused(kerr.InvalidRequest, func(r *request) { r.InstanceID = new(" ") })
	refused(kerr.InvalidRequest, func(r *request) { r.RackID = new("") })
	refused(kerr.InvalidRequest, func(r *request) { r.RebalanceTimeoutMillis = -1 })
	refused(kerr.InvalidRequest, func(r *request) { r.Topics = nil })
	refused(kerr.InvalidRequest, func(r *request) { r.SubscribedTopicNames = nil })
	refused(kerr.InvalidRequest, func(r *request) { r.MemberEpoch = awayEpoch })
	refused(kerr.InvalidRequest, func(r *request) { r.MemberEpoch = -3 })
	refused(kerr.UnsupportedAssignor, func(r *request) { r.ServerAssignor = new("sticky") })
	refused(kerr.GroupIDNotFound, func(r *request) { r.MemberEpoch = 1 })
	refused(kerr.GroupIDNotFound, func(r *request) { r.MemberEpoch = leaveEpoch })
	if t.Version(kmsg.ConsumerGroupHeartbeat) >= 1 {
		refused(kerr.InvalidRequest, func(r *request) { r.MemberID = "" })
		refused(kerr.InvalidRegularExpression, func(r *request) { r.SubscribedTopicRegex = new("(") })
		refused(kerr.InvalidRegularExpression, func(r *request) { r.SubscribedTopicRegex = new("(?!lookahead)") })
	}
	requireNoConsumerGroup(t, c.joining.Group)
}

func coordinatorChoosesID(t *suite.T) {
	c := newConsumer(t, t.Group(), "", t.Topic(1)).join()
	require.NotEmpty(t, c.joining.MemberID)
	c.acknowledge()
}

func epochsFenceHeartbeats(t *suite.T) {
	a, b, _, _ := contestedPair(t, longTimeoutMs)
	ownsBoth := a.acknowledgement()
	a.heartbeat()
	lost := a.acknowledgement()
	a.send(lost)
	suite.Fails(t, a.at(a.epoch+1), kerr.FencedMemberEpoch)
	suite.Fails(t, a.at(lost.MemberEpoch), kerr.FencedMemberEpoch)
	suite.Fails(t, ownsBoth, kerr.FencedMemberEpoch)
	require.Equal(t, b.epoch, a.send(lost).MemberEpoch, "a member that lost one answer may repeat its request")
	require.Len(t, a.join().assigned, 1, "a fenced member joins again")
	suite.Fails(t, newConsumer(t, a.joining.Group, "stranger").at(a.epoch), kerr.UnknownMemberID)
}

func epochsFenceCommits(t *suite.T) {
	a, b, kept, moved := contestedPair(t, longTimeoutMs)
	old := a.epoch
	if t.Version(kmsg.OffsetCommit) < 9 {
		suite.Fails(t, a.commit(kept, old), kerr.UnsupportedVersion)
		return
	}
	a.heartbeat()
	suite.OK(t, a.commit(moved, old))
	a.acknowledge()
	b.heartbeat()
	suite.OK(t, a.commit(kept, old))
	suite.Fails(t, a.commit(moved, old), kerr.StaleMemberEpoch)
	suite.Fails(t, b.commit(moved, old), kerr.StaleMemberEpoch)
	suite.Fails(t, a.commit(kept, a.epoch+1), kerr.StaleMemberEpoch)
	suite.Fails(t, suite.OffsetCommit(a.joining.Group, kept, 0, 1), kerr.UnknownMemberID)

	fetch := suite.OffsetFetch(a.joining.Group, &kept, 0)
	suite.OK(t, fetch)
	fetch.Groups[0].MemberID, fetch.Groups[0].MemberEpoch = new("a"), a.epoch
	suite.OK(t, fetch)
	fetch.Groups[0].MemberEpoch = old
	suite.Fails(t, fetch, kerr.StaleMemberEpoch)
	fetch.Groups[0].MemberID = new("stranger")
	suite.Fails(t, fetch, kerr.UnknownMemberID)
}

func staticConsumerReturns(t *suite.T) {
	topic, group := t.Topic(2), t.Group()
	old, replacement := newConsumer(t, group, "old", topic), newConsumer(t, group, "replacement", topic)
	old.joining.InstanceID, replacement.joining.InstanceID = new("one"), new("one")
	old.join()
	suite.Fails(t, &replacement.joining, kerr.UnreleasedInstanceID)
	suite.OK(t, old.at(awayEpoch))
	requireConsumerGroup(t, group, "Reconciling", 1)

	require.Len(t, replacement.join().partitions(topic), 2)
	require.Equal(t, old.epoch, replacement.epoch)
	suite.Fails(t, old.at(old.epoch), kerr.FencedInstanceID)
	requireConsumerGroup(t, group, "Stable", 1)

	suite.OK(t, &kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("one")}}})
	suite.Fails(t, replacement.at(replacement.epoch), kerr.UnknownMemberID)
}

func fullConsumerGroup(t *suite.T) {
	group := t.Group()
	for i := range maxConsumers {
		newConsumer(t, group, fmt.Sprint("member-", i)).join()
	}
	suite.Fails(t, &newConsumer(t, group, "surplus").joining, kerr.GroupMaxSizeReached)
	requireConsumerGroup(t, group, "Stable", maxConsumers)
}

func rangeCopartitions(t *suite.T) {
	left, right, group := t.Topic(3), t.Topic(3), t.Group()
	a, b := newConsumer(t, group, "a", left, right), newConsumer(t, group, "b", left, right)
	a.joining.ServerAssignor = new("range")
	a.join()
	b.join()
	a.heartbeat()
	a.acknowledge()
	b.heartbeat()
	for _, topic := range []suite.Topic{left, right} {
		require.ElementsMatch(t, []int32{0, 1}, a.partitions(topic))
		require.ElementsMatch(t, []int32{2}, b.partitions(topic))
	}
	require.Equal(t, "range", requireConsumerGroup(t, group, "Stable", 2).AssignorName)

	first := newConsumer(t, group, "0", left, right).join() // sorts first, so every range moves up
	for _, c := range []*consumer{a, b} {
		c.heartbeat()
		c.acknowledge()
	}
	for partition, c := range []*consumer{first, a, b} {
		c.heartbeat()
		require.Equal(t, []int32{int32(partition)}, c.partitions(left))
	}
}

func consumersFollowTopics(t *suite.T) {
	name, group := t.TopicName(), t.Group()
	c := newConsumer(t, group, "a", suite.Topic{Name: name}).join()
	var topic suite.Topic
	t.Unrecorded(func() {
		suite.OK(t, suite.CreateTopic(name, 1, 1))
		topic = t.AwaitTopic(name, 1)
		c.awaitPartitions(topic, 1)
		suite.OK(t, suite.CreatePartitions(name, 3))
		c.awaitPartitions(topic, 3)
	})
	requireConsumerGroup(t, group, "Stable", 1)
	suite.OK(t, suite.DeleteTopics(name))
	c.awaitPartitions(topic, 0)
	requireConsumerGroup(t, group, "Stable", 1)
}

func patternSubscription(t *suite.T) {
	matched, partlyMatched, group := t.Topic(2), t.Topic(1), t.Group()
	c := newConsumer(t, group, "a")
	c.joining.SubscribedTopicNames = nil
	c.joining.SubscribedTopicRegex = new(matched.Name + "|" + partlyMatched.Name[:len(partlyMatched.Name)-1])
	require.Empty(t, c.join().assigned, "the pattern is matched after the first heartbeat")
	c.awaitPartitions(matched, 2)
	require.Empty(t, c.partitions(partlyMatched))
	requireConsumerGroup(t, group, "Stable", 1)
	suite.Fails(t, suite.OffsetDelete(group, matched, 0), kerr.GroupSubscribedToTopic)

	none := c.at(c.epoch)
	none.SubscribedTopicRegex = new("")
	c.send(none)
	require.Empty(t, c.assigned)
}

func stubbornConsumerIsRemoved(t *suite.T) {
	a, b, _, moved := contestedPair(t, 300)
	a.heartbeat()
	b.awaitPartitions(moved, 1)
	suite.Fails(t, a.at(a.epoch), kerr.UnknownMemberID)
}

func groupSettings(t *suite.T) {
	const kind, interval, timeout = kmsg.ConfigResourceTypeGroupConfig, "consumer.heartbeat.interval.ms", "consumer.session.timeout.ms"
	group := t.Group()
	set := func(configs ...string) *kmsg.IncrementalAlterConfigsRequest {
		return suite.IncrementalAlterConfigs(kind, group, kmsg.IncrementalAlterConfigOpSet, configs...)
	}
	suite.Fails(t, set("no.such.setting=1"), kerr.InvalidConfig)
	suite.Fails(t, set(interval+"=99"), kerr.InvalidConfig)
	suite.Fails(t, set(timeout+"=60001"), kerr.InvalidConfig)
	suite.Fails(t, set(interval+"=2000", timeout+"=2000"), kerr.InvalidConfig)
	suite.Fails(t, suite.DescribeConfigs(kind, ""), kerr.InvalidRequest)
	suite.OK(t, set(interval+"=300", timeout+"=1000"))
	t.Cleanup(func() {
		suite.Do(t, suite.IncrementalAlterConfigs(kind, group, kmsg.IncrementalAlterConfigOpDelete, interval, timeout))
	})

	c := newConsumer(t, group, "a")
	t.Await("the settings apply", func() bool { return c.send(&c.joining).HeartbeatIntervalMillis == 300 })
	c.heartbeat()
	describe := suite.DescribeConfigs(kind, group, interval, timeout, "consumer.assignment.interval.ms")
	describe.IncludeSynonyms = true
	require.Len(t, suite.OK(t, describe).Resources[0].Configs, 3)
	listed := suite.OK(t, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kind)}}).ConfigResources
	require.Contains(t, listed, kmsg.ListConfigResourcesResponseConfigResource{Name: group, Type: int8(kind)})
	t.Await("the session ends", func() bool { return suite.OK(t, describeConsumerGroups(group)).Groups[0].State == "Empty" })
}
