package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("static members",
		suite.Wire("a follower returns without a rebalance", staticFollowerReturns, membershipAPIs...).From(5),
		suite.Wire("a leader returns without a rebalance", staticLeaderReturns, membershipAPIs...).From(5),
		suite.Wire("a return during a rebalance fences the waiting sync", staticReturnFencesSync, membershipAPIs...).From(5),
		suite.Wire("are removed by instance id", removesByInstance, kmsg.LeaveGroup).From(3),
	)
}

func newStaticPair(t *suite.T) (leader, follower *member) {
	group := t.Group()
	leader, follower = newStaticMember(t, group, "leader"), newStaticMember(t, group, "follower")
	stablePair(leader, follower)
	return leader, follower
}

func restarted(m *member) *member { return newStaticMember(m.t, m.join.Group, *m.join.InstanceID) }

func staticFollowerReturns(t *suite.T) {
	leader, old := newStaticPair(t)
	fresh := restarted(old)
	require.Equal(t, old.generation, fresh.joinNow().Generation)
	require.NotEqual(t, old.id(), fresh.id())
	require.Equal(t, old.share(), suite.OK(t, fresh.sync()).MemberAssignment)
	suite.OK(t, leader.heartbeat())

	suite.Fails(t, old.heartbeat(), kerr.FencedInstanceID)
	suite.Fails(t, old.sync(), kerr.FencedInstanceID)
	suite.Fails(t, &old.join, kerr.FencedInstanceID)
	suite.Fails(t, old.commit(t.Topic(1), 1), kerr.FencedInstanceID)
	fresh.join.InstanceID = kmsg.StringPtr("unheard-of")
	suite.Fails(t, fresh.heartbeat(), kerr.UnknownMemberID)
	suite.Fails(t, &fresh.join, kerr.UnknownMemberID)
}

// Before v9 the old id stays leader in the reply, which keeps the newcomer from assigning.
func staticLeaderReturns(t *suite.T) {
	old, follower := newStaticPair(t)
	fresh := restarted(old)
	joined, canSkip := fresh.joinNow(), t.Version(kmsg.JoinGroup) >= 9
	require.Equal(t, canSkip, joined.SkipAssignment)
	require.Equal(t, canSkip, joined.LeaderID == fresh.id())
	require.Equal(t, old.share(), suite.OK(t, fresh.sync()).MemberAssignment)
	suite.OK(t, follower.heartbeat())
	suite.OK(t, suite.DescribeGroups(old.join.Group))
}

func staticReturnFencesSync(t *suite.T) {
	group := t.Group()
	leader, old := newStaticMember(t, group, "leader").found(), newStaticMember(t, group, "follower")
	leader.admit(old)
	waitingSync := suite.Send(old.conn, old.sync())
	leaders, _ := leader.admit(restarted(old))
	require.Len(t, leaders.Members, 2)
	waitingSync.Fails(kerr.FencedInstanceID)
}

func removesByInstance(t *suite.T) {
	leader, follower := newStaticPair(t)
	req := follower.leave()
	req.Members = []kmsg.LeaveGroupRequestMember{
		{InstanceID: kmsg.StringPtr("unheard-of")},
		{InstanceID: leader.join.InstanceID, MemberID: "impostor"},
		{InstanceID: follower.join.InstanceID, Reason: kmsg.StringPtr("removed by an operator")},
	}
	resp := suite.Do(t, req)
	require.Zero(t, resp.ErrorCode)
	for i, want := range []*kerr.Error{kerr.UnknownMemberID, kerr.FencedInstanceID, nil} {
		require.Equal(t, want, suite.FirstError(resp.Members[i]))
	}
	suite.Fails(t, leader.heartbeat(), kerr.RebalanceInProgress)
	req.Members = nil
	suite.OK(t, req)
}
