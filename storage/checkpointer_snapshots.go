package storage

import (
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/sealed"
)

// All the methods in this file need the log's turn.

func (c *checkpointer) writeSnapshot(offset int64, s producer.Snapshot) error {
	if slices.Contains(c.snapshots, offset) {
		return nil
	}
	err := c.log.folder.writeSealed(offsetName(offset, producersSuffix), s.Encode, true)
	if err == nil {
		err = c.log.folder.writeSealed(offsetName(offset, snapshotSuffix), s.EncodeForKafka, false)
	}
	if err != nil {
		return errors.Join(err, c.removeSnapshot(offset))
	}
	c.snapshots = append(c.snapshots, offset)
	return nil
}

func (c *checkpointer) removeSnapshot(offset int64) error {
	c.snapshots = slices.DeleteFunc(c.snapshots, func(o int64) bool { return o == offset })
	return c.log.folder.remove(offsetName(offset, snapshotSuffix), offsetName(offset, producersSuffix))
}

func (c *checkpointer) removeSnapshotsAbove(offset int64) error {
	for len(c.snapshots) > 0 && c.snapshots[len(c.snapshots)-1] > offset {
		if err := c.removeSnapshot(c.snapshots[len(c.snapshots)-1]); err != nil {
			return err
		}
	}
	return nil
}

// pruneSnapshots keeps what a truncation can need: those above the high
// watermark, the newest below it, and one more in case that one is damaged.
func (c *checkpointer) pruneSnapshots() error {
	for len(c.snapshots) > 2 && c.snapshots[2] <= c.log.highWatermark.Load() {
		if err := c.removeSnapshot(c.snapshots[0]); err != nil {
			return err
		}
	}
	return nil
}

// restoreProducersLocked sets the producer state to that at the log end: the newest
// sound snapshot, and a replay of what follows it.
func (c *checkpointer) restoreProducersLocked() error {
	l := c.log
	if err := c.removeSnapshotsAbove(l.mu.end); err != nil {
		return err
	}
	l.mu.producers = producer.State{} // two states may not fit in memory
	state, from, err := c.newestSnapshot()
	if err != nil {
		return err
	}
	switch {
	case from < l.firstStoredOffsetLocked():
		// Batches after it are gone. An unknown producer may go on at any
		// sequence, while one known at an old sequence would be refused.
		state = producer.State{}
	case from < l.mu.cleaner.progress.CleanedOffset:
		// Its transactions have been decided, and their markers may be gone.
		state.ForgetTransactions()
	}
	for _, s := range l.mu.segments.from(from) {
		if err := c.replayLocked(s, from, &state); err != nil {
			return err
		}
	}
	state.OnHighWatermark(l.highWatermark.Load())
	l.mu.producers = state
	return nil
}

func (c *checkpointer) newestSnapshot() (state producer.State, offset int64, err error) {
	for len(c.snapshots) > 0 {
		offset = c.snapshots[len(c.snapshots)-1]
		name := offsetName(offset, producersSuffix)
		state, err = c.log.folder.readProducers(name)
		if !errors.Is(err, sealed.ErrBroken) && !errors.Is(err, fs.ErrNotExist) {
			return state, offset, err
		}
		c.log.logger().Warn("rebuilding producer state from the log", zap.String("file", name), zap.Error(err))
		if err := c.removeSnapshot(offset); err != nil {
			return state, 0, err
		}
	}
	return producer.State{}, 0, nil
}

// replayLocked applies the segment's batches from an offset on.
func (c *checkpointer) replayLocked(s *segment, from int64, state *producer.State) error {
	var first span
	err := c.log.withIndexesLocked(func() (err error) {
		first, err = s.find(from, s.Size)
		return err
	})
	if err != nil {
		return err
	}
	scan := s.scan(first.start(), false)
	defer scan.close()
	scan.gaps = nil // a bad index could not be rebuilt halfway through
	for scan.next() {
		b, err := scan.entry()
		if err != nil {
			return err
		}
		state.Apply(b)
		state.OnHighWatermark(c.log.highWatermark.Load())
	}
	return scan.err
}

func (d *folder) readProducers(name string) (producer.State, error) {
	file, err := d.cache.fs.OpenReadOnly(d.join(name))
	if err != nil {
		return producer.State{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	size, err := file.Size()
	if err != nil {
		return producer.State{}, err
	}
	return producer.ReadSnapshot(sealed.NewReader(file, size))
}
