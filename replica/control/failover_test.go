package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestDeadNodeIsFencedAtOnce(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(4)
		c.node(1).create("orders", 4, 3)
		for round := range 9 {
			leader, others := c.roles()
			victim, witness := []*testNode{leader, others[0], c.node(4)}[round%3], others[1]
			victim.kill()
			require.Less(t, c.await("fencing", witness.seesFenced(victim.id)), prompt, "round %d", round)
			began := time.Now()
			c.startReady(victim.id)
			require.Less(t, time.Since(began), prompt, "round %d", round)
			c.requireSameMetadata()
		}
	})
}

func TestNodeThatDiesSoonAfterALongAbsenceIsFencedAtOnce(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		leader, others := c.roles()
		for range 3 {
			others[0].kill()
			require.Less(t, c.await("fencing", leader.seesFenced(others[0].id)), prompt)
			time.Sleep(10 * time.Second)
			c.startReady(others[0].id)
			synctest.Wait()
		}
	})
}

func TestControllerThatRestartsBeforeItIsMissedIsReplacedAtOnce(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		leader, _ := c.roles()
		c.isolate(leader) // so that no dial is refused
		leader.kill()
		leader.start()
		c.network.HealAll()
		began := time.Now()
		require.NoError(t, leader.awaitReady())
		require.Less(t, time.Since(began), prompt)
	})
}

func TestDroppedLinksAloneChangeNothing(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(4)
		before := c.node(1).describe()
		for _, n := range c.running() {
			c.network.DropConns(n.host)
			time.Sleep(2 * sessionTimeout)
		}
		after := c.node(1).describe()
		require.Equal(t, before.LeaderEpoch, after.LeaderEpoch)
		require.Equal(t, before.HighWatermark, after.HighWatermark)
	})
}

func TestSilentControllerIsReplacedByTimeoutAndDecidesNothing(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		old, others := c.roles()
		old.create("orders", 3, 3)
		c.requireSameMetadata()
		c.isolate(old)
		began := time.Now()
		require.ErrorIs(t, old.tryCreate("orders", 1, 1, time.Second/2), context.DeadlineExceeded, "it answered from its own image")
		require.ErrorIs(t, old.tryCreate("lost", 1, 1, time.Second/2), context.DeadlineExceeded)
		others[0].create("kept", 1, 1)
		require.Greater(t, time.Since(began), 1500*time.Millisecond)
		c.await("fencing", others[0].seesFenced(old.id))
		require.Greater(t, time.Since(began), sessionTimeout)
		term := others[0].describe().LeaderEpoch

		c.network.HealAll()
		c.await("unfencing", others[0].seesUnfenced(old.id))
		c.requireSameMetadata()
		require.Nil(t, old.image.Load().Topic("lost"))
		require.Equal(t, term, old.describe().LeaderEpoch, "its return caused an election")
	})
}

func TestRetryAfterALostReplyGetsThatReply(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.startReady(4)
		leader, others := c.roles()
		c.network.CutOneWay(leader.host, c.node(4).host)
		result := make(chan error)
		go func() { result <- c.node(4).tryCreate("orders", 1, 1, patience) }()
		c.await("the first attempt", func() bool { return others[0].image.Load().Topic("orders") != nil })
		leader.kill()
		require.NoError(t, <-result)
		require.ErrorIs(t, c.node(4).tryCreate("orders", 1, 1, patience), kerr.TopicAlreadyExists)
	})
}

// hookDisks restarts every node with a hook on its disk.
func (c *testCluster) hookDisks(hook func(*testNode, vfs.Op) error) {
	var ids []int32
	for _, n := range c.running() {
		n.stop()
		n.adjust = func(o *Options) { o.FS = vfs.WithFaults(o.FS, func(op vfs.Op) error { return hook(n, op) }) }
		ids = append(ids, n.id)
	}
	c.startReady(ids...)
}

func TestSlowDisksCauseNoElectionAndNoFencing(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		var isSlow atomic.Bool
		c.hookDisks(func(_ *testNode, op vfs.Op) error {
			if op.Kind == vfs.OpSync && isSlow.Load() {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		term := c.node(1).describe().LeaderEpoch
		synctest.Wait() // or the last entry may meet a slow disk on the leader alone
		isSlow.Store(true)
		c.node(1).create("orders", 3, 3)
		c.node(2).create("payments", 3, 3)
		isSlow.Store(false)
		time.Sleep(2 * sessionTimeout)
		require.Equal(t, term, c.node(1).describe().LeaderEpoch)
		for _, p := range c.node(1).image.Load().Topic("orders").Partitions {
			require.Zero(t, p.PartitionEpoch)
		}
	})
}

func TestElectionFinishesWhenEverySyncOutlastsTheElectionTimeout(t *testing.T) {
	for name, depose := range map[string]func(*testCluster, *testNode){
		"killed":  func(_ *testCluster, leader *testNode) { leader.kill() },
		"cut off": (*testCluster).isolate,
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, three, func(t *testing.T, c *testCluster) {
				var isSlow atomic.Bool
				c.hookDisks(func(_ *testNode, op vfs.Op) error {
					if op.Kind == vfs.OpSync && isSlow.Load() {
						time.Sleep(5 * time.Second)
					}
					return nil
				})
				leader, others := c.roles()
				synctest.Wait()
				isSlow.Store(true)
				defer isSlow.Store(false)
				depose(c, leader)
				c.await("a new active controller", func() bool {
					id := others[0].node.Reach().LeaderID
					return id >= 0 && id != leader.id
				})
			})
		})
	}
}

func TestFloodOfCallsFencesNobody(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.hookDisks(func(_ *testNode, op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				time.Sleep(50 * time.Millisecond)
			}
			return nil
		})
		c.node(1).create("orders", 3, 3)
		_, others := c.roles()
		var calls sync.WaitGroup
		for i := range 600 {
			calls.Go(func() { assert.NoError(t, others[0].tryCreate(fmt.Sprint("topic", i), 1, 1, time.Hour)) })
		}
		calls.Wait()
		for _, p := range others[0].image.Load().Topic("orders").Partitions {
			require.Zero(t, p.PartitionEpoch)
		}
	})
}

func TestControllerWithAFullDiskGivesWayAndComesBack(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		var full atomic.Pointer[testNode]
		c.hookDisks(func(n *testNode, op vfs.Op) error {
			if op.Kind == vfs.OpWrite && n == full.Load() {
				return vfs.ShortWrite{Bytes: 3, Err: syscall.ENOSPC}
			}
			return nil
		})
		leader, others := c.roles()
		full.Store(leader)
		began := time.Now()
		others[0].create("orders", 1, 1)
		require.Less(t, time.Since(began), 2*time.Second)

		for i := range 120 { // long enough to fill its backlog
			leader.create(fmt.Sprint("topic", i), 1, 1)
			time.Sleep(2 * time.Second)
		}
		c.requireSameMetadata()
		require.Zero(t, leader.image.Load().Topic("orders").Partitions[0].PartitionEpoch, "nobody was fenced")

		full.Store(nil)
		time.Sleep(sessionTimeout)
		others[0].kill()
		leader.create("payments", 1, 1) // which takes its vote
	})
}

func TestControllerWithAFullDiskDoesNotCatchUpWithItselfAlone(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		var full atomic.Pointer[testNode]
		c.hookDisks(func(n *testNode, op vfs.Op) error {
			if op.Kind == vfs.OpWrite && n == full.Load() {
				return syscall.ENOSPC
			}
			return nil
		})
		leader, others := c.roles()
		full.Store(leader)
		created := make(chan error)
		go func() { created <- others[0].tryCreate("orders", 1, 1, patience) }()
		c.await("the others have the topic", func() bool { return others[0].image.Load().Topic("orders") != nil })
		require.NoError(t, leader.CatchUp(t.Context()))
		assert.NotNil(t, leader.image.Load().Topic("orders"))
		require.NoError(t, <-created)
		full.Store(nil)
	})
}

func TestFailedSyncStopsTheNode(t *testing.T) {
	inCluster(t, []int32{1}, func(t *testing.T, c *testCluster) {
		var isBroken atomic.Bool
		c.hookDisks(func(_ *testNode, op vfs.Op) error {
			if op.Kind == vfs.OpSync && isBroken.Load() {
				return syscall.EIO
			}
			return nil
		})
		isBroken.Store(true)
		require.ErrorIs(t, c.node(1).tryCreate("orders", 1, 1, patience), syscall.EIO)
		require.ErrorIs(t, c.node(1).awaitFailure(), syscall.EIO)
		require.Nil(t, c.node(1).image.Load().Topic("orders"))
	})
}

func TestHandOverMovesPartitionsAndTheController(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		leader, others := c.roles()
		leader.create("orders", 6, 3)
		began := time.Now()
		require.NoError(t, leader.HandOver(t.Context()))
		for _, p := range leader.image.Load().Topic("orders").Partitions {
			require.Contains(t, []int32{others[0].id, others[1].id}, p.Leader)
		}
		require.NotEqual(t, leader.id, leader.describe().LeaderID)
		leader.stop()

		for _, n := range others { // the second has no quorum to ask
			require.NoError(t, n.HandOver(t.Context()))
			n.stop()
		}
		require.Less(t, time.Since(began), prompt)
	})
}

func TestHandOverEndsWithItsContext(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.isolate(c.node(2))
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		require.ErrorIs(t, c.node(2).HandOver(ctx), context.DeadlineExceeded)
	})
}

type allInSyncPolicy struct{ policy }

func (allInSyncPolicy) MinISR(*metadata.Image, string) int { return 3 }

func TestAfterKillingAllTheLongestLogLeadsWithoutWaiting(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.node(1).create("orders", 1, 3)
		for _, n := range c.running() {
			c.isolate(n)
		}
		for _, n := range c.running() {
			n.kill()
			n.adjust = func(o *Options) {
				o.Controller.Policy = allInSyncPolicy{}
				o.LogEnds = func(ids []protocol.PartitionID) (ends []controller.LogEnd) {
					for _, id := range ids {
						ends = append(ends, controller.LogEnd{PartitionID: id, End: map[int32]int64{1: 10, 2: 30, 3: 20}[n.id]})
					}
					return ends
				}
			}
		}
		c.network.HealAll()
		began := time.Now()
		c.startReady(three...)
		c.await("a leader", func() bool { return c.node(1).image.Load().Topic("orders").Partitions[0].Leader >= 0 })
		require.Less(t, time.Since(began), prompt)
		require.EqualValues(t, 2, c.node(1).image.Load().Topic("orders").Partitions[0].Leader)
	})
}

func TestOfflineReplicaLosesLeadershipAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		var offline atomic.Pointer[[]protocol.PartitionID]
		offline.Store(new([]protocol.PartitionID))
		c.node(2).adjust = func(o *Options) { o.Offline = func() []protocol.PartitionID { return *offline.Load() } }
		c.startReady(three...)
		c.node(1).create("orders", 1, 3)
		offline.Store(&[]protocol.PartitionID{{Topic: c.node(1).image.Load().Topic("orders").ID}})
		c.node(2).Heartbeat()
		require.Less(t, c.await("the ISR to shrink", func() bool {
			return len(c.node(1).image.Load().Topic("orders").Partitions[0].ISR) == 2
		}), prompt)
	})
}

func TestLoneNodeKeepsWhatItAcknowledgedThroughPowerLossAtEveryStep(t *testing.T) {
	errPowerCut := errors.New("the power is cut")
	for step, isDone := int32(1), false; !isDone; step++ {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, 1)
			n := c.node(1)
			var steps atomic.Int32
			n.adjust = func(o *Options) {
				alone(o)
				o.SnapshotBytes = 500
				o.FS = vfs.WithFaults(o.FS, func(op vfs.Op) error {
					if op.Mutates() && steps.Add(1) >= step {
						return errPowerCut
					}
					return nil
				})
			}
			n.start()
			created := 0
			for n.awaitReady() == nil && created < 8 && n.tryCreate(fmt.Sprint("t", created), 1, 1, patience) == nil {
				created++
			}
			synctest.Wait()
			isDone = steps.Load() < step
			n.stop()
			n.disk, n.adjust = n.disk.PowerLoss(seeded(uint64(step))), alone
			c.startReady(1)
			for i := range created {
				require.NotNil(t, n.image.Load().Topic(fmt.Sprint("t", i)), "step %d", step)
			}
		})
	}
}
