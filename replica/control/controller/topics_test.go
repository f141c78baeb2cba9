package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestCreateTopicRefusals(t *testing.T) {
	k := newCluster(t, 3)
	k.create(placed("a.b", 1, 1))
	k.kill(3)
	counted, gapped, repeated := assigned("n", ids(1)), assigned("n", ids(1), ids(2)), assigned("n", ids(1), ids(2))
	counted.NumPartitions, gapped.ReplicaAssignment[1].Partition, repeated.ReplicaAssignment[1].Partition = 1, 2, 0

	for name, test := range map[string]struct {
		topic newTopic
		want  error
	}{
		"taken, before all else":     {configured(placed("a.b", 0, 0), "unknown", new("")), kerr.TopicAlreadyExists},
		"lookalike":                  {placed("a_b", 1, 1), kerr.InvalidTopicException},
		"bad name before configs":    {configured(placed("a/b", 1, 1), "unknown", new("")), kerr.InvalidTopicException},
		"reserved":                   {placed(metadataTopicName, 1, 1), kerr.InvalidRequest},
		"configs before counts":      {configured(placed("n", 0, 0), "unknown", new("")), kerr.InvalidConfig},
		"null config":                {configured(placed("n", 1, 1), "k", nil), kerr.InvalidConfig},
		"replicas before partitions": {placed("n", 0, 0), kerr.InvalidReplicationFactor},
		"partitions before brokers":  {placed("n", -2, 4), kerr.InvalidPartitions},
		"too few brokers":            {placed("n", 1, 4), kerr.InvalidReplicationFactor},
		"too many partitions":        {placed("a.b", 1<<31-1, 1), kerr.PolicyViolation},
		"assignment and count":       {counted, kerr.InvalidRequest},
		"assignment with a gap":      {gapped, kerr.InvalidReplicaAssignment},
		"partition assigned twice":   {repeated, kerr.InvalidReplicaAssignment},
		"empty assignment":           {assigned("n", nil), kerr.InvalidReplicaAssignment},
		"unknown broker":             {assigned("n", ids(1, 4)), kerr.InvalidReplicaAssignment},
		"broker twice":               {assigned("n", ids(1, 1)), kerr.InvalidReplicaAssignment},
		"uneven replicas":            {assigned("n", ids(1, 2), ids(1)), kerr.InvalidReplicaAssignment},
		"only fenced brokers":        {assigned("n", ids(3)), kerr.InvalidReplicaAssignment},
	} {
		before := k.image
		result := k.tryCreate(test.topic)[0]
		require.Equal(t, test.want, kerr.ErrorForCode(result.ErrorCode), name)
		require.NotEmpty(t, result.ErrorMessage, name)
		require.Equal(t, int32(-1), result.NumPartitions, name)
		require.Same(t, before, k.image, name)
	}
}

func TestCreateTopicsAnswersEachNameOnce(t *testing.T) {
	k := newCluster(t, 1)
	results := k.tryCreate(placed("twice", 1, 1), configured(placed("once", -1, -1), "k", new("v")), placed("twice", 1, 1))
	require.Len(t, results, 2)
	require.Equal(t, kerr.InvalidRequest.Code, results[0].ErrorCode)
	require.Nil(t, k.image.Topic("twice"))
	require.Equal(t, []any{int32(2), int16(1), k.image.Topic("once").ID},
		[]any{results[1].NumPartitions, results[1].ReplicationFactor, protocol.UUID(results[1].TopicID)})
	require.Equal(t, map[string]string{"k": "v"}, k.image.Configs(metadata.TopicResource("once")))
}

func TestValidateOnlyChangesNothing(t *testing.T) {
	k := newCluster(t, 1)
	k.createT(1, 1)
	before := k.image
	require.Zero(t, handle[*kmsg.CreateTopicsResponse](k, &kmsg.CreateTopicsRequest{
		ValidateOnly: true, Topics: []newTopic{placed("n", 3, 1)}}).Topics[0].ErrorCode)
	require.Zero(t, handle[*kmsg.CreatePartitionsResponse](k, &kmsg.CreatePartitionsRequest{
		ValidateOnly: true, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}}).Topics[0].ErrorCode)
	require.Zero(t, handle[*kmsg.AlterConfigsResponse](k, &kmsg.AlterConfigsRequest{
		ValidateOnly: true, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t"}},
	}).Resources[0].ErrorCode)
	require.Same(t, before, k.image)
}

func TestClusterPartitionLimitCountsTheWholeRequest(t *testing.T) {
	k := newCluster(t, 1)
	k.options.MaxPartitions = 5
	k.failOver()
	results := k.tryCreate(placed("a", 3, 1), placed("b", 3, 1), placed("c", 2, 1))
	require.Equal(t, []int16{0, kerr.PolicyViolation.Code, 0}, []int16{results[0].ErrorCode, results[1].ErrorCode, results[2].ErrorCode})
}

func TestCreatePartitions(t *testing.T) {
	k := newCluster(t, 3)
	k.createT(1, 1, 2)
	grow := func(name string, count int32, replicas ...[]int32) error {
		topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
		for _, brokers := range replicas {
			topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
		}
		resp := handle[*kmsg.CreatePartitionsResponse](k, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{topic}})
		return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	require.Equal(t, kerr.UnknownTopicOrPartition, grow("none", 2))
	require.Equal(t, kerr.InvalidPartitions, grow("t", 1))
	require.Equal(t, kerr.InvalidPartitions, grow("t", -1<<31))
	require.Equal(t, kerr.PolicyViolation, grow("t", 1<<31-1))
	require.Equal(t, kerr.InvalidReplicaAssignment, grow("t", 3, ids(1, 2)))
	require.Equal(t, kerr.InvalidReplicaAssignment, grow("t", 2, ids(1)))

	require.NoError(t, grow("t", 2, ids(3, 1)))
	require.NoError(t, grow("t", 3))
	partitions := k.image.Topic("t").Partitions
	require.Equal(t, ids(3, 1), partitions[1].Replicas)
	require.Equal(t, ids(2, 3), partitions[2].Replicas, "the new partition evens the topic out")
}

func TestDeleteTopics(t *testing.T) {
	k := newCluster(t, 1)
	id := map[string]protocol.UUID{}
	for _, name := range []string{"by-name", "by-id", "twice", "both-ways", "both-fields"} {
		id[name] = k.create(configured(placed(name, 1, 1), "k", new("v"))).ID
	}
	resp := handle[*kmsg.DeleteTopicsResponse](k, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{
		{Topic: new("by-name")}, {TopicID: id["by-id"]},
		{Topic: new("twice")}, {Topic: new("twice")},
		{TopicID: id["both-ways"]}, {Topic: new("both-ways")},
		{Topic: new("both-fields"), TopicID: id["both-fields"]}, {},
		{Topic: new("none")}, {TopicID: protocol.UUID{1}},
	}})
	for at := range resp.Topics {
		resp.Topics[at].ErrorMessage = nil
	}
	require.Equal(t, []kmsg.DeleteTopicsResponseTopic{
		{Topic: new("by-name"), TopicID: id["by-name"]},
		{Topic: new("by-id"), TopicID: id["by-id"]},
		{Topic: new("twice"), ErrorCode: kerr.InvalidRequest.Code},
		{Topic: new("both-ways"), TopicID: id["both-ways"], ErrorCode: kerr.InvalidRequest.Code},
		{Topic: new("both-fields"), TopicID: id["both-fields"], ErrorCode: kerr.InvalidRequest.Code},
		{ErrorCode: kerr.InvalidRequest.Code},
		{Topic: new("none"), ErrorCode: kerr.UnknownTopicOrPartition.Code},
		{TopicID: protocol.UUID{1}, ErrorCode: kerr.UnknownTopicID.Code},
	}, resp.Topics)
	require.Equal(t, 3, k.image.TopicCount())

	require.NotEqual(t, id["by-name"], k.create(placed("by-name", 1, 1)).ID)
	require.Empty(t, k.image.Configs(metadata.TopicResource("by-name")))

	k.options.DisableTopicDeletion = true
	k.failOver()
	for version, want := range map[int16]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.TopicDeletionDisabled} {
		resp := handle[*kmsg.DeleteTopicsResponse](k, &kmsg.DeleteTopicsRequest{Version: version, TopicNames: []string{"twice"}})
		require.Equal(t, want.Code, resp.Topics[0].ErrorCode)
	}
}

func TestAlteringConfigs(t *testing.T) {
	k := newCluster(t, 1)
	k.create(placed("t", 1, 1))
	topic := metadata.TopicResource("t")
	list := func(op kmsg.IncrementalAlterConfigOp, value string) configOp {
		return configOp{Name: "cleanup.policy", Op: op, Value: &value}
	}

	require.NoError(t, k.alter(topic, set("a", "1"), set("b", "2"), list(kmsg.IncrementalAlterConfigOpAppend, "compact,delete")))
	require.Equal(t, map[string]string{"a": "1", "b": "2", "cleanup.policy": "delete,compact"}, k.image.Configs(topic))
	require.NoError(t, k.alter(topic, configOp{Name: "a", Op: kmsg.IncrementalAlterConfigOpDelete}, list(kmsg.IncrementalAlterConfigOpSubtract, "delete")))
	require.Equal(t, map[string]string{"b": "2", "cleanup.policy": "compact"}, k.image.Configs(topic))

	replacement := kmsg.AlterConfigsRequestResource{
		ResourceType: topic.Type, ResourceName: "t", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "c", Value: new("3")}},
	}
	resp := handle[*kmsg.AlterConfigsResponse](k, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{replacement, replacement}})
	require.Equal(t, []int16{42, 42}, []int16{resp.Resources[0].ErrorCode, resp.Resources[1].ErrorCode})
	handle[*kmsg.AlterConfigsResponse](k, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{replacement}})
	require.Equal(t, map[string]string{"c": "3"}, k.image.Configs(topic))

	group := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "not yet a group"}
	require.NoError(t, k.alter(group, set("a", "1")))
	require.Equal(t, map[string]string{"a": "1"}, k.image.Configs(group))
}

func TestConfigRefusals(t *testing.T) {
	k := newCluster(t, 1)
	k.create(placed("t", 1, 1))
	topic, ok := metadata.TopicResource("t"), []configOp{set("a", "1")}
	broker := func(name string) metadata.Resource {
		return metadata.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: name}
	}
	for name, test := range map[string]struct {
		resource metadata.Resource
		ops      []configOp
		want     error
	}{
		"key twice":               {topic, []configOp{set("a", "1"), set("a", "2")}, kerr.InvalidRequest},
		"null value":              {topic, []configOp{{Name: "a"}}, kerr.InvalidRequest},
		"unknown operation":       {topic, []configOp{{Name: "a", Op: 9, Value: new("")}}, kerr.InvalidRequest},
		"append to a scalar":      {topic, []configOp{{Name: "a", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}}, kerr.InvalidConfig},
		"huge value":              {topic, []configOp{set("a", strings.Repeat("x", 1<<15))}, kerr.InvalidConfig},
		"invalid before missing":  {metadata.TopicResource("none"), []configOp{set("unknown", "")}, kerr.InvalidConfig},
		"missing topic":           {metadata.TopicResource("none"), ok, kerr.UnknownTopicOrPartition},
		"bad topic name":          {metadata.TopicResource("a b"), ok, kerr.InvalidTopicException},
		"no topic name":           {metadata.TopicResource(""), ok, kerr.InvalidRequest},
		"no group name":           {metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig}, ok, kerr.InvalidRequest},
		"unknown type":            {metadata.Resource{Type: 3, Name: "t"}, ok, kerr.InvalidRequest},
		"bad broker id":           {broker("01"), ok, kerr.InvalidRequest},
		"missing broker":          {broker("2"), ok, kerr.BrokerIDNotRegistered},
		"one broker's minimum":    {broker("1"), []configOp{set(minISRSetting, "2")}, kerr.InvalidConfig},
		"cluster minimum removed": {broker(""), []configOp{{Name: minISRSetting, Op: kmsg.IncrementalAlterConfigOpDelete}}, kerr.InvalidConfig},
	} {
		before := k.image
		require.Equal(t, test.want, k.alter(test.resource, test.ops...), name)
		require.Same(t, before, k.image, name)
	}
}
