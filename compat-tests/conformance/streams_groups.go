package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("streams groups", withStreamsSettings(
		suite.Wire("a member joins and leaves", streamThreadJoinsAndLeaves, streamsAPIs...),
		suite.Wire("malformed heartbeats are refused", malformedStreamsHeartbeats, streamsAPIs...),
		suite.Wire("a task moves once it is released", taskMovesOnRelease, streamsAPIs...),
		suite.Wire("epochs fence heartbeats", epochsFenceStreamThreads, streamsAPIs...),
		suite.Wire("epochs fence commits", epochsFenceTaskCommits, kmsg.OffsetCommit, kmsg.OffsetFetch).From(8),
		suite.Wire("the broker makes the internal topics", internalTopicsAreMade, streamsAPIs...),
		suite.Wire("statuses say what is wrong with the topics", topologyStatuses, streamsAPIs...),
		suite.Wire("a topology cannot change", topologyIsFixed, streamsAPIs...),
		suite.Wire("a standby takes over", standbyTakesOver, streamsAPIs...),
		suite.Wire("members learn each other's endpoints", endpointsAreShared, streamsAPIs...),
		suite.Wire("a shutdown reaches every member", shutdownIsShared, streamsAPIs...),
		suite.Wire("a member that was removed can ask for a shutdown", strangerAsksForShutdown, streamsAPIs...),
		suite.Wire("a static member keeps its tasks", staticStreamThreadReturns, streamsAPIs...),
		suite.Wire("a full group refuses members", fullStreamsGroup, streamsAPIs...),
		suite.Wire("an empty group changes its protocol", streamsGroupMigrates, streamsAPIs...),
		suite.Wire("a group has settings of its own", streamsGroupSettings, streamsAPIs...),
		suite.Wire("a member sends the description", topologyIsDescribed, kmsg.StreamsGroupTopologyDescriptionUpdate),
	)...)
	addSecured("streams groups", suite.Wire("internal topics need the member's rights", streamsNeedRights, streamsAPIs...))
}

func streamThreadJoinsAndLeaves(t *suite.T) {
	topic, group := t.Topic(3), t.Group()
	suite.Fails(t, describeStreamsGroups(group), kerr.GroupIDNotFound)
	suite.Fails(t, describeStreamsGroups(""), kerr.InvalidGroupID)
	s := newStreamThread(t, group, "a", reading("0", topic))
	s.joining.RackID = new("rack")
	s.joining.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "north"}}
	require.Equal(t, []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{0, 1, 2}}}, s.join().active)
	report := s.acknowledgement()
	report.TaskOffsets = []kmsg.TaskOffset{{SubtopologyID: "0", Partition: 1, Offset: 7}}
	require.Nil(t, s.send(report).last.ActiveTasks)

	require.Len(t, requireStreamsGroup(t, group, "Stable", 1).Members[0].TaskOffsets, 1)
	suite.OK(t, &kmsg.ListGroupsRequest{TypesFilter: []string{"streams"}})
	suite.Fails(t, suite.DescribeGroups(group), kerr.GroupIDNotFound)
	requireNoConsumerGroup(t, group)
	suite.Fails(t, suite.DeleteGroups(group), kerr.NonEmptyGroup)
	suite.Fails(t, suite.OffsetDelete(group, topic, 0), kerr.GroupSubscribedToTopic)

	suite.OK(t, s.at(leaveEpoch))
	suite.Fails(t, s.at(leaveEpoch), kerr.UnknownMemberID)
	requireStreamsGroup(t, group, "Empty", 0)
	suite.OK(t, suite.OffsetDelete(group, topic, 0))
	s.join().send(s.at(leaveEpoch))
	suite.OK(t, suite.DeleteGroups(group))
	suite.Fails(t, describeStreamsGroups(group), kerr.GroupIDNotFound)
}

func malformedStreamsHeartbeats(t *suite.T) {
	topic := t.Topic(1)
	s := newStreamThread(t, t.Group(), "a", reading("0", topic))
	refused := func(want *kerr.Error, edit func(*streamsHeartbeat)) {
		req := s.joining
		edit(&req)
		suite.Fails(t, &req, want)
	}
	task := func(id string, partition int32) []kmsg.TaskIDs {
		return []kmsg.TaskIDs{{SubtopologyID: id, Partitions: []int32{partition}}}
	}
	for _, edit := range []func(*streamsHeartbeat){
		func(r *streamsHeartbeat) { r.Group = "" },
		func(r *streamsHeartbeat) { r.MemberID = "" },
		func(r *streamsHeartbeat) { r.InstanceID = new(" ") },
		func(r *streamsHeartbeat) { r.RackID = new("") },
		func(r *streamsHeartbeat) { r.RebalanceTimeoutMillis = -1 },
		func(r *streamsHeartbeat) { r.ActiveTasks = nil },
		func(r *streamsHeartbeat) { r.StandbyTasks = task("0", 0) },
		func(r *streamsHeartbeat) { r.Topology = nil },
		func(r *streamsHeartbeat) { r.MemberEpoch = 1 },
		func(r *streamsHeartbeat) { r.MemberEpoch, r.Topology, r.WarmupTasks = 1, nil, nil },
		func(r *streamsHeartbeat) { r.MemberEpoch, r.Topology = awayEpoch, nil },
		func(r *streamsHeartbeat) { r.MemberEpoch, r.Topology = -3, nil },
		func(r *streamsHeartbeat) {
			r.TaskOffsets = []kmsg.TaskOffset{{SubtopologyID: "0"}, {SubtopologyID: "0"}}
		},
	} {
		refused(kerr.InvalidRequest, edit)
	}
	suite.Fails(t, s.at(1), kerr.GroupIDNotFound)
	suite.Fails(t, s.at(leaveEpoch), kerr.GroupIDNotFound)
	with := func(only subtopology) func(*streamsHeartbeat) {
		return func(r *streamsHeartbeat) {
			r.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []subtopology{only}}
		}
	}
	sources, unwritten := subscriptionTo(topic), []kmsg.TopicInfo{{Topic: t.Name("unwritten")}}
	refused(kerr.InvalidRequest, with(subtopology{SourceTopicRegex: []string{"a.*"}}))
	for _, invalid := range []subtopology{
		{SourceTopics: []string{"__consumer_offsets"}},
		{SourceTopics: []string{"no spaces"}},
		{SourceTopics: sources, StateChangelogTopics: []kmsg.TopicInfo{{Topic: t.Name("sized"), NumPartitions: 1}}},
		{SourceTopics: sources, RepartitionSourceTopics: unwritten},
		{RepartitionSourceTopics: unwritten, RepartitionSinkTopics: []string{unwritten[0].Topic}},
		{SubtopologyID: "reads nothing"},
	} {
		refused(kerr.StreamsInvalidTopology, with(invalid))
	}
	suite.Fails(t, describeStreamsGroups(s.joining.Group), kerr.GroupIDNotFound)

	req := s.join().acknowledgement()
	for _, req.ActiveTasks = range [][]kmsg.TaskIDs{task("0", 1), task("0", -1), task("1", 0)} {
		suite.Fails(t, req, kerr.InvalidRequest)
	}
}

// contestedTasks has two tasks. The first member runs both, and the second has just joined.
func contestedTasks(t *suite.T) (first, second *streamThread, topic suite.Topic) {
	topic = t.Topic(2)
	first = newStreamThread(t, t.Group(), "a", reading("0", topic)).join().acknowledge()
	return first, first.peer("b").join(), topic
}

func taskMovesOnRelease(t *suite.T) {
	a, b, _ := contestedTasks(t)
	group := a.joining.Group
	require.Equal(t, 1, countTasks(a.heartbeat().active))
	require.Less(t, a.epoch, b.epoch)
	require.Empty(t, b.heartbeat().active)
	requireStreamsGroup(t, group, "Reconciling", 2)

	a.acknowledge()
	require.Equal(t, 1, countTasks(b.heartbeat().active))
	require.NotEqual(t, a.active, b.active)
	requireStreamsGroup(t, group, "Stable", 2)

	suite.OK(t, b.at(leaveEpoch))
	requireStreamsGroup(t, group, "Assigning", 1)
	require.Equal(t, 2, countTasks(a.heartbeat().active))
}

func epochsFenceStreamThreads(t *suite.T) {
	a, _, _ := contestedTasks(t)
	ownsBoth := a.acknowledgement()
	ownsOne := a.heartbeat().acknowledgement()
	a.send(ownsOne)
	suite.Fails(t, a.at(a.epoch+1), kerr.FencedMemberEpoch)
	suite.Fails(t, ownsBoth, kerr.FencedMemberEpoch)
	suite.Fails(t, a.at(ownsOne.MemberEpoch), kerr.FencedMemberEpoch)
	require.Greater(t, a.send(ownsOne).epoch, ownsOne.MemberEpoch, "as if the first answer was lost")
	stranger := a.at(a.epoch)
	stranger.MemberID = "stranger"
	suite.Fails(t, stranger, kerr.UnknownMemberID)
	require.Equal(t, 1, countTasks(a.join().active))
}

func epochsFenceTaskCommits(t *suite.T) {
	a, b, topic := contestedTasks(t)
	if t.Version(kmsg.OffsetCommit) < 9 {
		suite.Fails(t, a.commit(topic, 0, a.epoch), kerr.UnsupportedVersion)
		return
	}
	old := a.epoch
	kept := a.heartbeat().active[0].Partitions[0]
	moved := 1 - kept
	suite.OK(t, a.commit(topic, moved, old))
	a.acknowledge()
	b.heartbeat()
	suite.OK(t, a.commit(topic, kept, old))
	suite.Fails(t, a.commit(topic, moved, old), kerr.StaleMemberEpoch)
	suite.Fails(t, b.commit(topic, moved, old), kerr.StaleMemberEpoch)
	suite.Fails(t, b.commit(topic, moved, b.epoch+1), kerr.StaleMemberEpoch)
	suite.OK(t, b.commit(topic, moved, b.epoch))
	suite.Fails(t, suite.OffsetCommit(a.joining.Group, topic, 0, 1), kerr.UnknownMemberID)

	fetch := &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: a.joining.Group, MemberID: new("a"), MemberEpoch: old}}}
	suite.Fails(t, fetch, kerr.StaleMemberEpoch)
	fetch.Groups[0].MemberEpoch = a.epoch
	require.Len(t, suite.OK(t, fetch).Groups[0].Topics[0].Partitions, 2)
}

func internalTopicsAreMade(t *suite.T) {
	wide, narrow := t.Topic(3), t.Topic(2)
	joined, fixed, changelog := internalTopic(t, "joined"), internalTopic(t, "fixed"), internalTopic(t, "changelog")
	fixed.NumPartitions, changelog.Configs = 4, []kmsg.TopicInfoConfig{{Key: "cleanup.policy", Value: "compact"}}
	first, second := reading("0", wide), reading("1", narrow)
	first.RepartitionSinkTopics = []string{joined.Topic, fixed.Topic}
	second.RepartitionSourceTopics, second.StateChangelogTopics = []kmsg.TopicInfo{joined}, []kmsg.TopicInfo{changelog}
	second.CopartitionGroups = []copartitionGroup{{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}}}
	third := subtopology{SubtopologyID: "2", RepartitionSourceTopics: []kmsg.TopicInfo{fixed}}

	s := newStreamThread(t, t.Group(), "a", first, second, third).join()
	require.Equal(t, []int{missingInternalTopics}, s.statuses())
	require.Empty(t, s.active)
	s.await("the tasks come", func() bool { return countTasks(s.active) == 3+2+4 })
	described := requireStreamsGroup(t, s.joining.Group, "Stable", 1).Topology.Subtopologies[1]
	require.EqualValues(t, 2, described.RepartitionSourceTopics[0].NumPartitions)
	require.EqualValues(t, 2, described.StateChangelogTopics[0].NumPartitions)
	policy := suite.OK(t, suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, changelog.Topic, "cleanup.policy"))
	require.Equal(t, "compact", *policy.Resources[0].Configs[0].Value)

	suite.OK(t, suite.CreatePartitions(wide.Name, 5))
	s.await("the new partitions get tasks", func() bool { return countTasks(s.active) == 5+2+4 })
	suite.OK(t, suite.CreatePartitions(narrow.Name, 3))
	s.awaitStatuses(incorrectlyPartitionedTopics)
	require.Empty(t, s.active)
}

func topologyStatuses(t *suite.T) {
	left, right := t.Topic(2), internalTopic(t, "late")
	joining := reading("0", left, suite.Topic{Name: right.Topic})
	joining.CopartitionGroups = []copartitionGroup{{SourceTopics: []int16{0, 1}}}
	s := newStreamThread(t, t.Group(), "a", joining).join()
	require.Equal(t, []int{missingSourceTopics}, s.statuses())
	require.Contains(t, s.last.Status[0].StatusDetail, right.Topic)
	requireStreamsGroup(t, s.joining.Group, "NotReady", 1)
	listed := suite.OK(t, &kmsg.ListGroupsRequest{StatesFilter: []string{"not_ready"}}).Groups
	require.True(t, slices.ContainsFunc(listed, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == s.joining.Group }))

	suite.OK(t, suite.CreateTopic(right.Topic, 1, 1))
	s.awaitStatuses(incorrectlyPartitionedTopics)
	suite.OK(t, suite.CreatePartitions(right.Topic, 2))
	s.awaitStatuses()
	require.Equal(t, 2, countTasks(s.active))

	refused := internalTopic(t, "refused")
	refused.ReplicationFactor = 99
	stateful := reading("0", left)
	stateful.StateChangelogTopics = []kmsg.TopicInfo{refused}
	s = newStreamThread(t, t.Group(), "a", stateful).join()
	s.await("the failure is told", func() bool { return strings.Contains(s.last.Status[0].StatusDetail, "99") })
}

func topologyIsFixed(t *suite.T) {
	topic, other := t.Topic(1), t.Topic(1)
	a := newStreamThread(t, t.Group(), "a", reading("0", topic))
	a.joining.Topology.Epoch = 1
	b := newStreamThread(t, a.join().joining.Group, "b", reading("0", other))
	for _, b.joining.Topology.Epoch = range []int32{1, 2} {
		suite.Fails(t, &b.joining, kerr.InvalidRequest)
	}
	b.joining.Topology.Epoch = 0
	require.Equal(t, []int{staleTopology}, b.join().statuses())
}

// statefulTask has one task, and a changelog that exists.
func statefulTask(t *suite.T) subtopology {
	only := reading("0", t.Topic(1))
	only.StateChangelogTopics = []kmsg.TopicInfo{{Topic: t.Topic(1).Name}}
	return only
}

func standbyTakesOver(t *suite.T) {
	group := t.Group()
	setOnGroup(t, group, "streams.num.standby.replicas=1")
	a := newStreamThread(t, group, "a", statefulTask(t)).join().acknowledge()
	sibling := a.peer("sibling")
	sibling.joining.ProcessID = a.joining.ProcessID
	require.Empty(t, sibling.join().standby, "an instance has a task once")
	suite.OK(t, sibling.at(leaveEpoch))
	b := a.peer("b").join()
	b.await("the standby comes", func() bool { return countTasks(b.standby) == 1 })
	idle := a.peer("idle").join()
	require.Zero(t, countTasks(idle.active)+countTasks(idle.standby))

	suite.OK(t, a.at(leaveEpoch))
	require.Equal(t, 1, countTasks(b.heartbeat().active))
	require.Empty(t, b.standby)
	require.Equal(t, 1, countTasks(idle.heartbeat().standby))
}

func endpointsAreShared(t *suite.T) {
	wide, narrow := t.Topic(2), t.Topic(1)
	a := newStreamThread(t, t.Group(), "a", reading("0", wide, narrow))
	a.joining.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "a.example", Port: 40_000}
	entry := a.join().last.PartitionsByUserEndpoint[0]
	require.EqualValues(t, 40_000, entry.UserEndpoint.Port)
	require.ElementsMatch(t, []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition{
		{Topic: wide.Name, Partitions: []int32{0, 1}}, {Topic: narrow.Name, Partitions: []int32{0}},
	}, entry.ActivePartitions)
	require.Nil(t, a.acknowledge().last.PartitionsByUserEndpoint)

	b := a.peer("b")
	b.joining.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "b.example", Port: 80}
	b.join()
	t.Unrecorded(func() { a.heartbeat().acknowledge() }) // Kafka lists the member that asks last
	entries := b.heartbeat().last.PartitionsByUserEndpoint
	require.Len(t, entries, 2)
	require.Equal(t, 3, len(entries[0].ActivePartitions)+len(entries[1].ActivePartitions))
	requireStreamsGroup(t, a.joining.Group, "Stable", 2)
}

func strangerAsksForShutdown(t *suite.T) {
	s := newStreamThread(t, t.Group(), "a", reading("0", t.Topic(1))).join()
	req := s.peer("b").at(leaveEpoch)
	req.ShutdownApplication = true
	suite.Fails(t, req, kerr.UnknownMemberID)
	require.Equal(t, []int{shutdownApplication}, s.heartbeat().statuses())
}

func shutdownIsShared(t *suite.T) {
	a, b, _ := contestedTasks(t)
	last := b.at(leaveEpoch)
	last.ShutdownApplication = true
	suite.OK(t, last)
	require.Equal(t, []int{shutdownApplication}, a.heartbeat().statuses())
	require.Equal(t, []int{shutdownApplication}, b.join().statuses())
	suite.OK(t, a.at(leaveEpoch))
	suite.OK(t, b.at(leaveEpoch))
	require.Empty(t, a.join().statuses())
}

func staticStreamThreadReturns(t *suite.T) {
	old := newStreamThread(t, t.Group(), "old", reading("0", t.Topic(2)))
	old.joining.InstanceID = new("instance")
	next := old.join().peer("next")
	next.joining.InstanceID, next.joining.ProcessID = old.joining.InstanceID, old.joining.ProcessID
	suite.Fails(t, &next.joining, kerr.UnreleasedInstanceID)
	suite.OK(t, old.at(awayEpoch))
	requireStreamsGroup(t, old.joining.Group, "Reconciling", 1)
	require.Equal(t, old.active, next.join().active)
	require.Equal(t, old.epoch, next.epoch)
	suite.Fails(t, old.at(old.epoch), kerr.FencedInstanceID)
	requireStreamsGroup(t, old.joining.Group, "Stable", 1)
}

func fullStreamsGroup(t *suite.T) {
	a := newStreamThread(t, t.Group(), "a", reading("0", t.Topic(1))).join()
	a.peer("b").join()
	a.peer("c").join()
	suite.Fails(t, &a.peer("d").joining, kerr.GroupMaxSizeReached)
	a.join()
}

func streamsGroupMigrates(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	suite.OK(t, suite.OffsetCommit(group, topic, 0, 5))
	s := newStreamThread(t, group, "a", reading("0", topic)).join()
	requireStreamsGroup(t, group, "Stable", 1)
	classic := kmsg.NewPtrJoinGroupRequest()
	classic.Group, classic.ProtocolType, classic.SessionTimeoutMillis = group, "consumer", longTimeoutMs
	classic.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "stream"}}
	suite.Fails(t, classic, kerr.InconsistentGroupProtocol)
	suite.OK(t, s.at(leaveEpoch))
	suite.Fails(t, &newConsumer(t, group, "c", topic).joining, kerr.GroupIDNotFound)

	suite.Fails(t, classic, kerr.MemberIDRequired)
	t.Await("the group is a classic one", func() bool {
		return suite.Do(t, describeStreamsGroups(group)).Groups[0].ErrorCode == kerr.GroupIDNotFound.Code
	})
	fetched := suite.OK(t, &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}})
	require.EqualValues(t, 5, fetched.Groups[0].Topics[0].Partitions[0].Offset)

	taken := newConsumer(t, t.Group(), "c", topic).join().joining.Group
	suite.Fails(t, &newStreamThread(t, taken, "a", reading("0", topic)).joining, kerr.GroupIDNotFound)
}

func streamsGroupSettings(t *suite.T) {
	const kind = kmsg.ConfigResourceTypeGroupConfig
	group := t.Group()
	for _, refused := range []string{
		"streams.heartbeat.interval.ms=99", "streams.session.timeout.ms=60001", "streams.num.standby.replicas=3",
		"streams.task.offset.interval.ms=14999", "streams.initial.rebalance.delay.ms=-1", "streams.assignor.name=other",
	} {
		suite.Fails(t, suite.IncrementalAlterConfigs(kind, group, kmsg.IncrementalAlterConfigOpSet, refused), kerr.InvalidConfig)
	}
	setOnGroup(t, group, "streams.heartbeat.interval.ms=300", "streams.initial.rebalance.delay.ms=60000",
		"streams.rack.aware.assignment.tags=zone", "streams.task.offset.interval.ms=20000", "streams.acceptable.recovery.lag=5")
	describe := suite.DescribeConfigs(kind, group, "streams.heartbeat.interval.ms", "streams.session.timeout.ms",
		"streams.num.standby.replicas", "streams.initial.rebalance.delay.ms", "streams.assignment.interval.ms",
		"streams.rack.aware.assignment.tags", "streams.assignor.name")
	describe.IncludeSynonyms = true
	require.Len(t, suite.OK(t, describe).Resources[0].Configs, 7)

	s := newStreamThread(t, group, "a", reading("0", t.Topic(1))).join()
	require.Empty(t, s.active)
	require.EqualValues(t, 300, s.last.HeartbeatIntervalMillis)
	want := since(t.Version(kmsg.StreamsGroupHeartbeat), 1, []int{assignmentDelayed, missingClientTags}, []int{assignmentDelayed})
	require.Equal(t, want, s.statuses())
	requireStreamsGroup(t, group, "Assigning", 1)
}

func topologyIsDescribed(t *suite.T) {
	const notStored, available = 1, 3
	topic := t.Topic(1)
	s := newStreamThread(t, t.Group(), "a", reading("0", topic)).join()
	require.True(t, s.last.TopologyDescriptionRequired)
	describe := describeStreamsGroups(s.joining.Group)
	describe.IncludeTopologyDescription = true
	require.EqualValues(t, notStored, suite.OK(t, describe).Groups[0].TopologyDescriptionStatus)

	update := kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: s.joining.Group, MemberID: "a"}
	update.TopologyDescription.Subtopologies = []kmsg.TopologyDescriptionSubtopology{{SubtopologyID: "0", Nodes: []kmsg.TopologyDescriptionNode{
		{Name: "source", NodeType: 1, SourceTopics: []string{topic.Name}, Successors: []string{"count"}},
		{Name: "count", NodeType: 2, Stores: []string{"counts"}, Successors: []string{"sink"}},
		{Name: "sink", NodeType: 3, SinkTopic: new("output")},
	}}}
	stranger, otherEpoch, otherGroup := update, update, update
	stranger.MemberID, otherEpoch.TopologyEpoch, otherGroup.Group = "stranger", 1, t.Group()
	suite.Fails(t, &stranger, kerr.UnknownMemberID)
	suite.Fails(t, &otherEpoch, kerr.InvalidRequest)
	suite.Fails(t, &otherGroup, kerr.GroupIDNotFound)
	suite.OK(t, &update)
	require.False(t, s.heartbeat().last.TopologyDescriptionRequired)
	described := suite.OK(t, describe).Groups[0]
	require.EqualValues(t, available, described.TopologyDescriptionStatus)
	require.Len(t, described.TopologyDescription.Subtopologies[0].Nodes, 3)
}

func streamsNeedRights(t *suite.T) {
	const member, topics = "User:" + suite.Member, kmsg.ACLResourceTypeTopic
	source, changelog, group := t.Topic(1), internalTopic(t, "changelog"), t.Group()
	stateful := reading("0", source)
	stateful.StateChangelogTopics = []kmsg.TopicInfo{changelog}
	s, conn := newStreamThread(t, group, "a", stateful), logInUnrecorded(t, suite.Member)
	t.Unrecorded(func() {
		grant(t, allow(member, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, group),
			allow(member, kmsg.ACLOperationDescribe, topics, source.Name))
	})
	suite.Fails(conn, &s.joining, kerr.TopicAuthorizationFailed)

	t.Unrecorded(func() {
		grant(t, allow(member, kmsg.ACLOperationDescribe, topics, changelog.Topic))
		statuses := suite.OK(conn, &s.joining).Status
		require.Contains(t, statuses[len(statuses)-1].StatusDetail, "CREATE")
		suite.Fails(t, suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, changelog.Topic), kerr.UnknownTopicOrPartition)

		grant(t, allow(member, kmsg.ACLOperationCreate, topics, changelog.Topic))
		t.Await("the changelog is made", func() bool {
			suite.OK(conn, &s.joining)
			return suite.FirstError(suite.Do(t, suite.DescribeConfigs(kmsg.ConfigResourceTypeTopic, changelog.Topic))) == nil
		})
		grant(t, allow("User:"+suite.Stranger, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, group))
	})
	suite.Fails(logInUnrecorded(t, suite.Stranger), describeStreamsGroups(group), kerr.TopicAuthorizationFailed)
}
