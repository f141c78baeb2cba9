package storage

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
