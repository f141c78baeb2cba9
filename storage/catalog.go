package storage

import (
	"slices"
	"sort"
)

// catalog sums up a log's closed segments, so that no request has to walk them
// all. It is brought up to date when it is used: extended after a roll, and made
// anew after any other change, which has cost a walk already. Log.mu guards it.
type catalog struct {
	generation uint64
	bytes      int64
	// newest has, for each closed segment, the greatest timestamp up to its end.
	newest     []int64
	withAborts []int
}

func (l *Log) closedSegments() *catalog {
	c := &l.catalog
	if generation := l.generation.Load(); generation != c.generation {
		*c = catalog{generation: generation}
	}
	for i := len(c.newest); i < len(l.segments)-1; i++ {
		s := l.segments[i]
		c.bytes, c.newest = c.bytes+s.Size, append(c.newest, s.MaxTimestamp)
		if i > 0 {
			c.newest[i] = max(c.newest[i], c.newest[i-1])
		}
		if s.aborts.count() > 0 {
			c.withAborts = append(c.withAborts, i)
		}
	}
	return c
}

func (l *Log) storedBytes() int64 {
	if s := l.active(); s != nil {
		return l.closedSegments().bytes + s.Size
	}
	return 0
}

// nextWithAborts returns the number of the first segment from i on that holds an
// abort marker, or the number of segments.
func (l *Log) nextWithAborts(i int) int {
	closed := l.closedSegments().withAborts
	if at, _ := slices.BinarySearch(closed, i); at < len(closed) {
		return closed[at]
	}
	if i < len(l.segments) && l.active().aborts.count() > 0 {
		return len(l.segments) - 1
	}
	return len(l.segments)
}

// firstReachingTime returns the number of a segment before which all records are
// older than the timestamp.
func (l *Log) firstReachingTime(timestamp int64) int {
	i, _ := slices.BinarySearch(l.closedSegments().newest, timestamp)
	return i
}

// firstWithNewest returns the number of a segment before which a search for the
// greatest timestamp below an offset need not look.
func (l *Log) firstWithNewest(below int64) int {
	newest := l.closedSegments().newest
	whole := sort.Search(len(newest), func(i int) bool { return l.segments[i].End > below })
	if whole == 0 {
		return 0
	}
	if i := l.firstReachingTime(newest[whole-1]); l.segments[i].MaxTimestampOffset >= l.start {
		return i
	}
	return 0
}
