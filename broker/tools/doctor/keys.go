package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/broker/tools"
)

const (
	// leastRecords is the size below which no spread of records is worth a finding.
	leastRecords = 1000
	// leastHotRecords keeps the few survivors of a compaction from passing for a hot key.
	leastHotRecords = 20
	skewFactor      = 3
	// leastKeylessSkewBytes allows for producers that fill one partition at a time with keyless records.
	leastKeylessSkewBytes = 16 << 20
)

func examineKeys(topic tools.Topic, sample *tools.KeySample) []Finding {
	findings := splitKeys(topic, sample)
	if topic.Records >= leastRecords {
		hot := hotKeys(topic, sample)
		findings = slices.Concat(findings, hotKeyFindings(topic, sample, hot), skew(topic, sample, hot))
	}
	return findings
}

func sampledRecords(sample *tools.KeySample) (total int) {
	for _, records := range sample.Records {
		total += records
	}
	return total
}

type hotKey struct {
	label string
	tools.KeyPlace
	// share is of the topic's records.
	share float64
}

// hotKeys returns the keys that alone are twice a partition's fair share, the hottest first.
func hotKeys(topic tools.Topic, sample *tools.KeySample) (hot []hotKey) {
	threshold := min(max(2/float64(len(topic.Partitions)), 0.05), 0.6)
	for _, key := range sample.Keys {
		for _, place := range key.Places {
			// Every partition gave the same number of records, whatever it holds.
			weight := float64(topic.Partitions[place.Partition].Records()) / float64(topic.Records)
			share := weight * float64(place.Records) / float64(sample.Records[place.Partition])
			if share >= threshold && place.Records >= min(leastHotRecords, max(2, sampledRecords(sample)/len(sample.Records)/2)) {
				hot = append(hot, hotKey{key.Label, place, share})
			}
		}
	}
	slices.SortFunc(hot, func(a, b hotKey) int { return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(a.label, b.label)) })
	return hot
}

func hotKeyFindings(topic tools.Topic, sample *tools.KeySample, hot []hotKey) []Finding {
	if len(hot) == 0 {
		return nil
	}
	var evidence []string
	for _, key := range hot {
		evidence = append(evidence, fmt.Sprintf("key %q: %s of the %s sampled from partition %d, about %s of the topic",
			key.label, tools.FormatCount(key.Records), tools.Plural(sample.Records[key.Partition], "record"), key.Partition, percent(key.share)))
	}
	remedy := "All records of a key go to one partition, and so to one consumer; more partitions will not help. " +
		"Key by something finer, or add a suffix to this key where its records need no order among themselves."
	if hot[0].label == "" {
		remedy = "Most clients hash an empty key like any other. Send a null key to spread these records."
	}
	return []Finding{{
		Kind: HotKey, Severity: Warning, Topic: topic.Name,
		Summary: fmt.Sprintf("Key %q has about %s of the records of topic %q, which has %d partitions",
			hot[0].label, percent(hot[0].share), topic.Name, len(topic.Partitions)),
		Evidence: examples(evidence), Remedy: remedy,
	}}
}

func skew(topic tools.Topic, sample *tools.KeySample, hot []hotKey) []Finding {
	largest := slices.MaxFunc(topic.Partitions, func(a, b tools.Partition) int { return cmp.Compare(a.Records(), b.Records()) })
	others := int64(len(topic.Partitions) - 1)
	mean := (topic.Records - largest.Records()) / others
	keyed := 2*sample.Keyed > sampledRecords(sample)
	if largest.Records() < skewFactor*mean || largest.Records()-mean < leastRecords/2 || !keyed && largest.Bytes < leastKeylessSkewBytes {
		return nil
	}
	evidence := []string{
		fmt.Sprintf("partition %d holds %s; the others hold %s on average", largest.Partition, tools.Plural(largest.Records(), "record"), tools.FormatCount(mean)),
		fmt.Sprintf("%s among %s sampled", tools.Plural(len(sample.Keys), "distinct key"), tools.Plural(sampledRecords(sample), "record")),
	}
	var empty []int32
	for _, p := range topic.Partitions {
		if p.Records() == 0 {
			empty = append(empty, p.Partition)
		}
	}
	if len(empty) > 0 {
		evidence = append(evidence, "empty partitions: "+tools.FormatNumbers(empty))
	}
	remedy := "Look for producers that choose partitions themselves. If the topic was grown, it evens out as old records expire."
	if i := slices.IndexFunc(hot, func(k hotKey) bool { return k.Partition == largest.Partition }); i >= 0 {
		remedy = fmt.Sprintf("The hot key %q lives in that partition. Deal with it first.", hot[i].label)
	} else if keyed && len(sample.Keys) < 10*len(topic.Partitions) {
		remedy = "So few keys cannot spread evenly. Key by something finer, such as a customer in place of a country."
	}
	return []Finding{{
		Kind: SkewedPartitions, Severity: Warning, Topic: topic.Name,
		Summary: fmt.Sprintf("Partition %d holds %s of the records of topic %q, which has %d partitions",
			largest.Partition, percent(float64(largest.Records())/float64(topic.Records)), topic.Name, len(topic.Partitions)),
		Evidence: evidence, Remedy: remedy,
	}}
}
