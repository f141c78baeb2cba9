package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// Some states of a classic group. A group of another type counts as dead.
const (
	dead       = "Dead"
	preparing  = "PreparingRebalance"
	completing = "CompletingRebalance"
)

// longTimeoutMs is a timeout that no sequence reaches.
const longTimeoutMs = 120_000

// classicTheme is about three members of a classic group.
var classicTheme = theme{"classic", func(w *world) { w.classic.seat(w, 3) }, slices.Concat(
	times(10, joinClassic),
	times(5, syncClassic, advanceRebalance, heartbeatClassic, commit),
	times(3, leaveClassic),
	times(1, fetchOffsets, deleteOffset, deleteGroup, describeGroup, listGroups),
)}

// classicGroup follows a classic group closely enough to know which requests the broker holds.
//
// A JoinGroup is held until all members have sent one, and a follower's SyncGroup until the leader's.
// The next step must not overtake a held JoinGroup, so a step ends only when the reply is there or
// DescribeGroups shows its effect. The replies are read once the group's state says that they are due.
type classicGroup struct {
	members []*classicMember
	// state and ids are from the last DescribeGroups.
	state  string
	ids    []string
	leader string
}

// classicMember keeps its id after it has been removed or replaced, until a JoinGroup tells it so.
type classicMember struct {
	identity
	conn *suite.Conn
	// accepted is its last JoinGroup that was not refused.
	accepted *kmsg.JoinGroupRequest
	protocol *string
	topics   []suite.Topic

	joining *suite.Pending[*kmsg.JoinGroupResponse]
	syncing *suite.Pending[*kmsg.SyncGroupResponse]
}

func (g *classicGroup) seat(w *world, members int) {
	for range members {
		g.members = append(g.members, &classicMember{conn: w.t.Dial()})
	}
}

func (m *classicMember) isWaiting() bool { return m.joining != nil || m.syncing != nil }

func (g *classicGroup) has(id string) bool { return slices.Contains(g.ids, id) }

// awaited returns the members that a rebalance has yet to hear from.
func (g *classicGroup) awaited() []*classicMember {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *classicMember) bool {
		return !g.has(m.id) || m.joining != nil
	})
}

// pickMember prefers those that have joined.
func (g *classicGroup) pickMember(w *world) *classicMember {
	joined := slices.DeleteFunc(slices.Clone(g.members), func(m *classicMember) bool { return m.id == "" })
	return pick(w, slices.Concat(g.members[:1], joined, joined, joined)...)
}

// look describes the group. It returns the id of a member that is new, if there is one.
func (g *classicGroup) look(w *world) (newID string) {
	described := suite.Do(w.t, suite.DescribeGroups(w.groups[0])).Groups[0]
	var ids []string
	for _, m := range described.Members {
		if ids = append(ids, m.MemberID); !g.has(m.MemberID) {
			newID = m.MemberID
		}
	}
	switch g.state, g.ids = described.State, ids; {
	case len(ids) == 1:
		g.leader = ids[0]
	case !g.has(g.leader): // a static leader has been replaced
		g.leader = newID
	}
	return newID
}

// settle reads the replies that are due.
func (g *classicGroup) settle(w *world) {
	// Kafka shows a new group once its record is committed, which a stable read waits for.
	stable := suite.OffsetFetch(w.groups[0], nil)
	stable.RequireStable = true
	w.t.Unrecorded(func() { suite.Do(w.t, stable) })
	g.look(w)
	for _, m := range g.members {
		if m.joining != nil && (g.state != preparing || !g.has(m.id)) {
			m.finishJoin()
		}
		if m.syncing != nil && g.state != completing {
			m.syncing.Wait()
			m.syncing = nil
		}
	}
}

func (m *classicMember) finishJoin() *kmsg.JoinGroupResponse {
	resp := m.joining.Wait()
	if m.joining = nil; resp.ErrorCode == 0 {
		m.id, m.generation, m.protocol = resp.MemberID, resp.Generation, resp.Protocol
	}
	return resp
}

// subscription draws the topics of a member of any kind.
func (w *world) subscription() []suite.Topic {
	t := w.topics
	return pick(w, t[:1], t[:1], t[:1], t[:2], t[:2], t[1:2], t)
}

func namesOf(topics []suite.Topic) []string {
	names := []string{}
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

// drawJoin lists protocols in one order only, since Kafka breaks a tie in their vote by a hash.
func (m *classicMember) drawJoin(w *world, topics []suite.Topic) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Group: w.groups[0], MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer",
		SessionTimeoutMillis: longTimeoutMs, RebalanceTimeoutMillis: longTimeoutMs,
	}
	subscription := kmsg.NewConsumerMemberMetadata()
	subscription.Version, subscription.Topics = usually[int16](w, 3, 0, 1), namesOf(topics)
	both := []string{"first", "second"}
	for _, name := range usually(w, both, both[:1], both[1:], both[1:], nil) {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	usually(w, func() {},
		func() { req.MemberID = stranger }, func() { req.ProtocolType = pick(w, "connect", "") },
		func() { req.SessionTimeoutMillis = 1 }, func() { req.Group = "" },
	)()
	const firstStatic = 5
	if req.Version = w.version(req, 0, newest); m.instance != nil {
		req.Version = w.version(req, firstStatic, newest)
		if w.oneIn(3) {
			req.MemberID = "" // its process has restarted
		}
	}
	return req
}

func joinClassic(w *world) {
	g := &w.classic
	m := pick(w, g.members...)
	if m.isWaiting() {
		advanceRebalance(w)
		return
	}
	topics := m.topics
	if m.id == "" {
		m.instance = w.instance()
	}
	if topics == nil || w.oneIn(4) {
		topics = w.subscription()
	}
	req := m.drawJoin(w, topics)
	if g.state == preparing && g.has(req.MemberID) && len(g.awaited()) > 1 {
		advanceRebalance(w) // nothing would show that this request alone had arrived
		return
	}
	if g.state == dead {
		other := w.consumerGroup()
		if other.State == "Empty" { // Kafka would refuse an id and yet half delete the group, which Klamm deliberately keeps
			m.id, req.MemberID = "", ""
		}
		if m.instance != nil && downgradesUnsettled(other, m.instance) {
			return
		}
	}
	err := g.join(w, m, req)
	if err == kerr.MemberIDRequired {
		if w.oneIn(8) {
			send(w, &kmsg.HeartbeatRequest{Group: req.Group, MemberID: req.MemberID})
			send(w, suite.LeaveGroup(req.Group, req.MemberID))
			g.settle(w)
		}
		err = g.join(w, m, req)
	}
	switch {
	case err == nil:
		m.accepted, m.topics = req, topics
	case req.MemberID == m.id && (err == kerr.UnknownMemberID || err == kerr.FencedInstanceID):
		m.id = ""
	}
	g.settle(w)
}

// join returns nil if the request succeeds or is held. It puts an id that the broker hands out into req.
func (g *classicGroup) join(w *world, m *classicMember, req *kmsg.JoinGroupRequest) *kerr.Error {
	m.joining = new(suite.SendAt(m.conn, req.Version, req))
	wasPreparing, isHeld, newID := g.state == preparing, false, ""
	w.t.Unrecorded(func() {
		w.t.Await("a JoinGroup is answered or held", func() bool {
			if m.conn.HasReply() {
				return true
			}
			if id := g.look(w); id != "" {
				newID = id
			}
			isHeld = g.state == preparing && (!wasPreparing || newID != "") && len(g.awaited()) > 0
			return isHeld
		})
	})
	if isHeld {
		if newID != "" {
			m.id = newID
		}
		return nil
	}
	resp := m.finishJoin()
	if resp.ErrorCode == kerr.MemberIDRequired.Code {
		req.MemberID = resp.MemberID
	}
	return suite.FirstError(resp)
}

// advanceRebalance does what sound members would do next.
func advanceRebalance(w *world) {
	switch g := &w.classic; g.state {
	case preparing:
		awaited := g.awaited()
		for _, m := range awaited {
			m.accepted.MemberID = m.id
			m.joining = new(suite.SendAt(m.conn, m.accepted.Version, m.accepted))
		}
		for _, m := range awaited {
			m.finishJoin()
		}
		g.settle(w)
	case completing:
		for _, m := range g.members {
			if m.id == g.leader {
				send(w, g.syncRequest(w, m, m.identity))
			}
		}
		g.settle(w)
	default:
		heartbeatClassic(w)
	}
}

// syncRequest gives each member a partition of its own, in each topic that it subscribes to.
func (g *classicGroup) syncRequest(w *world, sender *classicMember, who identity) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: w.groups[0], Generation: who.generation, MemberID: who.id, InstanceID: who.instance, Protocol: sender.protocol,
	}
	if sender.accepted != nil {
		req.ProtocolType = &sender.accepted.ProtocolType
	}
	for seat, m := range g.members {
		if sender.id != g.leader || m.id == "" || w.oneIn(8) {
			continue
		}
		var assignment kmsg.ConsumerMemberAssignment
		for _, topic := range m.topics {
			assignment.Topics = append(assignment.Topics,
				kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: []int32{int32(seat)}})
		}
		req.GroupAssignment = append(req.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)})
	}
	return req
}

func syncClassic(w *world) {
	const firstStatic, firstWithProtocol = 3, 5
	g := &w.classic
	m := g.pickMember(w)
	req := g.syncRequest(w, m, m.identity)
	switch {
	case m.isWaiting() || w.oneIn(6): // each of these is refused at once
		pick(w, func() { req.Generation++ }, func() { req.MemberID = stranger }, func() { req.InstanceID = new(stranger) },
			func() { req.Protocol = new("third") }, func() { req.ProtocolType = new("other") })()
		sendBetween(w, firstWithProtocol, newest, req)
	case g.state == completing && g.has(m.id) && m.id != g.leader:
		m.syncing = new(suite.SendAt(m.conn, w.version(req, firstStatic, newest), req))
	default:
		send(w, req)
		g.settle(w)
	}
}

func heartbeatClassic(w *world) {
	who := w.garbled(w.classic.pickMember(w).identity)
	send(w, &kmsg.HeartbeatRequest{Group: w.groups[0], Generation: who.generation, MemberID: who.id, InstanceID: who.instance})
}

func leaveClassic(w *world) {
	g := &w.classic
	m := g.pickMember(w)
	// Kafka picks the next leader by a hash of random ids, so there must be no choice.
	if len(g.ids) > 2 && (m.id == g.leader || !g.has(m.id)) {
		return
	}
	req := suite.LeaveGroup(w.groups[0], m.id)
	leaving := &req.Members[0]
	leaving.InstanceID = usually(w, m.instance, nil, new(stranger))
	if m.instance != nil && w.oneIn(2) {
		leaving.MemberID = "" // as an operator removes it
	}
	if w.oneIn(8) {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: stranger})
	}
	send(w, req)
	w.t.Unrecorded(func() { g.look(w) })
	for _, m := range g.members {
		if m.syncing != nil && !g.has(m.id) { // Kafka never answers it, and Klamm deliberately does
			m.conn.Close()
			m.conn, m.syncing = w.t.Dial(), nil
		}
	}
	g.settle(w)
}
