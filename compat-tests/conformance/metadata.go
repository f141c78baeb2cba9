package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const offsetsTopic = "__consumer_offsets"

func init() {
	add("metadata",
		suite.Wire("describes a topic and the brokers", describesTopic, kmsg.Metadata),
		suite.Wire("tells an empty topic list from a null one", emptyAndNullTopicLists, kmsg.Metadata),
		suite.Wire("reads librdkafka's padded request for all topics", paddedAllTopics, kmsg.Metadata).From(9),
		suite.Wire("creates a missing topic when asked", autoCreates, kmsg.Metadata).Setting("auto.create.topics.enable", "true"),
		suite.Wire("does not show a topic in the instant after creating it", autoCreatesInTheBackground, kmsg.Metadata).
			From(6).Until(6).Setting("auto.create.topics.enable", "true"),
		suite.Wire("reports missing and badly named topics", reportsMissingTopics, kmsg.Metadata).From(4),
		suite.Wire("finds topics by id", findsTopicsByID, kmsg.Metadata).From(10),
		suite.Wire("marks internal topics", marksInternalTopics, kmsg.Metadata).From(1),
		suite.Wire("gives a re-created topic a new id", recreatedTopicID, kmsg.Metadata).From(10),
		suite.Wire("describes the cluster", describesCluster, kmsg.DescribeCluster),
		suite.Wire("describes topic partitions page by page", pagesTopicPartitions, kmsg.DescribeTopicPartitions),
		suite.Wire("rejects bad cursors and names in DescribeTopicPartitions", topicPartitionsErrors, kmsg.DescribeTopicPartitions),
	)
}

func topicNames(resp *kmsg.MetadataResponse) []string {
	var names []string
	for _, topic := range resp.Topics {
		names = append(names, *topic.Topic)
	}
	return names
}

func requireBrokers(t *suite.T, resp *kmsg.MetadataResponse) {
	require.Len(t, resp.Brokers, len(t.Cluster.Brokers))
	if resp.Version >= 1 {
		isController := func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == resp.ControllerID }
		require.True(t, slices.ContainsFunc(resp.Brokers, isController), "controller %d is not a listed broker", resp.ControllerID)
	}
	if resp.Version >= 2 {
		require.NotEmpty(t, resp.ClusterID)
	}
}

func describesTopic(t *suite.T) {
	topic := t.Topic(3)
	req := suite.Metadata(topic.Name, topic.Name)
	resp := suite.OK(t, req)
	requireBrokers(t, resp)
	require.Equal(t, []string{topic.Name}, topicNames(resp))
	require.Len(t, resp.Topics[0].Partitions, 3)
	for _, p := range resp.Topics[0].Partitions {
		require.Equal(t, t.Home.ID, p.Leader)
		require.Equal(t, t.Replicas(), p.Replicas)
		require.ElementsMatch(t, p.Replicas, p.ISR)
	}
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
	suite.OK(t, req)
}

func emptyAndNullTopicLists(t *suite.T) {
	topic := t.Topic(1)
	req := suite.Metadata()
	if t.Version(kmsg.Metadata) > 0 {
		require.Empty(t, suite.OK(t, req).Topics)
		req.Topics = nil
	}
	require.Contains(t, topicNames(suite.Do(t, req)), topic.Name)
}

func paddedAllTopics(t *suite.T) {
	topic := t.Topic(1)
	req := &kmsg.MetadataRequest{Version: t.Version(kmsg.Metadata)}
	// The body is all zeros, so three more at its end are the same as three more after the count.
	resp := t.Dial().Write(req, func(frame []byte) []byte { return append(frame, 0, 0, 0) }).Read()
	require.NotNil(t, resp)
	require.Contains(t, topicNames(resp.(*kmsg.MetadataResponse)), topic.Name)
}

// Below v4 the request has no flag, and creation is always allowed.
func autoCreates(t *suite.T) {
	req := suite.Metadata(t.TopicName())
	req.AllowAutoTopicCreation = true
	requireBrokers(t, suite.Fails(t, req, kerr.UnknownTopicOrPartition))
	t.Await("the topic exists", func() bool { return suite.FirstError(suite.Do(t, req)) == nil })

	req = suite.Metadata(t.Name("bad name"))
	req.AllowAutoTopicCreation = true
	suite.Fails(t, req, kerr.InvalidTopicException)
}

// kafka-go's consumer groups need this to notice the topic. A broker that stalls
// between the two requests may show it, so the case tries again with another.
func autoCreatesInTheBackground(t *suite.T) {
	t.Unrecorded(func() {
		t.Await("a second request still finds the topic unknown", func() bool {
			req := suite.Metadata(t.TopicName())
			req.AllowAutoTopicCreation = true
			first, second := suite.Send(t, req), suite.Send(t, req)
			require.Equal(t, kerr.UnknownTopicOrPartition, suite.FirstError(first.Wait()))
			unknown := suite.FirstError(second.Wait()) == kerr.UnknownTopicOrPartition
			t.Await("the topic exists", func() bool { return suite.FirstError(suite.Do(t, req)) == nil })
			return unknown
		})
	})
}

func badTopicNames(t *suite.T) []string {
	return []string{"", ".", "..", t.Name("bad name"), t.Name("bad/name"), t.Name("bäd"), t.Name(strings.Repeat("x", 249))}
}

func reportsMissingTopics(t *suite.T) {
	req := suite.Metadata(t.MissingTopic().Name)
	requireBrokers(t, suite.Fails(t, req, kerr.UnknownTopicOrPartition))
	req.IncludeTopicAuthorizedOperations = true
	suite.Fails(t, req, kerr.UnknownTopicOrPartition)
	for _, name := range badTopicNames(t) {
		suite.Fails(t, suite.Metadata(name), kerr.InvalidTopicException)
	}
	require.Len(t, suite.Do(t, suite.Metadata(t.Topic(1).Name, t.MissingTopic().Name)).Topics, 2)
}

func findsTopicsByID(t *suite.T) {
	topic, other, missing := t.Topic(1), t.Topic(1), t.MissingTopic()
	ask := func(topics ...kmsg.MetadataRequestTopic) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{Topics: topics, IncludeTopicAuthorizedOperations: true}
	}
	if t.Version(kmsg.Metadata) < 12 {
		// These versions have the field but no lookup behind it.
		suite.Fails(t, ask(kmsg.MetadataRequestTopic{TopicID: topic.ID}), kerr.InvalidRequest)
		suite.Fails(t, ask(kmsg.MetadataRequestTopic{TopicID: topic.ID, Topic: &topic.Name}), kerr.InvalidRequest)
		return
	}
	require.Equal(t, []string{topic.Name}, topicNames(suite.OK(t, ask(kmsg.MetadataRequestTopic{TopicID: topic.ID}))))
	resp := suite.Fails(t, ask(kmsg.MetadataRequestTopic{TopicID: missing.ID}), kerr.UnknownTopicID)
	require.Nil(t, resp.Topics[0].Topic)
	// Once any id is given, names are ignored.
	resp = suite.OK(t, ask(kmsg.MetadataRequestTopic{TopicID: topic.ID}, kmsg.MetadataRequestTopic{Topic: &other.Name}))
	require.Equal(t, []string{topic.Name}, topicNames(resp))
}

func marksInternalTopics(t *suite.T) {
	t.Group()
	require.True(t, suite.OK(t, suite.Metadata(offsetsTopic)).Topics[0].IsInternal)
	require.False(t, suite.OK(t, suite.Metadata(t.Topic(1).Name)).Topics[0].IsInternal)
}

func recreatedTopicID(t *suite.T) {
	old := t.Topic(1)
	t.Append(old, 0, suite.NewBatch("a"))
	suite.OK(t, suite.Metadata(old.Name))
	fresh := recreate(t, old)
	require.NotEqual(t, old.ID, suite.OK(t, suite.Metadata(fresh.Name)).Topics[0].TopicID)
	require.Zero(t, t.Offset(fresh, 0, suite.Latest))
}

// recreate deletes a topic and makes one partition under its name, on the home broker.
func recreate(t *suite.T, old suite.Topic) suite.Topic {
	suite.OK(t, suite.DeleteTopics(old.Name))
	t.AwaitTopicGone(old.Name)
	suite.OK(t, createAssigned(old.Name, []int32{t.Home.ID}))
	return t.AwaitTopic(old.Name, 1)
}

func describesCluster(t *suite.T) {
	req := kmsg.NewPtrDescribeClusterRequest()
	resp := suite.OK(t, req)
	require.Len(t, resp.Brokers, len(t.Cluster.Brokers))
	require.Equal(t, *suite.OK(t, suite.Metadata()).ClusterID, resp.ClusterID)
	req.IncludeClusterAuthorizedOperations, req.IncludeFencedBrokers = true, true
	suite.OK(t, req)
	if t.Version(kmsg.DescribeCluster) >= 1 {
		req.EndpointType = 2
		suite.Fails(t, req, kerr.MismatchedEndpointType)
		req.EndpointType = 9
		suite.Fails(t, req, kerr.UnsupportedEndpointType)
	}
}

func describeTopicPartitions(limit int32, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return req
}

func pagesTopicPartitions(t *suite.T) {
	first, second := t.Topic(3), t.Topic(2)
	for _, limit := range []int32{1, 2, 3, 5, 100} {
		req := describeTopicPartitions(limit, second.Name, first.Name)
		var seen []int32
		for more := true; more; {
			resp := suite.OK(t, req)
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					seen = append(seen, p.Partition)
				}
			}
			req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(resp.NextCursor)
			more = req.Cursor != nil
		}
		require.Equal(t, []int32{0, 1, 2, 0, 1}, seen, "limit %d", limit)
	}
	// With no names, it goes through all topics from the cursor on.
	all := describeTopicPartitions(1)
	all.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: first.Name, Partition: 1}
	require.Equal(t, first.Name, *suite.OK(t, all).Topics[0].Topic)
}

func topicPartitionsErrors(t *suite.T) {
	topic, missing := t.Topic(2), t.MissingTopic()
	suite.Fails(t, describeTopicPartitions(10, missing.Name, topic.Name), kerr.UnknownTopicOrPartition)
	suite.Fails(t, describeTopicPartitions(10, t.Name("bad name")), kerr.InvalidTopicException)
	suite.OK(t, describeTopicPartitions(0, topic.Name))
	suite.OK(t, describeTopicPartitions(10, topic.Name, topic.Name))

	req := describeTopicPartitions(10, topic.Name)
	req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: missing.Name}
	suite.Fails(t, req, kerr.InvalidRequest)
	req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic.Name, Partition: -1}
	suite.Fails(t, req, kerr.InvalidRequest)
	req.Cursor.Partition = 7
	suite.OK(t, req)
}
