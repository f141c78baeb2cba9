package storage

import (
	"errors"
	"math"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Isolation says how far a read may go.
type Isolation uint8

// Followers read to the end, consumers to the high watermark, and
// read_committed consumers to the last stable offset.
const (
	ToEnd Isolation = iota
	ToHighWatermark
	ToLastStable
)

// Limit returns the offset at which a read with the given isolation stops.
func (o Offsets) Limit(isolation Isolation) int64 {
	switch isolation {
	case ToHighWatermark:
		return o.HighWatermark
	case ToLastStable:
		return o.LastStable
	}
	return o.End
}

// ReadOptions bound a read.
type ReadOptions struct {
	MaxBytes int
	// AtLeastOne returns the first batch even if it exceeds MaxBytes.
	AtLeastOne bool
	Isolation  Isolation
}

// Read is whole batches from one segment. The caller releases Region.
type Read struct {
	Region  protocol.Region
	Offsets Offsets
	// Aborted lists, for ToLastStable, the aborted transactions that overlap Region.
	Aborted []AbortedTransaction
	// More says that readable batches lie beyond Region.
	More bool
}

// recentBatches locates the active segment's newest batches, so that a reader
// at the tail touches no file.
type recentBatches []span

const maxRecentBatches = 64

func (r *recentBatches) add(batch span) {
	if len(*r) == maxRecentBatches {
		*r = (*r)[:copy(*r, (*r)[maxRecentBatches/2:])]
	}
	*r = append(*r, batch)
}

// find is segment.find for offsets and positions not below the first batch's.
func (r recentBatches) find(s *segment, offset, maxPosition int64) span {
	i := sort.Search(len(r), func(i int) bool { return r[i].last >= offset || r[i].end() > maxPosition })
	if i < len(r) {
		return r[i]
	}
	return s.endSpan()
}

// reader is a log whose mu is held, inside Log.consistently. It does not keep the lock while it
// reads a file: it copies the segment's struct as a view, and lets go. If the files have changed
// by the time that it has the lock again, the whole read starts over.
type reader struct{ log *Log }

// readPlan is the work of one Read: chosen under the log's lock, and finished
// outside it when files must be consulted.
type readPlan struct {
	offset, limit int64
	options       ReadOptions
	// from is the first batch to return, and to the first not to.
	from, to span
}

func (p *readPlan) locate(find func(offset, maxPosition int64) (span, error)) (err error) {
	if p.from, err = find(p.offset, math.MaxInt64); err != nil {
		return err
	}
	room := int64(min(max(p.options.MaxBytes, 0), math.MaxInt32))
	if p.options.AtLeastOne {
		room = max(room, int64(p.from.size))
	}
	p.to, err = find(p.limit, p.from.start()+room)
	return err
}

func (p *readPlan) size() int { return int(p.to.position - p.from.position) }

// Read returns batches from the one that holds offset, or from the next one
// that exists. Offsets is set even with OFFSET_OUT_OF_RANGE.
func (l *Log) Read(offset int64, options ReadOptions) (read Read, err error) {
	err = l.consistently(func() (err error) {
		read, err = reader{l}.read(offset, options)
		return err
	})
	if next := movedTo(err); next != nil {
		return next.Read(offset, options)
	}
	return read, err
}

func (r reader) read(offset int64, options ReadOptions) (Read, error) {
	l := r.log
	read := Read{Offsets: l.offsetsLocked()}
	if offset < l.mu.start || offset > l.mu.end {
		return read, protocol.Errorf(kerr.OffsetOutOfRange, "offset %d is outside %v, which runs from %d to %d",
			offset, l.tp, l.mu.start, l.mu.end)
	}
	plan := readPlan{offset: offset, limit: read.Offsets.Limit(options.Isolation), options: options}
	if offset >= plan.limit {
		return read, nil
	}
	i := l.mu.segments.reaching(offset)
	if i == len(l.mu.segments.all) {
		return read, nil
	}
	s := l.mu.segments.all[i]
	err := r.locate(s, &plan)
	if err == nil && options.Isolation == ToLastStable && plan.size() > 0 {
		read.Aborted, err = r.abortedBetween(i, offset, min(plan.to.base, plan.limit))
	}
	if err != nil {
		return read, err
	}
	read.More = plan.to.last < plan.limit
	if plan.size() > 0 {
		s.log.hold()
		read.Region = protocol.Region{Source: s.log, Position: plan.from.start(), Size: plan.size()}
	}
	return read, nil
}

// locate completes the plan, and verifies the batches that it has chosen.
func (r reader) locate(s *segment, plan *readPlan) (err error) {
	l := r.log
	if s == l.mu.segments.active() && len(l.mu.segments.recent) > 0 && plan.offset >= l.mu.segments.recent[0].base {
		err = plan.locate(func(offset, maxPosition int64) (span, error) {
			return l.mu.segments.recent.find(s, offset, maxPosition), nil
		})
	} else {
		view := *s
		err = r.unlocked(func() error { return plan.locate(view.find) })
	}
	if err != nil || plan.size() <= 0 {
		return err
	}
	return r.verify(s, plan)
}

// errMoved means that views taken under the lock no longer describe the files.
var errMoved = errors.New("the log changed during a read")

// unlocked runs fn, which reads files through views, with l.mu released, so
// that a slow disk holds up no append.
func (r reader) unlocked(fn func() error) error {
	l := r.log
	generation := l.mu.segments.generation
	l.mu.Unlock()
	err := fn()
	l.mu.lockForFiles()
	if l.mu.segments.generation != generation {
		return errMoved
	}
	return err
}

// consistently calls read with l.mu held, again whenever it reports errMoved or
// a bad index, and turns failures of the files into the client's error.
func (l *Log) consistently(read func() error) error {
	l.mu.lockForFiles()
	err := errMoved
	for errors.Is(err, errMoved) {
		if err = l.Err(); err == nil {
			err = l.withIndexesLocked(read)
		}
	}
	l.mu.Unlock()
	if err == nil || isClientError(err) {
		return err
	}
	return l.readFailed(err)
}
