package api

import (
	"context"
	"math"
	"slices"
)

const (
	// maxElements bounds the list entries in one request. It lets a request name
	// each topic and partition of the largest cluster.
	maxElements = 2_500_000
	// What a request may have however little memory there is. Brokers stay below
	// these in their requests to each other.
	minElements     = 8192
	minRequestBytes = 2 << 20
	maxReplyBytes   = 1 << 30
	// maxMentions is how often a request is answered about one resource. Kafka
	// answers every mention, so a small request can ask it for gigabytes.
	maxMentions = 4
)

// Limits fit the largest requests into a broker's memory.
type Limits struct {
	// uncopiedBytes bounds a request that is used where it lies, and requestBytes any other.
	requestBytes, uncopiedBytes int
	elements                    int
	// replyBytes bounds a reply that its request can multiply.
	replyBytes int
	// inflating has a slot for each batch that may be decompressed at one time.
	// It is nil if there is no bound.
	inflating chan struct{}
}

// LimitsWithin returns the limits for so much memory, or for any amount at zero.
// A request may take a quarter of it, and decompression a quarter.
func LimitsWithin(memoryBytes int) Limits {
	if memoryBytes == 0 {
		return Limits{
			requestBytes: math.MaxInt, uncopiedBytes: math.MaxInt, elements: maxElements, replyBytes: maxReplyBytes,
		}
	}
	const bytesPerInflate = 160 << 20
	quarter := memoryBytes / 4
	return Limits{
		requestBytes:  max(quarter/4, minRequestBytes), // its text is copied twice more, for the request and the reply
		uncopiedBytes: max(quarter/2, minRequestBytes), // a frame is copied as it grows
		elements:      min(max(quarter/bytesPerElement, minElements), maxElements),
		replyBytes:    min(quarter/2, maxReplyBytes),
		inflating:     make(chan struct{}, max(quarter/bytesPerInflate, 1)),
	}
}

// inflate runs work, which may decompress a batch, when there is memory for that.
func (l *Limits) inflate(ctx context.Context, work func()) error {
	if l.inflating != nil {
		select {
		case l.inflating <- struct{}{}:
			defer func() { <-l.inflating }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	work()
	return nil
}

// mentions counts how often a request has named each resource.
type mentions[Key comparable] map[Key]int

// dropExcess removes, in place, the items that name a resource too often.
func dropExcess[Item any, Key comparable](seen mentions[Key], items []Item, keyOf func(Item) Key) []Item {
	return slices.DeleteFunc(items, func(item Item) bool {
		key := keyOf(item)
		seen[key]++
		return seen[key] > maxMentions
	})
}

// dropExcessIDs is dropExcess for a list of names.
func dropExcessIDs(ids []string) []string {
	return dropExcess(mentions[string]{}, ids, func(id string) string { return id })
}
