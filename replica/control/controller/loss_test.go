package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (k *cluster) raiseLevel() {
	if k.image.Level() < metadata.Level2 {
		k.commit([]metadata.Record{&metadata.LevelRecord{Level: metadata.Level2}})
	}
}

// startOn starts a broker on a disk that it had before, with files of the test partition.
func (k *cluster) startOn(id int32, disk protocol.UUID) {
	k.disks[id] = disk
	r := k.registration(id, crashed)
	r.Copies = []Copy{{k.id(), disk}}
	_, err := k.register(r)
	require.NoError(k.t, err)
	k.heartbeat(Heartbeat{NodeID: id})
}

func TestLostPartitionWaitsAndThenGoesToTheLongestLog(t *testing.T) {
	for name, consent := range map[string]func(*cluster) error{
		"on request": func(k *cluster) error { return k.electT(uncleanElection) },
		"by setting": func(k *cluster) error { return k.alter(clusterDefaults, set(uncleanElectionSetting, "true")) },
	} {
		k := newCluster(t, 3)
		k.createT(1, 1, 2, 3)
		k.kill(2, 3, 1)
		k.start(1, wiped)
		k.start(2, crashed)
		k.start(3, crashed)
		k.report(1, -1, 0)
		k.report(2, 0, 10)
		k.report(3, 0, 20)
		k.expect(-1, nil, nil, nil)
		require.NoError(t, consent(k), name)
		k.expect(3, ids(3), nil, nil)
	}
}

func TestLastReplicaResumesWithItsDisk(t *testing.T) {
	k := newCluster(t, 2)
	k.raiseLevel()
	k.createT(1, 1, 2)
	k.kill(2, 1)
	disk := k.disks[1]
	k.start(1, wiped)
	k.start(2, crashed)
	k.kill(1)
	k.startOn(1, protocol.NewUUID()) // some other copy
	k.expect(-1, nil, nil, nil)
	k.kill(1)
	k.startOn(1, disk)
	k.report(1, 0, 20)
	k.report(2, 0, 10)
	k.expect(1, ids(1), nil, nil)
	require.Empty(t, k.state().Lost)
}

func TestSoleReplicaWaitsForItsDiskAtEitherLevel(t *testing.T) {
	for _, isRaised := range []bool{false, true} {
		k := newCluster(t, 1)
		if isRaised {
			k.raiseLevel()
		}
		k.createT(1, 1)
		disk := k.disks[1]
		for _, past := range []history{wiped, crashed} {
			k.kill(1)
			k.start(1, past)
			k.expect(-1, nil, nil, nil)
		}
		k.kill(1)
		k.startOn(1, disk)
		k.expect(1, ids(1), nil, nil)
	}
}

func TestUnregisteringIsNoWayAroundALoss(t *testing.T) {
	for past, leader := range map[history]int32{wiped: -1, crashed: 1} {
		k := newCluster(t, 2)
		k.raiseLevel()
		k.createT(1, 1)
		handle[*kmsg.UnregisterBrokerResponse](k, &kmsg.UnregisterBrokerRequest{BrokerID: 1})
		k.start(1, past)
		require.Equal(t, leader, k.state().Leader)
	}
}
