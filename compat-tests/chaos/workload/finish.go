package workload

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// Finish ends the run and judges it. The cluster must be healed. It lets every
// client catch up, waits for abandoned transactions to time out, and reads
// every replica. A step that outlasts ctx or the plan's patience is a stall.
func (r *Run) Finish(ctx context.Context) history.Report {
	r.calm.Add(1)
	r.log.Notef("the run winds down")
	lively := r.AwaitProgress(ctx)
	// Without quiet, a write could be acknowledged after the final read.
	if quiet := r.stopWriters(ctx) && r.stopCompaction(ctx); quiet {
		if lively {
			r.drain(ctx)
		}
		r.readers.stop()
		r.readers.tasks.Wait()
		r.readReplicas(ctx)
	}
	r.close()
	return history.Check(r.log)
}

func (r *Run) stopWriters(ctx context.Context) bool {
	r.writers.stop()
	return r.await(ctx, "the writers to complete their last operations", func(context.Context) error {
		var busy []error
		for _, w := range r.workers {
			if w.crew == &r.writers && !w.stopped.Load() {
				busy = append(busy, fmt.Errorf("%s has not (its last error: %v)", w.name, w.lastError.Load()))
			}
		}
		return errors.Join(busy...)
	})
}

// stopCompaction keeps a tombstone from vanishing ahead of a slow final read
// that has already seen its key.
func (r *Run) stopCompaction(ctx context.Context) bool {
	return r.table == nil || r.await(ctx, "a change of settings", func(ctx context.Context) error {
		return configure(ctx, r.control, kmsg.ConfigResourceTypeTopic, r.table.name, "min.compaction.lag.ms", "86400000")
	})
}

// drain writes a last record to every partition, and waits for all readers to pass it.
func (r *Run) drain(ctx context.Context) {
	var sentinels map[history.Partition]int64
	written := r.await(ctx, "a last write to each partition", func(ctx context.Context) (err error) {
		sentinels, err = r.writeSentinels(ctx)
		return err
	})
	if !written {
		return
	}
	for _, t := range r.tails {
		if !r.await(ctx, t.name, func(context.Context) error { return t.checkPast(sentinels) }) {
			return
		}
	}
	if r.plan.StreamsGroup && !r.await(ctx, "the streams group", r.checkStreamsSettled) {
		return
	}
	for _, g := range r.groups {
		if !r.await(ctx, "group "+g.name, func(ctx context.Context) error { return r.checkDrained(ctx, g, sentinels) }) {
			return
		}
	}
}

func (r *Run) writeSentinels(ctx context.Context) (map[history.Partition]int64, error) {
	w := &worker{Run: r, name: fmt.Sprint("sentinel", r.log.Now()), crew: &crew{lifeline: ctx}}
	c, err := w.connect()
	if err != nil {
		return nil, err
	}
	defer c.end()
	sentinels, results := map[history.Partition]int64{}, make(chan error)
	for _, t := range r.topics {
		for number := range t.partitions.Load() {
			r.send(c, history.Send{Partition: t.partition(number), Key: "sentinel"}, func(offset int64, err error) {
				sentinels[t.partition(number)] = offset
				results <- err
			})
			if err := <-results; err != nil {
				return nil, fmt.Errorf("%v: %w", t.partition(number), err)
			}
		}
	}
	return sentinels, nil
}

// checkDrained records where a group has ended, if that is past the sentinels.
func (r *Run) checkDrained(ctx context.Context, g group, sentinels map[history.Partition]int64) error {
	var offsets map[history.Partition]int64
	var err error
	began := r.log.Now()
	if g.kind == shared {
		offsets, err = r.shareStarts(ctx, g)
	} else {
		offsets, err = r.readGroupOffsets(ctx, r.control, g)
	}
	if err != nil || g.kind == haunted {
		return err
	}
	var ends []history.Drained
	for _, t := range g.topics {
		for number := range t.partitions.Load() {
			p := t.partition(number)
			if offsets[p] <= sentinels[p] {
				return fmt.Errorf("it is at offset %d of %v, whose last record is at %d", offsets[p], p, sentinels[p])
			}
			ends = append(ends, history.Drained{Group: g.name, Partition: p, Offset: offsets[p], ExactlyOnce: g.kind == exactlyOnce, Began: began})
		}
	}
	for _, end := range ends {
		r.log.AddDrained(end)
	}
	return nil
}
