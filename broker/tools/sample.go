package tools

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol/partitioner"
)

// DefaultSample is how many records of a topic are read to learn about its keys.
const DefaultSample = 50_000

const (
	// sampleBytesPerRecord makes the sample of a topic with large records smaller.
	sampleBytesPerRecord = 1 << 10
	leastSampledRecords  = 200
	shownKeyBytes        = 60
)

// KeySample is the keys among the oldest and the newest committed records of each partition.
type KeySample struct {
	// Keys are in the order in which they were met.
	Keys []*SampledKey
	// Records counts the records read from each partition, with a key or without.
	Records map[int32]int
	Keyed   int
	// Complete is true if every stored record was read.
	Complete bool
}

// SampledKey is a distinct key. Its size does not depend on the key's.
type SampledKey struct {
	// Label is the key, cut short if it is long.
	Label  string
	hashes [3]uint32
	Places []KeyPlace
}

// KeyPlace is a partition in which a key was found, and how often.
type KeyPlace struct {
	Partition int32
	Records   int
}

// Hash returns what p.Hash returned for the whole key.
func (k *SampledKey) Hash(p partitioner.Partitioner) uint32 {
	return k.hashes[slices.Index(partitioner.All(), p)]
}

// Partition returns where p puts the key among so many partitions.
func (k *SampledKey) Partition(p partitioner.Partitioner, partitions int32) int32 {
	return int32(k.Hash(p) % uint32(partitions))
}

// SampleKeys reads about limit records of a topic, and at least two of each partition.
// The oldest show how keys were placed before a change, and the newest how they are now.
func SampleKeys(ctx context.Context, client *kgo.Client, topic Topic, limit int) (*KeySample, error) {
	sample := &KeySample{Records: map[int32]int{}}
	var oldest, newest []Span
	oldest, newest, sample.Complete = sampleSpans(topic, int64(limit))
	seed, known := maphash.MakeSeed(), map[uint64]*SampledKey{}
	add := func(record *kgo.Record) error {
		sample.Records[record.Partition]++
		if record.Key == nil {
			return nil
		}
		sample.Keyed++
		id := maphash.Bytes(seed, record.Key)
		if known[id] == nil {
			known[id] = NewSampledKey(record.Key)
			sample.Keys = append(sample.Keys, known[id])
		}
		known[id].foundIn(record.Partition)
		return nil
	}
	for _, spans := range [][]Span{oldest, newest} {
		if err := ReadSpans(ctx, client, topic.Name, spans, add); err != nil {
			return nil, err
		}
	}
	return sample, nil
}

func sampleSpans(topic Topic, limit int64) (oldest, newest []Span, complete bool) {
	if topic.Records > 0 && topic.Bytes/topic.Records > sampleBytesPerRecord {
		limit = min(limit, max(leastSampledRecords, limit/(topic.Bytes/topic.Records/sampleBytesPerRecord)))
	}
	half := max(1, limit/int64(2*max(1, len(topic.Partitions))))
	if topic.Records != Unknown && topic.Records <= limit {
		half = limit
	}
	complete = true
	for _, p := range topic.Partitions {
		if p.StartOffset == Unknown || p.StableOffset == Unknown {
			complete = false
			continue
		}
		oldUntil := p.StartOffset + min(half, max(0, p.StableOffset-p.StartOffset))
		newFrom := max(oldUntil, p.StableOffset-half)
		oldest = append(oldest, Span{p.Partition, p.StartOffset, oldUntil})
		newest = append(newest, Span{p.Partition, newFrom, p.StableOffset})
		complete = complete && oldUntil == newFrom
	}
	return oldest, newest, complete
}

// NewSampledKey returns a key that has not been found anywhere yet.
func NewSampledKey(key []byte) *SampledKey {
	k := &SampledKey{Label: string(key[:min(len(key), shownKeyBytes)])}
	if len(key) > shownKeyBytes {
		k.Label += "…"
	}
	for i, p := range partitioner.All() {
		k.hashes[i] = p.Hash(key)
	}
	return k
}

func (k *SampledKey) foundIn(partition int32) {
	i := slices.IndexFunc(k.Places, func(p KeyPlace) bool { return p.Partition == partition })
	if i < 0 {
		i, k.Places = len(k.Places), append(k.Places, KeyPlace{Partition: partition})
	}
	k.Places[i].Records++
}

// mostKeys is the share that one partitioner must account for to be taken as a topic's own.
const mostKeys = 0.9

// Partitioner returns the partitioner that put the most keys where they are. It is a guess
// if it leaves many unexplained, or if another does as well, as all do with one partition.
// Without keys, it is murmur2 and there is nothing to guess.
func (s *KeySample) Partitioner(partitions int32) (best partitioner.Partitioner, isGuess bool) {
	most, isTied := -1, false
	for _, p := range partitioner.All() {
		placed := 0
		for _, k := range s.Keys {
			home := k.Partition(p, partitions)
			if slices.ContainsFunc(k.Places, func(place KeyPlace) bool { return place.Partition == home }) {
				placed++
			}
		}
		if placed > most {
			best, most, isTied = p, placed, false
		} else if placed == most {
			isTied = true
		}
	}
	return best, len(s.Keys) > 0 && (isTied || float64(most) < mostKeys*float64(len(s.Keys)))
}
