package config

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func find(t *testing.T, all []Description, name string) Description {
	t.Helper()
	i := slices.IndexFunc(all, func(d Description) bool { return d.Name == name })
	require.GreaterOrEqual(t, i, 0, "%s is not described", name)
	return all[i]
}

func TestRetentionFallsBackThroughEveryLevel(t *testing.T) {
	retention := func(v *Values) int64 { return TopicRetentionMs.Get(v.Topic(nil)) }
	require.Equal(t, int64(604800000), retention(mustLoad(t)))
	require.Equal(t, int64(-1), retention(mustLoad(t, "log.retention.hours=-1")))
	require.Equal(t, int64(7200000), retention(mustLoad(t, "log.retention.hours=2")))
	static := mustLoad(t, "log.retention.minutes=3", "log.retention.hours=2")
	require.Equal(t, int64(180000), retention(static))

	cluster, broker := map[string]string{"log.retention.ms": "5"}, map[string]string{"log.retention.ms": "4"}
	require.Equal(t, int64(5), retention(static.WithDynamic(cluster, nil)))
	altered := static.WithDynamic(cluster, broker)
	require.Equal(t, int64(4), retention(altered))
	require.Equal(t, int64(180000), retention(altered.WithDynamic(nil, nil)))

	topic := altered.Topic(map[string]string{"retention.ms": " 03"})
	require.Equal(t, int64(3), TopicRetentionMs.Get(topic))
	require.Equal(t, []Synonym{
		{"retention.ms", new("3"), kmsg.ConfigSourceDynamicTopicConfig},
		{"log.retention.ms", new("4"), kmsg.ConfigSourceDynamicBrokerConfig},
		{"log.retention.ms", new("5"), kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{"log.retention.minutes", new("3"), kmsg.ConfigSourceStaticBrokerConfig},
		{"log.retention.hours", new("2"), kmsg.ConfigSourceStaticBrokerConfig},
		{"log.retention.hours", new("168"), kmsg.ConfigSourceDefaultConfig},
	}, find(t, topic.Describe(), "retention.ms").Synonyms)
}

func TestTopicValuesAreSpelledAsKafkaSpellsThem(t *testing.T) {
	v := mustLoad(t)
	for _, c := range []struct{ name, given, want string }{
		{"cleanup.policy", "compact , delete", "compact,delete"},
		{"cleanup.policy", "", ""},
		{"cleanup.policy", "delete,delete", "delete"},
		{"preallocate", "TRUE", "true"},
		{"min.cleanable.dirty.ratio", "1", "1.0"},
		{"min.cleanable.dirty.ratio", ".010", "0.01"},
		{"min.cleanable.dirty.ratio", "0.0001", "1.0E-4"},
		{"leader.replication.throttled.replicas", "0:1, 1:2", "0:1,1:2"},
		{"follower.replication.throttled.replicas", "*", "*"},
		{"internal.segment.bytes", "100", "100"},
	} {
		configs := map[string]string{c.name: c.given}
		require.NoError(t, v.ValidateTopic(configs))
		described := find(t, v.Topic(configs).Describe(), c.name)
		require.Equal(t, c.want, *described.Value)
		require.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, described.Source)
	}
}

func TestValidateTopicRefuses(t *testing.T) {
	v := mustLoad(t, "log.cleaner.max.compaction.lag.ms=10")
	for _, c := range []struct{ name, given, want string }{
		{"retension.ms", "1", "did you mean retention.ms?"},
		{"log.retention.hours", "1", "on a topic it is called retention.ms"},
		{"retention.ms", "-2", "at least -1"},
		{"retention.ms", "", "whole number"},
		{"segment.bytes", "1048575", "at least 1048576"},
		{"cleanup.policy", "Compact", "a list of compact, delete"},
		{"cleanup.policy", "compact,", "a list of compact, delete"},
		{"compression.type", "none", "one of"},
		{"compression.gzip.level", "0", "from 1 to 9"},
		{"min.cleanable.dirty.ratio", "1.01", "from 0 to 1"},
		{"min.compaction.lag.ms", "11", "must not be above max.compaction.lag.ms=10"},
		{"leader.replication.throttled.replicas", "*,0:1", "PARTITION:BROKER"},
		{"remote.storage.enable", "true", "no tiered storage"},
	} {
		err := v.ValidateTopic(map[string]string{c.name: c.given})
		require.ErrorIs(t, err, kerr.InvalidConfig, c)
		require.ErrorContains(t, err, c.want)
	}
}

func TestDescribeBroker(t *testing.T) {
	v := mustLoad(t, "num.partitions=3", "num.io.threads=4", "my.password=hunter2").WithDynamic(
		map[string]string{"message.max.bytes": "10"}, map[string]string{"message.max.bytes": "20"})
	all := v.Describe()

	partitions := find(t, all, "num.partitions")
	require.Equal(t, "3", *partitions.Value)
	require.Equal(t, kmsg.ConfigSourceStaticBrokerConfig, partitions.Source)
	require.True(t, partitions.ReadOnly)
	require.Nil(t, find(t, all, "log.dirs").Value)
	require.Equal(t, "4", *find(t, all, "num.io.threads").Value)
	require.Equal(t, "20", *find(t, all, "message.max.bytes").Value)

	secret := find(t, all, "my.password")
	require.True(t, secret.Sensitive)
	require.Nil(t, secret.Value)
	require.Nil(t, secret.Synonyms[0].Value)

	defaults := v.describeClusterDefaults()
	require.Len(t, defaults, 1)
	require.Equal(t, "10", *defaults[0].Value)
	require.Equal(t, []Synonym{{"message.max.bytes", new("10"), kmsg.ConfigSourceDynamicDefaultBrokerConfig}}, defaults[0].Synonyms)
}

func TestLists(t *testing.T) {
	require.True(t, IsList(kmsg.ConfigResourceTypeTopic, "cleanup.policy"))
	require.True(t, IsList(kmsg.ConfigResourceTypeBroker, "log.cleanup.policy"))
	require.False(t, IsList(kmsg.ConfigResourceTypeTopic, "retention.ms"))
	require.False(t, IsList(kmsg.ConfigResourceTypeBrokerLogger, "cleanup.policy"))
	require.Equal(t, "delete", ListDefault(kmsg.ConfigResourceTypeTopic, "cleanup.policy"))
}
