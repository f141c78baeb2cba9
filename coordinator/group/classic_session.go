package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// classicHost is a group that serves members of the classic protocol.
type classicHost interface {
	join(*coordinator.Op, *join) error
	sync(*coordinator.Op, *kmsg.SyncGroupRequest, *syncReply) error
	heartbeat(*coordinator.Op, *kmsg.HeartbeatRequest) error
	// leave sets the error code of each leaver that is not a member.
	leave(op *coordinator.Op, leavers []kmsg.LeaveGroupResponseMember) error
}

// SyncGroup answers with the member's assignment, once the leader's is stored.
func (s *Service) SyncGroup(ctx context.Context, _ Client, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	// From v5 a member names the protocol that it was told (KIP-559).
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return syncRefusal(kerr.InconsistentGroupProtocol)
	}
	if err := checkGroupID(request.Group); err != nil {
		return syncRefusal(err)
	}
	response, err := await(ctx, s, request.Group, func(sh *shard, op *coordinator.Op, reply *syncReply) error {
		if host, ok := sh.groups[request.Group].(classicHost); ok {
			return host.sync(op, request, reply)
		}
		return kerr.UnknownMemberID
	})
	if err != nil {
		return syncRefusal(err)
	}
	return response
}

func syncRefusal(cause error) *kmsg.SyncGroupResponse {
	response := kmsg.NewPtrSyncGroupResponse()
	response.ErrorCode = protocol.Code(cause)
	return response
}

// checkSyncProtocol compares what the member believes, if it says so, with what it was told.
func checkSyncProtocol(request *kmsg.SyncGroupRequest, protocolType, name string) error {
	if request.ProtocolType != nil && *request.ProtocolType != protocolType ||
		request.Protocol != nil && *request.Protocol != name {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

func (g *classicGroup) sync(op *coordinator.Op, request *kmsg.SyncGroupRequest, reply *syncReply) error {
	m, err := g.currentMember(request.MemberID, request.InstanceID, request.Generation)
	if err != nil {
		return err
	}
	if err := checkSyncProtocol(request, g.protocolType, g.protocol); err != nil {
		return err
	}
	if g.state == statePreparingRebalance {
		return kerr.RebalanceInProgress
	}
	if delete(g.pendingSync, m.id); len(g.pendingSync) == 0 {
		op.Cancel(timerKey{g, syncTimer, ""})
	}
	if g.state == stateStable {
		reply.Keep(op, g.syncResponse(m))
		return nil
	}
	m.answerSync(op, syncRefusal(kerr.RebalanceInProgress)) // a request that the client gave up on
	m.awaitingSync = reply
	if m.id == g.leader {
		g.assign(op, request.GroupAssignment)
	}
	return nil
}

// assign stores the leader's assignment and hands it out. A member that the
// leader left out gets no bytes.
func (g *classicGroup) assign(op *coordinator.Op, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(assignments))
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
	}
	members := g.byAge()
	for i, m := range members {
		assigned := *m
		assigned.assignment = byMember[m.id]
		members[i] = &assigned
	}
	if err := op.Write(g.record(op, members)); err != nil {
		if errors.Is(err, kerr.UnknownServerError) { // the reply has no room for the cause
			g.shard.options.Logger.Warn("cannot store a group's assignment", zap.String("group", g.id), zap.Error(err))
		}
		g.abandonAssignment(op, err)
		g.prepareRebalance(op)
		return
	}
	for _, m := range g.members {
		if m.awaitingSync != nil {
			m.answerSync(op, g.syncResponse(m))
			g.renewSession(op, m)
		}
	}
}

func (g *classicGroup) syncResponse(m *classicMember) *kmsg.SyncGroupResponse {
	response := kmsg.NewPtrSyncGroupResponse()
	response.ProtocolType, response.Protocol = new(g.protocolType), new(g.protocol)
	response.MemberAssignment = m.assignment
	return response
}

// Heartbeat renews a member's session, and tells it when to join again.
func (s *Service) Heartbeat(ctx context.Context, _ Client, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	err := checkGroupID(request.Group)
	if err == nil {
		err = s.do(ctx, request.Group, func(sh *shard, op *coordinator.Op) error {
			op.TolerateStale()
			if host, ok := sh.groups[request.Group].(classicHost); ok {
				return host.heartbeat(op, request)
			}
			return kerr.UnknownMemberID
		})
	}
	response := kmsg.NewPtrHeartbeatResponse()
	// Sessions start afresh after a load, so until then there is nothing to tell.
	if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
		response.ErrorCode = protocol.Code(err)
	}
	return response
}

func (g *classicGroup) heartbeat(op *coordinator.Op, request *kmsg.HeartbeatRequest) error {
	m, err := g.currentMember(request.MemberID, request.InstanceID, request.Generation)
	if err != nil {
		return err
	}
	g.renewSession(op, m)
	if g.state == statePreparingRebalance {
		return kerr.RebalanceInProgress
	}
	g.watchCoverage(op)
	return nil
}

// LeaveGroup removes members, named by member id or instance id.
func (s *Service) LeaveGroup(ctx context.Context, _ Client, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	named := request.Members
	if request.Version < 3 { // v3 brought the list, and instance ids (KIP-345)
		named = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	leavers := make([]kmsg.LeaveGroupResponseMember, len(named))
	for i, m := range named {
		leavers[i].MemberID, leavers[i].InstanceID = m.MemberID, m.InstanceID
	}
	err := checkGroupID(request.Group)
	if err == nil {
		err = s.do(ctx, request.Group, func(sh *shard, op *coordinator.Op) error {
			if host, ok := sh.groups[request.Group].(classicHost); ok {
				return host.leave(op, leavers)
			}
			for i := range leavers {
				leavers[i].ErrorCode = kerr.UnknownMemberID.Code
			}
			return nil
		})
	}
	response := kmsg.NewPtrLeaveGroupResponse()
	switch {
	case err != nil:
		response.ErrorCode = protocol.Code(err)
	case request.Version < 3:
		response.ErrorCode = leavers[0].ErrorCode
	default:
		response.Members = leavers
	}
	return response
}

func (g *classicGroup) leave(op *coordinator.Op, leavers []kmsg.LeaveGroupResponseMember) error {
	anyLeft := false
	for i, leaver := range leavers {
		err := g.removeLeaver(op, leaver.MemberID, leaver.InstanceID)
		leavers[i].ErrorCode = protocol.Code(err)
		anyLeft = anyLeft || err == nil
	}
	if !anyLeft {
		return nil
	}
	return g.rebalance(op)
}

// removeLeaver removes one leaver. An administrator names a static member by its
// instance id alone.
func (g *classicGroup) removeLeaver(op *coordinator.Op, memberID string, instanceID *string) error {
	if g.pendingJoin[memberID] {
		g.dropPending(op, memberID)
		return nil
	}
	if memberID == "" && instanceID != nil && g.instances[*instanceID] != nil {
		memberID = g.instances[*instanceID].id
	}
	m, err := g.member(memberID, instanceID)
	if err == nil {
		g.remove(op, m, kerr.UnknownMemberID)
	}
	return err
}
