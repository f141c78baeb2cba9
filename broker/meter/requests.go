package meter

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// LatencyBounds are the upper bounds of the latency histogram's buckets.
var LatencyBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 30 * time.Second,
}

// Requests counts by API. An API takes memory from its first request on.
type Requests struct {
	byKey [kmsg.MaxKey + 1]atomic.Pointer[API]
}

// API holds the counts of one kind of request.
type API struct {
	// Latencies has a count for each of LatencyBounds, and one for the rest.
	Latencies                 [len(LatencyBounds) + 1]atomic.Uint64
	Nanoseconds               atomic.Uint64
	RequestBytes, AnswerBytes atomic.Uint64

	errors errorCounts
}

// Answer is the outcome of one request.
type Answer struct {
	Key          int16
	Took         time.Duration
	RequestBytes int
	Bytes        int
	Response     kmsg.Response // nil if there is none
}

// Count takes note of a request that has been answered.
func (r *Requests) Count(answer Answer) {
	if answer.Key < 0 || int(answer.Key) >= len(r.byKey) {
		return
	}
	api := loadOrMake(&r.byKey[answer.Key])
	bucket := 0
	for bucket < len(LatencyBounds) && answer.Took > LatencyBounds[bucket] {
		bucket++
	}
	api.Latencies[bucket].Add(1)
	api.Nanoseconds.Add(uint64(max(answer.Took, 0)))
	api.RequestBytes.Add(uint64(answer.RequestBytes))
	api.AnswerBytes.Add(uint64(answer.Bytes))
	if answer.Response != nil {
		api.errors.countIn(answer.Response)
	}
}

// All yields the APIs that have had a request, by key.
func (r *Requests) All() iter.Seq2[int16, *API] {
	return func(yield func(int16, *API) bool) {
		for key := range r.byKey {
			if api := r.byKey[key].Load(); api != nil && !yield(int16(key), api) {
				return
			}
		}
	}
}

// Errors yields each error code that was sent, and how often.
func (a *API) Errors() iter.Seq2[int16, uint64] { return a.errors.all }

func loadOrMake[T any](slot *atomic.Pointer[T]) *T {
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new(T))
	}
	return slot.Load()
}
