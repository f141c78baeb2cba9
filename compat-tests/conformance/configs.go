package conformance

import (
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker

	opSet      = kmsg.IncrementalAlterConfigOpSet
	opDelete   = kmsg.IncrementalAlterConfigOpDelete
	opAppend   = kmsg.IncrementalAlterConfigOpAppend
	opSubtract = kmsg.IncrementalAlterConfigOpSubtract
)

var badTopicConfigs = []string{
	"no.such.config=1", "retention.ms=soon", "retention.ms=-2", "retention.ms=", "cleanup.policy=shred", "segment.bytes=100",
	"compression.type=rar", "min.insync.replicas=0", "min.cleanable.dirty.ratio=1.5", "preallocate=maybe",
	"message.timestamp.type=createtime", "max.message.bytes=4294967296", "leader.replication.throttled.replicas=x",
	"compression.gzip.level=0", "remote.storage.enable=true",
}

func init() {
	add("configs",
		suite.Wire("describes a topic's configs with their sources", describesTopicConfigs, kmsg.DescribeConfigs),
		suite.Wire("describes a broker's configs", describesBrokerConfigs, kmsg.DescribeConfigs),
		suite.Wire("reports resources that it cannot describe", describeConfigsErrors, kmsg.DescribeConfigs),
		suite.Wire("accepts its own defaults as overrides", acceptsDefaults),
		suite.Wire("replaces the whole set", replacesConfigs, kmsg.AlterConfigs),
		suite.Wire("refuses a bad replacement", refusesReplacement, kmsg.AlterConfigs),
		suite.Wire("edits single configs and lists", editsConfigs, kmsg.IncrementalAlterConfigs),
		suite.Wire("refuses bad edits", refusesEdits, kmsg.IncrementalAlterConfigs),
		suite.Wire("applies a change to a live topic", appliesConfigChange),
		suite.Wire("layers topic, broker and cluster values", layersConfigs).Alone(),
		suite.Wire("lists resources", listsConfigResources, kmsg.ListConfigResources),
	)
}

func homeName(t *suite.T) string { return strconv.Itoa(int(t.Home.ID)) }

func topicConfig(t *suite.T, topic suite.Topic, name string) string {
	req := suite.DescribeConfigs(topicResource, topic.Name, name)
	req.IncludeSynonyms = true
	return *suite.OK(t, req).Resources[0].Configs[0].Value
}

// awaitTopicConfig waits, because a broker learns of a change just after the controller confirms it.
func awaitTopicConfig(t *suite.T, topic suite.Topic, name, want string) {
	t.Await(name+" is "+want, func() bool { return topicConfig(t, topic, name) == want })
}

func describesTopicConfigs(t *suite.T) {
	topic := t.Topic(1, "retention.ms=172800000", "cleanup.policy=compact, delete", "min.cleanable.dirty.ratio=.25", "preallocate=FALSE")
	req := suite.DescribeConfigs(topicResource, topic.Name)
	configs := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
	for _, config := range suite.OK(t, req).Resources[0].Configs {
		configs[config.Name] = config
	}
	require.Equal(t, "172800000", *configs["retention.ms"].Value)
	require.Equal(t, "compact,delete", *configs["cleanup.policy"].Value)
	require.Equal(t, "CreateTime", *configs["message.timestamp.type"].Value)
	if t.Version(kmsg.DescribeConfigs) >= 1 {
		require.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, configs["retention.ms"].Source)
		require.Equal(t, kmsg.ConfigSourceDefaultConfig, configs["message.timestamp.type"].Source)
	} else {
		require.False(t, configs["retention.ms"].IsDefault)
		require.True(t, configs["message.timestamp.type"].IsDefault)
	}
	req.IncludeSynonyms, req.IncludeDocumentation = true, true
	suite.OK(t, req)
	require.Len(t, suite.OK(t, suite.DescribeConfigs(topicResource, topic.Name, "segment.ms", "no.such.config")).Resources[0].Configs, 1)
	req.Resources[0].ConfigNames = []string{}
	suite.OK(t, req)
}

func describesBrokerConfigs(t *suite.T) {
	names := []string{
		"num.partitions", "default.replication.factor", "message.max.bytes", "log.retention.hours", "log.retention.ms",
		"log.segment.bytes", "log.cleanup.policy", "compression.type", "delete.topic.enable", "offsets.retention.minutes",
		"group.max.session.timeout.ms", "transaction.max.timeout.ms", "ssl.keystore.password",
	}
	req := suite.DescribeConfigs(brokerResource, homeName(t), names...)
	req.IncludeSynonyms = true
	require.Len(t, suite.OK(t, req).Resources[0].Configs, len(names))
	suite.OK(t, suite.DescribeConfigs(brokerResource, ""))
}

func describeConfigsErrors(t *suite.T) {
	missing := suite.DescribeConfigs(topicResource, t.MissingTopic().Name)
	suite.Fails(t, missing, kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.DescribeConfigs(topicResource, t.Name("bad name")), kerr.InvalidTopicException)
	suite.Fails(t, suite.DescribeConfigs(brokerResource, strconv.Itoa(unknownBroker)), kerr.InvalidRequest)
	suite.Fails(t, suite.DescribeConfigs(brokerResource, "first"), kerr.InvalidRequest)
	suite.Fails(t, suite.DescribeConfigs(kmsg.ConfigResourceTypeUnknown, "x"), kerr.InvalidRequest)
	missing.Resources = append(missing.Resources, suite.DescribeConfigs(topicResource, t.Topic(1).Name, "segment.ms").Resources...)
	require.Len(t, suite.Do(t, missing).Resources, 2)
}

// Mirroring and infrastructure tools copy every config of a topic to another.
func acceptsDefaults(t *suite.T) {
	var configs []string
	for _, config := range suite.OK(t, suite.DescribeConfigs(topicResource, t.Topic(1).Name)).Resources[0].Configs {
		if config.Value != nil {
			configs = append(configs, config.Name+"="+*config.Value)
		}
	}
	suite.OK(t, suite.DescribeConfigs(topicResource, t.Topic(1, configs...).Name))
}

func replacesConfigs(t *suite.T) {
	topic := t.Topic(1, "cleanup.policy=compact")
	dryRun := suite.AlterConfigs(topicResource, topic.Name, "segment.ms=1")
	dryRun.ValidateOnly = true
	suite.OK(t, dryRun)
	require.Equal(t, "compact", topicConfig(t, topic, "cleanup.policy"))

	suite.OK(t, suite.AlterConfigs(topicResource, topic.Name, "retention.bytes=5000000"))
	awaitTopicConfig(t, topic, "retention.bytes", "5000000")
	require.Equal(t, "delete", topicConfig(t, topic, "cleanup.policy"))
	suite.OK(t, suite.AlterConfigs(topicResource, topic.Name))
	awaitTopicConfig(t, topic, "retention.bytes", "-1")
}

func refusesReplacement(t *suite.T) {
	topic := t.Topic(1, "cleanup.policy=compact")
	alter := func(configs ...string) *kmsg.AlterConfigsRequest {
		return suite.AlterConfigs(topicResource, topic.Name, configs...)
	}
	for _, config := range badTopicConfigs {
		suite.Fails(t, alter("segment.ms=5000", config), kerr.InvalidConfig)
	}
	suite.Fails(t, alter("segment.ms"), kerr.InvalidRequest)
	suite.Fails(t, alter("segment.ms=5000", "segment.ms=6000"), kerr.InvalidRequest)
	suite.Fails(t, suite.AlterConfigs(topicResource, t.MissingTopic().Name, "segment.ms=5000"), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.AlterConfigs(kmsg.ConfigResourceTypeUnknown, "x"), kerr.InvalidRequest)
	require.Equal(t, "compact", topicConfig(t, topic, "cleanup.policy"))
}

func editsConfigs(t *suite.T) {
	topic := t.Topic(1, "segment.ms=500000")
	edit := func(op kmsg.IncrementalAlterConfigOp, config, name, want string) {
		suite.OK(t, suite.IncrementalAlterConfigs(topicResource, topic.Name, op, config))
		awaitTopicConfig(t, topic, name, want)
	}
	dryRun := suite.IncrementalAlterConfigs(topicResource, topic.Name, opDelete, "segment.ms")
	dryRun.ValidateOnly = true
	suite.OK(t, dryRun)
	edit(opSet, "retention.bytes=5000000", "retention.bytes", "5000000")
	edit(opDelete, "retention.bytes", "retention.bytes", "-1")
	edit(opDelete, "retention.bytes", "retention.bytes", "-1")
	edit(opAppend, "cleanup.policy=compact", "cleanup.policy", "delete,compact")
	edit(opAppend, "cleanup.policy=compact", "cleanup.policy", "delete,compact")
	edit(opSubtract, "cleanup.policy=delete", "cleanup.policy", "compact")
	edit(opSubtract, "cleanup.policy=compact", "cleanup.policy", "")
	require.Equal(t, "500000", topicConfig(t, topic, "segment.ms"))
}

func refusesEdits(t *suite.T) {
	name := t.Topic(1).Name
	edit := func(op kmsg.IncrementalAlterConfigOp, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
		return suite.IncrementalAlterConfigs(topicResource, name, op, configs...)
	}
	for _, config := range badTopicConfigs {
		suite.Fails(t, edit(opSet, config), kerr.InvalidConfig)
	}
	suite.Fails(t, edit(opSet, "min.compaction.lag.ms=2000", "max.compaction.lag.ms=1000"), kerr.InvalidConfig)
	suite.Fails(t, edit(opAppend, "segment.ms=5"), kerr.InvalidConfig)
	suite.Fails(t, edit(opAppend, "cleanup.policy=shred"), kerr.InvalidConfig)
	suite.Fails(t, edit(opSet, "segment.ms"), kerr.InvalidRequest)
	suite.Fails(t, edit(opSet, "segment.ms=5000", "segment.ms=6000"), kerr.InvalidRequest)
	suite.Do(t, edit(opDelete, "no.such.config"))
	twice := edit(opSet, "segment.ms=5000")
	twice.Resources = slices.Repeat(twice.Resources, 2)
	suite.Fails(t, twice, kerr.InvalidRequest)
	suite.Fails(t, suite.IncrementalAlterConfigs(topicResource, t.MissingTopic().Name, opSet, "segment.ms=5000"), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.IncrementalAlterConfigs(kmsg.ConfigResourceTypeUnknown, "x", opSet), kerr.InvalidRequest)

	// These only validate, in case a broker wrongly accepts them.
	for _, bad := range [][2]string{
		{homeName(t), "node.id=77"}, {homeName(t), "log.retention.ms=soon"},
		{"first", "log.retention.ms=5"}, {strconv.Itoa(unknownBroker), "log.retention.ms=5"},
	} {
		req := suite.IncrementalAlterConfigs(brokerResource, bad[0], opSet, bad[1])
		req.ValidateOnly = true
		suite.Fails(t, req, kerr.InvalidRequest)
	}
}

func appliesConfigChange(t *suite.T) {
	topic := t.Topic(1, "max.message.bytes=200")
	refuses(t, topic, batchOfSize(500), kerr.MessageTooLarge)
	suite.OK(t, suite.IncrementalAlterConfigs(topicResource, topic.Name, opSet, "max.message.bytes=500"))
	t.Await("the batch fits", func() bool {
		return suite.FirstError(suite.Do(t, suite.Produce(topic, 0, batchOfSize(500).Bytes()))) == nil
	})
}

// The config chosen here is harmless to change on a cluster that is in use.
func layersConfigs(t *suite.T) {
	const brokerName, topicName = "log.index.interval.bytes", "index.interval.bytes"
	topic := t.Topic(1)
	if suite.OK(t, suite.DescribeConfigs(topicResource, topic.Name, topicName)).Resources[0].Configs[0].Source != kmsg.ConfigSourceDefaultConfig {
		t.Skipf("the cluster sets %s", brokerName)
	}
	for i, layer := range []struct {
		kind           kmsg.ConfigResourceType
		resource, name string
	}{{brokerResource, "", brokerName}, {brokerResource, homeName(t), brokerName}, {topicResource, topic.Name, topicName}} {
		t.Cleanup(func() { suite.OK(t, suite.IncrementalAlterConfigs(layer.kind, layer.resource, opDelete, layer.name)) })
		value := strconv.Itoa(4100 + i)
		suite.OK(t, suite.IncrementalAlterConfigs(layer.kind, layer.resource, opSet, layer.name+"="+value))
		awaitTopicConfig(t, topic, topicName, value)
		suite.OK(t, suite.DescribeConfigs(layer.kind, layer.resource, layer.name))
	}
}

func listsConfigResources(t *suite.T) {
	topic := t.Topic(1)
	list := func(kinds ...kmsg.ConfigResourceType) *kmsg.ListConfigResourcesRequest {
		req := kmsg.NewPtrListConfigResourcesRequest()
		for _, kind := range kinds {
			req.ResourceTypes = append(req.ResourceTypes, int8(kind))
		}
		return req
	}
	hasTopic := func(req *kmsg.ListConfigResourcesRequest) bool {
		return slices.ContainsFunc(suite.OK(t, req).ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return r.Name == topic.Name })
	}
	// Version 0 lists only client metrics subscriptions.
	if t.Version(kmsg.ListConfigResources) == 0 {
		require.False(t, hasTopic(list()))
		return
	}
	require.True(t, hasTopic(list()))
	require.True(t, hasTopic(list(topicResource)))
	require.Len(t, suite.OK(t, list(brokerResource)).ConfigResources, len(t.Cluster.Brokers))
	suite.Fails(t, list(topicResource, 3), kerr.UnsupportedVersion)
}
