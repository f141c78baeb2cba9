package storage

import "slices"

// Records leave a file by sendfile, unseen, and some clients test no checksum. So
// a read first verifies the batches that it has chosen, and damage takes the
// replica offline in place of being served. A batch's checksum leaves out its
// offset and leader epoch: the index and the epoch history vouch for those.

// trustMs is how long bytes count as sound after they were written or verified.
// It spares the readers that keep up, and lets those that read together share one
// check, while the bytes are still the ones in the page cache.
const trustMs = 1000

// trustedBytes is a run of a segment's bytes that was sound at sinceMs or later.
type trustedBytes struct{ from, to, sinceMs int64 }

func (t *trustedBytes) isCurrent(nowMs int64) bool {
	return t.sinceMs <= nowMs && nowMs < t.sinceMs+trustMs
}

func (t *trustedBytes) covers(from, to, nowMs int64) bool {
	return t.isCurrent(nowMs) && t.from <= from && to <= t.to
}

func (t *trustedBytes) add(from, to, nowMs int64) {
	if t.isCurrent(nowMs) && from <= t.to && t.from <= to {
		t.from, t.to = min(t.from, from), max(t.to, to)
	} else {
		*t = trustedBytes{from, to, nowMs}
	}
}

// verify checks the batches from one up to another. It needs l.mu, and releases it to read.
func (l *Log) verify(s *segment, from, to span) error {
	now := nowMs()
	if s.written.covers(from.start(), to.start(), now) || s.checked.covers(from.start(), to.start(), now) {
		return nil
	}
	view, history := *s, l.epochs.between(from.base, to.base)
	err := l.unlocked(func() error {
		scan := view.scan(from.start(), true)
		defer scan.close()
		scan.limit, scan.minOffset, scan.started, scan.epochs = to.start(), from.base, true, history
		return scan.skipToLimit()
	})
	if err == nil {
		s.checked.add(from.start(), to.start(), now)
	}
	return err
}

// between returns a copy of the entries that the offsets in [from, to) fall under.
func (e epochs) between(from, to int64) epochs {
	e = e.below(to)
	return slices.Clone(e[max(len(e.below(from+1))-1, 0):])
}

// allows reports whether a batch that ends at an offset can have the epoch. Before
// the history begins, any can.
func (e epochs) allows(lastOffset int64, epoch int32) bool {
	return len(e) == 0 || lastOffset < e[0].Start || e.at(lastOffset) == epoch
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
