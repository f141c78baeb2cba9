package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const unknownBroker = 9999

func init() {
	add("topics",
		suite.Wire("creates with numbers, defaults or an assignment", createsTopics, kmsg.CreateTopics),
		suite.Wire("only validates when asked", validatesOnly, kmsg.CreateTopics).From(1),
		suite.Wire("refuses names that are taken, repeated or bad", refusesTopicNames, kmsg.CreateTopics),
		suite.Wire("refuses bad numbers and assignments", refusesPlacements, kmsg.CreateTopics),
		suite.Wire("refuses bad configs", refusesTopicConfigs, kmsg.CreateTopics),
		suite.Wire("deletes by name", deletesByName, kmsg.DeleteTopics),
		suite.Wire("deletes by id", deletesByID, kmsg.DeleteTopics).From(6),
		suite.Wire("adds partitions", addsPartitions, kmsg.CreatePartitions),
		suite.Wire("refuses bad partition counts", refusesPartitionCounts, kmsg.CreatePartitions),
		suite.Wire("spreads leaders and replicas", spreadsReplicas).Brokers(3),
	)
}

// createAssigned creates a topic with one partition for each list of replicas.
func createAssigned(name string, assignments ...[]int32) *kmsg.CreateTopicsRequest {
	req := suite.CreateTopic(name, -1, -1)
	for p, replicas := range assignments {
		req.Topics[0].ReplicaAssignment = append(req.Topics[0].ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: replicas})
	}
	return req
}

func createsTopics(t *suite.T) {
	created := suite.OK(t, suite.CreateTopic(t.TopicName(), 3, 1, "retention.ms=-1", "cleanup.policy=compact,delete")).Topics[0]
	topic := t.AwaitTopic(created.Topic, 3)
	require.Equal(t, "compact,delete", topicConfig(t, topic, "cleanup.policy"))

	assigned := suite.OK(t, createAssigned(t.TopicName(), t.Replicas(), t.Replicas())).Topics[0]
	t.AwaitTopic(assigned.Topic, 2)
	require.Equal(t, t.Replicas(), suite.OK(t, suite.Metadata(assigned.Topic)).Topics[0].Partitions[1].Replicas)

	defaults := suite.OK(t, suite.CreateTopic(t.TopicName(), -1, -1)).Topics[0]
	if t.Version(kmsg.CreateTopics) >= 5 {
		require.Positive(t, defaults.NumPartitions)
		require.Positive(t, defaults.ReplicationFactor)
		require.True(t, slices.ContainsFunc(defaults.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return c.Name == "retention.ms" }))
	}
	if t.Version(kmsg.CreateTopics) >= 7 {
		require.Equal(t, topic.ID, created.TopicID)
	}
}

func validatesOnly(t *suite.T) {
	check := func(req *kmsg.CreateTopicsRequest, want *kerr.Error) {
		req.ValidateOnly = true
		suite.Fails(t, req, want)
	}
	name := t.TopicName()
	check(suite.CreateTopic(name, 2, 1, "retention.ms=5000"), nil)
	check(suite.CreateTopic(name, 0, 1), kerr.InvalidPartitions)
	check(suite.CreateTopic(t.Topic(1).Name, 1, 1), kerr.TopicAlreadyExists)
	suite.Fails(t, suite.Metadata(name), kerr.UnknownTopicOrPartition)
}

func refusesTopicNames(t *suite.T) {
	suite.Fails(t, suite.CreateTopic(t.Topic(1).Name, 1, 1), kerr.TopicAlreadyExists)
	for _, name := range badTopicNames(t) {
		suite.Fails(t, suite.CreateTopic(name, 1, 1), kerr.InvalidTopicException)
	}
	suite.Fails(t, suite.CreateTopic("__cluster_metadata", 1, 1), kerr.InvalidRequest)

	// Metric names cannot tell a period from an underscore.
	stem := t.Name("t")
	suite.OK(t, suite.CreateTopic(t.OwnTopic(stem+".x"), 1, 1))
	suite.Fails(t, suite.CreateTopic(t.OwnTopic(stem+"_x"), 1, 1), kerr.InvalidTopicException)

	twice, once := t.TopicName(), t.TopicName()
	req := suite.CreateTopic(twice, 1, 1)
	req.Topics = slices.Concat(req.Topics, req.Topics, suite.CreateTopic(once, 1, 1).Topics)
	results := map[string]int16{}
	for _, topic := range suite.Do(t, req).Topics {
		results[topic.Topic] = topic.ErrorCode
	}
	require.Equal(t, map[string]int16{twice: kerr.InvalidRequest.Code, once: 0}, results)
}

func refusesPlacements(t *suite.T) {
	name, home := t.TopicName(), t.Home.ID
	suite.Fails(t, suite.CreateTopic(name, 0, 1), kerr.InvalidPartitions)
	suite.Fails(t, suite.CreateTopic(name, -2, 1), kerr.InvalidPartitions)
	suite.Fails(t, suite.CreateTopic(name, 1, 0), kerr.InvalidReplicationFactor)
	suite.Fails(t, suite.CreateTopic(name, 0, -2), kerr.InvalidReplicationFactor)
	suite.Fails(t, suite.CreateTopic(name, 1, int16(len(t.Cluster.Brokers)+1)), kerr.InvalidReplicationFactor)
	for _, replicas := range [][]int32{{}, {unknownBroker}, {home, home}, {-1}} {
		suite.Fails(t, createAssigned(name, replicas), kerr.InvalidReplicaAssignment)
	}
	for _, second := range []int32{0, 2, -1} {
		req := createAssigned(name, []int32{home}, []int32{home})
		req.Topics[0].ReplicaAssignment[1].Partition = second
		suite.Fails(t, req, kerr.InvalidReplicaAssignment)
	}
	both := createAssigned(name, []int32{home})
	both.Topics[0].NumPartitions = 1
	suite.Fails(t, both, kerr.InvalidRequest)
	both.Topics[0].NumPartitions, both.Topics[0].ReplicationFactor = -1, 1
	suite.Fails(t, both, kerr.InvalidRequest)
	suite.Fails(t, suite.Metadata(name), kerr.UnknownTopicOrPartition)
}

func refusesTopicConfigs(t *suite.T) {
	name := t.TopicName()
	for _, config := range append([]string{"retention.ms"}, badTopicConfigs...) {
		suite.Fails(t, suite.CreateTopic(name, 1, 1, config), kerr.InvalidConfig)
	}
	suite.Fails(t, suite.Metadata(name), kerr.UnknownTopicOrPartition)
}

func deletesByName(t *suite.T) {
	topic, kept := t.Topic(2), t.Topic(1)
	t.Append(topic, 0, suite.NewBatch("a"))
	require.Len(t, suite.Do(t, suite.DeleteTopics(topic.Name, t.MissingTopic().Name)).Topics, 2)
	t.AwaitTopicGone(topic.Name)
	suite.Fails(t, suite.DeleteTopics(topic.Name), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.DeleteTopics(t.Name("bad name")), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.DeleteTopics(kept.Name, kept.Name), kerr.InvalidRequest)
	suite.OK(t, suite.DeleteTopics())
	suite.OK(t, suite.Metadata(kept.Name))
}

func deletesByID(t *suite.T) {
	topic := t.Topic(1)
	byID, byName := kmsg.DeleteTopicsRequestTopic{TopicID: topic.ID}, kmsg.DeleteTopicsRequestTopic{Topic: &topic.Name}
	deletion := func(topics ...kmsg.DeleteTopicsRequestTopic) *kmsg.DeleteTopicsRequest {
		req := suite.DeleteTopics()
		req.Topics = topics
		return req
	}
	suite.Fails(t, deletion(kmsg.DeleteTopicsRequestTopic{}), kerr.InvalidRequest)
	suite.Fails(t, deletion(kmsg.DeleteTopicsRequestTopic{Topic: &topic.Name, TopicID: topic.ID}), kerr.InvalidRequest)
	suite.Fails(t, deletion(byID, byID), kerr.InvalidRequest)
	suite.Fails(t, deletion(byID, byName), kerr.InvalidRequest)
	require.Equal(t, topic.Name, *suite.OK(t, deletion(byID)).Topics[0].Topic)
	suite.Fails(t, deletion(byID), kerr.UnknownTopicID)
}

func addsPartitions(t *suite.T) {
	topic := t.Topic(1)
	t.Append(topic, 0, suite.NewBatch("a"))
	dryRun := suite.CreatePartitions(topic.Name, 9)
	dryRun.ValidateOnly = true
	suite.OK(t, dryRun)
	suite.OK(t, suite.CreatePartitions(topic.Name, 3))
	suite.OK(t, suite.CreatePartitions(topic.Name, 4, t.Replicas()))
	t.AwaitTopic(topic.Name, 4)
	suite.OK(t, suite.Metadata(topic.Name))
	require.Zero(t, t.Append(topic, 3, suite.NewBatch("b")))
	require.Equal(t, []string{"a"}, suite.Values(t.Read(topic, 0, 0)))
}

func refusesPartitionCounts(t *suite.T) {
	name := t.Topic(2).Name
	for _, count := range []int32{2, 1, 0, -1} {
		suite.Fails(t, suite.CreatePartitions(name, count), kerr.InvalidPartitions)
	}
	suite.Fails(t, suite.CreatePartitions(t.MissingTopic().Name, 3), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.CreatePartitions(name, 4, t.Replicas()), kerr.InvalidReplicaAssignment)
	for _, replicas := range [][]int32{{}, {unknownBroker}, append(t.Replicas(), t.Home.ID)} {
		suite.Fails(t, suite.CreatePartitions(name, 3, replicas), kerr.InvalidReplicaAssignment)
	}
	twice := suite.CreatePartitions(name, 3)
	twice.Topics = slices.Repeat(twice.Topics, 2)
	suite.Fails(t, twice, kerr.InvalidRequest)
	require.Len(t, suite.OK(t, suite.Metadata(name)).Topics[0].Partitions, 2)
}

func spreadsReplicas(t *suite.T) {
	// Placement starts at a random broker.
	t.Varies(`\.(Leader|Replicas|ISR)$`)
	name, partitions := t.TopicName(), int32(2*len(t.Cluster.Brokers))
	suite.OK(t, suite.CreateTopic(name, partitions, 3))
	t.AwaitTopic(name, partitions)
	led := map[int32]int{}
	for _, p := range suite.OK(t, suite.Metadata(name)).Topics[0].Partitions {
		led[p.Leader]++
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(p.Replicas))), 3)
	}
	require.Len(t, led, len(t.Cluster.Brokers))
	suite.Fails(t, createAssigned(t.TopicName(), t.Replicas(), t.Replicas()[:2]), kerr.InvalidReplicaAssignment)
}
