package storage

import (
	"math"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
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

// rewrite replaces the sources in [first, last) by one compacted segment.
func (p *pass) rewrite(first, last int) error {
	w, err := newSegmentWriter(&p.log.folder, p.sources[first].Base, p.config)
	if err != nil {
		return err
	}
	changed := last-first > 1
	for i := first; i < last && err == nil; i++ {
		w.ModifiedMs = p.sources[i].ModifiedMs
		var writeErr error
		err = p.eachBatch(&p.sources[i], func(b record.Batch, aborted *abort) error {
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
			return p.log.swap(p.originals[first:last], w, p.truncations)
		}
	}
	w.abandon()
	return err
}

// swap puts a compacted segment in the place of those it was made from. Writing
// the manifest commits it, and recovery finishes the renames after a crash.
func (l *Log) swap(old []*segment, w *segmentWriter, truncations uint64) error {
	l.turn.take()
	defer l.turn.give()
	l.mu.Lock()
	at, number := slices.Index(l.segments, old[0]), l.cleaning.Swaps+1
	cancelled := l.truncations != truncations || l.Err() != nil
	l.mu.Unlock()
	if cancelled {
		w.abandon()
		return errStale
	}
	commit := func() error {
		return l.checkpoint(func(m *manifest) {
			m.Cleaning.Swaps = number
			m.segments = slices.Replace(m.segments, at, at+len(old), w.describe())
		})
	}
	err := inOrder(l.ensureManifest, func() error { return w.log.rename(swapName(w.Base, number)) }, l.folder.sync, commit)
	if err != nil {
		if l.Err() == nil {
			w.abandon()
		}
		return err
	}

	written := *w.segment
	l.mu.Lock()
	l.segments = slices.Replace(slices.Clone(l.segments), at, at+len(old), w.segment)
	l.cleaning.Swaps = number
	l.generation.Add(1)
	l.mu.Unlock()
	return l.changeFailed(inOrder(func() error { return l.discard(old) }, written.takeFinalNames, l.folder.sync))
}

// ensureManifest lets recovery tell that a swap file is not yet committed.
func (l *Log) ensureManifest() error {
	if l.manifestEnd != noOffset {
		return nil
	}
	return l.checkpoint(nil)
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
