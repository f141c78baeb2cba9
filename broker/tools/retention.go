package tools

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Forever is the retention of a topic that drops no record for its timestamp.
const Forever = -1

// RetentionMs returns how old a record's own timestamp may be before the topic drops it, or Forever.
func RetentionMs(ctx context.Context, client *kgo.Client, topic string) (int64, error) {
	all, err := TopicSettings(ctx, client, topic)
	if err != nil {
		return 0, err
	}
	settings := all[topic]
	if !strings.Contains(SettingValue(settings, "cleanup.policy"), "delete") || SettingValue(settings, "message.timestamp.type") == "LogAppendTime" {
		return Forever, nil
	}
	retentionMs, err := strconv.ParseInt(SettingValue(settings, "retention.ms"), 10, 64)
	return max(retentionMs, Forever), err
}

// AgeMs returns how old a record is that has yet to be written.
func AgeMs(record *kgo.Record) int64 {
	if record.Timestamp.IsZero() {
		return 0
	}
	return time.Now().UnixMilli() - record.Timestamp.UnixMilli()
}

// KeepForever ends a topic's retention by time.
func KeepForever(ctx context.Context, client *kgo.Client, topic string) error {
	forever := map[string]string{"retention.ms": strconv.Itoa(Forever)}
	return submitSettings(ctx, client, false, SettingsRequest{Of: TopicResource(topic), Set: forever})
}
