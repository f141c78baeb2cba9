package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/meter"
)

const (
	// maxSeries is how many topics, or pairs of group and topic, a metric names on one node.
	maxSeries = meter.MaxTopics
	// other labels the sum of the rest. No topic can have this name.
	other = "(other)"
	// maxGroupLabelBytes cuts a group id, which may have 32,767.
	maxGroupLabelBytes = 255
)

// subject is what a series is about.
type subject struct{ group, topic string }

// keepLargest folds all but the maxSeries largest values into one, in place.
func keepLargest(values map[subject]int64) map[subject]int64 {
	if len(values) <= maxSeries {
		return values
	}
	ranked := slices.SortedFunc(maps.Keys(values), func(a, b subject) int {
		return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic))
	})
	var rest int64
	for _, of := range ranked[maxSeries:] {
		rest += values[of]
		delete(values, of)
	}
	values[subject{other, other}] = rest
	return values
}

// groupLabel makes any bytes a label value, which must be UTF-8.
func groupLabel(id string) string {
	return strings.ToValidUTF8(id[:min(len(id), maxGroupLabelBytes)], "\uFFFD")
}
