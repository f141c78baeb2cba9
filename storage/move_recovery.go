package storage

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// This file deals with what a stop or a crash leaves of a move: a future log, from which the
// move resumes, or two equal folders, of which the copy is kept.

const (
	futureDirSuffix = "-future"
	// moveCountName is a file in a partition's folder that says how often the log has moved.
	// A copy has its source's count plus one.
	moveCountName = "klamm.moves"
)

// readMoveCount returns 0 if the file is missing or damaged.
func (l *Log) readMoveCount() (int64, error) {
	data, err := l.folder.readFile(moveCountName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	count, _ := strconv.ParseUint(strings.TrimSpace(string(data)), 10, 62)
	return int64(count), nil
}

// labelFuture writes what says whose copy a folder is.
func (l *Log) labelFuture(moveCount int64, sync bool) error {
	if err := l.folder.writeFile(moveCountName, []byte(strconv.FormatInt(moveCount, 10)+"\n"), sync); err != nil {
		return err
	}
	return l.folder.writeFile(topicIDName, encodeTopicID(l.topicID), sync)
}

// discardFuture first takes the topic id away, without which no start resumes the move.
func discardFuture(l *Log) {
	if l.dir.err() == nil && l.folder.remove(topicIDName) == nil {
		_ = l.folder.sync() // a move that resumes does no harm
	}
	l.dir.reaper.folders.add(&l.folder)
}

// adoptFuture takes a folder that a start has found. Its name ends in futureDirSuffix.
func (s *Store) adoptFuture(d *logDir, name string) (err error) {
	stem, _ := parseAsideName(name, futureDirSuffix)
	tp, isPartition := parsePartitionDir(stem)
	if !isPartition {
		return nil
	}
	l := newLog(d, tp, protocol.UUID{})
	l.folder.path = d.join(name)
	if l.topicID, err = l.folder.topicID(); err != nil {
		return err
	}
	if l.topicID.IsZero() {
		d.reaper.folders.add(&l.folder)
	} else {
		s.moves.park(l)
	}
	return nil
}

// park keeps one future log for each partition.
func (ms *moves) park(future *Log) {
	ms.mu.Lock()
	other := ms.parked[future.tp]
	put(&ms.parked, future.tp, future)
	ms.mu.Unlock()
	if other != nil {
		other.dir.reaper.folders.add(&other.folder)
	}
}

// unpark returns the partition's parked future log, or nil.
func (ms *moves) unpark(tp protocol.TopicPartition) *Log {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	future := ms.parked[tp]
	delete(ms.parked, tp)
	return future
}

// deleteParked goes with the deletion of a partition.
func (ms *moves) deleteParked(tp protocol.TopicPartition, topicID protocol.UUID) {
	switch future := ms.unpark(tp); {
	case future == nil:
	case future.topicID == topicID:
		future.dir.reaper.folders.add(&future.folder)
	default:
		ms.park(future)
	}
}

// parkedTopicIDs lets the metadata decide on future logs whose source is gone.
func (ms *moves) parkedTopicIDs() map[protocol.TopicPartition]protocol.UUID {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ids := map[protocol.TopicPartition]protocol.UUID{}
	for tp, future := range ms.parked {
		ids[tp] = future.topicID
	}
	return ids
}

// ResumeMove goes on with a move of this log that was interrupted, if there is one. It waits for no disk.
func (l *Log) ResumeMove(owner Owner) {
	s := l.store
	future := s.moves.unpark(l.tp)
	if future == nil {
		return
	}
	m := s.moves.add(l, future, owner)
	s.workers.Go(func() {
		if m.isResumable() {
			m.run()
			return
		}
		s.moves.remove(m)
		if m.holdsRemains() {
			setFutureAside(future)
		} else {
			discardFuture(future)
		}
	})
}

// isResumable is false if the log has moved since, or is not the one that was being copied.
func (m *move) isResumable() bool {
	l, future := m.source, m.future.log
	sourceCount, sourceErr := l.readMoveCount()
	futureCount, futureErr := future.readMoveCount()
	return errors.Join(sourceErr, futureErr) == nil && futureCount == sourceCount+1 &&
		future.topicID == l.topicID && future.dir != l.dir && !m.holdsRemains()
}

// holdsRemains reports whether the future has records whose source is gone, as with its disk.
func (m *move) holdsRemains() bool {
	if m.sourceHadFiles {
		return false
	}
	found, err := m.future.log.folder.list()
	return err != nil || len(found.segments) > 0
}

func setFutureAside(l *Log) {
	if err := l.folder.move(l.dir.join(asideName(l.tp, strayDirSuffix))); err != nil {
		_ = l.dir.writeFailed(err) // the next start finds it again
		return
	}
	l.logger().Warn("set aside an unfinished copy of a partition whose folder is gone; delete it when it is not needed",
		zap.String("dir", l.folder.path))
}

// laterCopy tells which of two folders of a partition descends from the other by moves, if one
// does. isEqual says that the move stopped between its renames: only one that has ended gets
// the copy listed in its directory's checkpoint.
func laterCopy(a, b *Log) (later *Log, isEqual bool, err error) {
	countA, errA := a.readMoveCount()
	countB, errB := b.readMoveCount()
	if err := errors.Join(errA, errB); err != nil || countA == countB {
		return nil, false, err
	}
	if countA > countB {
		a, b, countA, countB = b, a, countB, countA
	}
	switch {
	case a.topicID == b.topicID:
		return b, countB == countA+1 && !b.syncer.isFolderDurable.Load(), nil
	case a.topicID.IsZero(): // a source that was never synced can lose its id with the power
		return b, false, nil
	}
	return nil, false, nil
}

// finishMove is the second rename, for a start that has found both folders. The source is the
// partition's log in the store.
func (s *Store) finishMove(source, copied *Log) error {
	copied.highWatermark.Store(source.highWatermark.Load())
	source.logger().Info("completing a replica's move to another log directory", zap.String("to", copied.dir.path))
	return inOrder(func() error { return s.trash(source) }, source.dir.syncDeletions)
}

// overlookMovedSources lets the offline tools see what the next start will keep, unless the
// metadata tells that start otherwise.
func (s *Store) overlookMovedSources() error {
	for ; len(s.duplicates) > 0; s.duplicates = s.duplicates[1:] {
		first := s.find(s.duplicates[0].tp)
		later, _, err := laterCopy(first, s.duplicates[0])
		if later == nil {
			return err
		}
		s.forget(first)
		s.remember(later)
	}
	return nil
}
