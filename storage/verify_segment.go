package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/klamm-io/klamm/protocol/record"
)

func (v *survey) checkFile(i int) error {
	f := &v.files[i]
	switch {
	case v.torn:
		return nil
	case f.missing:
		v.flaw(offsetName(f.base, logSuffix), 0, "the file is missing")
		return nil
	}
	gap := f.base - max(v.End, v.Start)
	if gap > 0 && gap <= longJump && v.lossFrom == noOffset && !v.mayFollowGap(i) {
		if v.flaw(f.name, 0, fmt.Sprintf("the segment before it ends at offset %d", v.End)); v.torn {
			return nil
		}
	}
	if v.lossFrom == noOffset {
		v.End = max(v.End, f.base)
	}
	damageBefore := len(v.Damage)
	if err := v.checkBatches(f, v.offsetLimit(i)); err != nil {
		return err
	}
	if f.described == nil || len(v.Damage) > damageBefore {
		return nil
	}
	if synced := f.described.Summary; f.size < synced.Size || v.End < synced.End {
		v.flaw(f.name, f.size, fmt.Sprintf("the file ends too soon; %d bytes were synced", synced.Size))
		return nil
	}
	described := f.described.open(&v.log.folder)
	defer described.invalidateIndexes()
	err := described.recheckIndexes()
	if errors.Is(err, errBadIndex) {
		v.notice("an index of %s is missing or damaged, and will be rebuilt", f.name)
		return nil
	}
	return err
}

// mayFollowGap reports whether compaction explains missing offsets before file i.
func (v *survey) mayFollowGap(i int) bool {
	f := v.files[i]
	wasCompacted := v.manifest == nil && i > 0 && v.files[i-1].base < v.log.listedCleaned && f.base <= v.recoveryPoint
	return f.described != nil || wasCompacted
}

// offsetLimit returns an offset that no batch of file i can reach.
func (v *survey) offsetLimit(i int) int64 {
	f := v.files[i]
	limit := f.base + math.MaxInt32 + 1
	if i+1 < len(v.files) && f.name == offsetName(f.base, logSuffix) {
		limit = min(limit, v.files[i+1].base)
	}
	return limit
}

// candidate is a batch whose checksum holds. Its offset and epoch, which the
// checksum does not cover, are believed once the next batch agrees.
type candidate struct {
	base, last, position, size int64
	epoch, count               int32
	transactional              *transactionalBatch // nil for any other
}

func (c *candidate) follows(end int64, epoch int32) bool { return c.base >= end && c.epoch >= epoch }

// fileSurvey is the part of a survey that goes through one file's batches.
type fileSurvey struct {
	*survey
	*surveyedFile
	file *file
	gaps *gapCursor // nil unless the file's index can vouch for offsets
}

func (v *survey) checkBatches(f *surveyedFile, offsetLimit int64) error {
	s := &fileSurvey{survey: v, surveyedFile: f, file: v.log.folder.file(f.name)}
	defer s.file.invalidate()
	if f.described != nil && f.described.Summary.Gaps == indexedGaps {
		s.gaps = &gapCursor{segment: f.described.open(&v.log.folder)}
		defer s.gaps.segment.invalidateIndexes()
	}
	scan := newScanner(s.file, 0, min(f.size, math.MaxInt32), f.base, true)
	defer scan.close()
	scan.endOffset = offsetLimit
	var pending *candidate
	for !v.torn {
		next, flaw, err := nextCandidate(scan, f.base)
		if err == nil && pending != nil {
			err = s.judge(pending, next)
		}
		if err == nil && flaw != nil && !v.torn {
			err = s.badBytes(flaw.Position, flaw.Reason)
		}
		if pending = next; err != nil || next == nil {
			return err
		}
	}
	return nil
}

// isTorn reports whether recovery would cut the log at a flaw, given where the batches before it end.
func (s *fileSurvey) isTorn(position, offset int64) (bool, error) {
	if max(offset, s.Start) < s.recoveryPoint {
		return false, nil
	}
	kind, err := flawSite{s.file, position, s.size, max(offset, s.base), s.number == len(s.files)-1}.kind()
	return kind != damaged, err
}

// badBytes reports bytes that are not the next batch: damage, or else a torn tail.
func (s *fileSurvey) badBytes(position int64, reason string) error {
	isTorn, err := s.isTorn(position, s.End)
	if err != nil {
		return err
	}
	if isTorn || max(s.End, s.Start) < s.recoveryPoint {
		s.flaw(s.name, position, reason)
		return nil
	}
	s.beginLoss(s.name, position, reason)
	header := make(record.Batch, record.HeaderSize)
	if err := s.file.readAt(header, position); err != nil {
		return err
	}
	if s.lossCount = 1; header.Magic() == 2 {
		s.lossCount = max(1, min(int64(header.Count()), header.LastOffset()-header.BaseOffset()+1))
	}
	return nil
}

func (s *fileSurvey) judge(c, next *candidate) error {
	inPlace, err := s.isInPlace(c)
	if err == nil && inPlace && next != nil && s.contradicts(next, c) {
		// Unless a crash has harmed the next batch, it is this one that is wrong.
		inPlace, err = s.isTorn(c.position+c.size, c.last+1)
	}
	if err != nil {
		return err
	}
	if !inPlace {
		reason := fmt.Sprintf("a batch claims offset %d and leader epoch %d, which cannot be here", c.base, c.epoch)
		return s.badBytes(c.position, reason)
	}
	s.endLoss(c.base, place{s.number, c.position})
	s.End, s.epoch, s.reached = c.last+1, c.epoch, place{s.number, c.position + c.size}
	s.Records += int64(c.count)
	s.Bytes += c.size
	s.ledger.add(c, s.number, len(s.Losses))
	if n := len(s.intact); n > 0 && s.intact[n-1].to == c.position {
		s.intact[n-1].to += c.size
	} else {
		s.intact = append(s.intact, byteRange{from: c.position, to: c.position + c.size, afterLoss: len(s.Losses) > 0})
	}
	return nil
}

// contradicts reports whether the next batch fits only without c, in a field that nothing else vouches for.
func (s *fileSurvey) contradicts(next, c *candidate) bool {
	isDescribed := s.described != nil && c.position < s.described.Summary.Size
	byOffset := next.base <= c.last && c.base != s.End && (s.gaps == nil || !isDescribed)
	byEpoch := next.epoch < c.epoch && !isDescribed
	return (byOffset || byEpoch) && next.follows(s.End, s.epoch)
}

// isInPlace holds a batch's offset and epoch to all that is known of them.
func (s *fileSurvey) isInPlace(c *candidate) (bool, error) {
	if !c.follows(s.End, s.epoch) {
		return false, nil
	}
	// A repair removes a file's offset index before it moves the batches.
	if s.earlierRepair != "" && !s.found.indexes[offsetName(s.base, offsetIndexSuffix)] {
		return true, nil
	}
	followsBatch := s.lossFrom == noOffset
	if s.described == nil || c.position >= s.described.Summary.Size {
		return !followsBatch || !passesOver(s.recoveryPoint, s.Start, s.End, c.last), nil
	}
	summary, followsGap := s.described.Summary, followsBatch && c.base != s.End
	switch {
	case c.last >= summary.End || !s.manifest.epochs.Allows(c.last, c.epoch):
		return false, nil
	case s.size < summary.Size:
		return true, nil // positions prove nothing in a file that has lost bytes
	case s.gaps == nil:
		return !followsGap || summary.Gaps != noGaps, nil
	}
	allowed, err := s.gaps.allows(c.position, c.last, followsGap)
	if errors.Is(err, errBadIndex) {
		s.gaps = nil
		return true, nil
	}
	return allowed, err
}

// nextCandidate returns the next batch whose checksum holds, or nil at the end,
// and what was wrong with the bytes that it had to pass over.
func nextCandidate(scan *scanner, base int64) (next *candidate, flaw *Damage, err error) {
	for {
		if scan.minOffset = base; scan.next() {
			b, err := scan.entry()
			if err != nil {
				return nil, flaw, err
			}
			return &candidate{
				base: b.BaseOffset(), last: b.LastOffset(), position: scan.position, size: scan.size,
				epoch: b.LeaderEpoch(), count: b.Count(), transactional: asTransactional(b),
			}, flaw, nil
		}
		damage, damaged := errors.AsType[*Damage](scan.err)
		if !damaged {
			return nil, flaw, scan.err
		}
		if flaw == nil {
			flaw = damage
		}
		if err := scan.resume(); err != nil {
			return nil, flaw, err
		}
	}
}

// resume moves past a flaw to the next position where a batch could start.
func (s *scanner) resume() error {
	const magicPosition = 16
	s.err, s.size = nil, 0
	for s.position++; s.position+magicPosition < s.limit; s.position++ {
		magic, err := s.read(s.position+magicPosition, 1)
		if err != nil || magic[0] == 2 {
			return err
		}
	}
	s.position = s.limit
	return nil
}
