package storage

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/offsetmap"
	"github.com/klamm-io/klamm/storage/producer"
)

// pass is one compaction of a log. It maps the keys of the dirty part, then
// rewrites the segments from the first on, oldest first, so that a crash never
// finds a tombstone or marker gone while what it governs remains. It reads
// through views and takes the log's lock only to swap segments.
type pass struct {
	log    *Log
	config *Config
	keys   *offsetmap.Map
	// Horizons are set from nowMs, and have passed at reachedMs.
	nowMs, reachedMs int64

	originals []*segment // identify, in the log, what sources are views of
	sources   []segment
	// abortViews reach to the log end, since a marker can follow its records by far.
	abortViews  []segment
	truncations uint64
	// Records in [firstDirty, end) are in the offset map, and only those below end are removed.
	firstDirty, end int64
	isPartial       bool
	finalOffset     int64 // ends the sources' last batch
	removalLimit    int64
	lastRecords     map[int64]producer.LastRecord // by active producer
	epochStarts     map[int64]bool                // above the log start

	// withRecords holds the producers whose current transaction has a batch in the output.
	withRecords map[int64]bool
	next        cleaningState
	// pending are rewritten but not yet swapped in. segmentCount is the log's when the pass began.
	pending      replacements
	segmentCount int
}

func (c cleaner) beginPass() *pass {
	l := c.log
	l.turn.Take()
	defer l.turn.Give()
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	config, now := l.Config(), l.folder.clock.ReachedMs()
	count := c.cleanableSegmentsLocked(config, now)
	// A raised min.compaction.lag.ms can reach back into what was compacted.
	if count == 0 || !config.Compact || l.segmentLimitLocked(count-1) < l.mu.cleaner.progress.CleanedOffset {
		return nil
	}
	if l.store.moves.of(l) != nil {
		return nil // the move would have to copy the new segments again, and might never end
	}
	l.mu.cleaner.isRunning = true
	p := &pass{
		log: l, config: config, nowMs: l.folder.clock.NowMs(), reachedMs: now,
		originals: slices.Clone(l.mu.segments.all[:count]), segmentCount: len(l.mu.segments.all),
		abortViews: l.mu.segments.abortViews(), truncations: l.mu.truncations,
		firstDirty: l.firstDirtyOffsetLocked(), end: l.segmentLimitLocked(count - 1),
		removalLimit: l.mu.cleaner.removalLimit, lastRecords: l.mu.producers.LastRecords(l.highWatermark.Load()),
		withRecords: map[int64]bool{}, epochStarts: map[int64]bool{}, next: neverCleaned,
	}
	for _, e := range l.mu.epochs {
		p.epochStarts[e.StartOffset] = e.StartOffset > l.mu.start
	}
	for _, s := range p.originals {
		p.sources = append(p.sources, *s)
		if s.Size > 0 {
			p.finalOffset = s.End - 1
		}
	}
	return p
}

func (p *pass) run(bufferBytes int64) error {
	p.keys = offsetmap.New(max(p.end-p.firstDirty, 0), bufferBytes)
	defer p.keys.Free()
	defer func() { p.pending.abandon() }()
	if err := p.mapKeys(); err != nil {
		return err
	}
	p.next.CleanedOffset = p.end
	for first := 0; first < len(p.sources) && p.sources[first].Base < p.end; {
		last := p.groupEnd(first)
		if err := p.rewrite(first, last); err != nil {
			return err
		}
		if first = last; p.pending.outweighs(p.segmentCount) {
			if err := p.commit(); err != nil {
				return err
			}
		}
	}
	return p.commit()
}

var errMapFull = errors.New("the offset map is full")

// mapKeys lowers end to the first record that does not fit.
func (p *pass) mapKeys() error {
	put := func(r *record.Record) error {
		if r.Key == nil || r.Offset < p.firstDirty || r.Offset >= p.end || p.keys.Put(r.Key, r.Offset) {
			return nil
		}
		p.end, p.isPartial = r.Offset, true
		return errMapFull
	}
	for i := range p.sources {
		if p.sources[i].End <= p.firstDirty {
			continue
		}
		err := p.eachBatch(&p.sources[i], func(b record.Batch, aborted *producer.Abort) error {
			if aborted != nil || b.IsControl() || b.LastOffset() < p.firstDirty {
				return nil
			}
			return b.Each(put)
		})
		if errors.Is(err, errMapFull) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBatch visits a segment's batches, checked, each with the aborted
// transaction that it belongs to or ends.
func (p *pass) eachBatch(s *segment, visit func(b record.Batch, aborted *producer.Abort) error) error {
	// Views of segments that have been swapped already are stale.
	first := sort.Search(len(p.abortViews), func(i int) bool { return p.abortViews[i].Base >= s.Base })
	aborts := map[int64][]producer.Abort{}
	collect := func(a producer.Abort) { aborts[a.ProducerID] = append(aborts[a.ProducerID], a) }
	for i := first; i < len(p.abortViews); i++ {
		done, err := p.abortViews[i].eachAbort(s.Base, s.End, collect)
		if err != nil {
			return err
		}
		if done {
			break
		}
	}
	scan := s.scan(0, true)
	defer scan.close()
	for scan.next() {
		if p.log.store.stopping() || p.log.Err() != nil {
			return errStopped
		}
		b, err := scan.batch()
		if err != nil {
			return err
		}
		if err = visit(b, nextAbort(aborts, b)); isClientError(err) {
			return scan.undecodable(err)
		} else if err != nil {
			return err
		}
	}
	return scan.err
}

// nextAbort looks a batch up in its producer's aborts, and drops those that are past.
func nextAbort(aborts map[int64][]producer.Abort, b record.Batch) *producer.Abort {
	list := aborts[b.ProducerID()]
	for len(list) > 0 && list[0].MarkerOffset < b.BaseOffset() {
		list = list[1:]
		aborts[b.ProducerID()] = list
	}
	if len(list) == 0 || !b.IsTransactional() || list[0].FirstOffset > b.LastOffset() {
		return nil
	}
	return &list[0]
}

// groupEnd returns where the run of sources from first on stops fitting in one segment.
func (p *pass) groupEnd(first int) (last int) {
	var bytes, indexBytes int64
	for last = first; last < len(p.sources) && p.sources[last].Base < p.end; last++ {
		s := &p.sources[last]
		bytes += s.Size
		indexBytes += int64(s.offsets.count()) * timeEntryBytes
		// Half the greatest size leaves room for batches that grow when rewritten.
		fits := bytes <= min(p.config.SegmentBytes, math.MaxInt32/2) && indexBytes <= p.config.SegmentIndexBytes &&
			s.End-1-p.sources[first].Base <= math.MaxInt32
		if !fits && last > first {
			break
		}
	}
	return last
}

// filter returns what remains of a batch, or nil.
func (p *pass) filter(b record.Batch, aborted bool) (kept record.Batch, err error) {
	if b.BaseOffset() >= p.end {
		return b, nil
	}
	options := record.FilterOptions{KeepEmpty: p.needsHeader(b), Levels: p.config.Rules.Levels}
	// A tombstone's or marker's time runs from when it has nothing left to govern.
	startsClock := b.LastOffset() < p.end
	keep := func(r *record.Record) bool {
		switch {
		case r.Offset >= p.end:
			return true
		case aborted || r.Key == nil || p.keys.Supersedes(r.Key, r.Offset):
			return false
		}
		return r.Value != nil || !p.expires(b, r.Offset)
	}
	if b.IsControl() {
		startsClock = !p.withRecords[b.ProducerID()]
		delete(p.withRecords, b.ProducerID())
		keep = func(r *record.Record) bool { return !startsClock || !p.expires(b, r.Offset) }
	}
	if startsClock {
		options.DeleteHorizonMs = p.horizonMs()
	}
	if kept, err = record.Filter(b, keep, options); kept != nil && b.IsTransactional() && !b.IsControl() {
		p.withRecords[b.ProducerID()] = true
	}
	return kept, err
}

func (p *pass) horizonMs() int64 {
	return p.nowMs + min(p.config.DeleteRetentionMs, math.MaxInt64/2)
}

// expires decides whether a tombstone or an orphaned marker goes now, and
// otherwise notes what it waits for.
func (p *pass) expires(b record.Batch, offset int64) bool {
	horizonMs, isSet := b.DeleteHorizon()
	switch {
	case !isSet:
		p.next.NextHorizonMs = min(p.next.NextHorizonMs, p.horizonMs())
	case p.reachedMs < horizonMs:
		p.next.NextHorizonMs = min(p.next.NextHorizonMs, horizonMs)
	case offset >= p.removalLimit:
		p.next.HeldOffset = min(p.next.HeldOffset, offset)
	default:
		return true
	}
	return false
}

// needsHeader reports whether a batch stays even with no records: a follower
// learns a producer's sequence or epoch from it, or a consumer that it has
// reached the end of what was compacted.
//
// A new follower also learns from it where a leader epoch began. If that seemed later, it would
// as a leader let another replica keep records of the epoch before that were never committed.
func (p *pass) needsHeader(b record.Batch) bool {
	if b.LastOffset() == p.finalOffset || p.epochStarts[b.BaseOffset()] {
		return true
	}
	sent, isActive := p.lastRecords[b.ProducerID()]
	if b.IsControl() {
		return isActive && sent.Offset == noOffset && sent.Epoch == b.ProducerEpoch()
	}
	return isActive && sent.Offset == b.LastOffset()
}
