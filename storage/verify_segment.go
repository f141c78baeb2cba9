package storage

import (
	"errors"
	"fmt"
	"math"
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
	err := f.described.open(&v.log.folder).recheckIndexes()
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
}

func (c *candidate) follows(end int64, epoch int32) bool { return c.base >= end && c.epoch >= epoch }

func (v *survey) checkBatches(f *surveyedFile, offsetLimit int64) error {
	scan := newScanner(v.log.folder.file(f.name), 0, min(f.size, math.MaxInt32), f.base, true)
	defer scan.file.invalidate()
	defer scan.close()
	scan.endOffset = offsetLimit
	var pending *candidate
	for !v.torn {
		next, flaw, err := nextCandidate(scan, f.base)
		if err != nil {
			return err
		}
		if pending != nil {
			contradicted := next != nil && !next.follows(pending.last+1, pending.epoch) && next.follows(v.End, v.epoch)
			v.judge(f, pending, contradicted && v.End < v.recoveryPoint)
		}
		if flaw != nil && !v.torn {
			v.flaw(f.name, flaw.Position, flaw.Reason)
		}
		if pending = next; next == nil {
			break
		}
	}
	return nil
}

func (v *survey) judge(f *surveyedFile, c *candidate, contradicted bool) {
	if described := f.described; described != nil && c.position < described.Summary.Size {
		// A shorter file may be what an interrupted repair has left.
		skips := !described.Summary.HasGaps && f.size >= described.Summary.Size && v.lossFrom == noOffset && c.base != v.End
		contradicted = contradicted || skips || c.last >= described.Summary.End
	}
	if contradicted || !c.follows(v.End, v.epoch) {
		v.flaw(f.name, c.position, fmt.Sprintf("a batch claims offset %d and leader epoch %d, which cannot be here", c.base, c.epoch))
		return
	}
	v.endLoss(c.base)
	v.End, v.epoch = c.last+1, c.epoch
	v.Records += int64(c.count)
	v.Bytes += c.size
	if n := len(f.intact); n > 0 && f.intact[n-1].to == c.position {
		f.intact[n-1].to += c.size
	} else {
		f.intact = append(f.intact, byteRange{c.position, c.position + c.size, len(v.Losses) > 0})
	}
}

// nextCandidate returns the next batch whose checksum holds, or nil at the end,
// and what was wrong with the bytes that it had to pass over.
func nextCandidate(scan *scanner, base int64) (next *candidate, flaw *Damage, err error) {
	for {
		if scan.minOffset = base; scan.next() {
			h := scan.header
			return &candidate{h.BaseOffset(), h.LastOffset(), scan.position, scan.size, h.LeaderEpoch(), h.Count()}, flaw, nil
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
