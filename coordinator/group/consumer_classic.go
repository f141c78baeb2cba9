package group

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// This file lets classic members take part in a consumer group. To them, their
// member epoch is the generation and somebody else is always the leader. A
// JoinGroup reports what the member owns and takes one step of reconciliation,
// SyncGroup fetches the result, and Heartbeat says when there is another step.

func (g *consumerGroup) join(op *coordinator.Op, j *join) error {
	if err := g.checkClassicJoin(j); err != nil {
		return err
	}
	id := cmp.Or(j.memberID, protocol.NewUUID().String())
	if j.needsMemberID() {
		j.reply.Keep(op, joinRefusal(id, kerr.MemberIDRequired))
		return nil
	}
	update := memberUpdate{client: j.client, id: id, old: g.members[id]}
	if static := g.instance(j.instanceID); static != nil && j.memberID == "" {
		update.old, update.isReplacement = static, true
	} else if j.instanceID != nil && j.memberID != "" {
		if _, err := g.member(id, j.instanceID); err != nil {
			return err
		}
	}
	s, ok := readSubscription(j.protocols[0].metadata, newestEmbeddedVersion)
	if !ok {
		return kerr.InconsistentGroupProtocol
	}
	if update.old != nil {
		update.next = update.old.memberMetadata
	}
	update.next = memberMetadata{
		instanceID: cmp.Or(j.instanceID, update.next.instanceID), rackID: cmp.Or(s.rackID, update.next.rackID),
		assignor: update.next.assignor,
		clientID: j.client.ID, clientHost: j.client.Host, topics: sortedNames(s.topics),
		rebalanceTimeoutMs: j.rebalanceTimeoutMs, classic: &classicMetadata{j.sessionTimeoutMs, j.protocols},
	}
	epochBefore := g.target.GroupEpoch()
	m, err := g.updateAndReconcile(op, update, identifyPartitions(op.Image(), s.owned))
	if err != nil {
		return err
	}
	response := followerResponse(id, m.epoch, j.protocols[0].name)
	if update.endsConsumerGroup(g) {
		// If the classic group must rebalance, the member learns that from its SyncGroup.
		if err := g.downgrade(op, epochBefore, nil); err != nil {
			return err
		}
	} else {
		op.Cancel(timerKey{g, joinTimer, id})
		g.evictAfter(op, syncTimer, id, millis(m.rebalanceTimeoutMs),
			"it did not ask for its assignment within the rebalance timeout")
	}
	j.reply.Keep(op, response)
	return nil
}

func (g *consumerGroup) checkClassicJoin(j *join) error {
	if !g.options().Upgrade && !g.options().Downgrade {
		return kerr.InconsistentGroupProtocol
	}
	if err := g.checkRoom(j.memberID, j.instanceID); err != nil {
		return err
	}
	_, shared := g.supporters.firstShared(j.protocols, g.classicCount)
	if !shared || j.protocolType != consumerProtocolType {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

func followerResponse(memberID string, generation int32, protocolName string) *kmsg.JoinGroupResponse {
	response := kmsg.NewPtrJoinGroupResponse()
	response.MemberID, response.Generation = memberID, generation
	response.ProtocolType, response.Protocol = new(consumerProtocolType), orNull(protocolName)
	return response
}

func (g *consumerGroup) classicMember(id string, instanceID *string, generation int32) (*consumerMember, error) {
	m, err := g.member(id, instanceID)
	switch {
	case err != nil:
		return nil, err
	case m.classic == nil:
		return nil, kerr.UnknownMemberID
	case m.epoch != generation:
		return nil, kerr.IllegalGeneration
	}
	return m, nil
}

// askToRejoin starts the member's time for joining again, unless that is running.
func (g *consumerGroup) askToRejoin(op *coordinator.Op, m *consumerMember) error {
	if !op.IsScheduled(timerKey{g, joinTimer, m.id}) {
		g.evictAfter(op, joinTimer, m.id, millis(m.rebalanceTimeoutMs),
			"it did not join again within the rebalance timeout")
	}
	return kerr.RebalanceInProgress
}

func (g *consumerGroup) sync(op *coordinator.Op, request *kmsg.SyncGroupRequest, reply *syncReply) error {
	m, err := g.classicMember(request.MemberID, request.InstanceID, request.Generation)
	if err != nil {
		return err
	}
	if err := checkSyncProtocol(request, consumerProtocolType, m.classic.protocols[0].name); err != nil {
		return err
	}
	// A member that must give partitions up learns which from this answer.
	if m.epoch < g.target.AssignmentEpoch() && m.state != unrevokedPartitions {
		return g.askToRejoin(op, m)
	}
	op.Cancel(timerKey{g, syncTimer, m.id})
	g.renewSession(op, m)
	response := kmsg.NewPtrSyncGroupResponse()
	response.ProtocolType, response.Protocol = request.ProtocolType, request.Protocol
	response.MemberAssignment = writeAssignment(op.Image(), m)
	reply.Keep(op, response)
	return nil
}

func (g *consumerGroup) heartbeat(op *coordinator.Op, request *kmsg.HeartbeatRequest) error {
	m, err := g.classicMember(request.MemberID, request.InstanceID, request.Generation)
	if err != nil {
		return err
	}
	g.renewSession(op, m)
	if g.classicCount == len(g.members) { // no other kind of heartbeat will come to do it
		if err := g.updateTarget(op); err != nil {
			return err
		}
	}
	if m.epoch < g.target.AssignmentEpoch() || m.state == unrevokedPartitions ||
		m.state == unreleasedPartitions && !g.isBlocked(m) {
		return g.askToRejoin(op, m)
	}
	return nil
}

// leave also serves administrators, who may remove members of either protocol.
func (g *consumerGroup) leave(op *coordinator.Op, leavers []kmsg.LeaveGroupResponseMember) error {
	var members []*consumerMember
	for i, leaver := range leavers {
		if static := g.instance(leaver.InstanceID); static != nil && leaver.MemberID == "" {
			leaver.MemberID = static.id
		}
		m, err := g.member(leaver.MemberID, leaver.InstanceID)
		if leavers[i].ErrorCode = protocol.Code(err); err == nil && !slices.Contains(members, m) {
			members = append(members, m)
		}
	}
	return g.remove(op, members...)
}
