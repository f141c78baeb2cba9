package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Reach is what can be read of a topic while some of its partitions may be offline.
type Reach struct {
	TopicID [16]byte
	// Stored holds the committed records of each partition that answered.
	Stored []Span
	// Missing lists the others.
	Missing []int32
}

// ReachTopic looks at the wanted partitions, or all. It does not wait for one that has no
// leader, and fails for those that give no answer only if none does.
func ReachTopic(ctx context.Context, client *kgo.Client, topic string, wanted []int32) (Reach, error) {
	t, err := topicMetadata(ctx, client, topic)
	if err != nil {
		return Reach{}, err
	}
	chosen, err := choosePartitions(t, wanted)
	if err != nil {
		return Reach{}, err
	}
	asked := slices.DeleteFunc(slices.Clone(chosen), func(p int32) bool { return t.Partitions[p].Leader == noLeader })
	var bounds [2]figures
	var failure error
	for i, query := range []offsetQuery{startOffsets, stableOffsets} {
		if bounds[i], err = listOffsets(ctx, client, query, topic, asked); err != nil && !passing(err) {
			return Reach{}, err
		}
		failure = cmp.Or(failure, err)
		asked = slices.DeleteFunc(asked, func(p int32) bool { return bounds[i].of(topic, p) == Unknown })
	}
	reach := Reach{TopicID: t.TopicID}
	for _, p := range chosen {
		if start, end := bounds[0].of(topic, p), bounds[1].of(topic, p); end == Unknown {
			reach.Missing = append(reach.Missing, p)
		} else {
			reach.Stored = append(reach.Stored, Span{p, start, max(start, end)})
		}
	}
	if len(reach.Stored) == 0 {
		return reach, cmp.Or(failure, fmt.Errorf("partition %s of %q: %w", FormatNumbers(chosen), topic, kerr.LeaderNotAvailable))
	}
	return reach, context.Cause(ctx)
}

// SpansFrom returns the part of each span that lies at or after a position.
func SpansFrom(ctx context.Context, client *kgo.Client, topic string, spans []Span, from Position) ([]Span, error) {
	offsets, err := from.resolve(ctx, client, topic, spans)
	if err != nil {
		return nil, err
	}
	later := slices.Clone(spans)
	for i := range later {
		later[i].From = offsets[i]
	}
	return later, nil
}
