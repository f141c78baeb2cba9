package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	firstJoinNeedingID = 4
	// longTimeoutMs is a session or rebalance timeout that no case reaches.
	longTimeoutMs = 120_000
)

// membershipAPIs are swept together, so that each version of each meets every scenario.
var membershipAPIs = []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup}

// member plays one member of a classic group, on a connection of its own.
type member struct {
	t    *suite.T
	conn *suite.Conn
	// join is the request it joins with. It holds the member id once there is one.
	join       kmsg.JoinGroupRequest
	generation int32
	protocol   *string
}

// newMember has not joined yet. Its protocol type is not "consumer", and its
// bytes are not a subscription, so the broker must pass them through unread.
func newMember(t *suite.T, group, name string, protocols ...string) *member {
	m := &member{t: t, conn: t.Dial(), join: kmsg.JoinGroupRequest{
		Group: group, ProtocolType: "connect", SessionTimeoutMillis: longTimeoutMs, RebalanceTimeoutMillis: longTimeoutMs,
	}}
	if len(protocols) == 0 {
		protocols = []string{"default"}
	}
	for _, protocol := range protocols {
		m.join.Protocols = append(m.join.Protocols, kmsg.JoinGroupRequestProtocol{Name: protocol, Metadata: []byte(name + " " + protocol)})
	}
	return m
}

func newStaticMember(t *suite.T, group, instance string) *member {
	m := newMember(t, group, instance)
	m.join.InstanceID = &instance
	return m
}

// newConsumerMember subscribes to a topic as a real consumer does.
func newConsumerMember(t *suite.T, group string, topic suite.Topic) *member {
	m, subscription := newMember(t, group, "consumer", "range"), kmsg.NewConsumerMemberMetadata()
	subscription.Topics = []string{topic.Name}
	m.join.ProtocolType, m.join.Protocols[0].Metadata = "consumer", subscription.AppendTo(nil)
	return m
}

func (m *member) id() string { return m.join.MemberID }

// startJoin sends JoinGroup, after getting a member id where the version demands that.
func (m *member) startJoin() suite.Pending[*kmsg.JoinGroupResponse] {
	if m.id() == "" && m.join.InstanceID == nil && m.t.Version(kmsg.JoinGroup) >= firstJoinNeedingID {
		m.join.MemberID = suite.Fails(m.conn, &m.join, kerr.MemberIDRequired).MemberID
		require.NotEmpty(m.t, m.id())
	}
	return suite.Send(m.conn, &m.join)
}

func (m *member) finishJoin(pending suite.Pending[*kmsg.JoinGroupResponse]) *kmsg.JoinGroupResponse {
	resp := pending.OK()
	m.join.MemberID, m.generation, m.protocol = resp.MemberID, resp.Generation, resp.Protocol
	return resp
}

func (m *member) joinNow() *kmsg.JoinGroupResponse { return m.finishJoin(m.startJoin()) }

// sync gives each of the assigned members its own protocol bytes as its assignment.
func (m *member) sync(assigned ...*member) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: m.join.Group, Generation: m.generation, MemberID: m.id(), InstanceID: m.join.InstanceID,
		ProtocolType: &m.join.ProtocolType, Protocol: m.protocol,
	}
	for _, other := range assigned {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id(), MemberAssignment: other.share()})
	}
	return req
}

func (m *member) share() []byte { return m.join.Protocols[0].Metadata }

func (m *member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.join.Group, Generation: m.generation, MemberID: m.id(), InstanceID: m.join.InstanceID}
}

func (m *member) leave() *kmsg.LeaveGroupRequest { return suite.LeaveGroup(m.join.Group, m.id()) }

func (m *member) commit(topic suite.Topic, offset int64) *kmsg.OffsetCommitRequest {
	req := suite.OffsetCommit(m.join.Group, topic, 0, offset)
	req.Generation, req.MemberID, req.InstanceID = m.generation, m.id(), m.join.InstanceID
	return req
}

// awaitRebalance heartbeats, as a consumer does, until it learns of a rebalance.
func (m *member) awaitRebalance() {
	m.t.Await("a rebalance starts", func() bool {
		return suite.FirstError(suite.Do(m.conn, m.heartbeat())) == kerr.RebalanceInProgress
	})
}

// found makes m the only member of a stable group.
func (m *member) found() *member {
	require.Equal(m.t, m.joinNow().LeaderID, m.id())
	suite.OK(m.conn, m.sync(m))
	return m
}

// admit takes a sole leader and another member through a join. The group then awaits the leader's sync.
func (m *member) admit(other *member) (leaders, others *kmsg.JoinGroupResponse) {
	pending := other.startJoin()
	m.awaitRebalance()
	return m.joinNow(), other.finishJoin(pending)
}

// stablePair makes a stable group of the two.
func stablePair(leader, follower *member) {
	leader.found().admit(follower)
	suite.OK(leader.conn, leader.sync(leader, follower))
	suite.OK(follower.conn, follower.sync())
}

func newStablePair(t *suite.T) (leader, follower *member) {
	group := t.Group()
	leader, follower = newMember(t, group, "leader"), newMember(t, group, "follower")
	stablePair(leader, follower)
	return leader, follower
}
