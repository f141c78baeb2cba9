package group

import (
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/replica/metadata"
)

// streamsFixture runs an application that reads "orders" with state, and "refunds" without.
type streamsFixture struct {
	*fixture
	settings StreamsSettings
}

func newStreamsFixture(t tester) *streamsFixture {
	f := &streamsFixture{}
	f.settings.SessionTimeout, f.settings.HeartbeatInterval = 45*time.Second, 5*time.Second
	f.fixture = newFixture(t, func(o *Options) {
		o.Streams = StreamsOptions{MaxSize: 100, KeepsDescriptions: true}
		o.Streams.Settings = func(*metadata.Image, string) StreamsSettings { return f.settings }
	})
	f.cluster.Apply(&metadata.LevelRecord{Level: metadata.Level2})
	f.cluster.SetTopic("changelog", 6)
	return f
}

// streamThread behaves as Kafka's client does. It takes tasks at once, and gives them up on release.
type streamThread struct {
	f           *streamsFixture
	id, process string
	instanceID  *string
	port        uint16 // of its endpoint, or 0 for none
	connection  uint64

	epoch, endpointEpoch int32
	assigned, owned      streams.Tasks
	mustReport           bool
	last                 StreamsReply
}

func (f *streamsFixture) thread(id, process string) *streamThread {
	return &streamThread{f: f, id: id, process: process, endpointEpoch: -1, owned: streams.Tasks{}}
}

func (s *streamThread) request() *kmsg.StreamsGroupHeartbeatRequest {
	r := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	r.Version, r.Group, r.MemberID, r.MemberEpoch, r.InstanceID = 1, testGroup, s.id, s.epoch, s.instanceID
	if r.EndpointInformationEpoch = s.endpointEpoch; s.epoch == 0 || s.mustReport {
		lists := s.owned.Lists()
		r.ActiveTasks, r.StandbyTasks, r.WarmupTasks = lists.ActiveTasks, lists.StandbyTasks, lists.WarmupTasks
	}
	if s.epoch != 0 {
		return r
	}
	r.ProcessID, r.RebalanceTimeoutMillis = &s.process, int32(rebalanceTimeout.Milliseconds())
	r.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []streams.Subtopology{
		{SubtopologyID: "0", SourceTopics: []string{"orders"}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "changelog"}}},
		{SubtopologyID: "1", SourceTopics: []string{"refunds"}},
	}}
	if s.port != 0 {
		r.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: s.process, Port: s.port}
	}
	return r
}

func (s *streamThread) send(r *kmsg.StreamsGroupHeartbeatRequest) StreamsReply {
	return s.f.StreamsGroupHeartbeat(s.f.t.Context(), Client{ID: testClient.ID, Host: testClient.Host, Connection: s.connection}, r)
}

func (s *streamThread) heartbeat() int16 {
	s.last = s.send(s.request())
	if s.mustReport = s.last.ErrorCode != 0; s.mustReport {
		return s.last.ErrorCode
	}
	s.epoch, s.endpointEpoch = s.last.MemberEpoch, s.last.EndpointInformationEpoch
	if s.last.ActiveTasks != nil {
		s.assigned = streams.FromLists(s.last.ActiveTasks, s.last.StandbyTasks, s.last.WarmupTasks)
		for task, duty := range s.assigned {
			if s.owned[task].Role != streams.Active && s.owned[task] != duty {
				s.owned[task], s.mustReport = duty, true
			}
		}
	}
	return 0
}

func (s *streamThread) loseAnswer() {
	s.send(s.request())
	s.mustReport = true
}

func (s *streamThread) release() {
	s.owned, s.mustReport = streams.Tasks{}, true
	for task, duty := range s.assigned {
		s.owned[task] = duty
	}
}

func (s *streamThread) reset() { s.epoch, s.assigned, s.owned = 0, nil, streams.Tasks{} }

func (s *streamThread) leave(epoch int32) int16 {
	s.epoch = epoch
	defer s.reset()
	return s.send(s.request()).ErrorCode
}

// reconcile gives the members as many heartbeats as any change takes.
func (f *streamsFixture) reconcile(members ...*streamThread) {
	f.t.Helper()
	for range 5 {
		for _, s := range members {
			f.expect(nil, s.heartbeat())
			s.release()
		}
	}
	require.Equal(f.t, stateStable, f.describeStreams().State)
}

func (f *streamsFixture) describeStreams() describedStreamsGroup {
	request := &kmsg.StreamsGroupDescribeRequest{Version: 1, Groups: []string{testGroup}}
	return f.StreamsGroupDescribe(f.t.Context(), testClient, request).Groups[0]
}
