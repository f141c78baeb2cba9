package config

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
)

const (
	minuteMs = 60_000
	hourMs   = 60 * minuteMs
)

var topicKind = defineKind(kmsg.ConfigResourceTypeTopic, "topic", kmsg.ConfigSourceDynamicTopicConfig)

// Topic settings. Spans stay in milliseconds, as record timestamps are.
var (
	TopicCleanupPolicy  = inherit(topicKind, "cleanup.policy", logCleanupPolicy)
	TopicRetentionBytes = inherit(topicKind, "retention.bytes", logRetentionBytes)
	TopicRetentionMs    = defineOn(topicKind, longType, "retention.ms", "604800000",
		"How long records are kept under the delete policy. At -1 there is no limit.", atLeast(-1),
		fallback(logRetentionMs, 1), fallback(logRetentionMinutes, minuteMs), fallback(logRetentionHours, hourMs))

	// TopicSegmentBytes yields to TopicInternalSegmentBytes where that is positive.
	TopicSegmentBytes         = inherit(topicKind, "segment.bytes", logSegmentBytes)
	TopicInternalSegmentBytes = defineOn(topicKind, intType, "internal.segment.bytes", "",
		"Replaces segment.bytes and has no lower bound. It is meant for tests.", hidden)
	TopicSegmentMs = defineOn(topicKind, longType, "segment.ms", "604800000",
		"The age at which a new segment is begun.", atLeast(1), fallback(logRollMs, 1), fallback(logRollHours, hourMs))
	TopicSegmentJitterMs = defineOn(topicKind, longType, "segment.jitter.ms", "0",
		"The most that is taken off segment.ms at random, so that partitions do not all roll at once.", atLeast(0),
		fallback(logRollJitterMs, 1), fallback(logRollJitterHours, hourMs))
	TopicSegmentIndexBytes  = inherit(topicKind, "segment.index.bytes", logIndexSizeMaxBytes)
	TopicIndexIntervalBytes = inherit(topicKind, "index.interval.bytes", logIndexIntervalBytes)

	TopicFlushMessages = inherit(topicKind, "flush.messages", logFlushMessages)
	TopicFlushMs       = defineOn(topicKind, longType, "flush.ms", noLimit,
		"How long a record may stay unsynced.", atLeast(0), fallback(logFlushMs, 1), fallback(logFlushSchedulerMs, 1))

	TopicDeleteRetentionMs      = inherit(topicKind, "delete.retention.ms", logDeleteRetentionMs)
	TopicMinCleanableDirtyRatio = inherit(topicKind, "min.cleanable.dirty.ratio", logMinCleanableRatio)
	TopicMinCompactionLagMs     = inherit(topicKind, "min.compaction.lag.ms", logMinCompactionLagMs)
	TopicMaxCompactionLagMs     = inherit(topicKind, "max.compaction.lag.ms", logMaxCompactionLagMs)

	TopicMaxMessageBytes      = inherit(topicKind, "max.message.bytes", messageMaxBytes)
	TopicMaxDecompressedBytes = inherit(topicKind, "max.decompressed.message.bytes", maxDecompressedBytes)
	TopicTimestampType        = inherit(topicKind, "message.timestamp.type", logTimestampType)
	TopicTimestampBeforeMaxMs = inherit(topicKind, "message.timestamp.before.max.ms", logTimestampBeforeMaxMs)
	TopicTimestampAfterMaxMs  = inherit(topicKind, "message.timestamp.after.max.ms", logTimestampAfterMaxMs)
	TopicCompressionType      = inherit(topicKind, "compression.type", compressionType)
	TopicGzipLevel            = inherit(topicKind, "compression.gzip.level", compressionGzipLevel)
	TopicLz4Level             = inherit(topicKind, "compression.lz4.level", compressionLz4Level)
	TopicZstdLevel            = inherit(topicKind, "compression.zstd.level", compressionZstdLevel)

	TopicMinInsyncReplicas       = inherit(topicKind, "min.insync.replicas", minInsyncReplicas)
	TopicUncleanLeaderElection   = inherit(topicKind, "unclean.leader.election.enable", uncleanLeaderElection)
	TopicLeaderThrottledReplicas = defineOn(topicKind, listType, "leader.replication.throttled.replicas", "",
		"The replicas that leader.replication.throttled.rate applies to when they lead.", replicaList)
	TopicFollowerThrottledReplicas = defineOn(topicKind, listType, "follower.replication.throttled.replicas", "",
		"The replicas that follower.replication.throttled.rate applies to when they follow.", replicaList)

	TopicImportSource = defineOn(topicKind, stringType, imported.Setting, "",
		"Set by klamm import and klamm restore while they fill the topic, which takes no other writes meanwhile.", hidden)
	_ = defineOn(topicKind, stringType, imported.LeaseSetting, "",
		"Set by klamm import on a compacted topic, to notice a pause in which tombstones may have expired.", hidden)
)

// Tools and applications set these on any broker, so they are checked, stored
// and described, though nothing reads them.
var (
	_ = inherit(topicKind, "file.delete.delay.ms", logSegmentDeleteDelayMs)
	_ = inherit(topicKind, "preallocate", logPreallocate)
	_ = inherit(topicKind, "local.retention.ms", logLocalRetentionMs)
	_ = inherit(topicKind, "local.retention.bytes", logLocalRetentionBytes)
	_ = inherit(topicKind, "remote.copy.lag.ms", logRemoteCopyLagMs)
	_ = inherit(topicKind, "remote.copy.lag.bytes", logRemoteCopyLagBytes)
	_ = defineOn(topicKind, boolType, "remote.log.copy.disable", "false", tieredOnly)
	_ = defineOn(topicKind, boolType, "remote.log.delete.on.disable", "false", tieredOnly)
	_ = defineOn(topicKind, boolType, "remote.storage.enable", "false",
		"Whether old segments move to tiered storage.", onlyFalse("tiered storage"))
	TopicDeadLetterEnable = defineOn(topicKind, boolType, "errors.deadletterqueue.group.enable", "false",
		"Whether share groups may use the topic as a dead-letter queue.")
)

var replicaList = satisfying("* or a list of PARTITION:BROKER", func(items []string) bool {
	if strings.Join(items, "") == "*" {
		return true
	}
	for _, item := range items {
		partition, broker, _ := strings.Cut(item, ":")
		if item != "" && (!isDigits(partition) || !isDigits(broker)) {
			return false
		}
	}
	return true
})

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// Topic returns the settings of a topic that has the given ones of its own. It keeps the map.
func (v *Values) Topic(overrides map[string]string) *ResourceValues {
	return &ResourceValues{kind: topicKind, broker: v, overrides: overrides}
}

// ValidateTopic checks the whole set of a topic's own settings, over this broker's defaults.
func (v *Values) ValidateTopic(configs map[string]string) error {
	if err := topicKind.validate(configs); err != nil {
		return err
	}
	topic := v.Topic(configs)
	if low, high := TopicMinCompactionLagMs.Get(topic), TopicMaxCompactionLagMs.Get(topic); low > high {
		return protocol.Errorf(kerr.InvalidConfig, "%s=%d must not be above %s=%d",
			TopicMinCompactionLagMs.Name(), low, TopicMaxCompactionLagMs.Name(), high)
	}
	return nil
}
