package storage

import (
	"slices"
	"sort"
)

// segmentList is a log's segments, and what speeds up a search among them. Log.mu guards it.
type segmentList struct {
	all []*segment // by base offset; the last takes appends
	// generation grows whenever stored batches or index entries move or go, which outdates
	// every view of a segment.
	generation uint64
	recent     recentBatches
	catalog    catalog
}

// active returns the segment that takes appends, or nil.
func (g *segmentList) active() *segment {
	if len(g.all) == 0 {
		return nil
	}
	return g.all[len(g.all)-1]
}

// reaching returns the number of the first segment with a batch at or
// after offset, or the number of segments.
func (g *segmentList) reaching(offset int64) int {
	i := sort.Search(len(g.all), func(i int) bool { return g.all[i].End > offset })
	for i < len(g.all) && g.all[i].Size == 0 {
		i++
	}
	return i
}

func totalSize(segments []*segment) (bytes int64) {
	for _, s := range segments {
		bytes += s.Size
	}
	return bytes
}

// from returns the segments from the first that has a batch at or after offset.
func (g *segmentList) from(offset int64) []*segment { return g.all[g.reaching(offset):] }

// invalidateFiles makes every later use of the segments' files fail.
func (g *segmentList) invalidateFiles() {
	g.generation++
	for _, s := range g.all {
		s.invalidateIndexes()
		s.log.invalidate()
	}
}

// endPlace is where the next batch goes, unless the segment rolls.
func (g *segmentList) endPlace() segmentPlace {
	if s := g.active(); s != nil {
		return segmentPlace{s.Base, s.Size}
	}
	return segmentPlace{}
}

// abortViews returns views of the segments that hold aborts.
func (g *segmentList) abortViews() (views []segment) {
	for i := g.nextWithAborts(0); i < len(g.all); i = g.nextWithAborts(i + 1) {
		views = append(views, *g.all[i])
	}
	return views
}

// catalog sums up a log's closed segments, so that no request has to walk them
// all. It is brought up to date when it is used: extended after a roll, and made
// anew after any other change, which has cost a walk already.
type catalog struct {
	generation uint64
	bytes      int64
	// newest has, for each closed segment, the greatest timestamp up to its end.
	newest     []int64
	withAborts []int
}

func (g *segmentList) closedSegments() *catalog {
	c := &g.catalog
	if g.generation != c.generation {
		*c = catalog{generation: g.generation}
	}
	for i := len(c.newest); i < len(g.all)-1; i++ {
		s := g.all[i]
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

func (g *segmentList) storedBytes() int64 {
	if s := g.active(); s != nil {
		return g.closedSegments().bytes + s.Size
	}
	return 0
}

// nextWithAborts returns the number of the first segment from i on that holds an
// abort marker, or the number of segments.
func (g *segmentList) nextWithAborts(i int) int {
	closed := g.closedSegments().withAborts
	if at, _ := slices.BinarySearch(closed, i); at < len(closed) {
		return closed[at]
	}
	if i < len(g.all) && g.active().aborts.count() > 0 {
		return len(g.all) - 1
	}
	return len(g.all)
}

// firstReachingTime returns the number of a segment before which all records are
// older than the timestamp.
func (g *segmentList) firstReachingTime(timestamp int64) int {
	i, _ := slices.BinarySearch(g.closedSegments().newest, timestamp)
	return i
}

// firstWithNewest returns the number of a segment before which a search for the
// greatest timestamp below an offset need not look.
func (g *segmentList) firstWithNewest(start, below int64) int {
	newest := g.closedSegments().newest
	whole := sort.Search(len(newest), func(i int) bool { return g.all[i].End > below })
	if whole == 0 {
		return 0
	}
	if i := g.firstReachingTime(newest[whole-1]); g.all[i].MaxTimestampOffset >= start {
		return i
	}
	return 0
}
