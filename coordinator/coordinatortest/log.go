// Package coordinatortest has a log in memory and a cluster's metadata for
// tests of coordinators.
//
// It is not offered to other programs.
package coordinatortest

import (
	"context"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/protocol/record"
)

// DefaultMaxBatchBytes is Kafka's default for max.message.bytes.
const DefaultMaxBatchBytes = 1048588

// Log is a coordinator.Log. The zero value is empty and commits each append at once.
type Log struct {
	// Limit replaces DefaultMaxBatchBytes. Set it before use.
	Limit int

	mu            sync.Mutex
	batches       []record.Batch
	end           int64
	highWatermark int64
	held          bool
	advanced      chan struct{} // closed when the hold ends
	appendErr     error
}

// Append stores a copy of b, or returns the error given to FailAppends.
func (l *Log) Append(b record.Batch) (int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.appendErr != nil {
		return 0, l.appendErr
	}
	b.Stamp(l.end, 0)
	l.batches = append(l.batches, slices.Clone(b))
	l.end = b.LastOffset() + 1
	if !l.held {
		l.highWatermark = l.end
	}
	return l.end, nil
}

// IsCommitted is false until Release if endOffset was appended under a hold.
func (l *Log) IsCommitted(endOffset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.highWatermark >= endOffset
}

// AwaitCommit waits for Release if endOffset was appended under a hold.
func (l *Log) AwaitCommit(ctx context.Context, endOffset int64) error {
	l.mu.Lock()
	committed, advanced := l.highWatermark >= endOffset, l.advanced
	l.mu.Unlock()
	if committed {
		return nil
	}
	select {
	case <-advanced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Confirm succeeds, as on a sole replica.
func (l *Log) Confirm(context.Context) error { return nil }

// Replay calls fn with every batch, committed or not.
func (l *Log) Replay(_ context.Context, fn func(record.Batch) error) error {
	for _, b := range l.Batches() {
		if err := fn(b); err != nil {
			return err
		}
	}
	return nil
}

// MaxBatchBytes returns the limit.
func (l *Log) MaxBatchBytes() int {
	if l.Limit > 0 {
		return l.Limit
	}
	return DefaultMaxBatchBytes
}

// Batches returns all that was appended.
func (l *Log) Batches() []record.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.batches)
}

// FailAppends makes Append return err, until it is called with nil.
func (l *Log) FailAppends(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.appendErr = err
}

// Hold stops the high watermark, as a follower that has stalled does.
func (l *Log) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held {
		l.held, l.advanced = true, make(chan struct{})
	}
}

// Release ends a hold and commits everything.
func (l *Log) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held {
		l.held, l.highWatermark = false, l.end
		close(l.advanced)
	}
}

// Committed returns what a failover is sure to keep: a new log with the batches
// below the high watermark.
func (l *Log) Committed() *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	survivor := &Log{Limit: l.Limit, end: l.highWatermark, highWatermark: l.highWatermark}
	for _, b := range l.batches {
		if b.LastOffset() < l.highWatermark {
			survivor.batches = append(survivor.batches, b)
		}
	}
	return survivor
}

// Compacted returns a new log with only the latest record of each key, and no
// tombstones. It leaves transactions as they are.
func (l *Log) Compacted() (*Log, error) {
	latest := map[string]int64{}
	batches := l.Batches()
	each := func(b record.Batch, fn func(*record.Record)) error {
		return b.Each(func(r *record.Record) error { fn(r); return nil })
	}
	for _, b := range batches {
		if b.IsTransactional() {
			continue
		}
		if err := each(b, func(r *record.Record) { latest[string(r.Key)] = r.Offset }); err != nil {
			return nil, err
		}
	}
	compacted := &Log{Limit: l.Limit}
	for _, b := range batches {
		if !b.IsTransactional() {
			kept, count := record.NewBuilder(record.NoProducer), 0
			err := each(b, func(r *record.Record) {
				if r.Value != nil && latest[string(r.Key)] == r.Offset {
					kept.Add(r.Timestamp, r.Key, r.Value)
					count++
				}
			})
			if err != nil {
				return nil, err
			}
			if count == 0 {
				continue
			}
			b = kept.Finish()
		}
		if _, err := compacted.Append(slices.Clone(b)); err != nil {
			return nil, err
		}
	}
	return compacted, nil
}
