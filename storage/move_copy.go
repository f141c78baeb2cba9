package storage

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol/record"
)

// maxUnsyncedCopyBytes keeps a move from filling the page cache, behind which the target's
// other partitions would wait for their syncs.
const maxUnsyncedCopyBytes = 16 << 20

// futureLog is the copy that a move makes. It belongs to the move's goroutine, which therefore
// takes none of its Log's locks.
//
// A segment is copied batch by batch, with checksums verified, and gets its indexes as it would
// from appends. The bytes below a segment's size never change: a truncation or compaction gives
// it another file. So a copy holds for as long as the source has the file that it was made from.
type futureLog struct {
	log, source *Log
	// These are for anybody to read. isSealed means that the manifest has the source's bounds.
	copiedBytes, copiedEnd atomic.Int64
	isSealed               atomic.Bool

	isOpen, hasTakenName bool
	copies               map[*file]*segment // by the source's file
	// The source's segments before next are copied whole, as of its generation.
	generation uint64
	next       int
	// outdated are copies whose files are yet to be removed.
	outdated      []*segment
	unsynced      []*segment
	unsyncedBytes int
	// truncations is the source's count when its snapshots were copied.
	truncations uint64
	buffer      []byte
}

// createFuture makes the folder that lets a move outlast a restart.
func createFuture(source *Log, target *logDir) (*Log, error) {
	l := newLog(target, source.tp, source.topicID)
	l.folder.path = target.join(asideName(source.tp, futureDirSuffix))
	count, err := source.readMoveCount()
	if err != nil {
		return nil, source.readFailed(err)
	}
	if err = l.store.fs.MkdirAll(l.folder.path); err == nil {
		err = l.labelFuture(count+1, false)
	}
	if err != nil {
		discardFuture(l)
		return nil, target.writeFailed(err)
	}
	return l, nil
}

// open empties the folder before the first piece, since what a crash left there proves nothing.
// It holds back a copy that would fill the disk, and so stop the partitions that are on it.
func (f *futureLog) open() error {
	l := f.log
	if !f.isOpen {
		count, err := f.source.readMoveCount()
		if err != nil {
			return f.source.readFailed(err)
		}
		if err := inOrder(f.removeFiles, func() error { return l.labelFuture(count+1, true) }); err != nil {
			return f.failed(err)
		}
		if err := inOrder(l.folder.sync, func() error { return l.dir.syncNames(l.dir.nameChanges.Add(1)) }); err != nil {
			return l.dir.syncFailed(err)
		}
		f.isOpen = true
	}
	needed := f.source.Size() - f.copiedBytes.Load() + roomBytes
	if _, usable, err := l.store.fs.Space(l.dir.path); err == nil && usable < needed {
		return fmt.Errorf("it needs %d more bytes in %s, which has room for %d", needed, l.dir.path, usable)
	}
	return nil
}

// removeFiles leaves only the labels.
func (f *futureLog) removeFiles() error {
	l := f.log
	f.closeFiles()
	f.copies, f.next, f.outdated, f.unsynced, f.unsyncedBytes = nil, 0, nil, nil, 0
	f.copiedBytes.Store(0)
	f.copiedEnd.Store(0)
	l.mu.startMarker, l.checkpointer.snapshots = 0, nil
	entries, err := l.store.fs.ReadDir(l.folder.path)
	for _, entry := range entries {
		if name := entry.Name(); name != topicIDName && name != moveCountName {
			err = errors.Join(err, l.folder.remove(name))
		}
	}
	return err
}

// failed deals with an error of the target. After a shortage the copy starts over: that gives
// the room back, and builds on no sync that failed.
func (f *futureLog) failed(err error) error {
	if !isTransient(err) {
		return f.log.dir.writeFailed(err)
	}
	f.isOpen = false
	return errors.Join(err, f.removeFiles())
}

// closeFiles gives up the descriptors. The files are opened again when they are used.
func (f *futureLog) closeFiles() {
	for _, s := range f.copies {
		s.closeFiles()
	}
	for _, s := range f.outdated {
		s.closeFiles()
	}
}

func (s *segment) closeFiles() {
	cache := s.log.folder.cache
	cache.closeFile(s.log)
	for _, x := range s.indexes() {
		if x.file != nil {
			cache.closeFile(x.file)
		}
	}
}

// rest follows an attempt. A move that waits holds no buffer, and does not hold back retention.
func (f *futureLog) rest() {
	f.buffer = nil
	f.isSealed.Store(false)
}

func (f *futureLog) isBehind() bool {
	f.source.mu.lockForFiles()
	defer f.source.mu.Unlock()
	return f.nextLocked() != nil
}

// nextLocked returns the first of the source's segments that is not copied whole, or nil.
// The lock is the source's.
func (f *futureLog) nextLocked() *segment {
	segments := &f.source.mu.segments
	if f.generation != segments.generation {
		f.generation, f.next = segments.generation, 0
		f.keepOnly(segments.all)
	}
	for i := f.next; i < len(segments.all); i++ {
		s := segments.all[i]
		f.next = i
		if copied := f.copies[s.log]; copied == nil || copied.Size < s.Size {
			return s
		}
	}
	return nil
}

func (f *futureLog) keepOnly(sources []*segment) {
	kept := map[*file]*segment{}
	for _, s := range sources {
		if copied := f.copies[s.log]; copied != nil {
			kept[s.log] = copied
			delete(f.copies, s.log)
		}
	}
	for _, copied := range f.copies {
		f.outdated = append(f.outdated, copied)
		f.copiedBytes.Add(-copied.Size)
	}
	f.copies = kept
}

func (f *futureLog) removeOutdated() error {
	for ; len(f.outdated) > 0; f.outdated = f.outdated[1:] {
		s := f.outdated[0]
		s.log.invalidate()
		s.invalidateIndexes()
		if err := f.log.folder.removeSegment(s.Base); err != nil {
			return err
		}
	}
	return nil
}

// piece is the next batches of a segment, with the entries for the aborts among them.
type piece struct {
	from            segment // a view
	batches, aborts []byte
}

// copyPiece copies about maxBytes, and reports whether that was all that the source had.
func (f *futureLog) copyPiece(maxBytes int64) (wasLast bool, err error) {
	var p *piece
	err = f.source.consistently(func() error {
		s := f.nextLocked()
		if p, wasLast = nil, s == nil || s == f.source.mu.segments.active(); s == nil {
			return nil
		}
		p = &piece{from: *s, batches: f.buffer[:0]}
		return reader{f.source}.unlocked(func() error { return p.read(f.copies[p.from.log], maxBytes) })
	})
	if err != nil || p == nil {
		return wasLast, err
	}
	f.buffer = p.batches
	f.source.store.moves.throttle.spend(len(p.batches))
	if err := inOrder(f.removeOutdated, func() error { return f.write(p) }); err != nil {
		return false, f.failed(err)
	}
	if f.unsyncedBytes >= maxUnsyncedCopyBytes {
		err = f.sync()
	}
	return wasLast && err == nil && f.copies[p.from.log].Size == p.from.Size, err
}

// read takes what follows the copy so far, which is nil at first.
func (p *piece) read(copied *segment, maxBytes int64) error {
	position, end, abortCount := int64(0), p.from.Base, 0
	if copied != nil {
		position, end, abortCount = copied.Size, copied.End, copied.aborts.count()
	}
	scan := p.from.scan(position, true)
	defer scan.close()
	scan.minOffset, scan.started = end, true
	for int64(len(p.batches)) < maxBytes && scan.next() {
		b, err := scan.batch()
		if err != nil {
			return err
		}
		p.batches, end = append(p.batches, b...), b.LastOffset()+1
	}
	if scan.err != nil {
		return scan.err
	}
	return p.from.aborts.each(abortCount, func(entry []byte) bool {
		isWithin := parseAbort(entry).MarkerOffset < end
		if isWithin {
			p.aborts = append(p.aborts, entry...)
		}
		return isWithin
	})
}

func (f *futureLog) write(p *piece) error {
	s := f.copies[p.from.log]
	if s == nil {
		log, err := f.log.folder.create(offsetName(p.from.Base, logSuffix))
		if err != nil {
			return err
		}
		s = newSegment(p.from.Base, log, p.from.createdMs)
		put(&f.copies, p.from.log, s)
	}
	if err := s.log.writeAt(p.batches, s.Size); err != nil {
		return err
	}
	indexIntervalBytes := f.source.Config().IndexIntervalBytes
	for rest := record.Batch(p.batches); len(rest) > 0; rest = rest[rest.Size():] {
		s.note(rest[:rest.Size()], indexIntervalBytes)
	}
	s.aborts.tail = append(s.aborts.tail, p.aborts...)
	s.ModifiedMs, s.jitterMs = p.from.ModifiedMs, p.from.jitterMs
	if len(f.unsynced) == 0 || f.unsynced[len(f.unsynced)-1] != s {
		f.unsynced = append(f.unsynced, s)
	}
	f.unsyncedBytes += len(p.batches)
	f.copiedBytes.Add(int64(len(p.batches)))
	f.copiedEnd.Store(s.End)
	return s.writeIndexes(pageBytes, "")
}

// sync makes the contents of the copies durable. The manifest's sync of the folder covers their names.
func (f *futureLog) sync() error {
	for _, s := range f.unsynced {
		// A copy that is stale has been removed as outdated.
		if err := syncCopy(s, s.End < f.copiedEnd.Load()); err != nil && !errors.Is(err, errStale) {
			return f.failed(err)
		}
	}
	f.unsynced, f.unsyncedBytes = nil, 0
	return nil
}

func syncCopy(s *segment, isClosed bool) error {
	if err := s.log.sync(); err != nil {
		return err
	}
	if isClosed {
		s.indexMaxTimestamp()
	}
	if err := s.writeIndexes(0, ""); err != nil {
		return err
	}
	for _, x := range s.indexes() {
		if x.dirty {
			if err := x.file.sync(); err != nil {
				return err
			}
			x.dirty = false
		}
	}
	return nil
}
