package storage

import "slices"

// Records leave a file by sendfile, unseen, and some clients test no checksum. So
// a read first verifies the batches that it has chosen, and damage takes the
// replica offline in place of being served. A batch's checksum leaves out its
// offset and leader epoch: the index and the epoch history vouch for those.

// Verifying costs as much as sending, so bytes count as sound for a while after they
// were written or verified.
const (
	// briefTrustMs is for a follower, which would make a wrong offset or epoch permanent.
	// It spares those that keep up, and lets those that read together share one check.
	briefTrustMs = 1000
	// lastingTrustMs is for consumers. However many read a range, it is verified once in this time.
	lastingTrustMs = 10 * 60 * 1000
)

// trustedBytes is a run of a segment's bytes that was sound at sinceMs or later.
type trustedBytes struct{ from, to, sinceMs int64 }

func (t *trustedBytes) isYounger(ageMs, nowMs int64) bool {
	return t.sinceMs <= nowMs && nowMs < t.sinceMs+ageMs
}

func (t *trustedBytes) covers(read trustedBytes, ageMs int64) bool {
	return t.isYounger(ageMs, read.sinceMs) && t.from <= read.from && read.to <= t.to
}

// absorb extends the run, if it touches the new one and is young enough. It keeps its own age.
func (t *trustedBytes) absorb(run trustedBytes, ageMs int64) bool {
	if !t.isYounger(ageMs, run.sinceMs) || run.from > t.to || t.from > run.to {
		return false
	}
	t.from, t.to = min(t.from, run.from), max(t.to, run.to)
	return true
}

// trust is the bytes of a segment that a read need not verify.
type trust struct {
	written, checked trustedBytes
	// lasting has several runs, so that the writer and readers in other places keep theirs.
	lasting [4]trustedBytes
}

func (t *trust) covers(read trustedBytes, isolation Isolation) bool {
	if t.written.covers(read, briefTrustMs) || t.checked.covers(read, briefTrustMs) {
		return true
	}
	isCovering := func(run trustedBytes) bool { return run.covers(read, lastingTrustMs) }
	return isolation != ToEnd && slices.ContainsFunc(t.lasting[:], isCovering)
}

// add records a run in brief, which is written or checked, and among the lasting ones.
func (t *trust) add(brief *trustedBytes, run trustedBytes) {
	if !brief.absorb(run, briefTrustMs) {
		*brief = run
	}
	oldest := &t.lasting[0]
	for i := range t.lasting {
		// New bytes would expire too soon in an old run.
		if t.lasting[i].absorb(run, lastingTrustMs/2) {
			return
		}
		if t.lasting[i].sinceMs < oldest.sinceMs {
			oldest = &t.lasting[i]
		}
	}
	*oldest = run
}

// verify checks the batches that a plan has chosen. It needs l.mu, and releases it to read.
func (l *Log) verify(s *segment, plan *readPlan) error {
	from, to := plan.from, plan.to
	run := trustedBytes{from.start(), to.start(), nowMs()}
	if s.trust.covers(run, plan.options.Isolation) {
		return nil
	}
	view, history := *s, l.epochs.Between(from.base, to.base)
	err := l.unlocked(func() error {
		scan := view.scan(from.start(), true)
		defer scan.close()
		scan.limit, scan.minOffset, scan.started, scan.epochs = to.start(), from.base, true, history
		return scan.skipToLimit()
	})
	if err == nil {
		s.trust.add(&s.trust.checked, run)
	}
	return err
}

// gapKind says what vouches for the offsets of a segment's batches.
type gapKind uint8

const (
	// noGaps: each batch starts where the one before it ends.
	noGaps gapKind = iota
	// The first release knew only that a segment has gaps, and wrote 1 for that.
	_
	// indexedGaps: each batch that follows a gap has an entry in the offset index.
	indexedGaps
)

// gapCursor walks a segment's offset index beside a scan of its batches.
type gapCursor struct {
	segment *segment
	entries []byte // the next ones, a page at most
	atEnd   bool
}

// allows reports whether the index agrees with the batch at a position. Positions must ascend.
func (c *gapCursor) allows(position, lastOffset int64, followsGap bool) (bool, error) {
	for {
		for ; len(c.entries) > 0; c.entries = c.entries[offsetEntryBytes:] {
			switch indexed, at := c.segment.offsetEntry(c.entries); {
			case at == position:
				return indexed == lastOffset, nil
			case at > position:
				return !followsGap, nil
			}
		}
		if c.atEnd {
			return !followsGap, nil
		}
		if err := c.fill(position); err != nil {
			return false, err
		}
	}
}

func (c *gapCursor) fill(position int64) error {
	first, err := c.segment.offsets.search(func(entry []byte) bool {
		_, at := c.segment.offsetEntry(entry)
		return at >= position
	}, nil)
	if err != nil {
		return err
	}
	err = c.segment.offsets.each(first, func(entry []byte) bool {
		c.entries = append(c.entries, entry...)
		return len(c.entries) < pageBytes
	})
	c.atEnd = len(c.entries) < pageBytes
	return err
}
