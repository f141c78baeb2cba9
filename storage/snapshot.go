package storage

import (
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"
)

// snapshot is the producer state for everything below an offset. It is written
// only after those records are synced, so it never describes records that a
// crash can take away.
type snapshot struct {
	producers []producer
	unstable  []transaction
}

func (s *producerState) snapshot() snapshot {
	return snapshot{s.sorted(), slices.Clone(s.unstable)}
}

// encode returns the content of a .producers file.
func (s snapshot) encode() []byte {
	return seal(int32(len(s.producers)), s.producers, int32(len(s.unstable)), s.unstable)
}

func parseProducers(data []byte) (producerState, error) {
	u := unseal(data)
	var state producerState
	for _, p := range readList[producer](u) {
		u.require(p.Batches <= windowBatches)
		state.add(&p)
	}
	state.unstable = readList[transaction](u)
	for _, t := range state.unstable {
		if t.MarkerOffset != noOffset {
			state.ended++
		}
	}
	return state, u.finish()
}

// kafkaProducer is an entry of a .snapshot file, which has room for one batch.
type kafkaProducer struct {
	ID               int64
	Epoch            int16
	LastSequence     int32
	LastOffset       int64
	OffsetDelta      int32
	Timestamp        int64
	CoordinatorEpoch int32
	TransactionStart int64
}

// encodeForKafka returns the content of a .snapshot file, which Kafka's tools read.
func (s snapshot) encodeForKafka() []byte {
	entries := make([]kafkaProducer, len(s.producers))
	for i, p := range s.producers {
		last := p.lastBatch()
		entries[i] = kafkaProducer{
			p.ID, p.Epoch, last.LastSequence, last.LastOffset, int32(last.LastOffset - last.BaseOffset),
			p.LastTimestamp, p.CoordinatorEpoch, p.TransactionStart,
		}
	}
	return seal(int32(len(entries)), entries)
}

// The methods below need the log's turn, which guards l.snapshots.

func (l *Log) writeSnapshot(offset int64, s snapshot) error {
	if slices.Contains(l.snapshots, offset) {
		return nil
	}
	err := l.folder.writeFile(offsetName(offset, producersSuffix), s.encode(), true)
	if err == nil {
		err = l.folder.writeFile(offsetName(offset, snapshotSuffix), s.encodeForKafka(), false)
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
	state, from, err := l.newestSnapshot()
	if err != nil {
		return err
	}
	switch {
	case from < l.firstStoredOffset():
		// Batches after it are gone. An unknown producer may go on at any
		// sequence, while one known at an old sequence would be refused.
		state = producerState{}
	case from < l.cleaning.CleanedOffset:
		// Its transactions have been decided, and their markers may be gone.
		state.forgetTransactions()
	}
	for _, s := range l.segments[l.segmentReaching(from):] {
		if err := l.replay(s, from, &state); err != nil {
			return err
		}
	}
	state.settle(l.highWatermark.Load())
	l.producers = state
	return nil
}

func (l *Log) newestSnapshot() (state producerState, offset int64, err error) {
	for len(l.snapshots) > 0 {
		offset = l.snapshots[len(l.snapshots)-1]
		name := offsetName(offset, producersSuffix)
		data, err := l.folder.readFile(name)
		if err == nil {
			state, err = parseProducers(data)
		}
		if !errors.Is(err, errBrokenSeal) && !errors.Is(err, fs.ErrNotExist) {
			return state, offset, err
		}
		l.logger().Warn("rebuilding producer state from the log", zap.String("file", name), zap.Error(err))
		if err := l.removeSnapshot(offset); err != nil {
			return state, 0, err
		}
	}
	return producerState{}, 0, nil
}

// replay applies the segment's batches from an offset on.
func (l *Log) replay(s *segment, from int64, state *producerState) error {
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
	for scan.next() {
		b, err := scan.entry()
		if err != nil {
			return err
		}
		state.apply(b)
		state.settle(l.highWatermark.Load())
	}
	return scan.err
}
