package conformance

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	logDirsFeature  = "log directories"
	cordonSetting   = "cordoned.log.dirs"
	moveRateSetting = "replica.alter.log.dirs.io.max.bytes.per.second"
)

func init() {
	add(logDirsFeature, suite.Wire("a move is judged for each partition", judgesMoves, kmsg.AlterReplicaLogDirs))
}

// TwoDiskCases need a broker with two log directories, and run one at a time.
func TwoDiskCases() []suite.Case {
	cases := []suite.Case{
		suite.Wire("a replica moves with its records and producers", movesReplica, kmsg.AlterReplicaLogDirs),
		suite.Wire("a replica is made where it was sent beforehand", prefersDir, kmsg.AlterReplicaLogDirs).From(2),
		suite.Wire("a move is shown, and cancelled", cancelsMove, kmsg.AlterReplicaLogDirs).From(2),
		suite.Wire("a cordoned directory gets no replica", cordonsDir, kmsg.DescribeLogDirs).From(5),
		suite.Wire("a cordoned broker gets no replica", cordonsBroker, kmsg.DescribeLogDirs).From(5),
	}
	for i := range cases {
		cases[i].Feature = logDirsFeature
		cases[i] = cases[i].Alone()
	}
	return cases
}

// TwoDiskSettings give a broker two log directories under an absolute path.
func TwoDiskSettings(root string) map[string]string {
	return map[string]string{"log.dirs": filepath.Join(root, "a") + "," + filepath.Join(root, "b")}
}

func moveReplicas(dir, topic string, partitions ...int32) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
		{Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: partitions}}},
	}}
}

// logDirs returns the paths in the order of log.dirs.
func logDirs(t *suite.T) (paths []string) {
	t.Varies(`DescribeLogDirs\.Dirs\[.*\]\.(Dir|TotalBytes|UsableBytes)$`)
	t.Unrecorded(func() {
		for _, dir := range suite.OK(t, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}}).Dirs {
			paths = append(paths, dir.Dir)
		}
	})
	return paths
}

type storedReplica = kmsg.DescribeLogDirsResponseDirTopicPartition

// storedReplicas returns what each directory has of a topic's first partition.
func storedReplicas(t *suite.T, topic string) map[string]storedReplica {
	stored := map[string]storedReplica{}
	request := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	for _, dir := range suite.OK(t, request).Dirs {
		for _, described := range dir.Topics {
			for _, p := range described.Partitions {
				stored[dir.Dir] = p
			}
		}
	}
	return stored
}

func awaitMove(t *suite.T, topic, dir string) {
	t.Await("the replica is in "+dir+" alone", func() bool {
		stored := storedReplicas(t, topic)
		replica, isThere := stored[dir]
		return isThere && !replica.IsFuture && len(stored) == 1
	})
}

// topicIn makes a topic whose one partition is in a given directory.
func topicIn(t *suite.T, dir string) suite.Topic {
	name := t.TopicName()
	suite.Fails(t, moveReplicas(dir, name, 0), kerr.UnknownTopicOrPartition)
	suite.OK(t, suite.CreateTopic(name, 1, 1))
	topic := t.AwaitTopic(name, 1)
	awaitMove(t, name, dir)
	return topic
}

func alterOwnBroker(t *suite.T, op kmsg.IncrementalAlterConfigOp, setting string) *kmsg.IncrementalAlterConfigsRequest {
	return suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(t.Home.ID)), op, setting)
}

// setOnBroker lasts until the case ends, or the function that it returns is called.
func setOnBroker(t *suite.T, name, value string) (unset func()) {
	await := func(isSet bool) {
		t.Unrecorded(func() {
			t.Await("the broker has the setting", func() bool {
				request := suite.DescribeConfigs(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(t.Home.ID)), name)
				configs := suite.OK(t, request).Resources[0].Configs
				isDynamic := len(configs) > 0 && configs[0].Source == kmsg.ConfigSourceDynamicBrokerConfig
				return isDynamic == isSet
			})
		})
	}
	suite.OK(t, alterOwnBroker(t, kmsg.IncrementalAlterConfigOpSet, name+"="+value))
	await(true)
	unset = func() {
		t.Unrecorded(func() { suite.OK(t, alterOwnBroker(t, kmsg.IncrementalAlterConfigOpDelete, name)) })
		await(false)
	}
	t.Cleanup(unset)
	return unset
}

func judgesMoves(t *suite.T) {
	topic := t.Topic(1)
	var own string
	t.Unrecorded(func() {
		t.Await("the replica is stored", func() bool {
			for dir := range storedReplicas(t, topic.Name) {
				own = dir
			}
			return own != ""
		})
	})
	suite.OK(t, moveReplicas(own, topic.Name, 0))
	suite.Fails(t, moveReplicas(own+"-elsewhere", topic.Name, 0), kerr.LogDirNotFound)
	suite.Fails(t, moveReplicas(own+"/", topic.Name, 0), kerr.LogDirNotFound)
	suite.Fails(t, moveReplicas("", t.MissingTopic().Name, 0), kerr.LogDirNotFound)
	suite.Fails(t, moveReplicas(own, t.MissingTopic().Name, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, moveReplicas(own, "no such name", 0), kerr.UnknownTopicOrPartition)
	t.Unrecorded(func() {
		suite.Fails(t, moveReplicas(own, strings.Repeat("n", 213), 0), kerr.UnknownTopicOrPartition)
		suite.Fails(t, moveReplicas(own, strings.Repeat("n", 214), 0), kerr.InvalidTopicException)
	})
	require.Len(t, suite.Do(t, moveReplicas(own, topic.Name, 0, 1, -1, 0)).Topics[0].Partitions, 3)
	require.Empty(t, suite.OK(t, &kmsg.AlterReplicaLogDirsRequest{}).Topics)
}

func movesReplica(t *suite.T) {
	dirs := logDirs(t)
	topic, batch := topicIn(t, dirs[0]), suite.NewBatch("c", "d").From(7, 0, 0)
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	t.Append(topic, 0, batch)
	suite.OK(t, deleteRecords(topic.Name, 0, 2))
	for _, dir := range []string{dirs[1], dirs[0]} {
		suite.OK(t, moveReplicas(dir, topic.Name, 0))
		// Kafka leaves out the batches below the log start.
		t.Unrecorded(func() { awaitMove(t, topic.Name, dir) })
		require.EqualValues(t, 2, t.Offset(topic, 0, suite.Earliest))
		require.Equal(t, []string{"c", "d"}, suite.Values(t.Read(topic, 0, 2)))
		require.EqualValues(t, 2, t.Append(topic, 0, batch), "a retry gets its original offset")
		require.Zero(t, suite.OK(t, suite.Metadata(topic.Name)).Topics[0].Partitions[0].LeaderEpoch)
	}
	require.EqualValues(t, 4, t.Append(topic, 0, suite.NewBatch("e")))
}

func prefersDir(t *suite.T) {
	dirs := logDirs(t)
	for range 3 {
		topicIn(t, dirs[1])
	}
}

func cancelsMove(t *suite.T) {
	dirs := logDirs(t)
	topic := topicIn(t, dirs[0])
	const batches = 8
	t.Unrecorded(func() {
		for range batches {
			t.Append(topic, 0, suite.NewBatch(strings.Repeat("x", 900_000)))
		}
	})
	setOnBroker(t, moveRateSetting, "1")
	suite.OK(t, moveReplicas(dirs[1], topic.Name, 0))
	suite.OK(t, moveReplicas(dirs[1], topic.Name, 0))
	t.Unrecorded(func() { // how much is copied before the throttle holds depends on timing
		stored := storedReplicas(t, topic.Name)
		require.False(t, stored[dirs[0]].IsFuture)
		require.Zero(t, stored[dirs[0]].OffsetLag)
		require.True(t, stored[dirs[1]].IsFuture)
		require.Positive(t, stored[dirs[1]].OffsetLag)
		require.Less(t, stored[dirs[1]].Size, stored[dirs[0]].Size)
	})
	require.EqualValues(t, batches, t.Append(topic, 0, suite.NewBatch("meanwhile")))
	suite.OK(t, moveReplicas(dirs[0], topic.Name, 0))
	require.Len(t, storedReplicas(t, topic.Name), 1)
	awaitMove(t, topic.Name, dirs[0])
}

func awaitCordons(t *suite.T, first, second bool) {
	t.Await("the cordons show", func() bool {
		dirs := suite.OK(t, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}}).Dirs
		return dirs[0].IsCordoned == first && dirs[1].IsCordoned == second
	})
}

func cordonsDir(t *suite.T) {
	dirs := logDirs(t)
	old := topicIn(t, dirs[1])
	set := kmsg.IncrementalAlterConfigOpSet
	suite.Fails(t, alterOwnBroker(t, set, cordonSetting+"="+dirs[1]+"-elsewhere"), kerr.InvalidRequest)
	suite.Fails(t, alterOwnBroker(t, set, cordonSetting+"=*,"+dirs[1]), kerr.InvalidRequest)
	suite.Fails(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeBroker, "", set, cordonSetting+"=*"), kerr.InvalidRequest)

	unset := setOnBroker(t, cordonSetting, dirs[1])
	awaitCordons(t, false, true)
	for range 3 {
		awaitMove(t, t.Topic(1).Name, dirs[0])
	}
	suite.Fails(t, moveReplicas(dirs[1], t.Topic(1).Name, 0), kerr.InvalidReplicaAssignment)
	t.Append(old, 0, suite.NewBatch("a"))
	suite.OK(t, moveReplicas(dirs[0], old.Name, 0))
	awaitMove(t, old.Name, dirs[0])
	unset()
	awaitCordons(t, false, false)
}

func cordonsBroker(t *suite.T) {
	dirs, old := logDirs(t), t.Topic(1)
	// The controller learns of a cordon with the broker's next heartbeat.
	awaitCreation := func(want error) {
		dryRun := suite.CreateTopic(t.TopicName(), 1, 1)
		dryRun.ValidateOnly = true
		t.Await("the controller knows", func() bool {
			return errors.Is(kerr.ErrorForCode(suite.Do(t, dryRun).Topics[0].ErrorCode), want)
		})
	}
	for _, all := range []string{"*", dirs[0] + "," + dirs[1]} {
		unset := setOnBroker(t, cordonSetting, all)
		awaitCordons(t, true, true)
		awaitCreation(kerr.InvalidReplicationFactor)
		suite.Fails(t, suite.CreatePartitions(old.Name, 2), kerr.InvalidReplicationFactor)
		suite.Fails(t, suite.CreatePartitions(old.Name, 2, []int32{t.Home.ID}), kerr.InvalidReplicaAssignment)
		t.Append(old, 0, suite.NewBatch("a"))
		unset()
		awaitCreation(nil)
	}
}
