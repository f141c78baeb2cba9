package storage

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/sealed"
)

// longJump is more offsets than a lost tail can explain. Only a jump too long
// for one segment's indexes makes a segment start after the log end.
const longJump = math.MaxInt32 / 2

// recovery opens a log's files, after the directory's journal has been replayed into them.
// How much it asks of a byte depends on where that lies:
//
//	start         manifest's end        recovery point          end of the files
//	  |     described     |       synced        |       unproved       |
//
// What the manifest describes is not read: its files only have to be there, and long enough.
// Reads verify those batches later. Every batch after that is checked, and applied as an append
// would apply it.
//
// A flaw below the recovery point is damage, since those bytes were synced. The log then stays
// offline and nothing is touched: if it were cut, as Kafka does, this replica could be elected
// and make healthy ones drop acknowledged records too. A flaw above the recovery point is a
// torn write, and is cut off, only if a crash could have made it (recovery_torn.go).
type recovery struct {
	*Log
	found    *listing
	manifest *manifest // nil if there is none or it is damaged
	// recoveryPoint is the offset below which records are known to have been synced.
	recoveryPoint int64
	// obsolete are the base offsets of segment files to delete.
	obsolete []int64
	// repaired says that gaps between segments are known and accepted.
	repaired  bool
	reindexer reindexer
}

// load runs before the log is shared, so it takes no locks.
func (l *Log) load() error {
	found, err := l.folder.list()
	if err != nil {
		return err
	}
	r := &recovery{Log: l, found: found, recoveryPoint: l.syncer.recoveryPoint.Load(), reindexer: reindexer{log: l}}
	if err := inOrder(r.checkDamageNote, r.readManifest, r.finishSwaps, r.removeLeftovers, r.openDescribed, r.scanTail,
		r.removeObsolete, func() error { return l.readRepairNote(found) }); err != nil {
		return err
	}
	l.mu.epochs.TruncateFromStart(l.mu.start)
	l.syncer.recoveryPoint.Store(r.recoveryPoint)
	l.syncer.isSuspect.Store(l.mu.end > r.recoveryPoint || !l.syncer.isFolderDurable.Load())
	startUnsynced := l.mu.start > 0 && (r.manifest == nil || l.mu.start > r.manifest.Start)
	l.mu.sync.hasNewNames = l.mu.end > r.recoveryPoint || startUnsynced || !l.syncer.isFolderDurable.Load()
	// Only committed records are compacted, whatever an older checkpoint says.
	l.setHighWatermarkLocked(max(l.highWatermark.Load(), l.mu.cleaner.progress.CleanedOffset))
	return nil
}

func (r *recovery) checkDamageNote() error {
	if !r.found.hasDamage {
		return nil
	}
	note, err := r.folder.readFile(damageName)
	switch {
	case err != nil:
		return err
	case strings.Contains(string(note), "the records of a batch cannot be read"):
		// The first release wrote this about intact batches that it lacked the memory to decode.
		return r.folder.remove(damageName)
	}
	return fmt.Errorf("damage was found earlier: %q", strings.TrimSpace(string(note)))
}

func (r *recovery) readManifest() error {
	m, err := r.folder.readManifest(r.found)
	if errors.Is(err, sealed.ErrBroken) {
		r.logger().Warn("reading the whole log, because its manifest is damaged")
		r.mu.manifest.isStale = true
	} else if err != nil {
		return err
	}
	r.mu.startMarker, _ = r.found.bounds(nil, 0)
	r.mu.start, r.recoveryPoint = r.found.bounds(m, r.recoveryPoint)
	r.checkpointer.snapshots = r.found.snapshots
	if m != nil {
		r.manifest, r.checkpointer.manifestEnd, r.mu.cleaner.progress = m, m.End, m.Cleaning
	}
	return nil
}

func (r *recovery) removeLeftovers() error {
	names := r.found.leftovers
	for _, start := range r.found.starts {
		if start != r.mu.startMarker {
			names = append(names, offsetName(start, startSuffix))
		}
	}
	if len(names) == 0 {
		return nil
	}
	// What the last process left unsynced must be durable before it is built on.
	for _, name := range names {
		if err := r.folder.finishCut(name); err != nil {
			return err
		}
	}
	return inOrder(r.folder.sync, func() error { return r.folder.remove(names...) })
}

// finishSwaps puts in place a compacted segment that the manifest has
// committed. The segments that it replaces are then simply not described.
func (r *recovery) finishSwaps() (err error) {
	if len(r.found.swaps) == 0 {
		return nil
	}
	if err := r.folder.sync(); err != nil {
		return err
	}
	for _, w := range r.found.swaps {
		swapped := r.folder.file(swapName(w.base, w.number))
		switch {
		case r.manifest == nil:
			err = swapped.damage(0, "compaction was interrupted, and the manifest that tells where is lost")
		case w.number != r.manifest.Cleaning.Swaps:
			err = r.folder.remove(swapped.name)
		default:
			for _, name := range indexNames(w.base) {
				// An index that is not the right one fails its checksum and is rebuilt.
				_ = r.folder.file(name + cleanedSuffix).rename(name)
			}
			err = swapped.rename(offsetName(w.base, logSuffix))
		}
		if err != nil {
			return err
		}
	}
	if err := r.folder.sync(); err != nil {
		return err
	}
	r.found, err = r.folder.list()
	return err
}

// openDescribed takes over the segments in the manifest, and leaves in found
// the files that follow them.
func (r *recovery) openDescribed() error {
	if r.manifest == nil {
		return nil
	}
	m, files := r.manifest, r.found.segments
	r.mu.end, r.mu.epochs = m.End, m.epochs
	for i := range m.segments {
		s := m.segments[i].open(&r.folder)
		isLast := i == len(m.segments)-1
		for len(files) > 0 && files[0].base < s.Base {
			r.obsolete, files = append(r.obsolete, files[0].base), files[1:]
		}
		isPresent := len(files) > 0 && files[0].base == s.Base
		switch {
		case !isLast && m.segments[i+1].Summary.Base <= r.mu.start || m.End <= r.mu.start && !isPresent:
			continue
		case !isPresent:
			return s.log.damage(0, "the file is missing")
		case files[0].size < s.Size:
			return s.log.damage(files[0].size, fmt.Sprintf("the file ends too soon; %d bytes were synced", s.Size))
		}
		r.mu.segments.all = append(r.mu.segments.all, s)
		if !isLast {
			files = files[1:]
		}
		if err := r.rebuildIfIndexMissing(s); err != nil {
			return err
		}
	}
	r.found.segments = files
	if err := r.checkpointer.removeSnapshotsAbove(m.End); err != nil {
		return err
	}
	return r.checkpointer.restoreProducersLocked()
}

func (r *recovery) rebuildIfIndexMissing(s *segment) error {
	for i, x := range s.indexes() {
		switch {
		case x.file == nil || r.found.indexes[offsetName(s.Base, indexSuffixes[i])]:
		case x.stored == 0:
			x.file, r.mu.manifest.isStale = nil, true
		default:
			return r.reindexer.rebuild(len(r.mu.segments.all) - 1)
		}
	}
	return nil
}

// scanTail checks and applies every batch that the manifest does not cover.
func (r *recovery) scanTail() error {
	files := r.found.segments
	var flaw error
	var activeBytes int64
	// Below the log start, retention may have deleted any of the files.
	for len(files) > 0 && (flaw == nil || files[0].base <= r.mu.start) {
		f := files[0]
		if flaw != nil && !isDamage(flaw) {
			return flaw
		}
		if flaw != nil || f.base > r.mu.end && f.base <= r.mu.start {
			r.skipTo(f.base)
		}
		var s *segment
		if s, flaw = r.continueWith(f); flaw != nil {
			break
		}
		files, activeBytes = files[1:], f.size
		flaw = r.scanSegment(s, f, files)
	}
	switch isShort := max(r.mu.end, r.mu.start) < r.recoveryPoint; {
	case flaw != nil && (isShort || !isDamage(flaw)):
		return flaw
	case isShort:
		return r.shortOfRecoveryPoint()
	case flaw != nil:
		if err := r.cutTornTail(flaw, activeBytes, files); err != nil {
			return err
		}
	}
	if r.mu.end < r.mu.start {
		r.skipTo(r.mu.start)
	}
	if r.manifest == nil && len(r.checkpointer.snapshots) > 0 {
		// A snapshot knows producers whose records retention has deleted.
		return r.checkpointer.restoreProducersLocked()
	}
	return nil
}

// skipTo passes over missing records that lie below the log start, and lets go
// of all before them. Producer state goes too: it may lack markers.
func (r *recovery) skipTo(offset int64) {
	for _, s := range r.mu.segments.all {
		s.log.invalidate()
		s.invalidateIndexes()
		r.obsolete, r.mu.manifest.isStale = append(r.obsolete, s.Base), true
	}
	r.mu.segments.all, r.mu.end, r.mu.producers = nil, offset, producer.State{}
}

func (r *recovery) shortOfRecoveryPoint() error {
	reason := fmt.Sprintf("the log ends at offset %d, but was synced up to %d", r.mu.end, r.recoveryPoint)
	if s := r.mu.segments.active(); s != nil {
		return s.log.damage(s.Size, reason)
	}
	return r.folder.file(offsetName(r.mu.end, logSuffix)).damage(0, reason)
}

// continueWith returns the segment for a file, unless records are missing before it.
func (r *recovery) continueWith(f segmentFile) (*segment, error) {
	previous := r.mu.segments.active()
	if previous != nil && previous.Base == f.base {
		return previous, nil
	}
	s := newSegment(f.base, r.folder.file(offsetName(f.base, logSuffix)), r.folder.clock.NowMs())
	switch gap := f.base - r.mu.end; {
	case gap == 0 || gap < 0 && previous == nil:
	case gap > 0 && r.repaired:
	case gap > longJump:
	case gap > 0 && previous != nil && r.manifest == nil && previous.Base < r.listedCleaned &&
		f.base <= r.recoveryPoint:
	default:
		return nil, s.log.damage(0, fmt.Sprintf("the segment before it ends at offset %d", r.mu.end))
	}
	if previous != nil {
		previous.indexMaxTimestamp()
		r.mu.manifest.isStale = true
	}
	r.mu.segments.all, r.mu.end = append(r.mu.segments.all, s), f.base
	return s, nil
}

func (r *recovery) scanSegment(s *segment, f segmentFile, later []segmentFile) error {
	if f.size == s.Size {
		return nil
	}
	s.ModifiedMs = f.modifiedMs
	config := r.Config()
	scan := newScanner(s.log, s.Size, min(f.size, math.MaxInt32), s.End, true)
	defer scan.close()
	if len(later) > 0 {
		scan.endOffset = later[0].base
	}
	for scan.next() {
		b, err := scan.entry()
		if err != nil {
			return err
		}
		// The checksum covers neither of these fields.
		if b.LeaderEpoch() < r.mu.epochs.Latest() || b.LastOffset()-s.Base > math.MaxInt32 ||
			passesOver(r.recoveryPoint, r.mu.start, r.mu.end, b.LastOffset()) {
			return scan.damage("a batch claims offset %d and leader epoch %d, which cannot come next", b.BaseOffset(),
				b.LeaderEpoch())
		}
		r.applyLocked(s, b, config)
		r.mu.producers.OnHighWatermark(r.highWatermark.Load())
	}
	return scan.err
}

// passesOver reports whether the batch after end runs past the recovery point
// without ending there. Some batch did end there, so its offset has changed.
func passesOver(recoveryPoint, start, end, lastOffset int64) bool {
	return max(start, end) < recoveryPoint && recoveryPoint <= lastOffset
}

func (r *recovery) removeObsolete() error {
	if len(r.obsolete) == 0 {
		return nil
	}
	// The log start must be durable before the segments below it go.
	if err := r.folder.sync(); err != nil {
		return err
	}
	for _, base := range r.obsolete {
		if err := r.folder.removeSegment(base); err != nil {
			return err
		}
	}
	return r.folder.sync()
}
