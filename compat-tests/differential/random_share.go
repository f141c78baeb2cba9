package differential

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// shareGroupTheme is about the members and the offsets of a share group.
var shareGroupTheme = theme{"share", func(w *world) {
	for _, id := range []string{"a", "b", "c", "d"} {
		w.shareMembers = append(w.shareMembers, &shareMember{id: id})
		w.t.Cleanup(func() { suite.Do(w.t, w.shareHeartbeat(id, leaveEpoch)) })
	}
	w.t.Append(w.topics[0], 0, suite.NewBatch("a", "b", "c"))
}, slices.Concat(
	times(16, heartbeatShare),
	times(6, leaveShare),
	times(3, describeShareGroup, describeShareOffsets, alterShareOffsets),
	times(2, emptyShareGroup, deleteShareOffsets),
	times(1, deleteGroup, listGroups, describeConsumers, fetchOffsets),
)}

type shareMember struct {
	id       string
	epoch    int32
	isJoined bool
	// assigned is what it has last been told.
	assigned *kmsg.ShareGroupHeartbeatResponseAssignment
}

func (w *world) pickShareMember() *shareMember { return w.shareMembers[pick(w, 0, 0, 0, 1, 1, 2, 3)] }

func (w *world) shareHeartbeat(id string, epoch int32) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: w.groups[0], MemberID: id, MemberEpoch: epoch}
}

// drawSubscription leaves the topic with two partitions to one member, so that the assignor has no choice.
func (m *shareMember) drawSubscription(w *world) []string {
	t := w.topics
	if m == w.shareMembers[0] {
		return namesOf(pick(w, t[:1], t[:2], t[1:], t))
	}
	return namesOf(pick(w, t[1:2], t[1:2], t[1:], t[2:]))
}

func heartbeatShare(w *world) {
	m := w.pickShareMember()
	req := w.shareHeartbeat(usually(w, m.id, m.id, stranger), usually(w, m.epoch, max(m.epoch-1, 1), m.epoch+1))
	if m.isJoined == w.oneIn(12) || req.MemberEpoch == 0 {
		req = w.shareHeartbeat(m.id, 0)
	}
	if (req.MemberEpoch == 0) != w.oneIn(8) {
		req.SubscribedTopicNames = m.drawSubscription(w)
	}
	req.RackID = usually(w, nil, new("east"), new("west"), new(""))
	w.initializeShares(req.SubscribedTopicNames)
	if resp := send(w, req); resp.ErrorCode == 0 {
		// Klamm deliberately repeats the assignment to a member that seems to have missed a reply.
		isBehind := req.MemberEpoch != m.epoch && req.SubscribedTopicNames == nil
		if w.t.Cluster.Klamm && isBehind && reflect.DeepEqual(resp.Assignment, m.assigned) {
			resp.Assignment = nil
		}
		m.isJoined, m.epoch, m.assigned = true, resp.MemberEpoch, cmp.Or(resp.Assignment, m.assigned)
		w.discountAlterations(req.GroupID, &resp.MemberEpoch)
	}
}

// initializeShares gives all partitions their state before a member joins an empty group. Kafka would make it
// in the background and assign it an epoch later, while Klamm deliberately does both in the first heartbeat.
func (w *world) initializeShares(subscription []string) {
	if subscription == nil || slices.ContainsFunc(w.shareMembers, func(m *shareMember) bool { return m.isJoined }) {
		return
	}
	w.setShareOffsets(map[string][]int32{w.topics[0].Name: {0, 1}, w.topics[1].Name: {0}})
}

// setShareOffsets starts partitions at 0. It waits for a new cluster's share coordinator.
func (w *world) setShareOffsets(partitions map[string][]int32) {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: w.groups[0]}
	for name, indexes := range partitions {
		topic := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: name}
		for _, index := range indexes {
			topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: index})
		}
		req.Topics = append(req.Topics, topic)
	}
	w.t.Await("the share offsets are set", func() bool { return suite.FirstError(suite.Do(w.t, req)) == nil })
	w.alterations[req.GroupID]++
}

func (m *shareMember) leave(w *world, epoch int32) {
	if err := suite.FirstError(send(w, w.shareHeartbeat(m.id, epoch))); err != kerr.InvalidRequest {
		m.isJoined = false
	}
}

func leaveShare(w *world) { w.pickShareMember().leave(w, usually[int32](w, leaveEpoch, awayEpoch)) }

func emptyShareGroup(w *world) {
	for _, m := range w.shareMembers {
		if m.isJoined {
			m.leave(w, leaveEpoch)
		}
	}
}

func describeShareGroup(w *world) {
	req := &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{w.group()}, IncludeAuthorizedOperations: pick(w, false, true)}
	g := &send(w, req).Groups[0]
	w.discountAlterations(g.GroupID, &g.GroupEpoch, &g.AssignmentEpoch)
	for i := range g.Members {
		w.discountAlterations(g.GroupID, &g.Members[i].MemberEpoch)
	}
}

// describeShareOffsets names no partition that a topic lacks, for which Kafka takes half a minute.
func describeShareOffsets(w *world) {
	wanted := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: w.group()}
	if w.oneIn(2) {
		wanted.Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: w.topic().Name, Partitions: []int32{0}}}
	}
	send(w, &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{wanted}})
}

func alterShareOffsets(w *world) {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: w.group(), Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic:      w.topic().Name,
		Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: pick[int32](w, 0, 0, 1, 9), StartOffset: w.rng.Int64N(4)}},
	}}}
	hasGroup := w.alterations[req.GroupID] > 0 || req.Topics[0].Topic != w.topics[2].Name // or it creates none
	if send(w, req).ErrorCode == 0 && hasGroup {
		w.alterations[req.GroupID]++
	}
}

func deleteShareOffsets(w *world) {
	send(w, &kmsg.DeleteShareGroupOffsetsRequest{
		GroupID: w.group(), Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: w.topic().Name}},
	})
}
