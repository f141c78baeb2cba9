package group

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestAPartitionPassesOnOnlyOnceItIsReleased(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.consumer("a", "refunds"), f.consumer("b", "refunds")
		f.reconcile(a)
		a.expectAssigned("refunds-0", "refunds-1")
		assert.EqualValues(t, 2, a.epoch)
		assert.Nil(t, a.send(a.request()).Assignment, "a quiet heartbeat repeats nothing")

		b.heartbeat()
		b.expectAssigned()
		a.heartbeat()
		a.expectAssigned("refunds-0")
		assert.Equal(t, []int32{2, 3}, []int32{a.epoch, b.epoch})
		f.failOver()
		f.expectConsumers(stateReconciling, 2)
		a.heartbeat()
		b.heartbeat()
		b.expectAssigned()
		f.expect(nil, a.commit("refunds", 1, a.epoch))

		a.release()
		a.heartbeat()
		b.heartbeat()
		b.expectAssigned("refunds-1")
		f.expectConsumers(stateStable, 2)

		f.expect(nil, a.leave(leaveEpoch))
		f.expectConsumers(stateAssigning, 1)
		b.heartbeat()
		b.expectAssigned("refunds-0", "refunds-1")
		f.expect(kerr.NonEmptyGroup, f.deleteGroup())
		b.leave(leaveEpoch)
		require.Equal(t, []kmsg.ListGroupsResponseGroup{{Group: testGroup, ProtocolType: "consumer", GroupState: "Empty", GroupType: "consumer"}}, f.list())
		f.expect(nil, f.deleteGroup())
		f.expectNothingStored()
	}, assignAtOnce)
}

func TestHeartbeatsThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*consumerRequest)
		want error
	}{
		"no group id":          {func(r *consumerRequest) { r.Group = " " }, kerr.InvalidRequest},
		"no member id":         {func(r *consumerRequest) { r.MemberID = "" }, kerr.InvalidRequest},
		"long member id":       {func(r *consumerRequest) { r.MemberID = strings.Repeat("x", 1<<15) }, kerr.InvalidRequest},
		"blank instance id":    {func(r *consumerRequest) { r.InstanceID = new("") }, kerr.InvalidRequest},
		"blank rack":           {func(r *consumerRequest) { r.RackID = new("") }, kerr.InvalidRequest},
		"no rebalance timeout": {func(r *consumerRequest) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"no owned partitions":  {func(r *consumerRequest) { r.Topics = nil }, kerr.InvalidRequest},
		"no subscription":      {func(r *consumerRequest) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, nil }, kerr.InvalidRequest},
		"away but not static":  {func(r *consumerRequest) { r.MemberEpoch = -2 }, kerr.InvalidRequest},
		"epoch too low":        {func(r *consumerRequest) { r.MemberEpoch = -3 }, kerr.InvalidRequest},
		"unknown assignor":     {func(r *consumerRequest) { r.ServerAssignor = new("sticky") }, kerr.UnsupportedAssignor},
		"bad pattern":          {func(r *consumerRequest) { r.SubscribedTopicRegex = new("(") }, kerr.InvalidRegularExpression},
		"unknown group":        {func(r *consumerRequest) { r.MemberEpoch = 1 }, kerr.GroupIDNotFound},
		"forbidden topic":      {func(r *consumerRequest) { r.SubscribedTopicNames = []string{"secret"} }, kerr.TopicAuthorizationFailed},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, f *fixture) {
				a := f.consumer("a", "orders")
				a.client.MayDescribe = func(topic string) bool { return topic != "secret" }
				request := a.request()
				c.edit(request)
				response := a.send(request)
				f.expect(c.want, response.ErrorCode)
				assert.NotEmpty(t, response.ErrorMessage)
				assert.Empty(t, f.list())
			})
		})
	}
}

func TestTheCoordinatorNamesAMemberAtVersionZero(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.consumer("", "orders")
		request := a.request()
		request.Version = 0
		assert.Len(t, *a.send(request).MemberID, 22)
	})
}

func TestEpochsFenceHeartbeats(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a := f.consumer("a", "refunds")
		f.reconcile(a)
		f.cluster.SetTopic("refunds", 3)
		a.loseAnswer()
		f.expect(nil, a.heartbeat())
		a.expectAssigned("refunds-0", "refunds-1", "refunds-2")
		for _, epoch := range []int32{a.epoch + 1, a.epoch - 2} {
			zombie := *a
			zombie.epoch = epoch
			f.expect(kerr.FencedMemberEpoch, zombie.heartbeat())
		}
		a.id = "who"
		f.expect(kerr.UnknownMemberID, a.heartbeat())
	}, assignAtOnce)
}

func TestAssignmentIsRepeatedIfItsAnswerMayBeLost(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.consumer("a", "orders"), f.consumer("b", "orders")
		f.reconcile(a)
		f.expect(nil, b.heartbeat())
		f.expect(nil, a.heartbeat())
		a.release()
		f.expect(nil, a.heartbeat())
		require.Nil(t, a.send(a.request()).Assignment, "a has seen every answer")

		require.NotEmpty(t, b.send(b.request()).Assignment.Topics, "this is lost, and leaves the epoch as it is")
		b.client.Connection++
		f.expect(nil, b.heartbeat())
		require.Len(t, b.assigned, 3)
		f.expect(nil, b.heartbeat())
		require.Nil(t, b.send(b.request()).Assignment)

		f.failOver()
		require.NotNil(t, b.send(b.request()).Assignment)
	}, assignAtOnce)
}

func TestEpochsFenceCommitsByPartition(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.consumer("a", "refunds")
		f.reconcile(a)
		old := a.epoch
		f.cluster.SetTopic("refunds", 3)
		f.reconcile(a)
		f.failOver()
		f.expect(nil, a.commit("refunds", 0, old))
		f.expect(kerr.StaleMemberEpoch, a.commit("refunds", 2, old))
		f.expect(kerr.StaleMemberEpoch, a.commit("orders", 0, old))
		f.expect(kerr.StaleMemberEpoch, a.commit("refunds", 0, a.epoch+1))
		f.expect(kerr.UnknownMemberID, f.commitWith(commitRequest(9, "refunds", 1)))
		tooOld := commitRequest(8, "refunds", 1)
		tooOld.MemberID, tooOld.Generation = a.id, a.epoch
		f.expect(kerr.UnsupportedVersion, f.commitWith(tooOld))

		inTransaction := txnRequest(7, 1)
		f.expect(nil, f.txnCommit(inTransaction, nil))
		inTransaction.MemberID, inTransaction.Generation = a.id, a.epoch+1
		f.expect(kerr.IllegalGeneration, f.txnCommit(inTransaction, nil))

		for epoch, want := range map[int32]error{a.epoch: nil, old: kerr.StaleMemberEpoch} {
			asked := []kmsg.OffsetFetchRequestGroup{{Group: testGroup, MemberID: &a.id, MemberEpoch: epoch}}
			f.expect(want, f.OffsetFetch(t.Context(), testClient, &kmsg.OffsetFetchRequest{Version: 9, Groups: asked}).Groups[0].ErrorCode)
		}
		f.expect(kerr.GroupSubscribedToTopic, f.deleteOffset("refunds"))
		f.expect(nil, f.deleteOffset("orders"))
	}, assignAtOnce)
}

func TestSilentAndStubbornMembersAreRemoved(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		silent, stubborn, b := f.consumer("silent"), f.consumer("stubborn", "refunds"), f.consumer("b", "refunds")
		f.reconcile(silent, stubborn)
		b.heartbeat()
		for range rebalanceTimeout / time.Second {
			f.expect(nil, stubborn.heartbeat())
			b.heartbeat()
			b.expectAssigned()
			f.pass(time.Second)
		}
		f.expect(kerr.UnknownMemberID, silent.commit("refunds", 0, silent.epoch))
		f.expect(kerr.UnknownMemberID, stubborn.heartbeat())
		b.heartbeat()
		b.expectAssigned("refunds-0", "refunds-1")
		f.failOver()
		f.pass(sessionTimeout + f.options.RetentionCheckInterval)
		f.expectNothingStored()
	}, assignAtOnce)
}

func TestChangesWithinTheAssignmentIntervalWaitForItsEnd(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, b := f.consumer("a", "orders", "refunds"), f.consumer("b", "refunds")
		f.reconcile(a)
		a.subscribe("", "refunds")
		f.reconcile(a, b)
		a.expectAssigned("refunds-0", "refunds-1")
		f.expectConsumers(stateAssigning, 2)
		f.pass(3 * time.Second)
		f.reconcile(a, b)
		b.expectAssigned("refunds-1")
	}, assignEvery(3*time.Second))
}

func TestGroupsFollowTheirTopics(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.consumer("a", "later")
		f.reconcile(a)
		f.cluster.SetTopic("later", 1)
		f.reconcile(a)
		a.expectAssigned("later-0")
		epoch := a.epoch
		f.cluster.SetTopic("unrelated", 1)
		f.failOver()
		f.reconcile(a)
		assert.Equal(t, epoch, a.epoch)

		f.Resign(0, f.epoch)
		f.cluster.DeleteTopic("later")
		f.cluster.SetTopic("later", 1)
		f.reload()
		f.reconcile(a)
		assert.Greater(t, a.epoch, epoch)
		a.expectAssigned("later-0")
	}, assignAtOnce)
}

func TestPatternsMatchWholeNamesThatTheMemberMayDescribe(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		for _, topic := range []string{"log", "log-a", "log-secret", "catalog-a"} {
			f.cluster.SetTopic(topic, 1)
		}
		a, hidden := f.consumer("a"), "log-secret"
		a.client.MayDescribe = func(topic string) bool { return topic != hidden }
		a.subscribe(`log|log-.*?`)
		f.reconcile(a)
		a.expectAssigned("log-0", "log-a-0")

		f.cluster.SetTopic("log-b", 1)
		f.cluster.DeleteTopic("log")
		f.pass(time.Second)
		f.reconcile(a)
		a.expectAssigned("log-a-0", "log-b-0")
		f.expect(kerr.GroupSubscribedToTopic, f.deleteOffset("log-b"))

		hidden = "log-a"
		f.expect(kerr.TopicAuthorizationFailed,
			f.ConsumerGroupDescribe(t.Context(), a.client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{testGroup}}).Groups[0].ErrorCode)
		f.pass(5 * time.Second)
		f.reconcile(a)
		a.expectAssigned("log-b-0", "log-secret-0")

		a.subscribe("(")
		f.expect(kerr.InvalidRegularExpression, a.heartbeat())
		a.subscribe("cat.*", "log-b")
		f.reconcile(a)
		a.expectAssigned("catalog-a-0", "log-b-0")
		a.leave(leaveEpoch)
		f.expect(nil, f.deleteOffset("catalog-a"))
		f.expect(nil, f.deleteGroup())
		f.expectNothingStored()
	}, assignAtOnce, func(o *Options) { o.Consumer.RegexRefreshInterval = 5 * time.Second })
}

func TestANewPatternIsMatchedInTwoStepsWithoutAWait(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.consumer("a", "orders")
		a.subscribe("ref.*", "orders")
		var intervalsMs []int32
		for {
			response := a.send(a.request())
			if intervalsMs = append(intervalsMs, response.HeartbeatIntervalMillis); len(intervalsMs) == 1 {
				assert.Len(t, response.Assignment.Topics, 1, "the first answer has only the named topic")
				assert.EqualValues(t, 2, response.MemberEpoch)
				f.pass(0)
				assert.EqualValues(t, 3, f.describeConsumers().Epoch)
			}
			a.epoch = response.MemberEpoch
			if len(response.Assignment.Topics) == 2 {
				break
			}
			require.Less(t, len(intervalsMs), 10)
			f.pass(millis(response.HeartbeatIntervalMillis))
		}
		assert.Equal(t, []int32{50, 50, 1000}, intervalsMs)
	}, assignEvery(100*time.Millisecond))
}

func TestAPatternThatMatchesNothingHandsOnTheEarlierOnesTopics(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a, b := f.consumer("a"), f.consumer("b", "refunds")
		a.subscribe("ref.*")
		f.reconcile(a, b)
		a.subscribe("nothing")
		f.reconcile(a, b)
		a.expectAssigned()
		b.expectAssigned("refunds-0", "refunds-1")
	}, assignAtOnce)
}

func TestTheMostWantedAssignorIsUsed(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.cluster.SetTopic("payments", 2)
		a, b := f.consumer("a", "payments", "refunds"), f.consumer("b", "payments", "refunds")
		f.reconcile(a, b)
		assert.Equal(t, "uniform", f.describeConsumers().AssignorName)
		b.assignor, b.isKnown = new("range"), false
		f.reconcile(a, b)
		assert.Equal(t, "range", f.describeConsumers().AssignorName)
		a.expectAssigned("payments-0", "refunds-0")
	}, assignAtOnce)
}

func TestAStaticConsumerFindsItsPartitionsWaiting(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		old, other, replacement := f.consumer("old", "refunds"), f.consumer("other", "refunds"), f.consumer("replacement", "refunds")
		old.instanceID, replacement.instanceID = new("one"), new("one")
		f.reconcile(old, other)
		epoch := other.epoch
		f.expect(kerr.UnreleasedInstanceID, replacement.heartbeat())
		f.expect(kerr.GroupMaxSizeReached, f.consumer("third").heartbeat())

		f.expect(nil, old.leave(staticLeaveEpoch))
		f.failOver()
		f.reconcile(other)
		other.expectAssigned("refunds-1")
		f.reconcile(replacement, other)
		replacement.expectAssigned("refunds-0")
		assert.Equal(t, []int32{epoch, epoch}, []int32{replacement.epoch, other.epoch})
		f.expect(kerr.FencedInstanceID, old.leave(leaveEpoch))

		removal := &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("one")}}}
		f.expect(nil, f.LeaveGroup(t.Context(), testClient, removal).Members[0].ErrorCode)
		f.expect(kerr.UnknownMemberID, replacement.heartbeat())
	}, assignAtOnce, func(o *Options) { o.Consumer.MaxSize = 2 })
}

func TestATargetMayBeLargerThanABatch(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.Limit = 1000
		var members []*consumer
		for i := range 20 {
			members = append(members, f.consumer(strconv.Itoa(i), "later"))
		}
		f.reconcile(members...)
		f.cluster.SetTopic("later", 200)
		f.reconcile(members...)
		f.expectConsumers(stateStable, 20)
		assert.Len(t, members[19].assigned, 10)
	}, assignAtOnce)
}

// BenchmarkJoinLargeGroup times the heartbeat that makes the thousandth reader
// of 10,000 partitions, from the request through the assignor to its records.
func BenchmarkJoinLargeGroup(b *testing.B) {
	f := &fixture{Service: New(defaultOptions()), t: b, cluster: coordinatortest.NewCluster(b), log: &coordinatortest.Log{}}
	defer f.Close()
	f.options.Consumer.Timing = func(*metadata.Image, string) ConsumerTiming { return ConsumerTiming{SessionTimeout: time.Hour} }
	f.cluster.OnChange = f.ImageChanged
	f.cluster.SetTopic(protocol.OffsetsTopic, 1)
	f.Lead(0, 0, f.log)
	for i := range 999 {
		f.expect(nil, f.consumer(strconv.Itoa(i), "large").heartbeat())
	}
	f.cluster.SetTopic("large", 10_000)
	last, other := f.consumer("last", "large"), f.consumer("0", "large")
	for b.Loop() {
		b.StopTimer()
		last.leave(leaveEpoch)
		other.reset()
		f.expect(nil, other.heartbeat())
		b.StartTimer()
		f.expect(nil, last.heartbeat())
	}
}
