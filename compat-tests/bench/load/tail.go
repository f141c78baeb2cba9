package load

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/protocol/record"
)

// Tails are consumers that wait at the end of a topic of one partition, and its one producer.
type Tails struct {
	Writer  *Writer
	readers []*reader
}

// Tails connects so many consumers to a new topic. Each has read the producer's first write.
func (t *Topic) Tails(ctx context.Context, count int, shape Shape) (*Tails, error) {
	writers, err := t.Writers(ctx, 1, shape)
	if err != nil {
		return nil, err
	}
	tails := &Tails{Writer: writers[0]}
	for range count {
		c, err := dial(ctx, t.soleLeader())
		if err != nil {
			return nil, err
		}
		r := newReader(c, t.Name, []int32{0})
		r.request.MaxWaitMillis = 500
		if err := r.readBatch(); err != nil {
			return nil, err
		}
		tails.readers = append(tails.readers, r)
	}
	return tails, nil
}

// readBatch waits for one batch, and allows no second.
func (r *reader) readBatch() (err error) {
	batches := 0
	for batches == 0 && err == nil {
		_, err = r.fetch(func(_ int32, batch record.Batch) error {
			batches++
			return batch.CheckCRC()
		})
	}
	return expect(err, "new batches", batches, 1)
}

// Follow writes a batch whenever all the consumers have the one before, so each fetch waits and then
// brings one batch. The tally's Requests are those fetches.
func (t *Tails) Follow(limit Limit) (read Tally, err error) {
	allowed := limit.start()
	defer allowed.timer.Stop()
	next, done := make([]chan struct{}, len(t.readers)), make(chan error, len(t.readers))
	for i, r := range t.readers {
		next[i] = make(chan struct{}, 1)
		defer close(next[i])
		go func() { // ends with next[i], or with its connection
			for range next[i] {
				done <- r.readBatch()
			}
		}()
	}
	for allowed.take(len(t.Writer.frame)) {
		for _, start := range next {
			start <- struct{}{}
		}
		if err := t.Writer.writeOnce(); err != nil {
			return read, err
		}
		for range t.readers {
			if err := <-done; err != nil {
				return read, fmt.Errorf("tail: %w", err)
			}
			read.Requests++
		}
	}
	return read, nil
}
