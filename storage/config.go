package storage

import (
	"cmp"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Config holds the topic settings that storage honours, in Kafka's units.
// A Config is never modified once a Log has it.
type Config struct {
	SegmentBytes       int64 // segment.bytes
	SegmentMs          int64 // segment.ms
	SegmentJitterMs    int64 // segment.jitter.ms
	SegmentIndexBytes  int64 // segment.index.bytes
	IndexIntervalBytes int64 // index.interval.bytes

	Delete         bool  // cleanup.policy includes delete
	RetentionMs    int64 // retention.ms; negative for no limit
	RetentionBytes int64 // retention.bytes; negative for no limit

	Compact                bool    // cleanup.policy includes compact
	DeleteRetentionMs      int64   // delete.retention.ms
	MinCompactionLagMs     int64   // min.compaction.lag.ms
	MaxCompactionLagMs     int64   // max.compaction.lag.ms
	MinCleanableDirtyRatio float64 // min.cleanable.dirty.ratio

	FlushMessages int64 // flush.messages
	FlushMs       int64 // flush.ms
	SyncBeforeAck bool  // the broker's sync.before.ack

	// Rules holds max.message.bytes, message.timestamp.* and compression.*.
	// The log fills in Compacted, NowMs and AllowZstd.
	Rules record.Rules
}

// DefaultConfig returns Kafka's defaults.
func DefaultConfig() *Config {
	const hourMs, dayMs = 3_600_000, 86_400_000
	return &Config{
		SegmentBytes:           1 << 30,
		SegmentMs:              7 * dayMs,
		SegmentIndexBytes:      10 << 20,
		IndexIntervalBytes:     4096,
		Delete:                 true,
		RetentionMs:            7 * dayMs,
		RetentionBytes:         -1,
		DeleteRetentionMs:      dayMs,
		MaxCompactionLagMs:     math.MaxInt64,
		MinCleanableDirtyRatio: 0.5,
		FlushMessages:          math.MaxInt64,
		FlushMs:                math.MaxInt64,
		Rules: record.Rules{
			MaxBytes:             1<<20 + 12,
			TimestampBeforeMaxMs: math.MaxInt64,
			TimestampAfterMaxMs:  hourMs,
			Codec:                record.KeepCodec,
		},
	}
}

// syncsEveryAppend reports whether a record counts only once it is synced.
func (c *Config) syncsEveryAppend() bool { return c.FlushMessages <= 1 || c.FlushMs <= 0 }

// flushInterval is how many unsynced records make an append wait for a sync.
func (c *Config) flushInterval() int64 {
	if c.syncsEveryAppend() {
		return 1
	}
	return c.FlushMessages
}

// waitsForSyncs reports whether any record can be kept from counting until it is synced.
func (c *Config) waitsForSyncs() bool { return c.SyncBeforeAck || c.syncsEveryAppend() }

// Options configure a Store. A zero duration or size means Kafka's default.
type Options struct {
	FS     vfs.FS
	Dirs   []string // log.dirs
	NodeID int32
	Logger *zap.Logger
	Clock  *clock.Wall
	// MaxOpenFiles bounds the idle files kept open; 0 derives it from the
	// process's limit.
	MaxOpenFiles int

	RetentionCheckInterval      time.Duration // log.retention.check.interval.ms
	CheckpointInterval          time.Duration // log.flush.offset.checkpoint.interval.ms
	ProducerExpiry              time.Duration // producer.id.expiration.ms
	ProducerExpiryCheckInterval time.Duration // producer.id.expiration.check.interval.ms
	CleanerBackoff              time.Duration // log.cleaner.backoff.ms
	CleanerBufferBytes          int64         // log.cleaner.dedupe.buffer.size
	DisableCleaner              bool          // log.cleaner.enable=false

	// Tests lower the size of a journal file, and the most of one log that a round copies.
	journalBytes, maxCopiedBytes int64
}

func (o Options) withDefaults() Options {
	if o.Logger == nil {
		o.Logger = zap.NewNop()
	}
	if o.MaxOpenFiles == 0 {
		o.MaxOpenFiles = vfs.Descriptors().CachedFiles
	}
	o.RetentionCheckInterval = cmp.Or(o.RetentionCheckInterval, 5*time.Minute)
	o.CheckpointInterval = cmp.Or(o.CheckpointInterval, time.Minute)
	o.ProducerExpiry = cmp.Or(o.ProducerExpiry, 24*time.Hour)
	o.ProducerExpiryCheckInterval = cmp.Or(o.ProducerExpiryCheckInterval, 10*time.Minute)
	o.CleanerBackoff = cmp.Or(o.CleanerBackoff, 15*time.Second)
	o.CleanerBufferBytes = cmp.Or(o.CleanerBufferBytes, 128<<20)
	o.journalBytes = cmp.Or(o.journalBytes, defaultJournalBytes)
	o.maxCopiedBytes = cmp.Or(o.maxCopiedBytes, defaultMaxCopiedBytes)
	return o
}

// nowMs is the system's time, for messages and names. What a log stores or
// decides goes by its folder's clock.
func nowMs() int64 { return time.Now().UnixMilli() }
