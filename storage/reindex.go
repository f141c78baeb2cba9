package storage

import (
	"errors"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/storage/producer"
)

// withIndexesLocked calls use, and once more after rebuilding if it meets a bad
// index.
func (l *Log) withIndexesLocked(use func() error) error {
	err := use()
	if !errors.Is(err, errBadIndex) {
		return err
	}
	if err := l.rebuildBadIndexesLocked(); err != nil {
		return err
	}
	return use()
}

// rebuildBadIndexesLocked checks every index afresh, since whatever harmed one has
// often harmed others.
func (l *Log) rebuildBadIndexesLocked() error {
	r := reindexer{log: l}
	for i, s := range l.mu.segments.all {
		err := s.recheckIndexes()
		if errors.Is(err, errBadIndex) {
			err = r.rebuild(i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *segment) recheckIndexes() error {
	for _, x := range s.indexes() {
		if x.file == nil {
			continue
		}
		x.file.checked.Store(false)
		x.file.folder.cache.closeFile(x.file)
		if err := x.check(); err != nil {
			return err
		}
		if x.stored == 0 {
			// The next write makes it anew, whether or not it is still there.
			x.file.invalidate()
			x.file = nil
		}
	}
	return nil
}

// reindexer derives the indexes of a log's segments from their batches, in
// ascending order. They stay in memory until the next checkpoint, so this works
// on a full disk.
type reindexer struct {
	log *Log
	// state has the batches of the segments before next applied.
	state producer.State
	next  int
}

func (r *reindexer) rebuild(i int) error {
	l, s := r.log, r.log.mu.segments.all[i]
	l.logger().Warn("rebuilding a segment's missing or damaged indexes", zap.String("file", s.log.path()))
	state := new(producer.State)
	if s.aborts.count() > 0 {
		// An aborted transaction can start in any earlier segment.
		for _, earlier := range l.mu.segments.all[r.next:i] {
			if _, err := earlier.reindexed(&r.state, l.Config()); err != nil {
				return err
			}
		}
		state, r.next = &r.state, i+1
	}
	rebuilt, err := s.reindexed(state, l.Config())
	if err != nil {
		return err
	}
	if rebuilt.End != s.End {
		return s.log.damage(s.Size, "the batches end at another offset than they did when written")
	}
	if s != l.mu.segments.active() {
		rebuilt.indexMaxTimestamp()
	}
	s.invalidateIndexes()
	*s = rebuilt
	l.mu.segments.generation++
	l.mu.manifest.isStale = true
	l.dir.work.toSync.add(l)
	return nil
}

// reindexed returns the segment as a scan finds it, applying its batches to state.
func (s *segment) reindexed(state *producer.State, config *Config) (segment, error) {
	rebuilt := *s
	rebuilt.empty()
	scan := s.scan(0, true)
	defer scan.close()
	scan.gaps = nil // the index is what cannot be trusted
	for scan.next() {
		b, err := scan.entry()
		if err != nil {
			return rebuilt, err
		}
		rebuilt.note(b, config.IndexIntervalBytes)
		if a, aborted := state.Apply(b); aborted {
			rebuilt.noteAbort(a)
		}
		state.OnHighWatermark(rebuilt.End)
	}
	rebuilt.verified = s.verified
	return rebuilt, scan.err
}
