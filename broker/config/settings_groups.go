package config

const areaGroups = "Groups and offsets"

// Classic groups and committed offsets.
var (
	GroupMinSessionTimeout = define(areaGroups, intMillis, "group.min.session.timeout.ms", "6000",
		"The shortest session timeout that a member of a classic group may ask for.")
	GroupMaxSessionTimeout = define(areaGroups, intMillis, "group.max.session.timeout.ms", "1800000",
		"The longest session timeout that a member of a classic group may ask for.", notBelow(GroupMinSessionTimeout))
	GroupInitialRebalanceDelay = define(areaGroups, intMillis, "group.initial.rebalance.delay.ms", "100",
		"How long an empty classic group waits for more members before its first assignment. "+
			"If unset, it also waits up to Kafka's default of 3000 while a subscribed topic does not exist.",
		atLeast(0))
	GroupMaxSize = define(areaGroups, intType, "group.max.size", "2147483647",
		"The most members in a classic group.", atLeast(1))
	OffsetMetadataMaxBytes = define(areaGroups, intType, "offset.metadata.max.bytes", "4096",
		"The longest text that may be stored with a committed offset.")
	OffsetsCommitTimeout = define(areaGroups, intMillis, "offsets.commit.timeout.ms", "5000",
		"How long the group coordinator waits for a write to be replicated.", atLeast(1))
	OffsetsRetention = define(areaGroups, intMinutes, "offsets.retention.minutes", "10080",
		"How long committed offsets are kept once their group is empty or no longer reads the topic.", atLeast(1))
	OffsetsRetentionCheckInterval = define(areaGroups, longMillis, "offsets.retention.check.interval.ms", "600000",
		"How often expired offsets are removed.", atLeast(1))
	OffsetsTopicPartitions = define(areaGroups, intType, "offsets.topic.num.partitions", "50",
		"The partitions that __consumer_offsets is created with.", atLeast(1))
	OffsetsTopicReplicationFactor = define(areaGroups, shortType, "offsets.topic.replication.factor", "3",
		"The replicas that __consumer_offsets is created with. "+
			"If unset, as many as there are registered brokers, up to 3, and it gains replicas as brokers join.",
		atLeast(1))
	OffsetsTopicSegmentBytes = define(areaGroups, intType, "offsets.topic.segment.bytes", "104857600",
		"The segment size that __consumer_offsets is created with.", atLeast(minSegmentBytes))
)
