package conformance

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const maxStreamThreads = 3

// The codes of a heartbeat's statuses.
const (
	staleTopology = iota
	missingSourceTopics
	incorrectlyPartitionedTopics
	missingInternalTopics
	shutdownApplication
	assignmentDelayed
	missingClientTags
)

type (
	streamsHeartbeat = kmsg.StreamsGroupHeartbeatRequest
	subtopology      = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	copartitionGroup = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup
)

var streamsAPIs = []kmsg.Key{kmsg.StreamsGroupHeartbeat, kmsg.StreamsGroupDescribe}

// withStreamsSettings makes assignments follow changes at once.
func withStreamsSettings(cases ...suite.Case) []suite.Case {
	for i, c := range cases {
		cases[i] = c.Level("streams.version", 1).
			Setting("group.streams.initial.rebalance.delay.ms", "0").
			Setting("group.streams.assignment.interval.ms", "0").
			Setting("group.streams.min.heartbeat.interval.ms", "100").
			Setting("group.streams.heartbeat.interval.ms", "200").
			Setting("group.streams.min.session.timeout.ms", "1000").
			Setting("group.streams.max.size", fmt.Sprint(maxStreamThreads)).
			Setting("group.streams.topology.description.plugin.class", "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin")
	}
	return cases
}

// streamThread plays one member of a streams group.
type streamThread struct {
	t *suite.T
	// joining is the request it joins with.
	joining         streamsHeartbeat
	epoch           int32
	active, standby []kmsg.TaskIDs
	// last is the latest answer.
	last *kmsg.StreamsGroupHeartbeatResponse
}

// reading is a subtopology without state.
func reading(id string, topics ...suite.Topic) subtopology {
	return subtopology{SubtopologyID: id, SourceTopics: subscriptionTo(topics...)}
}

// newStreamThread is the only thread of its instance, and has not joined yet. It leaves after the case.
func newStreamThread(t *suite.T, group, id string, subtopologies ...subtopology) *streamThread {
	t.Varies(`\.EndpointInformationEpoch$`) // it is only a token; the cases look at its effect
	none := []kmsg.TaskIDs{}
	s := &streamThread{t: t, joining: streamsHeartbeat{
		Group: group, MemberID: id, ProcessID: new("process of " + id), RebalanceTimeoutMillis: longTimeoutMs,
		EndpointInformationEpoch: -1, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: subtopologies},
	}}
	t.Cleanup(func() { suite.Do(t, s.at(leaveEpoch)) })
	return s
}

// peer is another instance of the same application.
func (s *streamThread) peer(id string) *streamThread {
	return newStreamThread(s.t, s.joining.Group, id, s.joining.Topology.Subtopologies...)
}

// at is a heartbeat that says nothing but who sends it.
func (s *streamThread) at(epoch int32) *streamsHeartbeat {
	req := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = s.joining.Group, s.joining.MemberID, s.joining.InstanceID, epoch
	if s.last != nil {
		req.EndpointInformationEpoch = s.last.EndpointInformationEpoch
	}
	return req
}

func (s *streamThread) send(req *streamsHeartbeat) *streamThread {
	s.last = suite.OK(s.t, req)
	if s.epoch = s.last.MemberEpoch; s.last.ActiveTasks != nil {
		s.active, s.standby = s.last.ActiveTasks, s.last.StandbyTasks
	}
	return s
}

func (s *streamThread) join() *streamThread { return s.send(&s.joining) }

func (s *streamThread) heartbeat() *streamThread { return s.send(s.at(s.epoch)) }

// acknowledgement reports that the member has just what it was assigned.
func (s *streamThread) acknowledgement() *streamsHeartbeat {
	req := s.at(s.epoch)
	req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = s.active, s.standby, []kmsg.TaskIDs{}
	return req
}

func (s *streamThread) acknowledge() *streamThread { return s.send(s.acknowledgement()) }

// await heartbeats until something holds. The replies stay out of the transcript, since Kafka takes
// its time to notice topics and settings, and may pass through more epochs on the way.
func (s *streamThread) await(what string, holds func() bool) {
	s.t.Varies(`Epoch$`)
	s.t.Unrecorded(func() {
		s.t.Await(what, func() bool {
			s.acknowledge()
			return holds()
		})
		s.acknowledge()
	})
}

func (s *streamThread) statuses() []int {
	codes := []int{}
	for _, status := range s.last.Status {
		codes = append(codes, int(status.StatusCode))
	}
	return codes
}

func (s *streamThread) awaitStatuses(codes ...int) {
	s.await("the statuses change", func() bool { return slices.Equal(s.statuses(), codes) })
}

func (s *streamThread) commit(topic suite.Topic, partition, epoch int32) *kmsg.OffsetCommitRequest {
	req := suite.OffsetCommit(s.joining.Group, topic, partition, 1)
	req.MemberID, req.Generation = s.joining.MemberID, epoch
	return req
}

func countTasks(tasks []kmsg.TaskIDs) (count int) {
	for _, ids := range tasks {
		count += len(ids.Partitions)
	}
	return count
}

func describeStreamsGroups(groups ...string) *kmsg.StreamsGroupDescribeRequest {
	return &kmsg.StreamsGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: true}
}

func requireStreamsGroup(t *suite.T, group, state string, members int) kmsg.StreamsGroupDescribeResponseGroup {
	described := suite.OK(t, describeStreamsGroups(group)).Groups[0]
	require.Equal(t, state, described.State)
	require.Len(t, described.Members, members)
	return described
}

// internalTopic names a topic that the broker is to make. It is deleted after the case.
func internalTopic(t *suite.T, name string) kmsg.TopicInfo {
	return kmsg.TopicInfo{Topic: t.OwnTopic(t.Name(name))}
}

// setOnGroup changes a group's own settings, given as name=value, for the length of the case.
func setOnGroup(t *suite.T, group string, settings ...string) {
	const kind = kmsg.ConfigResourceTypeGroupConfig
	set := suite.IncrementalAlterConfigs(kind, group, kmsg.IncrementalAlterConfigOpSet, settings...)
	suite.OK(t, set)
	t.Cleanup(func() { suite.Do(t, suite.AlterConfigs(kind, group)) })
	first := set.Resources[0].Configs[0]
	t.Await("the broker has the settings", func() bool {
		described := suite.OK(t, suite.DescribeConfigs(kind, group, first.Name)).Resources[0].Configs
		return len(described) == 1 && *described[0].Value == *first.Value
	})
}
