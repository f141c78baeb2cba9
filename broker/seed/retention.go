package seed

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
)

// toCreate returns the topic as it is created. Retention counts from a record's
// timestamp, so a fixed one would make the same file lose its records from some day on.
func (t *topic) toCreate() node.Topic {
	created, retention := t.Topic, config.TopicRetentionMs.Name()
	_, isDeclared := t.Settings[retention]
	if !isDeclared && slices.ContainsFunc(t.records, func(r firstRecord) bool { return r.timestampMs != unset }) {
		created.Settings = map[string]string{retention: "-1"}
		maps.Copy(created.Settings, t.Settings)
	}
	return created
}

// checkRetention refuses records that a topic with these settings would drop at once.
func (t *topic) checkRetention(settings *config.ResourceValues, nowMs int64) error {
	retentionMs := config.TopicRetentionMs.Get(settings)
	if retentionMs < 0 || !slices.Contains(config.TopicCleanupPolicy.Get(settings), "delete") ||
		config.TopicTimestampType.Get(settings) == "LogAppendTime" {
		return nil
	}
	for _, r := range t.records {
		if r.timestampMs != unset && nowMs-r.timestampMs > retentionMs {
			return fmt.Errorf("the timestamp on line %d, %s, is past the topic's retention.ms=%d, "+
				"which would drop the record at once; "+
				"give the topic retention.ms: -1, or go on regardless with --allow-expired",
				r.line, time.UnixMilli(r.timestampMs).UTC().Format(time.RFC3339), retentionMs)
		}
	}
	return nil
}
