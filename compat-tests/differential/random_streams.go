package differential

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// streamsTheme is about two members of a streams group.
var streamsTheme = theme{"streams", func(w *world) {
	for _, id := range []string{"a", "b"} {
		w.threads = append(w.threads, &streamThread{identity: identity{id: id}})
		w.t.Cleanup(func() { suite.Do(w.t, w.streamsHeartbeat(identity{id: id, generation: leaveEpoch})) })
	}
	// Kafka asks for it once, and again when a timer has run out.
	w.t.Varies(`\.TopologyDescriptionRequired$`)
}, slices.Concat(
	times(24, heartbeatStreams),
	times(4, leaveStreams, describeStreams, commit),
	times(1, fetchOffsets, deleteOffset, deleteGroup, listGroups, describeConsumers),
)}

// streamThread is a member of a streams group.
type streamThread struct {
	identity
	isJoined bool
	// owned is what it has last reported, and assigned what it has last been told.
	owned, assigned []kmsg.TaskIDs
	endpointsEpoch  int32
	// accepted is the last request with which it has joined.
	accepted *kmsg.StreamsGroupHeartbeatRequest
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
	if s.generation == 0 {
		s.instance = w.instance()
	}
	req := w.streamsHeartbeat(identity{id: s.id, instance: s.instance})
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
		if epoch, _ := s.epochInGroup(w); s.instance != nil && epoch > 0 {
			req = s.acknowledgement(w) // Kafka would refuse the join, which Klamm deliberately takes
		}
	}
	s.send(w, req)
}

func (s *streamThread) send(w *world, req *kmsg.StreamsGroupHeartbeatRequest) {
	resp := send(w, req)
	switch err := suite.FirstError(resp); {
	case req.MemberID != s.id:
	case err == nil:
		s.isJoined, s.generation, s.endpointsEpoch = true, resp.MemberEpoch, resp.EndpointInformationEpoch
		if req.MemberEpoch == 0 {
			s.accepted = req
		} else if w.t.Cluster.Klamm && req.ActiveTasks != nil && reflect.DeepEqual(resp.ActiveTasks, s.assigned) {
			// Klamm deliberately repeats the tasks to a member that reports others.
			resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = nil, nil, nil
		}
		if req.ActiveTasks != nil {
			s.owned = req.ActiveTasks
		}
		if resp.ActiveTasks != nil {
			s.assigned = resp.ActiveTasks
		}
	case err == kerr.UnknownMemberID || err == kerr.FencedInstanceID:
		s.isJoined = false
	}
}

func (s *streamThread) epochInGroup(w *world) (epoch int32, isMember bool) {
	for _, m := range suite.Do(w.t, &kmsg.StreamsGroupDescribeRequest{Groups: w.groups[:1]}).Groups[0].Members {
		if m.MemberID == s.id {
			return m.MemberEpoch, true
		}
	}
	return 0, false
}

func (s *streamThread) acknowledgement(w *world) *kmsg.StreamsGroupHeartbeatRequest {
	req := w.streamsHeartbeat(s.identity)
	req.EndpointInformationEpoch = s.endpointsEpoch
	reportTasks(req, s.assigned)
	return req
}

// catchUp brings a member to its target.
func (s *streamThread) catchUp(w *world) {
	epoch, isMember := s.epochInGroup(w)
	if epoch == awayEpoch {
		s.send(w, s.accepted)
	}
	if isMember {
		s.send(w, s.acknowledgement(w))
		s.send(w, s.acknowledgement(w))
	}
}

// leaveStreams has the members that stay catch up. If none had a task, the assignor would have a free
// choice, which Kafka makes by a hash. And Klamm is deliberately quicker than Kafka to give a member a
// task that it is just giving up, or that it was still waiting for when it went away.
func leaveStreams(w *world) {
	at := w.rng.IntN(2)
	s, other := w.threads[at], w.threads[1-at]
	req := w.streamsHeartbeat(w.leaving(s.identity))
	req.ShutdownApplication = w.oneIn(8)
	if other.catchUp(w); req.MemberEpoch == leaveEpoch {
		defer other.catchUp(w)
	} else {
		s.catchUp(w)
	}
	if suite.FirstError(send(w, req)) == nil {
		s.isJoined = false
	}
}

func describeStreams(w *world) {
	send(w, &kmsg.StreamsGroupDescribeRequest{Groups: []string{w.group()}, IncludeAuthorizedOperations: pick(w, false, true)})
}
