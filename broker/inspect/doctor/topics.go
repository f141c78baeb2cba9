package doctor

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/inspect"
)

func replication(topic inspect.Topic) (findings []Finding) {
	minISR, _ := strconv.Atoi(inspect.SettingValue(topic.Settings, "min.insync.replicas"))
	var offline, behind []string
	refusing := 0
	for _, p := range topic.Partitions {
		state := fmt.Sprintf("partition %d: replicas on %s, in sync [%s]", p.Partition, inspect.FormatNumbers(p.Replicas), inspect.FormatNumbers(p.ISR))
		if p.Offline() {
			offline = append(offline, state)
		} else if p.UnderReplicated() {
			behind = append(behind, state)
			if len(p.ISR) < minISR {
				refusing++
			}
		}
	}
	if len(offline) > 0 {
		findings = append(findings, Finding{
			Kind: OfflinePartitions, Severity: Critical, Topic: topic.Name,
			Summary:  fmt.Sprintf("Topic %q has %s without a leader, which cannot be read or written", topic.Name, inspect.Plural(len(offline), "partition")),
			Evidence: examples(offline),
			Remedy:   "Start the brokers that hold these replicas. klamm cluster shows which are up.",
		})
	}
	if len(behind) > 0 {
		finding := Finding{
			Kind: UnderReplicated, Severity: Warning, Topic: topic.Name,
			Summary:  fmt.Sprintf("Topic %q has %s with a replica out of sync", topic.Name, inspect.Plural(len(behind), "partition")),
			Evidence: examples(behind),
			Remedy:   "Start the brokers that are missing from klamm cluster. If all are up, check the disk and network of those out of sync; one that was just started or given a replica catches up by itself.",
		}
		if refusing > 0 {
			finding.Severity = Critical
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("writes with acks=all are refused on %s, below min.insync.replicas=%d", inspect.Plural(refusing, "partition"), minISR))
		}
		findings = append(findings, finding)
	}
	return findings
}

// forever is a retention that no disk will live to see.
const forever = 50 * 365 * 24 * time.Hour

func unlimitedGrowth(topic inspect.Topic) []Finding {
	policy := inspect.SettingValue(topic.Settings, "cleanup.policy")
	millis, errMillis := strconv.ParseInt(inspect.SettingValue(topic.Settings, "retention.ms"), 10, 64)
	bytes, errBytes := strconv.ParseInt(inspect.SettingValue(topic.Settings, "retention.bytes"), 10, 64)
	limited := strings.Contains(policy, "delete") && (bytes >= 0 || millis >= 0 && millis < forever.Milliseconds())
	if errMillis != nil || errBytes != nil || limited || strings.Contains(policy, "compact") {
		return nil
	}
	return []Finding{{
		Kind: UnlimitedGrowth, Severity: Warning, Topic: topic.Name,
		Summary: fmt.Sprintf("Topic %q grows without limit", topic.Name),
		Evidence: []string{
			fmt.Sprintf("cleanup.policy=%s, retention.ms=%d, retention.bytes=%d", policy, millis, bytes),
			fmt.Sprintf("records so far: %s; size: %s", inspect.FormatCount(topic.Records), inspect.FormatBytes(topic.Bytes)),
		},
		Remedy: "Give it retention.ms or retention.bytes, or cleanup.policy=compact if only each key's latest value matters. If it must keep everything, watch the free disk space.",
	}}
}
