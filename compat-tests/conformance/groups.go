package conformance

import (
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const minSessionTimeoutMs = 6000

func init() {
	add("classic groups",
		suite.Wire("expires a silent member", expiresSilentMember),
		suite.Wire("renews a session while joins are gathered", renewsWhileJoining),
		suite.Wire("renews a session while a sync is awaited", renewsWhileSyncing),
		suite.Wire("finds coordinators", findsCoordinators, kmsg.FindCoordinator),
		suite.Wire("refuses a group that it does not coordinate", refusesForeignGroup,
			kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.DescribeGroups, kmsg.DeleteGroups).Brokers(2),
		suite.Wire("takes a member from join to leave", joinsAndLeaves, membershipAPIs...),
		suite.Wire("rebalances when a member joins", rebalancesOnJoin, membershipAPIs...),
		suite.Wire("rebalances when a member leaves", rebalancesOnLeave, membershipAPIs...),
		suite.Wire("rebalances on a rejoin only with reason", rebalancesOnRejoin, membershipAPIs...),
		suite.Wire("gives nothing to a member left out", leavesMemberOut, membershipAPIs...),
		suite.Wire("fails a waiting sync when a rebalance starts", failsWaitingSync, membershipAPIs...),
		suite.Wire("picks a protocol that all support", picksCommonProtocol, kmsg.JoinGroup),
		suite.Wire("validates a join", validatesJoin, kmsg.JoinGroup),
		suite.Wire("refuses strangers and stale generations", refusesStrangers, membershipAPIs...),
		suite.Wire("forgets a member id that was never used", forgetsPendingMember, kmsg.LeaveGroup),
		suite.Wire("drops a member that does not rejoin in time", dropsSlowMember),
		suite.Wire("drops a leader that does not sync in time", dropsUnsyncedLeader),
	)
}

func findsCoordinators(t *suite.T) {
	group, version := t.Group(), t.Version(kmsg.FindCoordinator)
	require.Equal(t, t.Home.ID, t.Coordinator(group, suite.GroupKey))
	t.Coordinator("", suite.GroupKey)
	resp := suite.OK(t, suite.FindCoordinator(suite.GroupKey, group, t.Group()))
	require.Len(t, resp.Coordinators, since(version, 4, 2, 0))
	if version >= 1 {
		suite.Fails(t, suite.FindCoordinator(9, group), kerr.InvalidRequest)
	}
}

func refusesForeignGroup(t *suite.T) {
	topic, c := t.Topic(1), t.DialBroker(t.Broker(t.Replicas()[1]))
	m := newMember(t, t.Group(), "a").found()
	t.AwaitEveryBroker("it knows the coordinator", func(_ suite.Broker, via suite.Via) bool {
		return suite.FirstError(suite.Do(via, suite.FindCoordinator(suite.GroupKey, m.join.Group))) == nil
	})
	suite.Fails(c, &m.join, kerr.NotCoordinator)
	suite.Fails(c, m.sync(), kerr.NotCoordinator)
	suite.Fails(c, m.heartbeat(), kerr.NotCoordinator)
	suite.Fails(c, m.leave(), kerr.NotCoordinator)
	suite.Fails(c, m.commit(topic, 1), kerr.NotCoordinator)
	suite.Fails(c, suite.OffsetFetch(m.join.Group, &topic, 0), kerr.NotCoordinator)
	suite.Fails(c, suite.OffsetDelete(m.join.Group, topic, 0), kerr.NotCoordinator)
	suite.Fails(c, suite.DescribeGroups(m.join.Group), kerr.NotCoordinator)
	suite.Fails(c, suite.DeleteGroups(m.join.Group), kerr.NotCoordinator)
}

func joinsAndLeaves(t *suite.T) {
	group := t.Group()
	m := newMember(t, group, "a")
	joined := m.joinNow()
	require.EqualValues(t, 1, joined.Generation)
	require.Equal(t, m.id(), joined.LeaderID)
	require.Equal(t, m.share(), joined.Members[0].ProtocolMetadata)
	require.Equal(t, m.share(), suite.OK(t, m.sync(m)).MemberAssignment)
	require.Equal(t, m.share(), suite.OK(t, m.sync()).MemberAssignment, "a repeated sync")
	suite.OK(t, m.heartbeat())
	suite.OK(t, m.leave())
	suite.Fails(t, m.heartbeat(), kerr.UnknownMemberID)
	// Emptying the group took a generation.
	require.EqualValues(t, 3, newMember(t, group, "b").joinNow().Generation)
}

func rebalancesOnJoin(t *suite.T) {
	group := t.Group()
	leader, follower := newMember(t, group, "leader").found(), newMember(t, group, "follower")
	leaders, followers := leader.admit(follower)
	require.NotEqual(t, leader.id(), follower.id())
	require.Len(t, leaders.Members, 2)
	require.Empty(t, followers.Members)
	require.Equal(t, leader.id(), followers.LeaderID)

	early := suite.Send(follower.conn, follower.sync())
	suite.OK(t, leader.heartbeat())
	require.Equal(t, leader.share(), suite.OK(t, leader.sync(leader, follower)).MemberAssignment)
	require.Equal(t, follower.share(), early.OK().MemberAssignment)
}

func rebalancesOnLeave(t *suite.T) {
	leader, follower := newStablePair(t)
	suite.OK(t, leader.leave())
	suite.Fails(t, follower.heartbeat(), kerr.RebalanceInProgress)
	suite.Fails(t, follower.sync(), kerr.RebalanceInProgress)
	require.Equal(t, leader.generation+1, follower.found().generation)
}

// The second round of a cooperative rebalance is a rejoin with changed bytes.
func rebalancesOnRejoin(t *suite.T) {
	leader, follower := newStablePair(t)
	require.Equal(t, leader.generation, follower.joinNow().Generation)
	suite.OK(t, leader.heartbeat())

	follower.join.Protocols[0].Metadata = []byte("changed")
	leader.admit(follower)
	// While the assignment is awaited, a repeated join gets the same answer.
	require.Len(t, leader.joinNow().Members, 2)
	require.Equal(t, follower.generation, leader.generation)
	suite.OK(t, leader.sync(leader, follower))

	// A leader's rejoin always starts a rebalance.
	follower.admit(leader)
	require.EqualValues(t, 4, leader.generation)
}

func leavesMemberOut(t *suite.T) {
	group := t.Group()
	leader, follower := newMember(t, group, "leader").found(), newMember(t, group, "follower")
	leader.admit(follower)
	suite.OK(t, leader.sync(leader))
	require.Equal(t, []byte{}, suite.OK(t, follower.sync()).MemberAssignment)
}

func failsWaitingSync(t *suite.T) {
	group := t.Group()
	leader, follower := newMember(t, group, "leader").found(), newMember(t, group, "follower")
	leader.admit(follower)
	early := suite.Send(follower.conn, follower.sync())
	suite.OK(t, leader.leave())
	early.Fails(kerr.RebalanceInProgress)
}

func picksCommonProtocol(t *suite.T) {
	group := t.Group()
	leader := newMember(t, group, "leader", "sticky", "range").found()
	require.Equal(t, "sticky", *leader.protocol)
	leaders, _ := leader.admit(newMember(t, group, "follower", "roundrobin", "range"))
	require.Equal(t, "range", *leaders.Protocol)
	for _, m := range leaders.Members {
		require.Contains(t, string(m.ProtocolMetadata), "range")
	}
	suite.Fails(t, &newMember(t, group, "third", "sticky").join, kerr.InconsistentGroupProtocol)
}

func validatesJoin(t *suite.T) {
	group := t.Group()
	check := func(want *kerr.Error, edit func(*kmsg.JoinGroupRequest)) {
		req := newMember(t, group, "a").join
		edit(&req)
		suite.Fails(t, &req, want)
	}
	checkAll := func() {
		check(kerr.InvalidGroupID, func(r *kmsg.JoinGroupRequest) { r.Group = "" })
		check(kerr.InvalidSessionTimeout, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = minSessionTimeoutMs - 1 })
		check(kerr.InvalidSessionTimeout, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 })
		check(kerr.UnknownMemberID, func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" })
		check(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols = nil })
		check(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" })
	}
	checkAll()
	founder := newMember(t, group, "founder").found()
	checkAll()
	check(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "consumer" })
	suite.OK(t, founder.heartbeat())
}

func refusesStrangers(t *suite.T) {
	m := newMember(t, t.Group(), "a").found()
	check := func(want *kerr.Error, edit func(*member)) *member {
		impostor := *m
		edit(&impostor)
		suite.Fails(t, impostor.heartbeat(), want)
		suite.Fails(t, impostor.sync(), want)
		return &impostor
	}
	check(kerr.IllegalGeneration, func(m *member) { m.generation++ })
	check(kerr.IllegalGeneration, func(m *member) { m.generation = -1 })
	suite.Fails(t, check(kerr.UnknownMemberID, func(m *member) { m.join.MemberID = "stranger" }).leave(), kerr.UnknownMemberID)
	suite.Fails(t, check(kerr.UnknownMemberID, func(m *member) { m.join.MemberID = "" }).leave(), kerr.UnknownMemberID)
	suite.Fails(t, check(kerr.UnknownMemberID, func(m *member) { m.join.Group = t.Group() }).leave(), kerr.UnknownMemberID)
	suite.Fails(t, check(kerr.InvalidGroupID, func(m *member) { m.join.Group = "" }).leave(), kerr.InvalidGroupID)
	if t.Version(kmsg.SyncGroup) >= 5 {
		for _, pair := range [][2]*string{{kmsg.StringPtr("other"), m.protocol}, {&m.join.ProtocolType, kmsg.StringPtr("other")}, {nil, nil}} {
			req := m.sync()
			req.ProtocolType, req.Protocol = pair[0], pair[1]
			suite.Fails(t, req, kerr.InconsistentGroupProtocol)
		}
	}
	suite.OK(t, m.heartbeat())
}

func forgetsPendingMember(t *suite.T) {
	m := newMember(t, t.Group(), "a")
	m.join.MemberID = suite.SendAt(t, firstJoinNeedingID, &m.join).Fails(kerr.MemberIDRequired).MemberID
	suite.Fails(t, m.heartbeat(), kerr.UnknownMemberID)
	t.Await("the new group is committed", func() bool { return suite.FirstError(suite.Do(t, suite.DescribeGroups(m.join.Group))) == nil })
	suite.OK(t, m.leave())
	suite.Fails(t, &m.join, kerr.UnknownMemberID)
}

func expiresSilentMember(t *suite.T) {
	group := t.Group()
	leader, silent := newMember(t, group, "leader"), newMember(t, group, "silent")
	silent.join.SessionTimeoutMillis = minSessionTimeoutMs
	stablePair(leader, silent)
	leader.awaitRebalance()
	require.Len(t, leader.joinNow().Members, 1)
	suite.Fails(t, silent.heartbeat(), kerr.UnknownMemberID)
}

// outlastSession heartbeats for longer than the shortest session, and expects
// the same answer throughout.
func outlastSession(t *suite.T, m *member, want *kerr.Error) {
	until := time.Now().Add(minSessionTimeoutMs*time.Millisecond + time.Second)
	t.Await("a whole session has passed", func() bool {
		require.Equal(t, want, suite.FirstError(suite.Do(t, m.heartbeat())))
		return time.Now().After(until)
	})
}

func renewsWhileJoining(t *suite.T) {
	group := t.Group()
	slow, newcomer := newMember(t, group, "slow"), newMember(t, group, "newcomer")
	slow.join.SessionTimeoutMillis = minSessionTimeoutMs
	slow.found()
	joining := newcomer.startJoin()
	slow.awaitRebalance()
	outlastSession(t, slow, kerr.RebalanceInProgress)
	require.Len(t, slow.joinNow().Members, 2)
	newcomer.finishJoin(joining)
}

func renewsWhileSyncing(t *suite.T) {
	m := newMember(t, t.Group(), "a")
	m.join.SessionTimeoutMillis = minSessionTimeoutMs
	m.joinNow()
	outlastSession(t, m, nil)
	require.Equal(t, m.share(), suite.OK(t, m.sync(m)).MemberAssignment)
}

// shortRebalanceTimeoutMs leaves a busy machine time for the steps that must beat it.
const shortRebalanceTimeoutMs = 4000

func dropsSlowMember(t *suite.T) {
	group := t.Group()
	slow, newcomer := newMember(t, group, "slow"), newMember(t, group, "newcomer")
	slow.join.RebalanceTimeoutMillis, newcomer.join.RebalanceTimeoutMillis = shortRebalanceTimeoutMs, shortRebalanceTimeoutMs
	slow.found()
	require.Len(t, newcomer.joinNow().Members, 1)
	suite.Fails(t, slow.heartbeat(), kerr.UnknownMemberID)
}

func dropsUnsyncedLeader(t *suite.T) {
	m := newMember(t, t.Group(), "a")
	m.join.RebalanceTimeoutMillis = shortRebalanceTimeoutMs
	m.joinNow()
	t.Await("the leader is dropped", func() bool { return suite.FirstError(suite.Do(t, m.heartbeat())) == kerr.UnknownMemberID })
}
