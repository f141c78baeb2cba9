package doctor

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/tools"
)

// forever is a retention that no disk will live to see.
const forever = 50 * 365 * 24 * time.Hour

func unlimitedGrowth(topic tools.Topic) []Finding {
	policy := tools.SettingValue(topic.Settings, "cleanup.policy")
	millis, errMillis := strconv.ParseInt(tools.SettingValue(topic.Settings, "retention.ms"), 10, 64)
	bytes, errBytes := strconv.ParseInt(tools.SettingValue(topic.Settings, "retention.bytes"), 10, 64)
	limited := strings.Contains(policy, "delete") && (bytes >= 0 || millis >= 0 && millis < forever.Milliseconds())
	if errMillis != nil || errBytes != nil || limited || strings.Contains(policy, "compact") {
		return nil
	}
	return []Finding{{
		Kind: UnlimitedGrowth, Severity: Warning, Topic: topic.Name,
		Summary: fmt.Sprintf("Topic %q grows without limit", topic.Name),
		Evidence: []string{
			fmt.Sprintf("cleanup.policy=%s, retention.ms=%d, retention.bytes=%d", policy, millis, bytes),
			fmt.Sprintf("records so far: %s; size: %s", tools.FormatCount(topic.Records), tools.FormatBytes(topic.Bytes)),
		},
		Remedy: "Give it retention.ms or retention.bytes, or cleanup.policy=compact if only each key's latest value matters. If it must keep everything, watch the free disk space.",
	}}
}
