package group

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

const (
	// newMemberJoinTimeout bounds the wait of a member's first JoinGroup. Its client
	// may have given up, and cannot leave under an id that it never heard.
	newMemberJoinTimeout = 5 * time.Minute
	// maxPendingMembers bounds the ids of a group that are handed out and unused.
	maxPendingMembers = 10_000
)

// join is a JoinGroup request whose bytes may be kept.
type join struct {
	client             Client
	version            int16
	memberID           string
	instanceID         *string
	protocolType       string
	protocols          protocolList
	sessionTimeoutMs   int32
	rebalanceTimeoutMs int32
	reply              *joinReply
}

// needsMemberID reports whether the client expects to be given an id first, so
// that a lost answer cannot leave a member behind (v4, KIP-394).
func (j *join) needsMemberID() bool { return j.version >= 4 && j.memberID == "" && j.instanceID == nil }

// JoinGroup adds a member to the group's next generation, and answers when that has formed.
func (s *Service) JoinGroup(
	ctx context.Context, client Client, request *kmsg.JoinGroupRequest,
) *kmsg.JoinGroupResponse {
	if err := s.checkJoin(request); err != nil {
		return joinRefusal(request.MemberID, err)
	}
	j := &join{
		client:             client,
		version:            request.Version,
		memberID:           request.MemberID,
		instanceID:         request.InstanceID,
		protocolType:       request.ProtocolType,
		protocols:          protocolsOf(request),
		sessionTimeoutMs:   request.SessionTimeoutMillis,
		rebalanceTimeoutMs: request.RebalanceTimeoutMillis,
	}
	if request.Version == 0 { // v1 parted the two timeouts (KIP-62)
		j.rebalanceTimeoutMs = request.SessionTimeoutMillis
	}
	response, err := await(ctx, s, request.Group, func(sh *shard, op *coordinator.Op, reply *joinReply) error {
		j.reply = reply
		return sh.join(op, request.Group, j)
	})
	if err != nil {
		return joinRefusal("", err)
	}
	return response
}

func (s *Service) checkJoin(request *kmsg.JoinGroupRequest) error {
	if err := checkGroupID(request.Group); err != nil {
		return err
	}
	timeout := millis(request.SessionTimeoutMillis)
	if timeout < s.options.MinSessionTimeout || timeout > s.options.MaxSessionTimeout {
		return kerr.InvalidSessionTimeout
	}
	names := []string{request.MemberID, orEmpty(request.InstanceID), request.ProtocolType}
	for _, p := range request.Protocols {
		names = append(names, p.Name)
	}
	return checkNames(names...)
}

func joinRefusal(memberID string, cause error) *kmsg.JoinGroupResponse {
	response := kmsg.NewPtrJoinGroupResponse()
	response.ErrorCode, response.MemberID = protocol.Code(cause), memberID
	return response
}

// refuse answers a join with an error and the member id that it came with.
func (j *join) refuse(op *coordinator.Op, cause error) error {
	j.reply.Keep(op, joinRefusal(j.memberID, cause))
	return nil
}

// join finds or makes the group. An empty group of another type that classic
// members could have joined gives way to a classic one.
func (s *shard) join(op *coordinator.Op, groupID string, j *join) error {
	existing := s.groups[groupID]
	host, speaksClassic := existing.(classicHost)
	_, isClassic := existing.(*classicGroup)
	switch {
	case existing != nil && !speaksClassic && !isEmptyStreamsGroup(existing):
		return kerr.InconsistentGroupProtocol
	case isClassic || existing != nil && !existing.isEmpty():
		return host.join(op, j)
	case j.memberID != "":
		return j.refuse(op, kerr.UnknownMemberID)
	}
	if err := s.checkRoomForGroup(groupID); err != nil {
		return err
	}
	var records []coordinator.Record
	if existing != nil {
		records = existing.tombstones()
	}
	if err := op.Write(append(records, newClassicGroup(s, groupID).record(op, nil))...); err != nil {
		return err
	}
	return s.groups[groupID].(classicHost).join(op, j)
}

func (g *classicGroup) join(op *coordinator.Op, j *join) error {
	switch {
	case !g.hasRoomFor(j):
		g.removeExcess(op, j.memberID)
		return kerr.GroupMaxSizeReached
	case !g.supports(j):
		return j.refuse(op, kerr.InconsistentGroupProtocol)
	case j.memberID == "":
		return g.joinWithoutID(op, j)
	case !g.pendingJoin[j.memberID]:
		return g.joinAsMember(op, j)
	case j.instanceID != nil:
		return fmt.Errorf("the id %q was handed to a member without an instance id", j.memberID)
	}
	delete(g.pendingJoin, j.memberID)
	return g.addMember(op, j, j.memberID)
}

// hasRoomFor counts only those who have joined while joins are gathered, so that
// a group above the limit shrinks to it in one rebalance.
func (g *classicGroup) hasRoomFor(j *join) bool {
	m, limit := g.members[j.memberID], g.shard.options.MaxSize
	if g.state == statePreparingRebalance {
		return m != nil && m.awaitingJoin != nil || g.joined < limit
	}
	return m != nil || len(g.members) < limit
}

// removeExcess forgets a member for which there is no room.
func (g *classicGroup) removeExcess(op *coordinator.Op, memberID string) {
	if m := g.members[memberID]; m != nil {
		g.remove(op, m, kerr.UnknownMemberID)
	}
	g.dropPending(op, memberID)
	if g.state == statePreparingRebalance {
		// Those who filled the group are waiting, so nothing is written that could fail.
		_ = g.rebalance(op)
	}
}

func (g *classicGroup) dropPending(op *coordinator.Op, memberID string) {
	if g.pendingJoin[memberID] {
		delete(g.pendingJoin, memberID)
		op.Cancel(timerKey{g, sessionTimer, memberID})
	}
}

func (g *classicGroup) supports(j *join) bool {
	if g.state == stateEmpty {
		return j.protocolType != "" && len(j.protocols) > 0
	}
	_, shared := g.supporters.firstShared(j.protocols, len(g.members))
	return shared && j.protocolType == g.protocolType
}

// newMemberID makes an id in Kafka's form: the instance id or client id, and a UUID.
func newMemberID(j *join) string {
	prefix, id := j.client.ID, protocol.NewUUID()
	if j.instanceID != nil {
		prefix = *j.instanceID
	}
	suffix := fmt.Sprintf("-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	if len(prefix)+len(suffix) > maxNameBytes {
		prefix = ""
	}
	return prefix + suffix
}

// joinWithoutID handles a join without a member id.
func (g *classicGroup) joinWithoutID(op *coordinator.Op, j *join) error {
	id := newMemberID(j)
	if j.instanceID != nil && g.instances[*j.instanceID] != nil {
		return g.replaceStaticMember(op, j, g.instances[*j.instanceID], id)
	}
	if !j.needsMemberID() {
		return g.addMember(op, j, id)
	}
	if len(g.pendingJoin) >= maxPendingMembers {
		return kerr.CoordinatorLoadInProgress // clients back off and try again
	}
	setIn(&g.pendingJoin, id, true)
	g.watchSession(op, id, millis(j.sessionTimeoutMs))
	j.reply.Keep(op, joinRefusal(id, kerr.MemberIDRequired))
	return nil
}

// addMember adds a new member.
func (g *classicGroup) addMember(op *coordinator.Op, j *join, id string) error {
	m := &classicMember{id: id, instanceID: j.instanceID, clientID: j.client.ID, clientHost: j.client.Host, isNew: true}
	g.protocolType, g.grew = j.protocolType, true
	g.add(m)
	g.watchSession(op, id, newMemberJoinTimeout)
	return g.awaitJoin(op, m, j)
}

// awaitJoin makes a member's join wait for the next generation.
func (g *classicGroup) awaitJoin(op *coordinator.Op, m *classicMember, j *join) error {
	g.answerJoin(op, m, joinRefusal(m.id, kerr.RebalanceInProgress)) // a request that the client gave up on
	g.setProtocols(m, j.protocols)
	m.sessionTimeoutMs, m.rebalanceTimeoutMs, m.awaitingJoin = j.sessionTimeoutMs, j.rebalanceTimeoutMs, j.reply
	g.joined++
	return g.rebalance(op)
}

// joinAsMember handles a join of a known member. One that brings nothing new has lost
// its answer, except that a leader joins again to have the assignment redone.
func (g *classicGroup) joinAsMember(op *coordinator.Op, j *join) error {
	m, err := g.member(j.memberID, j.instanceID)
	if err != nil {
		return j.refuse(op, err)
	}
	isRepeat := g.state == stateCompletingRebalance || g.state == stateStable && m.id != g.leader
	if isRepeat && m.protocols.equal(j.protocols) {
		j.reply.Keep(op, g.joinResponse(m))
		return nil
	}
	return g.awaitJoin(op, m, j)
}

// joinResponse describes the current generation to a member.
func (g *classicGroup) joinResponse(m *classicMember) *kmsg.JoinGroupResponse {
	response := kmsg.NewPtrJoinGroupResponse()
	response.Generation, response.MemberID, response.LeaderID = g.generation, m.id, g.leader
	response.ProtocolType, response.Protocol = new(g.protocolType), orNull(g.protocol)
	if m.id != g.leader {
		return response
	}
	for _, other := range g.byAge() {
		member := kmsg.NewJoinGroupResponseMember()
		member.MemberID, member.InstanceID = other.id, other.instanceID
		member.ProtocolMetadata = other.protocols.metadata(g.protocol)
		response.Members = append(response.Members, member)
	}
	return response
}
