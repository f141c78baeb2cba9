package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/quorum"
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
		c.copyTree(1, "data", "copy")
		c.fillTopics(2, 3, 1)
		c.kill(1)
		c.move(1, "copy", "data")
		c.start(1)
		require.Equal(t, []string{"metadata.log", "metadata.log.old"}, c.list(1, "data/raft", ""))
		c.await("node 1 is in sync", func() bool { return len(c.state(topicName(manyTopics-1)).ISR) == 3 })
		c.kill(2)
		c.requireTopics()
	})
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
		require.Zero(t, c.nodes[1].image().TopicCount())
		c.stop(1)
		c.move(1, "right", "data/raft")
		c.start(1)
		c.requireTopics()
	})
}
