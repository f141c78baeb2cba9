package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

// joinThrough makes a node a controller whose settings have only bootstrap servers.
func (n *testNode) joinThrough(servers ...int32) *testNode {
	n.adjust = func(o *Options) {
		if o.Listener == nil {
			o.Listener = n.listen(":9093")
		}
		o.IsController, o.IsDynamic, o.Voters = true, true, nil
		for _, id := range servers {
			o.Bootstrap = append(o.Bootstrap, controllerAddress(id))
		}
	}
	return n
}

func (n *testNode) listen(address string) net.Listener {
	listener, err := n.cluster.network.Host(n.host).Listen(address)
	require.NoError(n.cluster.t, err)
	return listener
}

func (n *testNode) also(adjust func(*Options)) *testNode {
	first := n.adjust
	n.adjust = func(o *Options) {
		if first != nil {
			first(o)
		}
		adjust(o)
	}
	return n
}

// holdSyncs returns a turn that each of a node's syncs needs.
func holdSyncs(n *testNode) wait.Turn {
	disk := wait.NewTurn()
	n.also(func(o *Options) {
		o.FS = vfs.WithFaults(o.FS, func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				disk.Take()
				disk.Give()
			}
			return nil
		})
	})
	return disk
}

func standalone(o *Options) { o.Voters = map[int32]string{o.NodeID: ":9093"} }

func autoJoin(o *Options) { o.AutoJoin = true }

// request returns the error in the reply to a request about controllers.
func (p *Plane) request(req kmsg.Request) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	refusal := func(code int16, message *string) error {
		if code == 0 {
			return nil
		}
		return fmt.Errorf("%w: %s", kerr.ErrorForCode(code), *message)
	}
	switch resp, err := p.Call(ctx, req); resp := resp.(type) {
	case *kmsg.AddRaftVoterResponse:
		return refusal(resp.ErrorCode, resp.ErrorMessage)
	case *kmsg.RemoveRaftVoterResponse:
		return refusal(resp.ErrorCode, resp.ErrorMessage)
	case *kmsg.UnregisterControllerResponse:
		return refusal(resp.ErrorCode, resp.ErrorMessage)
	default:
		return err
	}
}

func (n *testNode) addition() *kmsg.AddRaftVoterRequest {
	return &kmsg.AddRaftVoterRequest{
		TimeoutMillis: 30_000, VoterID: n.id, VoterDirectoryID: n.directory,
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: n.host, Port: 9093}},
	}
}

func (n *testNode) removal() *kmsg.RemoveRaftVoterRequest {
	return &kmsg.RemoveRaftVoterRequest{VoterID: n.id, VoterDirectoryID: n.directory}
}

func (c *testCluster) request(req kmsg.Request) error { return c.running()[0].request(req) }

func (c *testCluster) requireVoters(want ...int32) {
	c.t.Helper()
	require.Equal(c.t, want, replicaIDs(c.running()[0].describe().CurrentVoters))
}

func (c *testCluster) awaitVoters(want ...int32) {
	c.t.Helper()
	c.await("the voters", func() bool { return slices.Equal(want, replicaIDs(c.running()[0].describe().CurrentVoters)) })
}

func (c *testCluster) restartAll() {
	running := c.running()
	for _, n := range running {
		n.kill()
	}
	for _, n := range running {
		n.start()
	}
	for _, n := range running {
		require.NoError(c.t, n.awaitReady(), "node %d", n.id)
	}
}

func TestEveryVoterIsReplacedAndTheSettingsUndoNothing(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(7)
		for _, id := range []int32{4, 5, 6} {
			c.node(id).joinThrough(1, 2, 3)
			c.startReady(id)
			require.Contains(t, replicaIDs(c.node(7).describe().Observers), id)
			require.NoError(t, c.node(7).request(c.node(id).addition()))
			require.NoError(t, c.node(7).request(c.node(id-3).removal()))
		}
		c.requireVoters(4, 5, 6)
		for i := range 40 { // enough for a snapshot
			c.node(1).create(fmt.Sprint("topic", i), 1, 1)
		}
		c.restartAll()
		time.Sleep(patience)
		c.requireVoters(4, 5, 6)
		c.requireSameMetadata()

		for _, id := range three {
			c.node(id).kill()
			require.NoError(t, c.request(&kmsg.UnregisterControllerRequest{ControllerID: id}))
		}
		require.Equal(t, []int32{7}, replicaIDs(c.node(7).describe().Observers))
		leader, _ := c.roles()
		leader.kill()
		c.node(7).create("orders", 1, 1)
		require.Equal(t, []int32{4, 5, 6}, c.node(7).node.Reach().Voters)
	})
}

func TestRemovingTheActiveControllerDownToOneVoter(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		for want := 2; want > 0; want-- {
			leader, _ := c.roles()
			began := time.Now()
			require.NoError(t, leader.request(leader.removal()))
			require.Less(t, time.Since(began), time.Second, "it hands over, so no election timeout passes")
			voters := replicaIDs(leader.describe().CurrentVoters)
			require.Len(t, voters, want)
			require.NotContains(t, voters, leader.id)
			leader.create(fmt.Sprint("topic", want), 1, 1)
		}
		last, others := c.roles()
		require.ErrorIs(t, c.request(last.removal()), kerr.VoterNotFound)
		for _, n := range others {
			n.kill()
		}
		c.restartAll()
		last.create("orders", 1, 1)
	})
}

func TestOnlyAControllerThatCanHelpIsAdded(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		n := c.node(4).joinThrough(1)
		refused := func(change func(*kmsg.AddRaftVoterRequest), kind error, says string) {
			t.Helper()
			req := n.addition()
			change(req)
			err := c.request(req)
			require.ErrorIs(t, err, kind)
			require.ErrorContains(t, err, says)
			c.requireVoters(three...)
		}
		type request = kmsg.AddRaftVoterRequest
		refused(func(*request) {}, kerr.RequestTimedOut, "no controller 4 has connected")
		disk := holdSyncs(n)
		c.startReady(4)
		refused(func(r *request) { r.VoterDirectoryID = protocol.NewUUID() }, kerr.RequestTimedOut, "has the directory id")
		refused(func(r *request) { r.Listeners[0].Port++ }, kerr.RequestTimedOut, "cannot reach")
		refused(func(r *request) { r.Listeners[0].Host = "node2" }, kerr.RequestTimedOut, "which is node 2")
		refused(func(r *request) { r.Listeners[0].Name = "OTHER" }, kerr.InvalidRequest, "listener CONTROLLER")
		refused(func(r *request) { r.ClusterID = new("other") }, kerr.InconsistentClusterID, "other")
		refused(func(r *request) { r.VoterID = 2 }, kerr.DuplicateVoter, "node 2")

		disk.Take()
		c.node(1).create("orders", 1, 1)
		refused(func(*request) {}, kerr.RequestTimedOut, "has not caught up")
		disk.Give()
		require.NoError(t, c.request(n.addition()))
		c.requireVoters(1, 2, 3, 4)
	})
}

func TestRemovalMustLeaveAMajority(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		leader, others := c.roles()
		c.isolate(others[0]) // its links seem open for a while
		require.ErrorContains(t, leader.request(others[1].removal()), "would have no majority")
		require.ErrorContains(t, leader.request(leader.removal()), "would have no majority")
		require.ErrorIs(t, leader.request(&kmsg.UnregisterControllerRequest{ControllerID: others[0].id}), kerr.InvalidRequest)
		wrong := others[0].removal()
		wrong.VoterDirectoryID = protocol.NewUUID()
		require.ErrorIs(t, leader.request(wrong), kerr.VoterNotFound)
		require.NoError(t, leader.request(others[0].removal()))

		c.network.HealAll()
		others[0].create("orders", 1, 1)
		require.Len(t, others[0].describe().CurrentVoters, 2)
		require.NoError(t, leader.request(others[0].addition()))
		c.requireVoters(three...)
	})
}

func TestVotersDoNotChangeBeforeTheUpgradeIsComplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		c.node(3).adjust = firstRelease
		c.startReady(three...)
		require.ErrorIs(t, c.request(c.node(2).removal()), kerr.UnsupportedVersion)
		c.restartWith(3, nil)
		c.requireLevel(metadata.Level2)

		for _, id := range three { // the addresses are stored by now
			c.node(id).joinThrough(9)
		}
		c.restartAll()
		c.requireVoters(three...)
		require.NoError(t, c.request(c.node(2).removal()))
	})
}

// growFromOne returns a cluster that node 1 has founded, and that 2 and 3 have joined by themselves.
func growFromOne(t *testing.T, bootstrapOfFounder ...int32) *testCluster {
	c := newCluster(t, 1)
	c.node(1).joinThrough(bootstrapOfFounder...).also(standalone).also(func(o *Options) { o.Address = ":9093" })
	c.node(2).joinThrough(1, 3).also(autoJoin)
	c.node(3).joinThrough(1, 2).also(autoJoin)
	c.startReady(3, 2, 1)
	c.awaitVoters(three...)
	c.node(2).create("orders", 1, 3)
	return c
}

func TestAutoJoinDoesNotUndoARemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t, 2, 3)
		require.Equal(t, controllerAddress(1), c.node(3).node.Voters()[1])
		require.NoError(t, c.request(c.node(3).removal()))
		c.restartAll()
		time.Sleep(patience)
		c.requireVoters(1, 2)

		c.node(3).kill()
		c.node(3).wipe()
		c.startReady(3)
		c.awaitVoters(three...)
	})
}

func TestWipedFounderRejoinsItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t, 2, 3)
		c.node(1).kill()
		c.node(1).wipe()
		c.startReady(1)
		require.NotNil(t, c.node(1).image.Load().Topic("orders"))
		c.node(2).kill()
		c.node(1).create("payments", 1, 1)
		require.Equal(t, c.node(1).directory, protocol.UUID(c.node(1).describe().CurrentVoters[0].ReplicaDirectoryID))
	})
}

func TestWipedFounderThatKnowsNobodyIsStoppedByItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t)
		c.node(1).kill()
		c.node(1).wipe()
		c.node(1).start()
		require.ErrorIs(t, c.node(1).awaitFailure(), quorum.ErrOtherCluster)
		c.node(1).stop()
		c.node(2).create("payments", 1, 1)
	})
}

func TestFounderWithPartitionsWaitsForItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t, 2, 3)
		for _, n := range c.running() {
			n.kill()
		}
		c.node(1).wipe()
		c.node(1).also(func(o *Options) { o.HoldsData = true }).start()
		require.ErrorIs(t, c.node(1).awaitReady(), context.DeadlineExceeded)
		c.startReady(2, 3)
		require.NoError(t, c.node(1).awaitReady())
		require.NotNil(t, c.node(1).image.Load().Topic("orders"))
	})
}

func TestSeveralStandaloneControllersFoundOneCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		for _, id := range three {
			c.node(id).joinThrough(three...).also(standalone).also(autoJoin)
		}
		c.startReady(3, 2, 1)
		c.awaitVoters(three...)
		c.requireSameMetadata()
	})
}

func TestFounderNeedsToBeToldOnlyOnce(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		c.node(1).joinThrough(2)
		c.restartAll()
		c.node(2).joinThrough(1).also(autoJoin)
		c.startReady(2)
		c.awaitVoters(1, 2)
	})
}

func TestNewControllerOfAnotherClusterStops(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		n := c.node(4).joinThrough(1).also(standalone)
		n.clusterID = "other"
		n.start()
		require.ErrorIs(t, n.awaitReady(), quorum.ErrOtherCluster)
	})
}

func TestRebuiltQuorumTakesBackOneVoterAndGivesUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t, 2, 3)
		c.requireSameMetadata()
		for _, n := range c.running() {
			n.stop()
		}
		survivor, m := c.node(2), newMachine()
		stored, err := quorum.Inspect(survivor.disk, []string{"/"})
		require.NoError(t, err)
		require.NoError(t, stored.Replay(m))
		require.NoError(t, stored.Rebuild(2, "", encodeSnapshot(stored.RebuiltIndex(), nil, m.state.get().image.Records())))
		c.startReady(2)
		time.Sleep(patience)
		_, isConfirmed := survivor.ConfirmController(t.Context())
		require.True(t, isConfirmed)

		c.node(1).wipe()
		c.node(3).wipe()
		require.NoError(t, c.request(c.node(3).removal()))
		c.startReady(1)
		c.requireVoters(1, 2)
		require.Equal(t, []int32{1, 2}, survivor.Voters())
		require.NotNil(t, c.node(1).image.Load().Topic("orders"))
	})
}

func TestVoterMovesToAnotherAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := growFromOne(t, 2, 3)
		for _, id := range three {
			n, address := c.node(id), fmt.Sprintf("node%d:9193", id)
			n.stop()
			n.also(func(o *Options) {
				o.Listener.Close()
				o.Listener, o.Address = n.listen(":9193"), address
			})
			c.startReady(id)
			c.await("the new address", func() bool { return c.node(id%3 + 1).node.Voters()[id] == address })
		}
		c.restartAll()
		c.node(1).create("payments", 1, 1)
	})
}

// changeVoters has a node add or remove another. Any answer but a definite yes leaves the outcome open.
func changeVoters(t *testing.T, p *Plane, req kmsg.Request) {
	err := p.request(req)
	isExpected := func(kind error) bool { return errors.Is(err, kind) }
	expected := []error{
		nil, kerr.RequestTimedOut, kerr.DuplicateVoter, kerr.VoterNotFound,
		context.DeadlineExceeded, quorum.ErrClosed, vfs.ErrCrashed,
	}
	if !slices.ContainsFunc(expected, isExpected) {
		t.Errorf("%T: %v", req, err)
	}
}

// Safety here is what history checks: one image for each index, and no acknowledged topic lost.
func TestRandomVoterChangesAmidFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seeded(seed), true) })
		})
	}
}

// requireRosterIsRafts waits until every node has the voters that Raft has.
func (c *testCluster) requireRosterIsRafts() {
	c.await("the same voters everywhere", func() bool {
		voters := replicaIDs(c.node(1).describe().CurrentVoters)
		return !slices.ContainsFunc(c.running(), func(n *testNode) bool {
			return !slices.Equal(voters, slices.Sorted(maps.Keys(n.node.Voters())))
		})
	})
}
