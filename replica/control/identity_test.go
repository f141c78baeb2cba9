package control

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestEveryNodeCanBeWipedInTurn(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(4)
		for i := range 40 {
			c.node(1).create(fmt.Sprint("topic", i), 1, 3)
		}
		clusterID := c.node(1).clusterID
		for round := range 8 {
			n := c.node(int32(round%4 + 1))
			if round >= 4 { // it is back before any dial can be refused
				c.isolate(n)
			}
			n.kill()
			n.wipe()
			n.start()
			c.network.HealAll()
			began := time.Now()
			require.NoError(t, n.awaitReady())
			require.Less(t, time.Since(began), time.Second, "round %d", round)
			require.Equal(t, clusterID, n.clusterID)
			require.Equal(t, 40, n.image.Load().TopicCount())
			d := n.describe()
			require.Equal(t, three, replicaIDs(d.CurrentVoters))
		}
		c.requireSameMetadata()
	})
}

func TestVoterThatLostOnlyItsMetadataFetchesACopy(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		n.create("orders", 1, 3)
		n.stop()
		n.disk, n.adjust = vfs.NewMem(), func(o *Options) { o.HoldsData = true }
		c.startReady(1)
		require.NotNil(t, n.image.Load().Topic("orders"))
	})
}

func TestWipedVoterIsNotTrustedForWhatItLost(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		leader, others := c.roles()
		wiped, stale := others[0], others[1]
		stale.kill()
		leader.create("orders", 1, 1) // on the leader and one other
		leader.kill()
		wiped.kill()
		wiped.wipe()
		wiped.start()
		stale.start()
		require.Error(t, stale.awaitReady(), "the two formed a majority that lacks the topic")
		require.NoError(t, stale.Err())

		c.startReady(leader.id)
		require.NoError(t, wiped.awaitReady())
		require.NotNil(t, wiped.image.Load().Topic("orders"))
	})
}

func TestLosingAMajorityStopsEveryVoter(t *testing.T) {
	for _, survivor := range three {
		inCluster(t, three, func(t *testing.T, c *testCluster) {
			c.node(1).create("orders", 1, 1)
			c.requireSameMetadata()
			saved := map[int32]*vfs.Mem{}
			for _, id := range three {
				if n := c.node(id); id != survivor {
					n.kill()
					saved[id], n.disk = n.disk, vfs.NewMem()
				}
			}
			for id := range saved {
				c.node(id).start()
			}
			for _, n := range c.running() {
				require.ErrorIs(t, n.awaitFailure(), quorum.ErrMajorityLost)
			}
			for _, n := range c.running() {
				n.stop()
			}
			restored := survivor%3 + 1
			c.node(restored).disk = saved[restored]
			c.startReady(three...)
			require.NotNil(t, c.node(survivor).image.Load().Topic("orders"))
		})
	}
}

func TestNodeWithPartitionsFoundsNoCluster(t *testing.T) {
	for _, voters := range [][]int32{{1}, three} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, voters...)
			c.node(voters[len(voters)-1]).adjust = func(o *Options) { o.HoldsData = true }
			for _, id := range voters {
				c.node(id).start()
			}
			for _, n := range c.running() {
				require.ErrorIs(t, n.awaitReady(), quorum.ErrMajorityLost)
				require.Zero(t, n.image.Load().Index())
			}
		})
	}
}

func TestNodeOfAnotherClusterIsRefused(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.node(3).kill()
		c.node(3).wipe()
		for _, n := range []*testNode{c.node(3), c.node(4)} {
			n.clusterID = "other"
			n.start()
			err := n.awaitReady()
			require.ErrorIs(t, err, quorum.ErrOtherCluster)
			require.ErrorContains(t, err, c.node(1).clusterID)
		}
		require.NotZero(t, c.logs.FilterMessage("refused a node of another cluster").Len())
		c.node(1).create("orders", 1, 1)
	})
}

func TestConfiguredClusterIDIsAdoptedAndThenBinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		c.node(2).clusterID = "chosen"
		c.startReady(three...)
		require.Equal(t, "chosen", c.node(3).clusterID)
		c.node(3).stop()
		c.node(3).clusterID = "changed"
		require.ErrorIs(t, c.node(3).tryStart(), quorum.ErrOtherCluster)
	})
}

func TestBrokerDoesNotFollowASecondFoundingUnderTheSameID(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		c.startReady(2)
		c.node(2).kill()
		c.node(1).kill()
		c.node(1).disk = vfs.NewMem()
		c.startReady(1)
		require.Equal(t, c.node(2).clusterID, c.node(1).clusterID)
		c.node(2).start()
		require.ErrorIs(t, c.node(2).awaitReady(), quorum.ErrOtherCluster)
		require.Zero(t, c.node(2).image.Load().Index())
	})
}

func TestSecondProcessWithAnIDIsRefusedAndTheFirstUndisturbed(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(4)
		before := c.node(1).describe()
		for _, first := range c.running() {
			second := c.newNode(first.id, fmt.Sprint("second", first.id))
			second.start()
			require.ErrorIs(t, second.awaitReady(), quorum.ErrIDInUse, "node %d", first.id)
			second.stop()
			require.NoError(t, first.Err())
		}
		require.Equal(t, before.HighWatermark, c.node(1).describe().HighWatermark)
	})
}

func TestBrokerWhoseDirectoryWasCopiedIsReplaced(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		c.startReady(2)
		second := c.newNode(2, "second")
		second.directory = c.node(2).directory
		second.start()
		require.NoError(t, second.awaitReady())
		require.ErrorIs(t, c.node(2).awaitFailure(), quorum.ErrIDInUse)
	})
}

func TestSuccessorOnAnotherMachineWaitsOutASilentBroker(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		c.startReady(2)
		c.isolate(c.node(2))
		second := c.newNode(2, "second")
		second.start()
		began := time.Now()
		require.NoError(t, second.awaitReady())
		require.InDelta(t, sessionTimeout, time.Since(began), float64(time.Second))
	})
}

func TestUnregisteredBrokerStaysOutUntilRestarted(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		c.startReady(2)
		_, err := c.node(1).Call(t.Context(), &kmsg.UnregisterBrokerRequest{BrokerID: 2})
		require.NoError(t, err)
		time.Sleep(patience)
		require.Nil(t, c.node(2).image.Load().Broker(2))
		require.NoError(t, c.node(2).Err())
		require.NoError(t, c.node(2).HandOver(t.Context()))
		c.node(2).stop()
		c.startReady(2)
	})
}

func TestVotersGrowFromOneToFiveAndShrinkToThree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.node(1).adjust = alone
		c.startReady(1)
		c.node(1).create("orders", 1, 1)
		c.node(1).adjust = nil
		changeVoters := func(voters ...int32) {
			c.setVoters(voters...)
			for _, n := range c.running() {
				require.NoError(t, n.HandOver(t.Context()))
				n.stop()
				c.startReady(n.id)
			}
			for _, id := range voters {
				if c.node(id).Plane == nil {
					c.startReady(id)
				}
			}
			c.requireSameMetadata()
			require.Equal(t, voters, replicaIDs(c.node(voters[0]).describe().CurrentVoters))
			require.NotNil(t, c.node(voters[0]).image.Load().Topic("orders"))
		}
		changeVoters(1, 2, 3)
		changeVoters(1, 2, 3, 4, 5)
		c.node(1).stop()
		changeVoters(2, 3, 4, 5)
		c.node(2).stop()
		changeVoters(3, 4, 5)
		c.node(3).kill()
		c.node(4).create("payments", 1, 1)
	})
}

func TestMistakenStarts(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		n.stop()
		for want, mistake := range map[string]func(*Options){
			"belongs to node 1, and this is node 2": func(o *Options) { o.NodeID = 2 },
			"is not in controller.quorum.voters":    func(o *Options) { o.NodeID = 7 },
			"lacks the controller role":             func(o *Options) { o.IsController = false },
			"needs a controller listener":           alone,
		} {
			n.adjust = mistake
			require.ErrorContains(t, n.tryStart(), want)
		}

		refusal := errors.New("the store says no")
		n.adjust = func(o *Options) { o.OnClusterID = func(string) error { return refusal } }
		n.start()
		require.ErrorIs(t, n.awaitFailure(), refusal)
		n.stop()

		c.setVoters(1)
		n.adjust = alone
		n.start()
		require.ErrorContains(t, n.awaitReady(), "shared with other controllers")
	})
}

func TestKafkaClientOnTheControllerListenerIsNamedOnce(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		for range 3 {
			conn, err := c.network.Host("client").Dial(t.Context(), controllerAddress(1))
			require.NoError(t, err)
			_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ApiVersionsRequest{Version: 3}, 1))
			require.NoError(t, err)
			_, err = conn.Read(make([]byte, 1))
			require.Error(t, err)
		}
		require.Equal(t, 1, c.logs.FilterMessageSnippet("a Kafka client").Len())
	})
}
