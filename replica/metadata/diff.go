package metadata

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Change says what differs between two images.
type Change struct {
	Old, New *Image

	// Topics lists those created or deleted, and those whose partitions or own
	// settings changed. Deleted topics come first, so a name is given up before
	// a new topic takes it.
	Topics  []protocol.UUID
	Brokers bool       // a registration came, went or changed
	Configs []Resource // of every type, topics included
}

// step names what one Apply touched. Its address identifies the resulting state.
type step struct {
	topics  []protocol.UUID
	configs []Resource
}

// rememberedSteps is how far apart two images may be before Diff has to look at
// every topic.
const rememberedSteps = 64

func withStep(steps []*step, next *step) []*step {
	return slices.Concat(steps[max(0, len(steps)+1-rememberedSteps):], []*step{next})
}

// Diff compares any two images. When newer descends from older by a few
// entries, it looks only at what those entries touched.
func Diff(older, newer *Image) Change {
	change := Change{Old: older, New: newer, Brokers: !slices.EqualFunc(older.brokers, newer.brokers, sameBroker)}
	suspects := touchedBetween(older, newer)

	slices.SortFunc(suspects.configs, func(a, b Resource) int { return strings.Compare(a.key(), b.key()) })
	for _, resource := range slices.Compact(suspects.configs) {
		if maps.Equal(older.Configs(resource), newer.Configs(resource)) {
			continue
		}
		change.Configs = append(change.Configs, resource)
		if topic := newer.Topic(resource.Name); topic != nil && resource.Type == kmsg.ConfigResourceTypeTopic {
			suspects.topics = append(suspects.topics, topic.ID)
		}
	}

	slices.SortFunc(suspects.topics, func(a, b protocol.UUID) int { return bytes.Compare(a[:], b[:]) })
	var surviving []protocol.UUID
	for _, id := range slices.Compact(suspects.topics) {
		before, after := older.TopicByID(id), newer.TopicByID(id)
		switch {
		case before != nil && after == nil:
			change.Topics = append(change.Topics, id)
		case after != nil && (before == nil || !change.sameTopic(before, after)):
			surviving = append(surviving, id)
		}
	}
	change.Topics = append(change.Topics, surviving...)
	return change
}

func sameBroker(a, b *Broker) bool { return a == b || reflect.DeepEqual(a, b) }

func (c *Change) sameTopic(before, after *Topic) bool {
	resource := TopicResource(after.Name)
	samePartition := func(a, b *Partition) bool { return a == b || a.Equal(b) }
	return maps.Equal(c.Old.Configs(resource), c.New.Configs(resource)) &&
		(before == after || slices.EqualFunc(before.Partitions, after.Partitions, samePartition))
}

// touchedBetween returns at least everything that differs, with repeats.
func touchedBetween(older, newer *Image) step {
	var touched step
	if at := slices.Index(newer.steps, older.steps[len(older.steps)-1]); at >= 0 {
		for _, s := range newer.steps[at+1:] {
			touched.topics = append(touched.topics, s.topics...)
			touched.configs = append(touched.configs, s.configs...)
		}
		return touched
	}
	for _, image := range []*Image{older, newer} {
		for topic := range image.Topics() {
			touched.topics = append(touched.topics, topic.ID)
		}
		touched.configs = slices.AppendSeq(touched.configs, image.ConfigResources())
	}
	return touched
}
