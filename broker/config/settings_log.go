package config

const (
	areaLog      = "Log upkeep"
	areaDefaults = "Defaults for topics"

	minSegmentBytes = 1 << 20
)

// The broker's own work on its logs.
var (
	SyncBeforeAck = define(areaLog, boolType, "sync.before.ack", "true",
		"Whether this broker syncs a write with acks=all, an offset commit, "+
			"a transaction's outcome and a share acknowledgement "+
			"to disk before it counts as stored. With false, as in Kafka, a power loss on all replicas can take them. "+
			"Kafka has no such setting.")
	LogRetentionCheckInterval = define(areaLog, longMillis, "log.retention.check.interval.ms", "300000",
		"How often segments are checked against their topic's retention.", atLeast(1))
	LogCleanerEnable = define(areaLog, boolType, "log.cleaner.enable", "true",
		"Whether compaction runs. Without it the internal topics grow without bound.")
	LogCleanerBackoff = define(areaLog, longMillis, "log.cleaner.backoff.ms", "15000",
		"How long compaction rests when no partition needs it.", dynamic, atLeast(0))
	LogCleanerBufferBytes = define(areaLog, longType, "log.cleaner.dedupe.buffer.size", "134217728",
		"The most memory that compaction uses to remember keys. With less it needs more passes.", dynamic, atLeast(1))
	LogCheckpointInterval = define(areaLog, intMillis, "log.flush.offset.checkpoint.interval.ms", "60000",
		"How often the broker records how far each log is synced, which bounds the work after a crash.", atLeast(0))
	ProducerIDExpiration = define(areaLog, intMillis, "producer.id.expiration.ms", "86400000",
		"How long a partition remembers an idle producer, and so can recognize its retries.", dynamic, atLeast(1))
	ProducerIDExpirationCheckInterval = define(areaLog, intMillis, "producer.id.expiration.check.interval.ms", "600000",
		"How often idle producers are forgotten.", hidden, atLeast(1))
)

var notZero = satisfying("positive, or -1 for no limit", func(span int64) bool { return span != 0 })

// Defaults for topics. They are read through the topic settings that inherit them.
var (
	logCleanupPolicy = define(areaDefaults, listType, "log.cleanup.policy", "delete",
		"How old records go: delete drops segments by age and size, compact keeps each key's latest record. "+
			"With neither, all stay.",
		dynamic, distinct, listOf("compact", "delete"))
	logRetentionMs = define(areaDefaults, longType, "log.retention.ms", "",
		"How long records are kept under the delete policy. If unset, log.retention.minutes applies.", dynamic, notZero)
	logRetentionMinutes = define(areaDefaults, intType, "log.retention.minutes", "",
		"log.retention.ms in minutes. If unset, log.retention.hours applies.", notZero)
	logRetentionHours = define(areaDefaults, intType, "log.retention.hours", "168",
		"log.retention.ms in hours.", notZero)
	logRetentionBytes = define(areaDefaults, longType, "log.retention.bytes", "-1",
		"The size that each partition is cut back to under the delete policy. Negative means no limit.", dynamic)

	logSegmentBytes = define(areaDefaults, intType, "log.segment.bytes", "1073741824",
		"The size at which a new segment file is begun. Retention and compaction work on whole segments.",
		dynamic, atLeast(minSegmentBytes))
	logRollMs = define(areaDefaults, longType, "log.roll.ms", "",
		"The age at which a new segment is begun. If unset, log.roll.hours applies.", dynamic, atLeast(1))
	logRollHours = define(areaDefaults, intType, "log.roll.hours", "168",
		"log.roll.ms in hours.", atLeast(1))
	logRollJitterMs = define(areaDefaults, longType, "log.roll.jitter.ms", "",
		"The most that is taken off a segment's age limit at random. If unset, log.roll.jitter.hours applies.",
		dynamic, atLeast(0))
	logRollJitterHours = define(areaDefaults, intType, "log.roll.jitter.hours", "0",
		"log.roll.jitter.ms in hours.", atLeast(0))
	logIndexSizeMaxBytes = define(areaDefaults, intType, "log.index.size.max.bytes", "10485760",
		"The size of a segment's index at which a new segment is begun.", dynamic, atLeast(4))
	logIndexIntervalBytes = define(areaDefaults, intType, "log.index.interval.bytes", "4096",
		"The bytes of log between two index entries.", dynamic, atLeast(0))
	logSegmentDeleteDelayMs = define(areaDefaults, longType, "log.segment.delete.delay.ms", "60000",
		"No effect: a deleted segment's file goes as soon as no fetch is reading it.", dynamic, atLeast(0))
	logPreallocate = define(areaDefaults, boolType, "log.preallocate", "false",
		"No effect: segment files grow as they are written.", dynamic)

	logFlushMessages = define(areaDefaults, longType, "log.flush.interval.messages", noLimit,
		"How many records may be written before the log is synced to disk. "+
			"At 1, even a write with acks=1 is acknowledged only once it is synced.",
		dynamic, atLeast(1))
	logFlushMs = define(areaDefaults, longType, "log.flush.interval.ms", "",
		"How long a record may stay unsynced. If unset, log.flush.scheduler.interval.ms applies.", dynamic, atLeast(0))
	logFlushSchedulerMs = define(areaDefaults, longType, "log.flush.scheduler.interval.ms", noLimit,
		"Stands in for log.flush.interval.ms when that is unset.", atLeast(0))

	logDeleteRetentionMs = define(areaDefaults, longType, "log.cleaner.delete.retention.ms", "86400000",
		"How long compaction keeps a tombstone, so that readers can see the deletion.", dynamic, atLeast(0))
	logMinCleanableRatio = define(areaDefaults, doubleType, "log.cleaner.min.cleanable.ratio", "0.5",
		"The share of a partition that must be uncompacted before it is compacted again.", dynamic, fraction)
	logMinCompactionLagMs = define(areaDefaults, longType, "log.cleaner.min.compaction.lag.ms", "0",
		"How long a record is safe from compaction.", dynamic, atLeast(0))
	logMaxCompactionLagMs = define(areaDefaults, longType, "log.cleaner.max.compaction.lag.ms", noLimit,
		"How long a record may wait for compaction, however small the uncompacted share.",
		dynamic, atLeast(1), notBelow(logMinCompactionLagMs))

	messageMaxBytes = define(areaDefaults, intType, "message.max.bytes", "1048588",
		"The largest record batch, measured after compression.", dynamic, atLeast(0))
	maxDecompressedBytes = define(areaDefaults, intType, "max.decompressed.message.bytes", "2147483639",
		"The largest that a record in a compressed batch may be once unpacked.", dynamic, between(1, 2147483639))
	logTimestampType = define(areaDefaults, stringType, "log.message.timestamp.type", "CreateTime",
		"Whose clock stamps a record: the producer's (CreateTime) or the broker's (LogAppendTime).",
		dynamic, oneOf("CreateTime", "LogAppendTime"))
	logTimestampBeforeMaxMs = define(areaDefaults, longType, "log.message.timestamp.before.max.ms", noLimit,
		"How far a producer's timestamp may lie behind the broker's clock.", dynamic, atLeast(0))
	logTimestampAfterMaxMs = define(areaDefaults, longType, "log.message.timestamp.after.max.ms", "3600000",
		"How far a producer's timestamp may lie ahead of the broker's clock.", dynamic, atLeast(0))

	compressionType = define(areaDefaults, stringType, "compression.type", "producer",
		"The codec that batches are stored in. With producer they stay as they came.",
		dynamic, oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"))
	compressionGzipLevel = define(areaDefaults, intType, "compression.gzip.level", "-1",
		"The level at which the broker recompresses to gzip.",
		dynamic, satisfying("from 1 to 9, or -1", func(level int64) bool { return level == -1 || 1 <= level && level <= 9 }))
	compressionLz4Level = define(areaDefaults, intType, "compression.lz4.level", "9",
		"The level at which the broker recompresses to lz4.", dynamic, between(1, 17))
	compressionZstdLevel = define(areaDefaults, intType, "compression.zstd.level", "3",
		"The level at which the broker recompresses to zstd.", dynamic, between(-131072, 22))

	logLocalRetentionMs    = define(areaDefaults, longType, "log.local.retention.ms", "-2", tieredOnly, dynamic, atLeast(-2))
	logLocalRetentionBytes = define(areaDefaults, longType, "log.local.retention.bytes", "-2", tieredOnly, dynamic, atLeast(-2))
	logRemoteCopyLagMs     = define(areaDefaults, longType, "log.remote.copy.lag.ms", "0", tieredOnly, dynamic, atLeast(-1))
	logRemoteCopyLagBytes  = define(areaDefaults, longType, "log.remote.copy.lag.bytes", "-1", tieredOnly, dynamic, atLeast(-1))
)

const tieredOnly = "No effect: it applies to tiered storage."
