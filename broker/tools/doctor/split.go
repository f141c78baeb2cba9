package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol/partitioner"
)

// Cause is the likely reason why keys are in several partitions.
type Cause string

// The causes.
const (
	MixedPartitioners Cause = "mixed_partitioners"
	GrownTopic        Cause = "grown_topic"
	CustomPlacement   Cause = "custom_placement"
)

const (
	// mostSightings bounds the search over every earlier partition count.
	mostSightings = 2000
	mostSchemes   = 4
	// A theory must account for this share of the places of the split keys.
	convincingShare = 0.95
)

// scheme is one way in which producers may have placed keys.
type scheme struct {
	partitioner partitioner.Partitioner
	partitions  int32
}

// sighting is a key in one partition.
type sighting struct {
	key       *tools.SampledKey
	partition int32
}

func (s scheme) explains(seen sighting) bool {
	return seen.key.Partition(s.partitioner, s.partitions) == seen.partition
}

func splitKeys(topic tools.Topic, sample *tools.KeySample) []Finding {
	var split, whole []*tools.SampledKey
	for _, key := range sample.Keys {
		switch {
		case key.Label == "": // librdkafka spreads empty keys on purpose.
		case len(key.Places) > 1:
			split = append(split, key)
		default:
			whole = append(whole, key)
		}
	}
	if len(split) == 0 {
		return nil
	}
	count := int32(len(topic.Partitions))
	cause, schemes := diagnose(sightings(split), sightings(whole), count)
	finding := Finding{
		Kind: SplitKeys, Severity: Critical, Topic: topic.Name, Cause: cause,
		Evidence: []string{fmt.Sprintf("%s of %s sampled found in more than one partition",
			tools.FormatCount(len(split)), tools.Plural(len(sample.Keys), "key"))},
	}
	slices.SortFunc(split, func(a, b *tools.SampledKey) int { return cmp.Compare(a.Label, b.Label) })
	for _, key := range split[:min(len(split), 3)] {
		finding.Evidence = append(finding.Evidence, describePlaces(key, cause, schemes))
	}
	var reason string
	reason, finding.Remedy = explain(topic.Name, count, cause, schemes)
	finding.Summary = fmt.Sprintf("Keys of topic %q are in several partitions, so their records have no order: %s", topic.Name, reason)
	if cause == CustomPlacement {
		finding.Severity = Warning // It may be meant.
	}
	return []Finding{finding}
}

// sightings takes keys evenly from the list, whose order follows the partitions.
func sightings(keys []*tools.SampledKey) (all []sighting) {
	for i := 0; i < len(keys) && len(all) < mostSightings; i += 1 + 2*len(keys)/mostSightings {
		for _, place := range keys[i].Places {
			all = append(all, sighting{keys[i], place.Partition})
		}
	}
	return all
}

// diagnose weighs two kinds of theory: several partitioners at today's count, and one
// partitioner at several counts. A few split keys fit many theories by chance, so the
// keys that are in one place have a say too.
func diagnose(split, whole []sighting, count int32) (Cause, []scheme) {
	cause, best, leastLeft := CustomPlacement, []scheme(nil), 0
	consider := func(theory Cause, candidates []scheme) {
		schemes, left := cover(candidates, slices.Concat(split, whole))
		splitLeft := len(unexplained(schemes, split))
		convincing := len(schemes) > 1 && float64(splitLeft) <= (1-convincingShare)*float64(len(split))
		if convincing && (best == nil || left < leastLeft || left == leastLeft && len(schemes) < len(best)) {
			cause, best, leastLeft = theory, schemes, left
		}
	}
	var mixed []scheme
	for _, p := range partitioner.All() {
		mixed = append(mixed, scheme{p, count})
	}
	consider(MixedPartitioners, mixed)
	for _, p := range partitioner.All() {
		grown := make([]scheme, count)
		for i := range grown {
			grown[i] = scheme{p, count - int32(i)}
		}
		consider(GrownTopic, grown)
	}
	return cause, best
}

// cover picks, one by one, the candidate that explains the most of what is left.
func cover(candidates []scheme, left []sighting) (chosen []scheme, unaccounted int) {
	for len(left) > 0 && len(chosen) < mostSchemes {
		var best scheme
		most, hashes := 0, map[partitioner.Partitioner][]uint32{}
		for _, candidate := range candidates {
			if hashes[candidate.partitioner] == nil {
				for _, seen := range left {
					hashes[candidate.partitioner] = append(hashes[candidate.partitioner], seen.key.Hash(candidate.partitioner))
				}
			}
			explained := 0
			for i, hash := range hashes[candidate.partitioner] {
				if int32(hash%uint32(candidate.partitions)) == left[i].partition {
					explained++
				}
			}
			if explained > most {
				best, most = candidate, explained
			}
		}
		if most == 0 {
			break
		}
		chosen = append(chosen, best)
		left = unexplained(chosen, left)
	}
	return chosen, len(left)
}

func unexplained(schemes []scheme, all []sighting) []sighting {
	return slices.DeleteFunc(slices.Clone(all), func(seen sighting) bool {
		return slices.ContainsFunc(schemes, func(s scheme) bool { return s.explains(seen) })
	})
}

func describePlaces(key *tools.SampledKey, cause Cause, schemes []scheme) string {
	var places []string
	for _, place := range slices.SortedFunc(slices.Values(key.Places), func(a, b tools.KeyPlace) int { return cmp.Compare(a.Partition, b.Partition) }) {
		text := fmt.Sprint(place.Partition)
		if i := slices.IndexFunc(schemes, func(s scheme) bool { return s.explains(sighting{key, place.Partition}) }); i >= 0 && cause == GrownTopic {
			text += fmt.Sprintf(" (its place among %d)", schemes[i].partitions)
		} else if i >= 0 {
			text += fmt.Sprintf(" (%s)", schemes[i].partitioner)
		}
		places = append(places, text)
	}
	if len(places) > mostExamples {
		return fmt.Sprintf("key %q is in %d partitions", key.Label, len(places))
	}
	return fmt.Sprintf("key %q is in partitions %s", key.Label, and(places))
}

func explain(topic string, count int32, cause Cause, schemes []scheme) (reason, remedy string) {
	slices.SortFunc(schemes, func(a, b scheme) int {
		return cmp.Or(cmp.Compare(a.partitions, b.partitions), cmp.Compare(b.partitioner, a.partitioner))
	})
	var names []string
	switch cause {
	case MixedPartitioners:
		remedy = "Give all producers one partitioner. To match Java and franz-go:"
		for _, s := range schemes {
			names = append(names, fmt.Sprintf("%s (%s)", s.partitioner, s.partitioner.Clients()))
			switch s.partitioner {
			case partitioner.CRC32:
				remedy += " in librdkafka, set partitioner=murmur2_random;"
			case partitioner.FNV1a:
				remedy += " in sarama, set Producer.Partitioner to one that uses murmur2;"
			}
		}
		return "its producers mix the partitioners " + and(names), remedy + " then let consumers finish the older records before relying on order."
	case GrownTopic:
		for _, s := range schemes {
			if s.partitions != count {
				names = append(names, fmt.Sprint(s.partitions))
			}
		}
		return fmt.Sprintf("it has grown to %d partitions from %s", count, and(names)),
			"Let consumers finish the older records before relying on order. On a compacted topic, delete the old values, which newer ones no longer replace. " +
				fmt.Sprintf("Next time, klamm topic copy %s NEW --partitions N keeps each key's order.", topic)
	default:
		return "no default partitioner places them so",
			"A producer picks partitions itself, or spreads records in turn. If the order of a key's records matters, let it hash the key."
	}
}
