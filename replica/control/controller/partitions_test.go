package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestISRProposalRefusals(t *testing.T) {
	k := newCluster(t, 4)
	k.createT(1, 1, 2, 3)
	k.setISR(1, 2)
	type request = *kmsg.AlterPartitionRequest
	type proposal = *kmsg.AlterPartitionRequestTopicPartition
	for name, test := range map[string]struct {
		spoil func(request, proposal)
		want  error
	}{
		"replaced leader process": {func(r request, _ proposal) { r.BrokerEpoch-- }, kerr.StaleBrokerEpoch},
		"deleted topic":           {func(r request, _ proposal) { r.Topics[0].TopicID = protocol.UUID{1} }, kerr.UnknownTopicID},
		"no such partition":       {func(_ request, p proposal) { p.Partition = 1 }, kerr.UnknownTopicOrPartition},
		"from the future":         {func(_ request, p proposal) { p.PartitionEpoch++ }, kerr.NotController},
		"deposed leader":          {func(_ request, p proposal) { p.LeaderEpoch-- }, kerr.FencedLeaderEpoch},
		"not the leader":          {func(r request, _ proposal) { r.BrokerID, r.BrokerEpoch = 2, k.image.Broker(2).Epoch }, kerr.InvalidRequest},
		"stale ISR":               {func(_ request, p proposal) { p.PartitionEpoch-- }, kerr.InvalidUpdateVersion},
		"without the leader":      {func(_ request, p proposal) { p.NewEpochISR = p.NewEpochISR[1:] }, kerr.InvalidRequest},
		"not a replica":           {func(_ request, p proposal) { p.NewEpochISR[2].BrokerID = 4 }, kerr.InvalidRequest},
		"a member twice":          {func(_ request, p proposal) { p.NewEpochISR[2] = p.NewEpochISR[1] }, kerr.InvalidRequest},
		"restarted since":         {func(_ request, p proposal) { p.NewEpochISR[2].BrokerEpoch-- }, kerr.IneligibleReplica},
		"joins without an epoch":  {func(_ request, p proposal) { p.NewEpochISR[2].BrokerEpoch = -1 }, kerr.IneligibleReplica},
	} {
		req := k.proposal(1, 2, 3)
		test.spoil(req, &req.Topics[0].Partitions[0])
		require.Equal(t, test.want, k.send(req), name)
		k.expect(1, ids(1, 2), nil, nil)
	}

	result := handle[*kmsg.AlterPartitionResponse](k, k.proposal(1, 2, 3)).Topics[0].Partitions[0]
	require.Equal(t, kmsg.AlterPartitionResponseTopicPartition{LeaderID: 1, ISR: ids(1, 2, 3), PartitionEpoch: 2}, result)
}

func TestEligibleReplicasOutliveTheLastInSyncOne(t *testing.T) {
	k := newCluster(t, 3)
	k.createT(2, 1, 2, 3)
	k.setISR(1, 2)
	k.expect(1, ids(1, 2), nil, nil)
	k.kill(2)
	k.expect(1, ids(1), ids(2), nil)
	k.start(1, crashed)
	k.expect(-1, nil, ids(2), ids(1))
	k.heartbeat(Heartbeat{NodeID: 2})
	k.expect(2, ids(2), nil, ids(1))
	k.setISR(2, 3)
	k.expect(2, ids(2, 3), nil, nil)
}

func TestChangingTheMinimumISRVoidsTheELRAndPendingProposals(t *testing.T) {
	for _, resource := range []metadata.Resource{metadata.TopicResource("t"), clusterDefaults} {
		k := newCluster(t, 3)
		require.NoError(t, k.alter(clusterDefaults, set(minISRSetting, "3")))
		k.create(assigned("t", ids(1, 2, 3)))
		k.setISR(1)
		require.NoError(t, k.alter(resource, set(minISRSetting, "2")))
		k.expect(1, ids(1), nil, ids(2, 3))

		k.setISR(1, 2, 3)
		pending := k.proposal(1, 2)
		require.NoError(t, k.alter(resource, set(minISRSetting, "3")))
		require.Equal(t, kerr.InvalidUpdateVersion, k.send(pending))
	}
}

func TestRecoveryAfterTheWholeClusterIsKilled(t *testing.T) {
	k := newCluster(t, 3)
	k.createT(2, 1, 2, 3)
	k.failOver()
	for id := range int32(3) {
		k.start(id+1, crashed)
	}
	k.expect(-1, nil, nil, ids(2, 3))
	k.report(2, 0, 90)
	k.report(1, 0, 95)
	k.expect(-1, nil, nil, ids(2, 3))

	k.failOver()
	k.report(3, 1, 80)
	k.report(2, 0, 90)
	k.report(1, 0, 95)
	k.expect(3, ids(3), nil, ids(2))
	require.Zero(t, k.uncleanElections())
	require.Equal(t, 1, k.logs.FilterMessageSnippet("most complete").Len())
}

func TestRecoveryPrefersAnOutsiderOnlyIfItsLogContainsTheBest(t *testing.T) {
	for _, test := range []struct{ lastEnd, outsiderEpoch, want int32 }{{50, 4, 2}, {50, 5, 1}, {50, 3, 1}, {0, 3, 2}, {50, -1, 1}} {
		k := newCluster(t, 2)
		k.createT(1, 1, 2)
		k.setISR(1)
		k.start(1, crashed)
		k.report(1, 4, int64(test.lastEnd))
		k.report(2, test.outsiderEpoch, 60)
		require.Equal(t, test.want, k.state().Leader, "%+v", test)
	}
}

func TestRecoveryCountsWhatRetentionDeletedFromAnEmptyLog(t *testing.T) {
	for otherEnd, want := range map[int64]int32{60: 2, 100: 1, 120: 1} {
		k := newCluster(t, 2)
		k.createT(2, 1, 2)
		k.failOver()
		k.start(1, crashed)
		k.start(2, crashed)
		k.report(1, 0, otherEnd)
		k.report(2, -1, 100)
		require.Equal(t, want, k.state().Leader, "the other log ends at %d", otherEnd)
	}
}

func TestOutOfSyncReplicasLeadOnlyWhenAllowed(t *testing.T) {
	for name, allow := range map[string]func(*cluster) error{
		"on request": func(k *cluster) error { return k.electT(uncleanElection) },
		"by topic setting": func(k *cluster) error {
			return k.alter(metadata.TopicResource("t"), set(uncleanElectionSetting, "true"))
		},
		"by default": func(k *cluster) error { return k.alter(clusterDefaults, set(uncleanElectionSetting, "true")) },
	} {
		k := newCluster(t, 2)
		k.createT(1, 1, 2)
		require.Equal(t, kerr.ElectionNotNeeded, k.electT(uncleanElection))
		k.kill(2, 1)
		require.Equal(t, kerr.EligibleLeadersNotAvailable, k.electT(uncleanElection))
		k.start(2, stoppedCleanly)
		k.tickAfter(0)
		k.expect(-1, nil, ids(1), nil)

		require.NoError(t, allow(k), name)
		k.expect(2, ids(2), nil, nil)
		require.Equal(t, 1, k.uncleanElections(), name)
	}
}

func TestLeadershipReturnsToThePreferredReplica(t *testing.T) {
	k := newCluster(t, 2)
	k.options.SessionTimeout = 0
	k.failOver()
	k.createT(1, 1, 2)
	require.Equal(t, kerr.ElectionNotNeeded, k.electT(preferredElection))
	require.Equal(t, kerr.InvalidRequest, k.electT(2))
	displace := func() {
		k.start(1, crashed)
		require.Equal(t, kerr.PreferredLeaderNotAvailable, k.electT(preferredElection))
		require.True(t, k.c.NextTick(k.image).IsZero())
		k.setISR(2, 1)
	}

	displace()
	require.Equal(t, k.now.Add(rebalanceInterval), k.c.NextTick(k.image))
	k.tickAfter(rebalanceInterval - 1)
	require.Equal(t, int32(2), k.state().Leader)
	k.tickAfter(1)
	require.Equal(t, int32(1), k.state().Leader)

	displace()
	k.create(assigned("u", ids(2)))
	resp := handle[*kmsg.ElectLeadersResponse](k, &kmsg.ElectLeadersRequest{})
	require.Equal(t, []kmsg.ElectLeadersResponseTopic{
		{Topic: "t", Partitions: []kmsg.ElectLeadersResponseTopicPartition{{}}}, {Topic: "u"},
	}, resp.Topics)
	require.Equal(t, int32(1), k.state().Leader)
}

func TestReassignmentFinishesOnceTheNewReplicasAreInSync(t *testing.T) {
	k := newCluster(t, 4)
	k.createT(2, 1, 2)
	require.Equal(t, kerr.NoReassignmentInProgress, k.reassign(true, nil))
	require.Equal(t, kerr.InvalidReplicaAssignment, k.reassign(true, []int32{}))
	require.Equal(t, kerr.InvalidReplicaAssignment, k.reassign(true, ids(1, 5)))
	require.Equal(t, kerr.InvalidReplicationFactor, k.reassign(false, ids(1, 2, 3)))

	require.NoError(t, k.reassign(false, ids(4, 3)))
	listed := func() []kmsg.ListPartitionReassignmentsResponseTopic {
		return handle[*kmsg.ListPartitionReassignmentsResponse](k, &kmsg.ListPartitionReassignmentsRequest{}).Topics
	}
	require.Equal(t, []kmsg.ListPartitionReassignmentsResponseTopicPartition{
		{Replicas: ids(4, 3, 1, 2), AddingReplicas: ids(3, 4), RemovingReplicas: ids(1, 2)},
	}, listed()[0].Partitions)

	k.setISR(1, 2, 3)
	require.Equal(t, kerr.NewLeaderElected, k.send(k.proposal(1, 2, 3, 4)))
	require.Equal(t, &metadata.Partition{Leader: 4, LeaderEpoch: 1, PartitionEpoch: 3, Replicas: ids(4, 3), ISR: ids(3, 4)}, k.state())
	require.Empty(t, listed())
}

func TestReassignmentKeepsCopiesThatAreStillNeeded(t *testing.T) {
	k := newCluster(t, 4)
	k.createT(3, 1, 2, 3)
	k.setISR(1, 3)
	require.NoError(t, k.reassign(true, ids(1, 2, 4)))
	k.setISR(1, 3, 4)
	require.True(t, k.state().IsReassigning(), "dropping broker 3 would leave two in sync")
	k.setISR(1, 3, 4, 2)
	require.Equal(t, ids(1, 2, 4), k.state().Replicas)
	require.Equal(t, int32(1), k.state().LeaderEpoch)

	require.NoError(t, k.reassign(true, ids(2)))
	k.expect(2, ids(2), nil, nil)
}

func TestCancellingARedirectedReassignmentRestoresTheOriginalReplicas(t *testing.T) {
	k := newCluster(t, 5)
	k.createT(1, 1, 2)
	require.NoError(t, k.reassign(true, ids(3, 4)))
	require.NoError(t, k.reassign(false, ids(4, 5)))
	k.setISR(1, 2, 3)
	k.kill(1, 2)
	require.Equal(t, kerr.InvalidReplicaAssignment, k.reassign(true, nil), "only broker 3 has the records")

	k.heartbeat(Heartbeat{NodeID: 2})
	k.setISR(3, 2)
	require.NoError(t, k.reassign(true, nil))
	require.Equal(t, ids(1, 2), k.state().Replicas)
	require.False(t, k.state().IsReassigning())
	k.expect(2, ids(2), nil, nil)
}

// On a refusal the leader stops waiting for the replica, so a copy of the
// proposal that was held up on its way must never commit.
func TestARefusedProposalStaysRefused(t *testing.T) {
	for name, bar := range map[string]func(*cluster){
		"fenced":  func(k *cluster) { k.kill(2) },
		"offline": func(k *cluster) { k.heartbeat(Heartbeat{NodeID: 2, Offline: []protocol.PartitionID{k.id()}}) },
	} {
		k := newCluster(t, 2)
		k.createT(1, 1, 2)
		k.setISR(1)
		proposal := k.proposal(1, 2)
		bar(k)
		require.Equal(t, kerr.IneligibleReplica, k.send(proposal), name)
		k.heartbeat(Heartbeat{NodeID: 2})
		require.Equal(t, kerr.InvalidUpdateVersion, k.send(proposal), name)
		k.expect(1, ids(1), nil, nil)
		k.setISR(1, 2)
	}
}

func TestARepairedLogWaitsForAnOfflineReplica(t *testing.T) {
	for _, isRepaired := range []bool{false, true} {
		k := newCluster(t, 2)
		k.createT(2, 1, 2)
		k.kill(1, 2)
		k.start(1, crashed)
		k.start(2, crashed)
		k.heartbeat(Heartbeat{NodeID: 2, Offline: []protocol.PartitionID{k.id()}})
		k.heartbeat(Heartbeat{NodeID: 1})
		k.heartbeat(Heartbeat{NodeID: 1, LogEnds: []LogEnd{{PartitionID: k.id(), End: 5, IsRepaired: isRepaired}}})
		if !isRepaired {
			k.expect(1, ids(1), nil, ids(2))
			continue
		}
		require.EqualValues(t, metadata.NoLeader, k.state().Leader)
		k.report(2, 0, 9)
		k.expect(2, ids(2), nil, ids(1))
	}
}

func TestLosingTheLastCompleteCopyIsReported(t *testing.T) {
	for _, test := range []struct {
		replicas, isr []int32
		reports       int
	}{{ids(1), ids(1), 1}, {ids(1, 2), ids(1), 1}, {ids(1, 2), ids(1, 2), 0}} {
		k := newCluster(t, 2)
		k.createT(1, test.replicas...)
		k.setISR(test.isr...)
		k.kill(1)
		k.start(1, wiped)
		require.Equal(t, test.reports, k.logs.FilterMessageSnippet("only complete copy").Len(), "%+v", test)
	}
}
