package storage

import (
	"math"
	"sort"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/producer"
)

// segmentWriter builds a segment under temporary names.
type segmentWriter struct {
	*segment
	indexIntervalBytes int64
	pending            []byte
}

func newSegmentWriter(dir *folder, base int64, config *Config) (*segmentWriter, error) {
	log, err := dir.create(offsetName(base, logSuffix+cleanedSuffix))
	if err != nil {
		return nil, err
	}
	s := newSegment(base, log, dir.clock.NowMs())
	return &segmentWriter{segment: s, indexIntervalBytes: config.IndexIntervalBytes}, nil
}

func (w *segmentWriter) add(b record.Batch) error {
	if w.Size+int64(len(b)) > math.MaxInt32 {
		return storageError("%s would be larger than a segment can be", w.log.path())
	}
	w.pending = append(w.pending, b...)
	w.note(b, w.indexIntervalBytes)
	if len(w.pending) < scanChunkBytes {
		return nil
	}
	return w.write(pageBytes)
}

func (w *segmentWriter) write(minIndexBytes int) error {
	if err := w.log.writeAt(w.pending, w.Size-int64(len(w.pending))); err != nil {
		return err
	}
	w.pending = w.pending[:0]
	return w.writeIndexes(minIndexBytes, cleanedSuffix)
}

// finish leaves every file complete and synced.
func (w *segmentWriter) finish() error {
	w.indexMaxTimestamp()
	if err := w.write(0); err != nil {
		return err
	}
	w.pending = nil
	for _, x := range w.indexes() {
		if x.dirty {
			if err := x.file.sync(); err != nil {
				return err
			}
			x.dirty = false
		}
	}
	return w.log.sync()
}

// abandon deletes the files. Whatever it cannot delete, the next start does.
func (w *segmentWriter) abandon() {
	w.log.invalidate()
	w.invalidateIndexes()
	_ = w.log.folder.remove(w.log.name)
	for _, name := range indexNames(w.Base) {
		_ = w.log.folder.remove(name + cleanedSuffix)
	}
}

// rewrite makes one compacted segment of the sources in [first, last).
func (p *pass) rewrite(first, last int) error {
	w, err := newSegmentWriter(&p.log.folder, p.sources[first].Base, p.config)
	if err != nil {
		return err
	}
	changed := last-first > 1
	for i := first; i < last && err == nil; i++ {
		w.ModifiedMs = p.sources[i].ModifiedMs
		var writeErr error
		err = p.eachBatch(&p.sources[i], func(b record.Batch, aborted *producer.Abort) error {
			kept, err := p.filter(b, aborted != nil)
			changed = changed || kept == nil || &kept[0] != &b[0]
			if kept == nil {
				return err
			}
			if aborted != nil && kept.IsControl() && kept.Count() > 0 {
				w.noteAbort(*aborted)
			}
			if writeErr = w.add(kept); writeErr != nil {
				return errStopScan
			}
			return nil
		})
		if writeErr != nil {
			err = writeErr
		}
	}
	if err == nil && changed {
		if err = w.finish(); err == nil {
			p.pending.add(replacement{old: p.originals[first:last], written: w})
			return nil
		}
	}
	w.abandon()
	return err
}

// replacement is a compacted segment and those that it was made from.
type replacement struct {
	old     []*segment
	written *segmentWriter
	at      int // the place of old in the log, once the swap has the turn
}

// replacements are swapped in together. A swap rewrites the manifest, so one for
// each of many small segments would cost the square of their number.
type replacements struct {
	list  []replacement
	bytes int64
}

func (r *replacements) add(next replacement) {
	const overheadBytes = 512
	r.list, r.bytes = append(r.list, next), r.bytes+next.written.Size+overheadBytes
}

// outweighs reports whether writing them has cost as much as a manifest will.
func (r *replacements) outweighs(segments int) bool {
	const manifestEntryBytes = 128
	return r.bytes >= int64(segments)*manifestEntryBytes
}

func (r *replacements) abandon() {
	for _, each := range r.list {
		each.written.abandon()
	}
}

// replaced returns a copy of all, which has an entry for each segment, with the replacements made.
func replaced[T any](all []T, list []replacement, entry func(*segment) T) []T {
	result, next := make([]T, 0, len(all)), 0
	for _, r := range list {
		result = append(append(result, all[next:r.at]...), entry(r.written.segment))
		next = r.at + len(r.old)
	}
	return append(result, all[next:]...)
}

func (p *pass) commit() error {
	pending := p.pending
	if p.pending = (replacements{}); len(pending.list) == 0 {
		return nil
	}
	return cleaner{p.log}.swap(pending, p.truncations)
}

// swap puts compacted segments in the place of those they were made from. Writing
// the manifest commits them, and recovery finishes the renames after a crash.
func (c cleaner) swap(pending replacements, truncations uint64) error {
	l := c.log
	l.turn.Take()
	defer l.turn.Give()
	l.mu.lockForFiles()
	number, cancelled := l.mu.cleaner.progress.Swaps+1, l.mu.truncations != truncations || l.Err() != nil
	for i, r := range pending.list {
		pending.list[i].at = sort.Search(len(l.mu.segments.all), func(at int) bool {
			return l.mu.segments.all[at].Base >= r.written.Base
		})
	}
	l.mu.Unlock()
	if cancelled {
		pending.abandon()
		return errStale
	}
	if err := c.commitSwapInTurn(pending.list, number); err != nil {
		if l.Err() == nil {
			pending.abandon()
		}
		return err
	}

	var steps []func() error
	for _, r := range pending.list {
		view := *r.written.segment
		steps = append(steps, func() error { return l.dir.reaper.discard(r.old) }, view.takeFinalNames)
	}
	l.mu.lockForFiles()
	l.mu.segments.all = replaced(l.mu.segments.all, pending.list, func(s *segment) *segment { return s })
	l.mu.cleaner.progress.Swaps = number
	l.mu.segments.generation++
	l.mu.Unlock()
	return l.changeFailed(inOrder(append(steps, l.folder.sync)...))
}

func (c cleaner) commitSwapInTurn(list []replacement, number int64) error {
	l := c.log
	if err := l.checkpointer.ensureManifestInTurn(); err != nil {
		return err
	}
	for _, r := range list {
		if err := r.written.log.rename(swapName(r.written.Base, number)); err != nil {
			return err
		}
	}
	if err := l.folder.sync(); err != nil {
		return err
	}
	return l.checkpointer.checkpointInTurn(func(m *manifest) {
		m.Cleaning.Swaps, m.segments = number, replaced(m.segments, list, (*segment).describe)
	})
}

func (s *segment) takeFinalNames() error {
	for i, x := range s.indexes() {
		if x.file != nil {
			if err := x.file.rename(offsetName(s.Base, indexSuffixes[i])); err != nil {
				return err
			}
		}
	}
	return s.log.rename(offsetName(s.Base, logSuffix))
}
