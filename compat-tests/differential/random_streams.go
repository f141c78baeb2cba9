package differential

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// streamsTheme is about two members of a streams group. Neither is static, since Kafka at times keeps a
// free task from a static member whose target has it.
var streamsTheme = theme{"streams", func(w *world) {
	for _, id := range []string{"a", "b"} {
		w.threads = append(w.threads, &streamThread{identity: identity{id: id}})
		w.t.Cleanup(func() { suite.Do(w.t, w.streamsHeartbeat(identity{id: id, generation: leaveEpoch})) })
	}
}, slices.Concat(
	times(24, heartbeatStreams),
	times(4, leaveStreams, describeStreams, commit),
	times(1, fetchOffsets, deleteOffset, deleteStreamsGroup, listGroups, describeConsumers),
)}

// streamThread is a member of a streams group.
type streamThread struct {
	identity
	isJoined bool
	// owned is what it has last reported, and assigned what it has last been told.
	owned, assigned []kmsg.TaskIDs
	endpointsEpoch  int32
}

func (w *world) streamsHeartbeat(who identity) *kmsg.StreamsGroupHeartbeatRequest {
	req := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = w.groups[0], who.id, who.instance, who.generation
	return req
}

// drawTopology has no internal topic, which the broker would make in the background.
func (w *world) drawTopology() *kmsg.StreamsGroupHeartbeatRequestTopology {
	t := w.topics
	return &kmsg.StreamsGroupHeartbeatRequestTopology{
		Epoch: usually[int32](w, 0, 0, 1),
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			{SubtopologyID: "0", SourceTopics: namesOf(usually(w, t[:1], t[1:2], t[:2], t[1:], nil))},
		},
	}
}

func reportTasks(req *kmsg.StreamsGroupHeartbeatRequest, active []kmsg.TaskIDs) {
	none := []kmsg.TaskIDs{}
	req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = append(none, active...), none, none
}

func (s *streamThread) drawJoin(w *world) *kmsg.StreamsGroupHeartbeatRequest {
	req := w.streamsHeartbeat(identity{id: s.id})
	req.RebalanceTimeoutMillis, req.ProcessID, req.Topology = longTimeoutMs, new("process "+s.id), w.drawTopology()
	reportTasks(req, nil)
	usually(w, func() {},
		func() { req.RebalanceTimeoutMillis = -1 }, func() { req.Topology = nil }, func() { req.WarmupTasks = nil },
		func() { req.RackID = pick(w, new(""), new("east")) },
	)()
	return req
}

func (s *streamThread) drawHeartbeat(w *world) *kmsg.StreamsGroupHeartbeatRequest {
	req := w.streamsHeartbeat(w.garbled(s.identity))
	if req.EndpointInformationEpoch = s.endpointsEpoch; !w.oneIn(5) {
		reportTasks(req, pick(w, s.assigned, s.assigned, s.assigned, s.owned))
	}
	usually(w, func() {},
		func() { req.RackID = pick(w, new("east"), new("west")) }, func() { req.ShutdownApplication = true },
		func() { req.RebalanceTimeoutMillis = longTimeoutMs + 1 }, func() { req.Topology = w.drawTopology() },
		func() {
			req.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: pick(w, "north", "south")}}
		},
		func() { reportTasks(req, []kmsg.TaskIDs{{SubtopologyID: pick(w, "0", "1"), Partitions: []int32{9}}}) },
	)()
	return req
}

func heartbeatStreams(w *world) {
	s := pick(w, w.threads...)
	req := s.drawHeartbeat(w)
	if s.isJoined == w.oneIn(12) || req.MemberEpoch <= 0 {
		req = s.drawJoin(w)
	}
	s.send(w, req)
}

func (s *streamThread) send(w *world, req *kmsg.StreamsGroupHeartbeatRequest) {
	resp := send(w, req)
	switch err := suite.FirstError(resp); {
	case req.MemberID != s.id || req.InstanceID != nil:
	case err == nil:
		s.isJoined, s.generation, s.endpointsEpoch = true, resp.MemberEpoch, resp.EndpointInformationEpoch
		isReport := req.MemberEpoch > 0 && req.ActiveTasks != nil
		if w.t.Cluster.Klamm && isReport && reflect.DeepEqual(resp.ActiveTasks, s.assigned) {
			// Klamm deliberately repeats the tasks to a member that reports others.
			resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = nil, nil, nil
		}
		if req.ActiveTasks != nil {
			s.owned = req.ActiveTasks
		}
		if resp.ActiveTasks != nil {
			s.assigned = resp.ActiveTasks
		}
	case err == kerr.UnknownMemberID:
		s.isJoined = false
	}
}

// catchUp brings a member to its target: one heartbeat may take a task away, and the next gives it up.
func (s *streamThread) catchUp(w *world) {
	for range 2 {
		if s.isJoined {
			req := w.streamsHeartbeat(s.identity)
			req.EndpointInformationEpoch = s.endpointsEpoch
			reportTasks(req, s.assigned)
			s.send(w, req)
		}
	}
}

// leaveStreams has the other member catch up before and after. If neither had a task, the assignor would
// have a free choice, which Kafka makes by a hash. And Klamm is deliberately a heartbeat quicker than Kafka
// to give a member back a task that it is just giving up.
func leaveStreams(w *world) {
	at := w.rng.IntN(2)
	s, other := w.threads[at], w.threads[1-at]
	other.catchUp(w)
	req := w.streamsHeartbeat(w.leaving(s.identity))
	// Klamm deliberately keeps no such request for a group that is empty.
	req.ShutdownApplication = w.oneIn(8) && (s.isJoined || other.isJoined)
	if suite.FirstError(send(w, req)) == nil {
		s.isJoined = false
	}
	other.catchUp(w)
}

func describeStreams(w *world) {
	send(w, &kmsg.StreamsGroupDescribeRequest{Groups: []string{w.group()}, IncludeAuthorizedOperations: pick(w, false, true)})
}

func deleteStreamsGroup(w *world) {
	if suite.FirstError(send(w, suite.DeleteGroups(w.groups[0]))) == nil {
		// Klamm deliberately asks a new group of the same id at once. Kafka keeps to the old one's back-off.
		w.t.Varies(`\.TopologyDescriptionRequired$`)
	}
}
