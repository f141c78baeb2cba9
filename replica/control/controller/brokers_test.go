package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func TestALoneNodeIsReadyAfterOneEntry(t *testing.T) {
	for _, past := range []history{crashed, stoppedCleanly} {
		k := newCluster(t, 1)
		k.createT(1, 1)
		k.failOver()
		r := k.registration(1, past)
		r.AppliedIndex = k.image.Index()
		epoch, err := k.register(r)
		require.NoError(t, err)
		require.Equal(t, int64(k.image.Index()), epoch)
		require.True(t, k.image.Broker(1).IsActive())
		k.expect(1, ids(1), nil, nil)
		require.Equal(t, int32(1), k.state().LeaderEpoch, "a new process writes under a new epoch")
		require.Zero(t, k.logs.Len())
	}
}

func TestABrokerStaysFencedUntilItSeesItsRegistration(t *testing.T) {
	k := newCluster(t, 2)
	r := k.registration(3, crashed)
	epoch, err := k.register(r)
	require.NoError(t, err)
	require.True(t, k.heartbeat(Heartbeat{NodeID: 3, AppliedIndex: uint64(epoch) - 1}).Fenced)
	require.False(t, k.heartbeat(Heartbeat{NodeID: 3}).Fenced)

	before := k.image
	again, err := k.register(r)
	require.NoError(t, err)
	require.Equal(t, epoch, again, "a retry gets the same answer")
	require.Same(t, before, k.image)
}

func TestADeadProcessesLateRegistrationLeavesItsSuccessorAlone(t *testing.T) {
	k := newCluster(t, 1)
	late := k.registration(1, crashed)
	late.SeenIndex = k.image.Index()
	k.start(1, crashed)
	successor := k.image.Broker(1)

	_, err := k.register(late)
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Equal(t, successor, k.image.Broker(1))

	late.SeenIndex = k.image.Index() // which only a live process can come to
	_, err = k.register(late)
	require.NoError(t, err)
}

func TestOnlyTheSameDirectoryReplacesALiveRegistration(t *testing.T) {
	k := newCluster(t, 2)
	old := k.image.Broker(2).Epoch
	k.start(2, crashed)
	_, _, err := k.c.Heartbeat(k.image, k.now, Heartbeat{NodeID: 2, Epoch: old})
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Empty(t, k.c.SuspectDead(k.image, k.now, 2, old))

	k.failOver()
	stranger := k.registration(2, wiped)
	_, err = k.register(stranger)
	require.ErrorIs(t, err, kerr.DuplicateBrokerRegistration)
	k.now = k.now.Add(sessionTimeout)
	_, err = k.register(stranger)
	require.NoError(t, err)
}

func TestSilenceFences(t *testing.T) {
	k := newCluster(t, 3)
	k.createT(2, 1, 2, 3)
	k.failOver()
	require.True(t, k.c.NextTick(k.image).Before(k.now))
	k.tickAfter(time.Hour)
	require.Equal(t, k.now.Add(sessionTimeout), k.c.NextTick(k.image), "a new controller gives everyone a whole timeout")

	k.tickAfter(sessionTimeout - 1)
	k.heartbeat(Heartbeat{NodeID: 3})
	k.expect(1, ids(1, 2, 3), nil, nil)
	k.tickAfter(1)
	k.expect(3, ids(3), ids(1, 2), nil)
	require.Equal(t, int32(1), k.state().LeaderEpoch, "broker 2 never led")
	require.True(t, k.image.Broker(1).Fenced)
	require.False(t, k.heartbeat(Heartbeat{NodeID: 1}).Fenced)
}

func TestAStalledControllerListensBeforeItFences(t *testing.T) {
	k := newCluster(t, 2)
	k.tickAfter(3 * sessionTimeout)
	require.False(t, k.heartbeat(Heartbeat{NodeID: 1}).Fenced)
	require.False(t, k.image.Broker(2).Fenced)
	k.tickAfter(sessionTimeout / 2)
	require.Equal(t, []bool{false, true}, []bool{k.image.Broker(1).Fenced, k.image.Broker(2).Fenced})
}

func TestWithoutTimeoutsNothingIsEverDue(t *testing.T) {
	k := newCluster(t, 1)
	k.options.SessionTimeout = 0
	k.failOver()
	k.tickAfter(0)
	require.True(t, k.c.NextTick(k.image).IsZero())
	k.tickAfter(time.Hour)
	require.True(t, k.image.Broker(1).IsActive())
}

func TestControlledShutdown(t *testing.T) {
	k := newCluster(t, 2)
	k.createT(2, 1, 2)
	stale := k.image.Index()
	require.False(t, k.heartbeat(Heartbeat{NodeID: 1, WantShutdown: true}).MayShutDown)
	k.expect(2, ids(2), ids(1), nil)
	require.Equal(t, kerr.IneligibleReplica, k.send(k.proposal(2, 1)))
	require.False(t, k.heartbeat(Heartbeat{NodeID: 1, WantShutdown: true, AppliedIndex: stale}).MayShutDown)
	require.Equal(t, HeartbeatReply{Fenced: true, MayShutDown: true}, k.heartbeat(Heartbeat{NodeID: 1, WantShutdown: true}))
	require.True(t, k.heartbeat(Heartbeat{NodeID: 1}).Fenced, "a late heartbeat does not revive it")

	require.True(t, k.heartbeat(Heartbeat{NodeID: 2, WantShutdown: true}).MayShutDown, "it has nobody to hand over to")
	k.expect(-1, nil, ids(1, 2), nil)
	k.start(1, stoppedCleanly)
	k.expect(1, ids(1), ids(2), nil)
	require.Zero(t, k.logs.Len())
}

func TestAnOfflineReplicaNeitherLeadsNorRejoins(t *testing.T) {
	k := newCluster(t, 2)
	k.createT(2, 1, 2)
	k.heartbeat(Heartbeat{NodeID: 1, Offline: []protocol.PartitionID{k.id(), {Partition: 7}, k.id()}})
	require.Equal(t, []protocol.PartitionID{k.id()}, k.image.Broker(1).Offline)
	k.expect(2, ids(2), nil, ids(1))
	require.Equal(t, kerr.IneligibleReplica, k.send(k.proposal(2, 1)))
	k.heartbeat(Heartbeat{NodeID: 1})
	k.setISR(2, 1)
	k.expect(2, ids(2, 1), nil, nil)
}

func TestUnregisterBroker(t *testing.T) {
	k := newCluster(t, 2)
	k.createT(2, 1, 2)
	epoch := k.image.Broker(1).Epoch
	require.Zero(t, handle[*kmsg.UnregisterBrokerResponse](k, &kmsg.UnregisterBrokerRequest{BrokerID: 1}).ErrorCode)
	k.expect(2, ids(2), nil, ids(1))
	require.Equal(t, kerr.BrokerIDNotRegistered.Code, handle[*kmsg.UnregisterBrokerResponse](k, &kmsg.UnregisterBrokerRequest{BrokerID: 1}).ErrorCode)
	_, _, err := k.c.Heartbeat(k.image, k.now, Heartbeat{NodeID: 1, Epoch: epoch})
	require.ErrorIs(t, err, kerr.BrokerIDNotRegistered)
}

func TestProducerIDBlocksNeverOverlap(t *testing.T) {
	k := newCluster(t, 1)
	req := &kmsg.AllocateProducerIDsRequest{BrokerID: 1, BrokerEpoch: k.image.Broker(1).Epoch}
	first := handle[*kmsg.AllocateProducerIDsResponse](k, req)
	k.failOver()
	second := handle[*kmsg.AllocateProducerIDsResponse](k, req)
	require.Equal(t, []int64{0, 1000, 1000}, []int64{first.ProducerIDStart, int64(first.ProducerIDLen), second.ProducerIDStart})
	req.BrokerEpoch--
	require.Equal(t, kerr.StaleBrokerEpoch.Code, handle[*kmsg.AllocateProducerIDsResponse](k, req).ErrorCode)
}
