package group

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestARebalanceFromJoinToLeave(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.form(a)
		assert.Regexp(t, `^client-[0-9a-f-]{36}$`, a.id())
		assert.EqualValues(t, 1, a.generation)

		joinB := b.join()
		joinB.waiting()
		f.expect(kerr.RebalanceInProgress, a.heartbeat())
		f.expect(kerr.RebalanceInProgress, a.sync(nil).done().ErrorCode)
		f.expect(nil, a.commit("orders", 5))
		leader, follower := a.join().done(), joinB.done()
		assert.Len(t, leader.Members, 2)
		assert.Empty(t, follower.Members)
		assert.Equal(t, a.id(), follower.LeaderID)
		assert.EqualValues(t, 2, follower.Generation)

		f.expectState(stateCompletingRebalance, 2)
		f.expect(nil, a.heartbeat())
		f.expect(kerr.RebalanceInProgress, a.commit("orders", 6))
		syncB := b.sync(nil)
		syncB.waiting()
		f.log.Hold()
		syncA := a.sync(map[string][]byte{b.id(): []byte("all")})
		syncB.waiting()
		f.log.Release()
		assert.Equal(t, "all", string(syncB.done().MemberAssignment))
		assert.Empty(t, syncA.done().MemberAssignment)
		assert.Equal(t, subscriptionBytes("orders"), f.describe().Members[1].ProtocolMetadata)

		f.expect(nil, a.leave())
		f.expect(kerr.UnknownMemberID, a.leave())
		assert.Equal(t, b.id(), b.join().done().LeaderID)
		f.expect(nil, b.leave())
		f.failOver()
		f.expectState(stateEmpty, 0)
		assert.EqualValues(t, 5, f.classic().join().done().Generation)
	})
}

func TestOldClientsJoinWithoutAskingForAnID(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		a.request.Version, a.request.RebalanceTimeoutMillis = 0, -1
		b.request.Version, b.request.RebalanceTimeoutMillis = 0, -1
		f.form(a)
		joinB := b.join()
		f.keepAlive(sessionTimeout-time.Second, a)
		joinB.waiting()
		f.keepAlive(time.Second, a)
		assert.Len(t, joinB.done().Members, 1, "at v0 the session timeout is the rebalance timeout")
	})
}

func TestJoinsThatAreRefused(t *testing.T) {
	long := strings.Repeat("x", 1<<15)
	for name, c := range map[string]struct {
		edit func(*kmsg.JoinGroupRequest)
		want error
	}{
		"no group id":        {func(r *kmsg.JoinGroupRequest) { r.Group = "" }, kerr.InvalidGroupID},
		"long group id":      {func(r *kmsg.JoinGroupRequest) { r.Group = long }, kerr.InvalidGroupID},
		"long instance id":   {func(r *kmsg.JoinGroupRequest) { r.InstanceID = &long }, kerr.InvalidRequest},
		"short session":      {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":       {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1800001 }, kerr.InvalidSessionTimeout},
		"other type":         {func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"no shared protocol": {func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" }, kerr.InconsistentGroupProtocol},
		"no protocol":        {func(r *kmsg.JoinGroupRequest) { r.Group, r.Protocols = "new", nil }, kerr.InconsistentGroupProtocol},
		"unknown member":     {func(r *kmsg.JoinGroupRequest) { r.MemberID = "who" }, kerr.UnknownMemberID},
		"unknown group":      {func(r *kmsg.JoinGroupRequest) { r.Group, r.MemberID = "new", "who" }, kerr.UnknownMemberID},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, f *fixture) {
				f.form(f.classic())
				stranger := f.classic()
				c.edit(stranger.request)
				f.expect(c.want, stranger.joinOnce().done().ErrorCode)
				f.expectState(stateStable, 1)
			})
		})
	}
}

func TestMembersVoteForAProtocolThatAllKnow(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.form(f.classic("x", "a", "b"), f.classic("x", "b", "a", "b"), f.classic("b", "a"))
		assert.Equal(t, "b", f.describe().Protocol)
	})
}

func TestOnlyNewsStartsARebalance(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.form(a, b)
		assert.Equal(t, a.generation, b.join().done().Generation, "a follower repeats its join")
		f.expectState(stateStable, 2)

		// A cooperative member joins again at once to hand over what it gave up.
		b.request.Protocols[0].Metadata = subscriptionBytes("orders", "refunds")
		joinB := b.join()
		assert.Equal(t, subscriptionBytes("orders", "refunds"), a.join().done().Members[1].ProtocolMetadata)
		joinB.done()
		assert.Len(t, a.join().done().Members, 2, "the leader lost its answer")
		a.sync(nil).done()
		a.join().waiting()
		f.expectState(statePreparingRebalance, 2)
	})
}

func TestANewRebalanceFailsWaitingSyncs(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.gather(a, b)
		first, second := b.sync(nil), b.sync(nil)
		f.expect(kerr.RebalanceInProgress, first.done().ErrorCode)
		second.waiting()
		f.classic().join().waiting()
		f.expect(kerr.RebalanceInProgress, second.done().ErrorCode)
	})
}

func TestStaleRequestsAreFenced(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.classic()
		f.form(a)
		wrongProtocol := &kmsg.SyncGroupRequest{Version: 5, Group: testGroup, MemberID: a.id(), Generation: a.generation, ProtocolType: new("consumer")}
		for _, wrongProtocol.Protocol = range []*string{nil, new("other")} {
			f.expect(kerr.InconsistentGroupProtocol, f.SyncGroup(t.Context(), testClient, wrongProtocol).ErrorCode)
		}
		a.generation++
		f.expect(kerr.IllegalGeneration, a.heartbeat())
		f.expect(kerr.IllegalGeneration, a.sync(nil).done().ErrorCode)
		f.expect(kerr.IllegalGeneration, a.commit("orders", 1))
		a.request.MemberID = "who"
		f.expect(kerr.UnknownMemberID, a.heartbeat())
		f.expect(kerr.UnknownMemberID, a.commit("orders", 1))
		f.expect(kerr.UnknownMemberID, f.commitWith(commitRequest(8, "orders", 1)))
	})
}

func TestSessionsEndWithoutHeartbeatsOrCommits(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.form(a, b)
		f.pass(sessionTimeout - time.Millisecond)
		f.expect(nil, a.commit("orders", 1))
		f.expectState(stateStable, 2)
		f.pass(time.Millisecond)
		f.expectState(statePreparingRebalance, 1)
		f.pass(sessionTimeout)
		f.expectState(stateEmpty, 0)
	})
}

func TestARebalanceGoesOnWithoutThoseWhoDoNotJoin(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		slow, slowStatic, b := f.classic(), f.static("s"), f.classic()
		f.form(slow, slowStatic, b)
		b.request.Protocols[0].Metadata = nil
		joinB := b.join()
		f.keepAlive(rebalanceTimeout-time.Second, slow, slowStatic)
		joinB.waiting()
		f.keepAlive(time.Second, slow, slowStatic)
		response := joinB.done()
		assert.Equal(t, b.id(), response.LeaderID)
		assert.Len(t, response.Members, 2, "a static member keeps its place")
		f.expect(kerr.UnknownMemberID, slow.heartbeat())
	})
}

func TestMembersThatNeverSyncAreRemoved(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		leader, follower := f.classic(), f.classic()
		f.gather(leader, follower)
		waiting := follower.sync(nil)
		f.keepAlive(rebalanceTimeout, leader)
		f.expect(kerr.RebalanceInProgress, waiting.done().ErrorCode)
		f.expectState(statePreparingRebalance, 1)
	})
}

func TestAnUnusedMemberIDHoldsUpARebalanceForOneSession(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, ghost := f.classic(), f.classic()
		f.form(a)
		ghost.joinOnce().done()
		joinAsMember := a.join()
		f.pass(sessionTimeout - time.Millisecond)
		joinAsMember.waiting()
		f.pass(time.Millisecond)
		f.expect(nil, joinAsMember.done().ErrorCode)
		f.expect(kerr.UnknownMemberID, ghost.joinOnce().done().ErrorCode)
	})
}

func TestUnusedMemberIDsAreBounded(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		request := f.classic().request
		for range maxPendingMembers {
			f.expect(kerr.MemberIDRequired, f.JoinGroup(t.Context(), testClient, request).ErrorCode)
		}
		f.expect(kerr.CoordinatorLoadInProgress, f.JoinGroup(t.Context(), testClient, request).ErrorCode)
		f.pass(sessionTimeout)
		f.form(f.classic())
	})
}

func TestTheInitialDelayGrowsWhileMembersArrive(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		first := f.classic().join()
		f.pass(2 * time.Second)
		f.classic().join()
		f.pass(3999 * time.Millisecond)
		first.waiting()
		f.pass(time.Millisecond)
		assert.Len(t, first.done().Members, 2)
	}, func(o *Options) { o.InitialRebalanceDelay = 3 * time.Second })
}

func TestAGroupKeepsToItsSize(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.form(a, b)
		f.expect(kerr.GroupMaxSizeReached, f.classic().joinOnce().done().ErrorCode)
		f.options.MaxSize = 1
		f.failOver()
		joinA := a.join()
		f.expect(kerr.GroupMaxSizeReached, b.join().done().ErrorCode)
		assert.Len(t, joinA.done().Members, 1)
	}, func(o *Options) { o.MaxSize = 2 })
}

func TestAStaticMemberReturnsWithoutARebalance(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		old, other := f.static("one"), f.static("two")
		f.form(old, other)
		for _, version := range []int16{9, 5} {
			replacement := f.static("one")
			replacement.request.Version = version
			response := replacement.join().done()
			assert.Equal(t, other.generation, response.Generation)
			assert.Equal(t, version == 9, response.SkipAssignment)
			assert.Equal(t, version == 9, response.LeaderID == replacement.id())
			f.failOver()
			assert.Equal(t, assignmentBytes(0), replacement.sync(nil).done().MemberAssignment)
			f.expect(nil, other.heartbeat())
			f.expect(kerr.FencedInstanceID, old.heartbeat())
			f.expect(kerr.FencedInstanceID, old.commit("orders", 1))
			f.expect(kerr.FencedInstanceID, old.joinOnce().done().ErrorCode)
			old = replacement
		}
	})
}

func TestAStaticMemberReturnsIntoARebalance(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		leader, old := f.static("one", "a", "b"), f.static("two", "a", "b")
		f.gather(leader, old)
		oldSync := old.sync(nil)
		second := f.static("two", "a", "b").join()
		f.expect(kerr.FencedInstanceID, oldSync.done().ErrorCode)
		f.static("two", "a", "b").join().waiting()
		f.expect(kerr.FencedInstanceID, second.done().ErrorCode)
		leader.join().done()
		leader.sync(nil).done()

		f.static("two", "b").join().waiting()
		assert.Equal(t, "b", *leader.join().done().Protocol, "a new protocol needs a new generation")
	})
}

func TestAnAdministratorRemovesStaticMembers(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.form(f.static("one"), f.static("two"))
		response := f.LeaveGroup(t.Context(), testClient, &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{
			{InstanceID: new("one")}, {InstanceID: new("two"), MemberID: "stale"}, {InstanceID: new("three")}, {},
		}})
		for i, want := range []error{nil, kerr.FencedInstanceID, kerr.UnknownMemberID, kerr.UnknownMemberID} {
			f.expect(want, response.Members[i].ErrorCode)
		}
		f.expectState(statePreparingRebalance, 1)
	})
}

func TestAFailoverKeepsAStableGroup(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.form(a, b)
		before := f.describe()
		waiting := f.classic().join()
		f.failOver()
		f.expect(kerr.NotCoordinator, waiting.done().ErrorCode)
		assert.Equal(t, before, f.describe())
		f.keepAlive(sessionTimeout, a)
		f.expect(kerr.UnknownMemberID, b.heartbeat())
	})
}

func TestAGroupOutlastsALogThatTakesNoWrites(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, b := f.static("one"), f.classic()
		f.gather(a, b)
		f.log.FailAppends(kerr.NotEnoughReplicas)
		syncB := b.sync(nil)
		f.expect(kerr.CoordinatorNotAvailable, a.sync(nil).done().ErrorCode)
		f.expect(kerr.CoordinatorNotAvailable, syncB.done().ErrorCode)
		f.expectState(statePreparingRebalance, 2)

		f.log.FailAppends(nil)
		b.leave()
		f.form(a)
		f.log.FailAppends(kerr.NotEnoughReplicas)
		f.expect(kerr.CoordinatorNotAvailable, f.static("one").join().done().ErrorCode)
		f.expect(nil, a.heartbeat())

		f.expect(kerr.CoordinatorNotAvailable, a.leave())
		f.pass(time.Minute)
		f.log.FailAppends(nil)
		f.pass(time.Second)
		f.failOver()
		f.expectState(stateEmpty, 0)
	})
}

func TestListDescribeAndDelete(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.expectState(stateDead, 0)
		f.expect(nil, f.describe().ErrorCode)
		f.expect(kerr.GroupIDNotFound, f.DescribeGroups(t.Context(), testClient, &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{testGroup}}).Groups[0].ErrorCode)
		f.expect(kerr.GroupIDNotFound, f.deleteGroup())

		worker := f.classic()
		worker.request.ProtocolType = "connect"
		f.form(worker)
		f.expect(nil, worker.commit("orders", 1))
		require.Equal(t, []kmsg.ListGroupsResponseGroup{{Group: testGroup, ProtocolType: "connect", GroupState: "Stable", GroupType: "classic"}}, f.list())
		listed := func(state, groupType string) int {
			return len(f.ListGroups(t.Context(), testClient, &kmsg.ListGroupsRequest{StatesFilter: []string{state}, TypesFilter: []string{groupType}}).Groups)
		}
		assert.Equal(t, []int{1, 0, 0}, []int{listed(" STABLE", "Classic"), listed("Empty", "classic"), listed("Stable", "consumer")})

		f.expect(kerr.NonEmptyGroup, f.deleteGroup())
		worker.leave()
		f.expect(nil, f.deleteGroup())
		assert.Empty(t, f.list())
		f.expectNothingStored()

		f.Resign(0, 1)
		f.expect(kerr.NotCoordinator, f.describe().ErrorCode)
	})
}

func TestTheInitialDelayGivesAMissingTopicTimeToAppear(t *testing.T) {
	for createdAfter, want := range map[time.Duration]time.Duration{
		5 * time.Millisecond: 100 * time.Millisecond, 950 * time.Millisecond: time.Second, time.Hour: 3 * time.Second,
	} {
		scenario(t, func(_ *testing.T, f *fixture) {
			c := f.classic()
			c.request.Protocols[0].Metadata = subscriptionBytes("orders", "later")
			joining := c.join()
			if createdAfter < want {
				f.pass(createdAfter)
				f.cluster.SetTopic("later", 1)
				want -= createdAfter
			}
			f.pass(want - time.Millisecond)
			joining.waiting()
			f.pass(time.Millisecond)
			f.expect(nil, joining.done().ErrorCode)
		}, func(o *Options) { o.InitialRebalanceDelay, o.MissingTopicDelay = 100*time.Millisecond, 3*time.Second })
	}
}
