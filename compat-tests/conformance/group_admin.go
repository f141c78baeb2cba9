package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("group admin",
		suite.Wire("describes a group in each state", describesGroupStates, kmsg.DescribeGroups),
		suite.Wire("describes an unknown group as dead", describesUnknownGroup, kmsg.DescribeGroups),
		suite.Wire("lists and filters groups", listsGroups, kmsg.ListGroups),
		suite.Wire("deletes only empty groups", deletesGroups, kmsg.DeleteGroups),
	)
}

func describesGroupStates(t *suite.T) {
	group := t.Group()
	check := func(state string, members int) {
		req := suite.DescribeGroups(group)
		req.IncludeAuthorizedOperations = state == "Stable"
		described := suite.OK(t, req).Groups[0]
		require.Equal(t, state, described.State)
		require.Len(t, described.Members, members)
		for _, m := range described.Members {
			require.Equal(t, suite.ClientID, m.ClientID)
			require.Equal(t, state == "Stable", len(m.ProtocolMetadata) > 0)
			if state == "Stable" {
				require.NotEmpty(t, m.MemberAssignment)
			}
		}
	}
	leader, follower := newMember(t, group, "leader").found(), newStaticMember(t, group, "follower")
	check("Stable", 1)
	pending := follower.startJoin()
	leader.awaitRebalance()
	check("PreparingRebalance", 2)
	leader.joinNow()
	follower.finishJoin(pending)
	check("CompletingRebalance", 2)
	suite.OK(t, leader.sync(leader, follower))
	check("Stable", 2)
	suite.OK(t, leader.leave())
	suite.OK(t, follower.leave())
	check("Empty", 0)
}

func describesUnknownGroup(t *suite.T) {
	want := since(t.Version(kmsg.DescribeGroups), 6, kerr.GroupIDNotFound, nil)
	req := suite.DescribeGroups(t.Group())
	req.IncludeAuthorizedOperations = true
	require.Equal(t, "Dead", suite.Fails(t, req, want).Groups[0].State)

	simple := t.Group()
	suite.OK(t, suite.OffsetCommit(simple, t.Topic(1), 0, 1))
	require.Len(t, suite.Do(t, suite.DescribeGroups(simple, t.Group())).Groups, 2)
	require.Empty(t, suite.OK(t, suite.DescribeGroups()).Groups)
}

func listsGroups(t *suite.T) {
	stable, simple := t.Group(), t.Group()
	newMember(t, stable, "a").found()
	suite.OK(t, suite.OffsetCommit(simple, t.Topic(1), 0, 1))
	check := func(req kmsg.ListGroupsRequest, want ...string) {
		resp := suite.Do(t, &req)
		var got []string
		for _, g := range resp.Groups {
			if slices.Contains([]string{stable, simple}, g.Group) {
				got = append(got, g.Group)
			}
		}
		require.ElementsMatch(t, want, got, suite.Describe(req))
	}
	check(kmsg.ListGroupsRequest{}, stable, simple)
	if t.Version(kmsg.ListGroups) >= 4 {
		check(kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}}, stable)
		check(kmsg.ListGroupsRequest{StatesFilter: []string{"EMPTY", "Dead"}}, simple)
		check(kmsg.ListGroupsRequest{StatesFilter: []string{"Sleepy"}})
	}
	if t.Version(kmsg.ListGroups) >= 5 {
		check(kmsg.ListGroupsRequest{TypesFilter: []string{"Classic"}}, stable, simple)
		check(kmsg.ListGroupsRequest{TypesFilter: []string{"consumer", "other"}})
	}
}

func deletesGroups(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	suite.Fails(t, suite.DeleteGroups(group), kerr.GroupIDNotFound)
	m := newMember(t, group, "a").found()
	suite.OK(t, m.commit(topic, 5))
	suite.Fails(t, suite.DeleteGroups(group), kerr.NonEmptyGroup)
	suite.OK(t, m.leave())
	require.Len(t, suite.Do(t, suite.DeleteGroups(group, t.Group(), group)).Groups, 2)
	require.EqualValues(t, -1, committedAt(t, group, topic).Offset)
	require.EqualValues(t, 1, newMember(t, group, "b").joinNow().Generation)
}
