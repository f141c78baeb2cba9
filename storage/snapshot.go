package storage

import (
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/sealed"
)

// The methods below need the log's turn, which guards l.snapshots.

func (l *Log) writeSnapshot(offset int64, s producer.Snapshot) error {
	if slices.Contains(l.snapshots, offset) {
		return nil
	}
	err := l.folder.writeSealed(offsetName(offset, producersSuffix), s.Encode, true)
	if err == nil {
		err = l.folder.writeSealed(offsetName(offset, snapshotSuffix), s.EncodeForKafka, false)
	}
	if err != nil {
		return errors.Join(err, l.removeSnapshot(offset))
	}
	l.snapshots = append(l.snapshots, offset)
	return nil
}

func (l *Log) removeSnapshot(offset int64) error {
	l.snapshots = slices.DeleteFunc(l.snapshots, func(o int64) bool { return o == offset })
	return l.folder.remove(offsetName(offset, snapshotSuffix), offsetName(offset, producersSuffix))
}

func (l *Log) removeSnapshotsAbove(offset int64) error {
	for len(l.snapshots) > 0 && l.snapshots[len(l.snapshots)-1] > offset {
		if err := l.removeSnapshot(l.snapshots[len(l.snapshots)-1]); err != nil {
			return err
		}
	}
	return nil
}

// pruneSnapshots keeps what a truncation can need: those above the high
// watermark, the newest below it, and one more in case that one is damaged.
func (l *Log) pruneSnapshots() error {
	for len(l.snapshots) > 2 && l.snapshots[2] <= l.highWatermark.Load() {
		if err := l.removeSnapshot(l.snapshots[0]); err != nil {
			return err
		}
	}
	return nil
}

// restoreProducers sets the producer state to that at the log end: the newest
// sound snapshot, and a replay of what follows it. It needs l.mu as well.
func (l *Log) restoreProducers() error {
	if err := l.removeSnapshotsAbove(l.end); err != nil {
		return err
	}
	l.producers = producer.State{} // two states may not fit in memory
	state, from, err := l.newestSnapshot()
	if err != nil {
		return err
	}
	switch {
	case from < l.firstStoredOffset():
		// Batches after it are gone. An unknown producer may go on at any
		// sequence, while one known at an old sequence would be refused.
		state = producer.State{}
	case from < l.cleaning.CleanedOffset:
		// Its transactions have been decided, and their markers may be gone.
		state.ForgetTransactions()
	}
	for _, s := range l.segments[l.segmentReaching(from):] {
		if err := l.replay(s, from, &state); err != nil {
			return err
		}
	}
	state.OnHighWatermark(l.highWatermark.Load())
	l.producers = state
	return nil
}

func (l *Log) newestSnapshot() (state producer.State, offset int64, err error) {
	for len(l.snapshots) > 0 {
		offset = l.snapshots[len(l.snapshots)-1]
		name := offsetName(offset, producersSuffix)
		state, err = l.folder.readProducers(name)
		if !errors.Is(err, sealed.ErrBroken) && !errors.Is(err, fs.ErrNotExist) {
			return state, offset, err
		}
		l.logger().Warn("rebuilding producer state from the log", zap.String("file", name), zap.Error(err))
		if err := l.removeSnapshot(offset); err != nil {
			return state, 0, err
		}
	}
	return producer.State{}, 0, nil
}

// replay applies the segment's batches from an offset on.
func (l *Log) replay(s *segment, from int64, state *producer.State) error {
	var first span
	err := l.withIndexes(func() (err error) {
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
		state.OnHighWatermark(l.highWatermark.Load())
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
