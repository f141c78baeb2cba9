package node

import (
	"slices"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
)

// logConfig translates a topic's settings for storage, which knows no names.
func logConfig(topic *config.ResourceValues, broker *config.Values) *storage.Config {
	segmentBytes := config.TopicSegmentBytes.Get(topic)
	if forTests := config.TopicInternalSegmentBytes.Get(topic); forTests > 0 {
		segmentBytes = forTests
	}
	cleanup := config.TopicCleanupPolicy.Get(topic)
	isImporting := config.TopicImportSource.Get(topic) != "" // its log start then follows the source's
	return &storage.Config{
		SegmentBytes:       int64(segmentBytes),
		SegmentMs:          config.TopicSegmentMs.Get(topic),
		SegmentJitterMs:    config.TopicSegmentJitterMs.Get(topic),
		SegmentIndexBytes:  int64(config.TopicSegmentIndexBytes.Get(topic)),
		IndexIntervalBytes: int64(config.TopicIndexIntervalBytes.Get(topic)),

		Delete:         slices.Contains(cleanup, "delete") && !isImporting,
		RetentionMs:    config.TopicRetentionMs.Get(topic),
		RetentionBytes: config.TopicRetentionBytes.Get(topic),

		Compact:                slices.Contains(cleanup, "compact"),
		DeleteRetentionMs:      config.TopicDeleteRetentionMs.Get(topic),
		MinCompactionLagMs:     config.TopicMinCompactionLagMs.Get(topic),
		MaxCompactionLagMs:     config.TopicMaxCompactionLagMs.Get(topic),
		MinCleanableDirtyRatio: config.TopicMinCleanableDirtyRatio.Get(topic),

		FlushMessages: config.TopicFlushMessages.Get(topic),
		FlushMs:       config.TopicFlushMs.Get(topic),
		SyncBeforeAck: config.SyncBeforeAck.Get(broker),

		Rules: batchRules(topic),
	}
}

func batchRules(topic *config.ResourceValues) record.Rules {
	codec, _ := record.ParseCodec(config.TopicCompressionType.Get(topic)) // validated when it was set
	return record.Rules{
		MaxBytes:             config.TopicMaxMessageBytes.Get(topic),
		MaxRecordBytes:       config.TopicMaxDecompressedBytes.Get(topic),
		LogAppendTime:        config.TopicTimestampType.Get(topic) == "LogAppendTime",
		TimestampBeforeMaxMs: config.TopicTimestampBeforeMaxMs.Get(topic),
		TimestampAfterMaxMs:  config.TopicTimestampAfterMaxMs.Get(topic),
		Codec:                codec,
		Levels: record.Levels{
			Gzip: config.TopicGzipLevel.Get(topic),
			LZ4:  config.TopicLz4Level.Get(topic),
			Zstd: config.TopicZstdLevel.Get(topic),
		},
	}
}
