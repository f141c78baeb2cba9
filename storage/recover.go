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

// recovery opens a log's files. It trusts the manifest for what that describes,
// and checks every batch after it. A bad batch is damage, and nothing is touched,
// unless it lies above the recovery point and is what a crash leaves (torn.go).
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
	r := &recovery{Log: l, found: found, recoveryPoint: l.synced.Load(), reindexer: reindexer{log: l}}
	if err := inOrder(r.checkDamageNote, r.readManifest, r.finishSwaps, r.removeLeftovers, r.openDescribed, r.scanTail,
		r.removeObsolete, func() error { return l.readRepairNote(found) }); err != nil {
		return err
	}
	l.epochs.TruncateFromStart(l.start)
	l.synced.Store(r.recoveryPoint)
	startUnsynced := l.start > 0 && (r.manifest == nil || l.start > r.manifest.Start)
	l.namesUnsynced = l.end > r.recoveryPoint || startUnsynced || !l.durable.Load()
	// Only committed records are compacted, whatever an older checkpoint says.
	l.setHighWatermark(max(l.highWatermark.Load(), l.cleaning.CleanedOffset))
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
		r.manifestStale = true
	} else if err != nil {
		return err
	}
	r.startMarker, _ = r.found.bounds(nil, 0)
	r.start, r.recoveryPoint = r.found.bounds(m, r.recoveryPoint)
	r.snapshots = r.found.snapshots
	if m != nil {
		r.manifest, r.manifestEnd, r.cleaning = m, m.End, m.Cleaning
	}
	return nil
}

func (r *recovery) removeLeftovers() error {
	names := r.found.leftovers
	for _, start := range r.found.starts {
		if start != r.startMarker {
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
	r.end, r.epochs = m.End, m.epochs
	for i := range m.segments {
		s := m.segments[i].open(&r.folder)
		isLast := i == len(m.segments)-1
		for len(files) > 0 && files[0].base < s.Base {
			r.obsolete, files = append(r.obsolete, files[0].base), files[1:]
		}
		isPresent := len(files) > 0 && files[0].base == s.Base
		switch {
		case !isLast && m.segments[i+1].Summary.Base <= r.start || m.End <= r.start && !isPresent:
			continue
		case !isPresent:
			return s.log.damage(0, "the file is missing")
		case files[0].size < s.Size:
			return s.log.damage(files[0].size, fmt.Sprintf("the file ends too soon; %d bytes were synced", s.Size))
		}
		r.segments = append(r.segments, s)
		if !isLast {
			files = files[1:]
		}
		if err := r.rebuildIfIndexMissing(s); err != nil {
			return err
		}
	}
	r.found.segments = files
	if err := r.removeSnapshotsAbove(m.End); err != nil {
		return err
	}
	return r.restoreProducers()
}

func (r *recovery) rebuildIfIndexMissing(s *segment) error {
	for i, x := range s.indexes() {
		switch {
		case x.file == nil || r.found.indexes[offsetName(s.Base, indexSuffixes[i])]:
		case x.stored == 0:
			x.file, r.manifestStale = nil, true
		default:
			return r.reindexer.rebuild(len(r.segments) - 1)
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
	for len(files) > 0 && (flaw == nil || files[0].base <= r.start) {
		f := files[0]
		if flaw != nil && !isDamage(flaw) {
			return flaw
		}
		if flaw != nil || f.base > r.end && f.base <= r.start {
			r.skipTo(f.base)
		}
		var s *segment
		if s, flaw = r.continueWith(f); flaw != nil {
			break
		}
		files, activeBytes = files[1:], f.size
		flaw = r.scanSegment(s, f, files)
	}
	switch isShort := max(r.end, r.start) < r.recoveryPoint; {
	case flaw != nil && (isShort || !isDamage(flaw)):
		return flaw
	case isShort:
		return r.shortOfRecoveryPoint()
	case flaw != nil:
		if err := r.cutTornTail(flaw, activeBytes, files); err != nil {
			return err
		}
	}
	if r.end < r.start {
		r.skipTo(r.start)
	}
	if r.manifest == nil && len(r.snapshots) > 0 {
		// A snapshot knows producers whose records retention has deleted.
		return r.restoreProducers()
	}
	return nil
}

// skipTo passes over missing records that lie below the log start, and lets go
// of all before them. Producer state goes too: it may lack markers.
func (r *recovery) skipTo(offset int64) {
	for _, s := range r.segments {
		s.log.invalidate()
		s.invalidateIndexes()
		r.obsolete, r.manifestStale = append(r.obsolete, s.Base), true
	}
	r.segments, r.end, r.producers = nil, offset, producer.State{}
}

func (r *recovery) shortOfRecoveryPoint() error {
	reason := fmt.Sprintf("the log ends at offset %d, but was synced up to %d", r.end, r.recoveryPoint)
	if s := r.active(); s != nil {
		return s.log.damage(s.Size, reason)
	}
	return r.folder.file(offsetName(r.end, logSuffix)).damage(0, reason)
}

// continueWith returns the segment for a file, unless records are missing before it.
func (r *recovery) continueWith(f segmentFile) (*segment, error) {
	previous := r.active()
	if previous != nil && previous.Base == f.base {
		return previous, nil
	}
	s := newSegment(f.base, r.folder.file(offsetName(f.base, logSuffix)), r.folder.clock.NowMs())
	switch gap := f.base - r.end; {
	case gap == 0 || gap < 0 && previous == nil:
	case gap > 0 && r.repaired:
	case gap > longJump:
	case gap > 0 && previous != nil && r.manifest == nil && previous.Base < r.listedCleaned && f.base <= r.recoveryPoint:
	default:
		return nil, s.log.damage(0, fmt.Sprintf("the segment before it ends at offset %d", r.end))
	}
	if previous != nil {
		previous.indexMaxTimestamp()
		r.manifestStale = true
	}
	r.segments, r.end = append(r.segments, s), f.base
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
		if b.LeaderEpoch() < r.epochs.Latest() || b.LastOffset()-s.Base > math.MaxInt32 ||
			passesOver(r.recoveryPoint, r.start, r.end, b.LastOffset()) {
			return scan.damage("a batch claims offset %d and leader epoch %d, which cannot come next", b.BaseOffset(), b.LeaderEpoch())
		}
		r.apply(s, b, config)
		r.producers.OnHighWatermark(r.highWatermark.Load())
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
