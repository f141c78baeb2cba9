package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const metadataLog = "data/raft/metadata.log"

// setbacks each take the metadata log of a stopped node back. "copy" is an earlier copy of "data".
var setbacks = map[string]func(c *cluster, id int32){
	"shortened": func(c *cluster, id int32) {
		file, err := c.disks[id].Open(metadataLog)
		require.NoError(c.t, err)
		require.NoError(c.t, file.Truncate(1024))
		require.NoError(c.t, file.Close())
	},
	"older":   func(c *cluster, id int32) { c.move(id, "copy/raft", "data/raft") },
	"missing": func(c *cluster, id int32) { require.NoError(c.t, c.disks[id].RemoveAll("data/raft")) },
}

const manyTopics = 12

func topicName(i int) string { return fmt.Sprint("topic", i) }

func (c *cluster) fillTopics(replicas ...int32) {
	for i := range manyTopics {
		c.createTopic(topicName(i), replicas)
		c.produce(topicName(i), topicName(i))
	}
}

func (c *cluster) requireTopics() {
	c.t.Helper()
	for i := range manyTopics {
		c.requireValues(topicName(i), topicName(i))
	}
}

func (c *cluster) failToStart(id int32) error {
	node, err := Start(c.context(), c.options(id))
	if err == nil {
		c.nodes[id] = node
	}
	return err
}

func TestLoneNodeDoesNotStartOnMetadataThatWentBack(t *testing.T) {
	for name, setBack := range setbacks {
		t.Run(name, func(t *testing.T) {
			eachStop(t, oneNode, nil, func(t *testing.T, c *cluster, stop func(int32)) {
				c.copyTree(1, "data", "copy")
				c.fillTopics(1)
				stop(1)
				c.copyTree(1, "data/raft", "right")
				setBack(c, 1)
				for range 2 {
					require.ErrorIs(t, c.failToStart(1), quorum.ErrWentBack)
				}
				c.move(1, "right", "data/raft")
				c.start(1)
				c.requireTopics()
			})
		})
	}
}

func TestLoneNodeDoesNotStartAnewWithoutTheDiskOfItsMetadata(t *testing.T) {
	withRoles(t, oneNode, twoDirs, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.produce(orders, "1")
		c.stop(1)
		c.move(1, "a", "unmounted")
		require.ErrorIs(t, c.failToStart(1), quorum.ErrWentBack)
		c.move(1, "unmounted", "a")
		c.start(1)
		c.requireValues(orders, "1")
	})
}

// Only nodes 1 and 2 have the topics' entries, so without node 2 no majority knows of them.
func TestVoterIsNotTrustedForEntriesThatItLost(t *testing.T) {
	for name, setBack := range setbacks {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.copyTree(1, "data", "copy")
				c.stop(3)
				c.fillTopics(1)
				c.kill(1, 2)
				setBack(c, 1)
				go func() {
					time.Sleep(30 * time.Second)
					node, err := Start(t.Context(), c.options(2))
					if err == nil {
						t.Cleanup(func() { _ = node.Close() })
					}
				}()
				began := time.Now()
				c.start(1, 3)
				require.GreaterOrEqual(t, time.Since(began), 30*time.Second)
				c.requireTopics()
			})
		})
	}
}

func TestPeersNoticeAVoterWhoseWholeDirectoryWentBack(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic("sole", []int32{1})
		c.copyTree(1, "data", "copy")
		c.produce("sole", "1")
		c.fillTopics(2, 3, 1)
		c.kill(1)
		c.move(1, "copy", "data")
		c.start(1)
		require.Equal(t, []string{"metadata.log", "metadata.log.old"}, c.list(1, "data/raft", ""))
		c.requireLost("sole")
		c.await("node 1 is in sync", func() bool { return len(c.state(topicName(manyTopics-1)).ISR) == 3 })
		c.kill(2)
		c.requireTopics()
	})
}

func TestVoterGetsANewIDForALogFromBeforeItJoined(t *testing.T) {
	for _, part := range []string{"", "/raft"} {
		withCluster(t, nil, func(t *testing.T, c *cluster) {
			c.wipe(1)
			c.isolate(1)
			require.Error(t, c.failToStart(1))
			c.copyTree(1, "data", "copy")
			c.network.HealAll()
			c.start(1)
			c.fillTopics(2, 3, 1)
			c.kill(1)
			c.move(1, "copy"+part, "data"+part)
			c.start(1)
			c.await("node 1 is in sync", func() bool { return len(c.state(topicName(manyTopics-1)).ISR) == 3 })
			c.kill(2)
			c.requireTopics()
		})
	}
}

func TestBrokerDoesNotFollowAControllerThatWentBack(t *testing.T) {
	withRoles(t, []string{"controller", "broker"}, nil, func(t *testing.T, c *cluster) {
		c.copyTree(1, "data", "copy")
		c.fillTopics(2)
		c.stop(2)
		c.stop(1)
		c.move(1, "copy", "data")
		c.start(1)
		require.ErrorIs(t, c.failToStart(2), quorum.ErrWentBack)
		require.Len(t, c.list(2, "data", "topic"), manyTopics)
	})
}

func TestFoldersOutliveAnOlderLogThatNothingNotices(t *testing.T) {
	withRoles(t, oneNode, nil, func(t *testing.T, c *cluster) {
		c.copyTree(1, "data", "copy")
		c.fillTopics(1)
		c.stop(1)
		c.move(1, "data/raft", "right")
		c.move(1, "copy/raft", "data/raft")
		require.NoError(t, c.disks[1].Remove("data/klamm.witness")) // as the first release leaves it
		c.start(1)
		require.Zero(t, c.nodes[1].Image().TopicCount())
		c.stop(1)
		c.move(1, "right", "data/raft")
		c.start(1)
		c.requireTopics()
	})
}

// rebuild is klamm log repair --rebuild-metadata --yes.
func (c *cluster) rebuild(id int32) {
	offline, err := storage.OpenOffline(c.disks[id], []string{"data"})
	require.NoError(c.t, err)
	defer offline.Close()
	stored, err := quorum.Inspect(c.disks[id], []string{"data"})
	require.NoError(c.t, err)
	files := control.NodeFiles{Folders: offline.Stored()}
	files.NodeID, files.ClusterID = offline.Identity()
	plan, err := control.PlanRebuild(stored, files)
	require.NoError(c.t, err)
	require.NoError(c.t, plan.Write())
}

func TestRebuiltLoneNodeServesItsFoldersAndReusesNothing(t *testing.T) {
	for name, setBack := range setbacks {
		t.Run(name, func(t *testing.T) {
			withRoles(t, oneNode, nil, func(t *testing.T, c *cluster) {
				c.createTopic(topicName(0), []int32{1}) // the copy knows the name with another id
				c.copyTree(1, "data", "copy")
				_, err := c.admin.DeleteTopics(c.context(), topicName(0))
				require.NoError(t, err)
				c.fillTopics(1)
				c.stop(1)
				c.start(1)
				before := c.nodes[1].Image()
				c.stop(1)
				setBack(c, 1)
				c.rebuild(1)
				c.start(1)
				c.requireTopics()
				after := c.nodes[1].Image()
				require.Equal(t, before.ClusterID(), after.ClusterID())
				require.GreaterOrEqual(t, after.NextProducerID(), before.NextProducerID())
				require.Greater(t, after.Broker(1).Epoch, before.Broker(1).Epoch)
				for topic := range before.Topics() {
					require.Greater(t, c.state(topic.Name).LeaderEpoch, topic.Partitions[0].LeaderEpoch)
				}
				c.produce(topicName(0), "more")
			})
		})
	}
}

func TestQuorumIsRebuiltFromOneVoter(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.fillTopics(1, 2, 3)
		c.kill(1, 2, 3)
		failures := make(chan error)
		for _, id := range []int32{1, 2, 3} {
			if id != 2 {
				setbacks["shortened"](c, id)
			}
			options := c.options(id)
			go func() {
				_, err := Start(t.Context(), options)
				failures <- err
			}()
		}
		require.ErrorIs(t, <-failures, quorum.ErrMajorityLost)
		require.Error(t, <-failures)
		require.Error(t, <-failures)

		c.rebuild(2)
		c.start(1, 2, 3)
		require.Len(t, c.quorum(1).CurrentVoters, 3)
		c.requireTopics()
	})
}

// The operator has not named the two other nodes as lost.
func TestEmptyReplacementsDoNotLeadAfterARebuild(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic("shared", []int32{2, 3, 1})
		c.createTopic("sole", []int32{2})
		c.createTopic("elsewhere", []int32{2, 3})
		c.createTopic(orders, []int32{2, 3, 1})
		for _, topic := range []string{"shared", "sole", "elsewhere", orders} {
			c.produce(topic, "1")
		}
		c.stop(1) // its log now shows it out of sync
		c.produce(orders, "2")
		c.kill(2, 3)
		c.rebuild(1)
		away := c.disks[2]
		c.disks[2], c.disks[3] = vfs.NewMem(), vfs.NewMem()
		c.start(1, 2, 3)
		for _, topic := range []string{"sole", "elsewhere", orders} {
			c.requireLost(topic)
		}
		c.acceptLoss("shared")
		c.requireValues("shared", "1")

		c.stop(2)
		c.disks[2] = away
		c.start(2)
		c.requireValues("sole", "1")
		c.requireValues("elsewhere", "1")
		c.requireValues(orders, "1", "2")
	})
}

func TestSurvivorInSyncLeadsAfterARebuild(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.fillTopics(2, 3, 1)
		c.kill(1, 2, 3)
		c.rebuild(1)
		c.disks[2], c.disks[3] = vfs.NewMem(), vfs.NewMem()
		c.start(1, 2, 3)
		c.requireTopics()
	})
}

func TestBrokerFollowsARebuiltControllerAndKeepsWhatThatForgot(t *testing.T) {
	withRoles(t, []string{"controller", "broker"}, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{2})
		c.produce(orders, "1")
		c.copyTree(1, "data", "copy")
		c.fillTopics(2)
		c.stop(2)
		c.stop(1)
		c.move(1, "copy", "data")
		c.rebuild(1)
		c.start(1, 2)
		c.requireValues(orders, "1")
		require.Len(t, c.list(2, "data", "topic"), manyTopics)
	})
}
