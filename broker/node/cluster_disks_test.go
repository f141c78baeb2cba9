package node

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

var (
	oneNode = []string{bothRoles}
	twoDirs = []string{"log.dirs=a,b"}
)

// eachStop runs a test once with clean stops and once with kills.
func eachStop(t *testing.T, roles, settings []string, test func(t *testing.T, c *cluster, stop func(int32))) {
	t.Run("stopped", func(t *testing.T) {
		withRoles(t, roles, settings, func(t *testing.T, c *cluster) { test(t, c, c.stop) })
	})
	t.Run("killed", func(t *testing.T) {
		withRoles(t, roles, settings, func(t *testing.T, c *cluster) { test(t, c, func(id int32) { c.kill(id) }) })
	})
}

// copyTree copies a file or a directory on a node's disk.
func (c *cluster) copyTree(id int32, from, to string) {
	disk := c.disks[id]
	info, err := disk.Stat(from)
	require.NoError(c.t, err)
	if !info.IsDir() {
		data, err := vfs.ReadFile(disk, from)
		require.NoError(c.t, err)
		require.NoError(c.t, vfs.WriteAtomic(disk, to, data))
		return
	}
	require.NoError(c.t, disk.MkdirAll(to))
	for _, name := range c.list(id, from, "") {
		c.copyTree(id, path.Join(from, name), path.Join(to, name))
	}
}

// move puts a file or directory in the place of whatever has the new name.
func (c *cluster) move(id int32, from, to string) {
	require.NoError(c.t, c.disks[id].RemoveAll(to))
	require.NoError(c.t, c.disks[id].Rename(from, to))
}

func (c *cluster) list(id int32, dir, part string) (names []string) {
	entries, err := c.disks[id].ReadDir(dir)
	require.NoError(c.t, err)
	for _, entry := range entries {
		if strings.Contains(entry.Name(), part) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// requireLost gives the controller time to do the wrong thing.
func (c *cluster) requireLost(topic string) {
	c.t.Helper()
	time.Sleep(30 * time.Second)
	state := c.state(topic)
	require.True(c.t, state.IsLost() && state.Leader == metadata.NoLeader, "%s: %+v", topic, state)
	require.ErrorIs(c.t, c.produceOnce(state.Replicas[0], topic, -1, "", []byte("refused")), kerr.NotLeaderForPartition)
}

func (c *cluster) acceptLoss(topic string) {
	c.t.Helper()
	results, err := c.admin.ElectLeaders(c.context(), kadm.ElectLiveReplica, kadm.TopicsSet{topic: {0: {}}})
	require.NoError(c.t, err)
	require.NoError(c.t, results[topic][0].Err)
}

// requireValues checks all that a topic holds.
func (c *cluster) requireValues(topic string, want ...string) {
	c.t.Helper()
	c.await(topic+" has a leader", func() bool { return c.state(topic).Leader != metadata.NoLeader })
	client := c.client(kgo.ConsumeTopics(topic))
	defer client.Close()
	require.Equal(c.t, want, valuesOf(c.poll(client, len(want))), topic)
	ends, err := kadm.NewClient(client).ListEndOffsets(c.context(), topic)
	require.NoError(c.t, err)
	require.EqualValues(c.t, len(want), ends[topic][0].Offset, topic)
}

// fillTwoDirs leaves in-a in the one directory, in-b in the other, and unwritten in neither.
func (c *cluster) fillTwoDirs() {
	for _, topic := range []string{"in-a", "in-b", "unwritten"} {
		c.createTopic(topic, []int32{1})
	}
	c.produce("in-a", "1")
	c.produce("in-b", "1")
	require.Equal(c.t, []string{"in-b-0"}, c.list(1, "b", "in-"))
}

func TestLogDirectoryThatIsAwayIsWaitedFor(t *testing.T) {
	eachStop(t, oneNode, twoDirs, func(t *testing.T, c *cluster, stop func(int32)) {
		c.fillTwoDirs()
		stop(1)
		c.move(1, "b", "unmounted")
		for round := range 2 {
			c.start(1)
			c.requireLost("in-b")
			c.produce("in-a", "2")
			for _, topic := range []string{"new", "newer", "empty"} {
				c.createTopic(fmt.Sprint(topic, round), []int32{1})
			}
			c.produce(fmt.Sprint("new", round), "1")
			c.produce(fmt.Sprint("newer", round), "1")
			stop(1)
		}
		c.move(1, "unmounted", "b")
		c.start(1)
		c.requireValues("in-a", "1", "2", "2")
		for _, topic := range []string{"in-b", "new0", "newer0", "new1", "newer1"} {
			c.requireValues(topic, "1")
		}
		for _, topic := range []string{"unwritten", "empty0", "empty1"} {
			c.requireValues(topic)
		}
	})
}

func (c *cluster) moveReplica(topic, dir string) error {
	dir, err := filepath.Abs(dir)
	require.NoError(c.t, err)
	results, err := c.admin.AlterBrokerReplicaLogDirs(c.context(), 1, kadm.AlterReplicaLogDirsReq{dir: {topic: {0: {}}}})
	require.NoError(c.t, err)
	return results[topic][0].Err
}

func TestMovesWhileALogDirectoryIsAwayLoseNothing(t *testing.T) {
	eachStop(t, oneNode, twoDirs, func(t *testing.T, c *cluster, stop func(int32)) {
		c.fillTwoDirs()
		stop(1)
		c.move(1, "b", "unmounted")
		c.start(1)
		c.requireLost("in-b")
		require.ErrorIs(t, c.moveReplica("in-b", "a"), kerr.KafkaStorageError)
		require.ErrorIs(t, c.moveReplica("in-b", "b"), kerr.KafkaStorageError)
		require.ErrorIs(t, c.moveReplica("in-a", "b"), kerr.InvalidReplicaAssignment)
		require.ErrorIs(t, c.moveReplica("new", "b"), kerr.UnknownTopicOrPartition)
		c.createTopic("new", []int32{1})
		c.produce("new", "1")
		stop(1)
		c.move(1, "unmounted", "b")
		c.start(1)
		for _, topic := range []string{"in-a", "in-b", "new"} {
			c.requireValues(topic, "1")
		}
	})
}

func TestInterruptedMoveDoesNotEndWithoutItsSource(t *testing.T) {
	withRoles(t, oneNode, []string{"log.dirs=a,b,c"}, func(t *testing.T, c *cluster) {
		c.fillTwoDirs()
		_, err := c.admin.DeleteTopic(c.context(), "unwritten") // so that the empty log of in-b goes to c
		require.NoError(t, err)
		c.stop(1)
		future := "a/in-b-0." + strings.Repeat("0", 32) + "-future"
		require.NoError(t, c.disks[1].MkdirAll(future))
		c.copyTree(1, "b/in-b-0/partition.metadata", future+"/partition.metadata")
		require.NoError(t, vfs.WriteAtomic(c.disks[1], future+"/klamm.moves", []byte("1\n")))
		c.move(1, "b", "unmounted")
		c.start(1)
		c.requireLost("in-b")
		c.stop(1)
		c.move(1, "unmounted", "b")
		c.start(1)
		c.requireValues("in-b", "1")
		c.await("the move has ended", func() bool { return slices.Equal(c.list(1, "a", "in-b"), []string{"in-b-0"}) })
	})
}

func TestCopyFromAnInterruptedMoveNeverReplacesItsSource(t *testing.T) {
	// Before the last start, which has all directories, come two that have these.
	for _, dirs := range [][]string{{"a,b", "a,c"}, {"a,b", "a"}} {
		withRoles(t, oneNode, []string{"log.dirs=a,b,c"}, func(t *testing.T, c *cluster) {
			restartWith := func(dirs string) {
				c.stop(1)
				c.settings = []string{"log.dirs=" + dirs}
				c.start(1)
			}
			c.fillTwoDirs()
			c.stop(1)
			c.copyTree(1, "b/in-b-0", "c/in-b-0") // as a crash between the renames leaves it
			require.NoError(t, vfs.WriteAtomic(c.disks[1], "c/in-b-0/klamm.moves", []byte("1\n")))
			c.settings = []string{"log.dirs=" + dirs[0]}
			c.start(1)
			c.produce("in-b", "2")
			restartWith(dirs[1])
			c.requireLost("in-b")
			restartWith("a,b,c")
			c.requireValues("in-b", "1", "2")
			require.Len(t, c.list(1, "c", "-stray"), 1)
		})
	}
}

func TestFolderOfADeletedNamesakeIsSetAside(t *testing.T) {
	for _, dirs := range []string{"a,b", "b,a"} {
		withRoles(t, oneNode, twoDirs, func(t *testing.T, c *cluster) {
			c.createTopic(orders, []int32{1})
			c.produce(orders, "old")
			c.copyTree(1, "a/orders-0", "backup")
			_, err := c.admin.DeleteTopic(c.context(), orders)
			require.NoError(t, err)
			c.createTopic(orders, []int32{1})
			c.produce(orders, "new")
			c.stop(1)
			c.move(1, "backup", "b/orders-0")
			c.settings = []string{"log.dirs=" + dirs}
			c.start(1)
			c.requireValues(orders, "new")
			require.Len(t, c.list(1, "b", "-stray"), 1)
		})
	}
}

func TestBareMountPointIsRecognizedAgain(t *testing.T) {
	withRoles(t, oneNode, twoDirs, func(t *testing.T, c *cluster) {
		swap := func(away, back string) {
			c.stop(1)
			c.move(1, "b", away)
			require.NoError(t, c.disks[1].MkdirAll(back))
			c.move(1, back, "b")
			c.start(1)
		}
		c.createTopic("in-a", []int32{1})
		c.produce("in-a", "1")
		swap("disk", "bare")
		c.stop(1)
		c.start(1) // nothing waits, so it becomes an ordinary directory
		swap("bare", "disk")
		swap("disk", "bare")
		require.ErrorIs(t, c.moveReplica("in-a", "b"), kerr.InvalidReplicaAssignment)
	})
}

func TestAcceptedLossStandsWhenTheDirectoryReturns(t *testing.T) {
	withRoles(t, oneNode, twoDirs, func(t *testing.T, c *cluster) {
		c.fillTwoDirs()
		c.stop(1)
		c.move(1, "b", "unmounted")
		c.start(1)
		c.requireValues("unwritten") // the clean stop says that it had no records
		c.acceptLoss("in-b")
		c.produce("in-b", "after")
		c.stop(1)
		c.move(1, "unmounted", "b")
		c.start(1)
		c.requireValues("in-b", "after")
		require.Len(t, c.list(1, "b", "-stray"), 1)
	})
}

func TestReorderedAndMovedLogDirectoriesJustWork(t *testing.T) {
	eachStop(t, oneNode, twoDirs, func(t *testing.T, c *cluster, stop func(int32)) {
		c.fillTwoDirs()
		for _, dirs := range []string{"b,a", "c,b,a", "a,b,c"} {
			stop(1)
			c.settings = []string{"log.dirs=" + dirs}
			c.start(1)
			c.requireValues("in-b", "1")
			c.requireValues("unwritten")
		}
		require.Empty(t, slices.Concat(c.list(1, "b", "raft"), c.list(1, "c", "raft")))
		c.stop(1)
		require.NoError(t, c.disks[1].MkdirAll("d"))
		c.move(1, "b/in-b-0", "d/in-b-0")
		c.settings = []string{"log.dirs=a,c,d"}
		c.start(1)
		c.requireValues("in-b", "1")
	})
}

func TestSoleReplicaWaitsForItsDisk(t *testing.T) {
	eachStop(t, []string{bothRoles, bothRoles, bothRoles}, nil, func(_ *testing.T, c *cluster, stop func(int32)) {
		c.createTopic("sole", []int32{1})
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce("sole", "1")
		c.produce(orders, "1")
		stop(1)
		c.move(1, "data", "unmounted")
		c.start(1)
		c.requireLost("sole")
		c.awaitISR(1, 2, 3)
		c.produce(orders, "2")
		stop(1)
		c.move(1, "unmounted", "data")
		c.start(1)
		c.requireValues("sole", "1")
		c.awaitIdenticalReplicas()
		c.requireValues(orders, "1", "2")
	})
}

func TestOnlyWhatAMountPointWasGivenGoesWithIt(t *testing.T) {
	eachStop(t, []string{bothRoles, bothRoles, bothRoles}, twoDirs, func(t *testing.T, c *cluster, stop func(int32)) {
		stop(1)
		c.move(1, "b", "unmounted")
		c.start(1)
		for _, topic := range []string{"copied", "copied-too"} {
			c.createTopic(topic, ledBy(1), minISR2)
			c.produce(topic, "1")
		}
		given := c.list(1, "b", "copied")
		require.Len(t, given, 1)
		c.createTopic("unwritten", []int32{1})
		stop(1)
		c.start(1)
		stop(1)
		c.move(1, "unmounted", "b")
		c.start(1)
		c.requireValues("unwritten")
		for _, topic := range []string{"copied", "copied-too"} {
			c.requireValues(topic, "1")
		}
		require.Eventually(t, func() bool {
			return len(c.list(1, "a", "copied"))+len(c.list(1, "b", "copied")) == 2
		}, clusterPatience, time.Second, "%s is copied again", given)
	})
}

func TestNewHistoryIsNotReplacedByAReturningDisk(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic("sole", []int32{1})
		c.produce("sole", "old")
		c.stop(1)
		c.move(1, "data", "first")
		c.start(1)
		c.acceptLoss("sole")
		c.produce("sole", "new")
		c.stop(1)
		c.move(1, "data", "second")
		c.move(1, "first", "data")
		c.start(1)
		c.requireLost("sole")
		c.stop(1)
		c.move(1, "second", "data")
		c.start(1)
		c.requireValues("sole", "new")
	})
}

func TestWipedSoleReplicaLeadsOnlyByConsent(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createTopic("careful", []int32{1})
		c.createTopic("careless", []int32{1}, "unclean.leader.election.enable=true")
		c.produce("careful", "1")
		c.produce("careless", "1")
		c.wipe(1)
		c.start(1)
		c.requireValues("careless")
		c.requireLost("careful")
		c.kill(1, 2, 3)
		c.start(1, 2, 3)
		c.requireLost("careful")
		c.acceptLoss("careful")
		c.produce("careful", "2")
		c.requireValues("careful", "2")
		require.Empty(t, c.state("careful").Lost)
	})
}

func TestOlderCopyOfADataDirectoryIsNotTrusted(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.createTopic("sole", []int32{1})
		c.createTopic(orders, ledBy(1), minISR2)
		c.produce("sole", "1")
		c.produce(orders, "1")
		c.stop(1)
		c.copyTree(1, "data", "copy")
		c.start(1)
		c.awaitISR(1, 2, 3)
		c.produce("sole", "2")
		c.produce(orders, "2")
		c.stop(1)
		c.move(1, "data", "right")
		c.move(1, "copy", "data")
		c.start(1)
		c.requireLost("sole")
		c.awaitIdenticalReplicas()
		c.requireValues(orders, "1", "2")
		c.stop(1)
		c.move(1, "right", "data")
		c.start(1)
		c.requireValues("sole", "1", "2")
	})
}

func TestOlderCopyIsNotTakenForAReturningDisk(t *testing.T) {
	eachStop(t, oneNode, twoDirs, func(_ *testing.T, c *cluster, stop func(int32)) {
		c.fillTwoDirs()
		stop(1)
		c.copyTree(1, "b", "copy")
		c.start(1)
		c.produce("in-b", "2")
		stop(1)
		c.move(1, "b", "unmounted")
		c.start(1)
		c.requireLost("in-b")
		stop(1)
		c.move(1, "copy", "b")
		c.start(1)
		c.requireLost("in-b")
		stop(1)
		c.move(1, "unmounted", "b")
		c.start(1)
		c.requireValues("in-b", "1", "2")
	})
}

func TestMissingFolder(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		replicas := map[string][]int32{"returns": {1}, "gone": {1}, orders: ledBy(1), "again": ledBy(1), "later": ledBy(1)}
		for topic, ids := range replicas {
			c.createTopic(topic, ids)
			c.produce(topic, "1")
		}
		c.stop(1)
		for topic := range replicas {
			c.move(1, "data/"+topic+"-0", topic)
		}
		_, err := c.admin.DeleteTopics(c.context(), "again", "later")
		require.NoError(t, err)
		c.createTopic("again", ledBy(2))
		c.produce("again", "2")
		c.start(1)
		c.createTopic("later", []int32{1})
		c.produce("later", "2")
		c.requireLost("returns")
		c.requireLost("gone")
		c.awaitIdenticalReplicas()
		require.Len(t, c.state("again").ISR, 3)
		c.acceptLoss("gone")
		c.requireValues("gone")

		c.stop(1)
		c.start(1)
		c.requireLost("returns")
		c.stop(1)
		c.move(1, "returns", "data/returns-0")
		c.start(1)
		c.requireValues("returns", "1")
	})
}

// No checkpoint lists the folder yet, but the journal has all its records.
func TestFolderThatGoesMissingSoonAfterItsFirstRecord(t *testing.T) {
	withRoles(t, oneNode, nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.produce(orders, "1", "2")
		c.kill(1)
		require.NoError(t, c.disks[1].RemoveAll("data/orders-0"))
		c.start(1)
		c.requireValues(orders, "1", "2")
	})
}

func TestOlderCheckpointsLoseNothing(t *testing.T) {
	withRoles(t, oneNode, nil, func(t *testing.T, c *cluster) {
		for _, topic := range []string{orders, "deleted"} {
			c.createTopic(topic, []int32{1})
			c.produce(topic, "1")
		}
		c.stop(1)
		c.copyTree(1, "data", "copy")
		c.start(1)
		c.produce(orders, "2")
		_, err := c.admin.DeleteTopics(c.context(), "deleted")
		require.NoError(t, err)
		c.stop(1)
		for _, name := range append(c.list(1, "copy", "checkpoint"), ".kafka_cleanshutdown") {
			c.move(1, "copy/"+name, "data/"+name)
		}
		c.start(1)
		c.requireValues(orders, "1", "2")
		c.createTopic("deleted", []int32{1})
		c.produce("deleted", "2")
		c.requireValues("deleted", "2")
	})
}

func TestWhatWasRemovedWhileANodeWasDownIsDeletedAndNothingElse(t *testing.T) {
	withRoles(t, []string{bothRoles, "broker"}, nil, func(t *testing.T, c *cluster) {
		for _, topic := range []string{"deleted", "moved", "kept"} {
			c.createTopic(topic, []int32{1, 2})
			c.produce(topic, "1")
		}
		c.stop(2)
		c.copyTree(2, "data/kept-0", "data/foreign-0")
		require.NoError(t, vfs.WriteAtomic(c.disks[2], "data/foreign-0/partition.metadata",
			[]byte("version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAQQ")))
		_, err := c.admin.DeleteTopics(c.context(), "deleted")
		require.NoError(t, err)
		_, err = c.admin.AlterPartitionAssignments(c.context(), kadm.AlterPartitionAssignmentsReq{"moved": {0: {1}}})
		require.NoError(t, err)
		c.stop(1)
		c.addVoterForASnapshot()
		c.start(2)
		synctest.Wait()
		require.Equal(t, []string{"foreign-0", "kept-0"}, c.list(2, "data", "-0"))
	})
}

// addVoterForASnapshot starts node 1 with a second voter. A change of voters takes a snapshot.
func (c *cluster) addVoterForASnapshot() {
	c.voters += ",4@node4:9093"
	c.start(1)
	c.add(4, "controller")
	c.stop(1) // so that the entries are in no memory either
	c.stop(4)
	c.start(1, 4)
}
