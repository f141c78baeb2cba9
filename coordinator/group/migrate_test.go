package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// formOwningAll makes a classic group whose one member reads all of "orders".
func (f *fixture) formOwningAll(c *classicClient) {
	f.gather(c)
	f.expect(nil, c.sync(map[string][]byte{c.id(): assignmentBytes(0, 1, 2, 3, 4, 5)}).done().ErrorCode)
}

func TestAGroupMigratesThereAndBackWhileItReads(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		old, modern := f.classic("cooperative-sticky"), f.consumer("modern", "orders")
		f.formOwningAll(old)
		f.expect(nil, old.commit("orders", 7))

		f.reconcile(modern)
		modern.expectAssigned()
		f.failOver()
		f.expectConsumers(stateReconciling, 2)
		f.expectState(stateDead, 0)
		f.expect(kerr.RebalanceInProgress, old.heartbeat())
		f.expect(nil, old.commit("orders", 8))
		assert.Equal(t, []int32{0, 1, 2}, old.step(0, 1, 2, 3, 4, 5))
		f.reconcile(modern)
		modern.expectAssigned()
		assert.Equal(t, []int32{0, 1, 2}, old.step(0, 1, 2))
		f.reconcile(modern)
		modern.expectAssigned("orders-3", "orders-4", "orders-5")
		f.expect(nil, old.heartbeat())
		f.expectConsumers(stateStable, 2)

		f.expect(nil, modern.leave(leaveEpoch))
		f.expectState(statePreparingRebalance, 1)
		f.failOver()
		f.expect(kerr.RebalanceInProgress, old.heartbeat())
		assert.Equal(t, old.id(), old.join().done().LeaderID)
		f.expectOffset("orders", 8)
		old.leave()
		f.expect(nil, f.deleteGroup())
		f.expectNothingStored()
	}, assignAtOnce)
}

func TestAnUpgradeAnswersThoseWhoWait(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a, b := f.classic(), f.classic()
		f.formOwningAll(a)
		waiting := b.join()
		f.reconcile(f.consumer("modern", "orders"))
		f.expect(kerr.RebalanceInProgress, waiting.done().ErrorCode)
		assert.Empty(t, b.step())
		f.expect(nil, b.heartbeat())
		assert.Len(t, a.step(), 2)
		f.expect(kerr.RebalanceInProgress, b.heartbeat())
		assert.Len(t, b.step(), 2)
	}, assignAtOnce)
}

func TestAStaticMemberChangesProtocolWithoutARebalance(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.formOwningAll(f.static("one"))
		modern := f.consumer("modern", "orders")
		modern.instanceID = new("one")
		f.expect(nil, modern.heartbeat())
		assert.Len(t, modern.assigned, 6)
		assert.EqualValues(t, 1, modern.epoch)
		modern.leave(staticLeaveEpoch)

		back := f.static("one")
		assert.Len(t, back.step(), 6)
		f.failOver()
		f.expectState(stateStable, 1)
		f.expect(nil, back.heartbeat())
	}, assignAtOnce)
}

func TestTheJoinThatEndsAConsumerGroupIsAnsweredAtOnce(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		old, modern := f.classic(), f.consumer("modern", "orders")
		modern.instanceID = new("one")
		f.formOwningAll(old)
		f.reconcile(modern) // which leaves partitions that old has yet to give up
		modern.leave(staticLeaveEpoch)

		back := f.static("one")
		f.expect(nil, back.join().done().ErrorCode)
		f.expect(kerr.RebalanceInProgress, back.sync(nil).done().ErrorCode)
		joining := back.join()
		f.expect(nil, old.join().done().ErrorCode)
		assert.Equal(t, joining.done().Generation, old.generation)
		f.expectState(stateCompletingRebalance, 2)
	}, assignAtOnce)
}

func TestAnUpgradeAssignsWhatTheClassicGroupHadNot(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.formOwningAll(f.static("one"))
		f.cluster.SetTopic("orders", 8)
		modern := f.consumer("modern", "orders")
		modern.instanceID = new("one")
		f.reconcile(modern)
		assert.Len(t, modern.assigned, 8)
	}, assignAtOnce)
}

func TestAnEmptyGroupTakesTheTypeOfItsNextMember(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.commit("orders", 7)
		f.expect(kerr.GroupIDNotFound, f.describeConsumers().ErrorCode)
		modern, worker := f.consumer("modern", "orders"), f.classic()
		worker.request.ProtocolType = "connect"
		f.reconcile(modern)
		f.expect(kerr.InconsistentGroupProtocol, f.classic().joinOnce().done().ErrorCode)
		modern.leave(leaveEpoch)
		f.form(worker)
		f.failOver()
		f.expectState(stateStable, 1)
		f.expectOffset("orders", 7)
	}, func(o *Options) { o.Consumer.Upgrade, o.Consumer.Downgrade = false, false })
}

func TestUpgradesThatAreRefused(t *testing.T) {
	withUserData := (&kmsg.ConsumerMemberAssignment{UserData: []byte("tasks")}).AppendTo(nil)
	for name, c := range map[string]struct {
		prepare    func(*Options, *kmsg.JoinGroupRequest)
		assignment []byte
		want       error
	}{
		"by policy":        {func(o *Options, _ *kmsg.JoinGroupRequest) { o.Consumer.Upgrade = false }, nil, kerr.GroupIDNotFound},
		"no room":          {func(o *Options, _ *kmsg.JoinGroupRequest) { o.Consumer.MaxSize = 1 }, nil, kerr.GroupMaxSizeReached},
		"not consumers":    {func(_ *Options, r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }, nil, kerr.GroupIDNotFound},
		"bad subscription": {func(_ *Options, r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = []byte{1} }, nil, kerr.GroupIDNotFound},
		"bad assignment":   {func(*Options, *kmsg.JoinGroupRequest) {}, []byte{1}, kerr.GroupIDNotFound},
		"custom assignor":  {func(*Options, *kmsg.JoinGroupRequest) {}, withUserData, kerr.GroupIDNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, f *fixture) {
				old := f.classic()
				c.prepare(&f.options, old.request)
				f.gather(old)
				old.sync(map[string][]byte{old.id(): c.assignment}).done()
				f.expect(c.want, f.consumer("modern", "orders").heartbeat())
				f.expectState(stateStable, 1)
			})
		})
	}
}

func TestClassicMembersOfAConsumerGroupKeepTheirDeadlines(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		modern, neverSyncs, neverRejoins, last := f.consumer("modern", "orders"), f.classic(), f.classic(), f.classic()
		f.reconcile(modern)
		neverRejoins.step()
		neverSyncs.join().done()
		last.step()
		f.expect(kerr.InconsistentGroupProtocol, f.classic("other").joinOnce().done().ErrorCode)
		modern.leave(leaveEpoch)
		for range rebalanceTimeout/(5*time.Second) + 1 {
			neverRejoins.heartbeat()
			neverSyncs.heartbeat()
			if last.heartbeat() != 0 {
				last.step()
			}
			f.pass(5 * time.Second)
		}
		f.expectConsumers(stateStable, 1)
		assert.Len(t, last.step(), 6)
	}, assignAtOnce, func(o *Options) { o.Consumer.Downgrade = false })
}

func FuzzEmbeddedProtocol(f *testing.F) {
	f.Add(subscriptionBytes("orders"))
	f.Add(assignmentBytes(1, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, _ := readSubscription(data, newestEmbeddedVersion)
		assigned, _, _ := readAssignment(data)
		assert.LessOrEqual(t, max(len(s.topics), len(s.owned), len(assigned)), len(data), "counts are not taken on trust")
	})
}
