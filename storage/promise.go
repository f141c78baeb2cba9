package storage

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"sort"
	"sync/atomic"
)

// This file is a log's side of sync.before.ack. Bytes are safe once they are synced, in place or
// in the journal.

// segmentPlace is a position in the segment with that base offset.
type segmentPlace struct{ base, position int64 }

// nowhere comes before every place.
var nowhere = segmentPlace{base: -1}

func (p *segmentPlace) advanceTo(next segmentPlace) {
	if next.base > p.base || next.base == p.base && next.position > p.position {
		*p = next
	}
}

// journaled is what a log knows of its directory's journal. It changes under Log.mu.
type journaled struct {
	// end is the offset up to which the journal vouches for the log.
	end atomic.Int64
	// safe is where the bytes begin that are not. If it is nowhere, the log gets no entry until
	// it has been synced in place.
	safe segmentPlace
	// generation is the last in which the log had an entry.
	generation int64
	// isInherited means that the entry was that of an earlier Log for the same files.
	isInherited bool
	// round covers all that is promised.
	round *round
}

func (j *journaled) suspend() {
	j.end.Store(0)
	j.safe = nowhere
}

func (l *Log) safeEnd() int64 { return max(l.synced.Load(), l.journaled.end.Load()) }

// DurableEnd returns the offset up to which records may count as stored. That is the end of the
// synced records while one that was promised a sync lacks it, and otherwise the log end.
func (l *Log) DurableEnd() int64 {
	if l.Config().syncsEveryAppend() {
		return l.safeEnd()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if safe := l.safeEnd(); safe < l.promised.Load() {
		return safe
	}
	return l.end
}

// promiseSync keeps the records below end from counting until they are synced, if
// sync.before.ack is on. It needs mu. Joining a round this early is what lets the partitions
// of one request, or of one fetch, share it.
func (l *Log) promiseSync(end int64) {
	if !l.Config().SyncBeforeAck || end <= l.safeEnd() {
		return
	}
	l.promised.Store(max(l.promised.Load(), end))
	var room [2]unsafeRange
	kind := l.dir.journal.copies
	if _, fits := l.unsafeRanges(room[:0]); !fits {
		kind = l.dir.journal.inPlace
	}
	if r := l.journaled.round; r == nil || r.hasStarted.Load() || r.of != kind {
		l.journaled.round = kind.join(l)
	}
}

// pendingRound returns the round to wait for, or nil if no record below end lacks a promised sync.
func (l *Log) pendingRound(end int64) *round {
	if min(end, l.promised.Load()) <= l.safeEnd() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.journaled.round
}

// SyncSoon has the store sync the records that were promised it. OnChange tells when it has.
func (l *Log) SyncSoon() {
	if r := l.pendingRound(math.MaxInt64); r != nil {
		r.of.unattended.add(l)
	}
}

// SyncPromised blocks until the records below end that were promised a sync have had it.
func (l *Log) SyncPromised(end int64) error {
	if r := l.pendingRound(end); r != nil {
		r.await()
	}
	if end = min(end, l.promised.Load()); end > l.safeEnd() {
		return l.syncTo(end)
	}
	return nil
}

// IsSyncDue reports whether SyncIfDue has anything to do.
func (l *Log) IsSyncDue() bool {
	unsafe := l.Offsets().End - l.safeEnd()
	return unsafe > 0 && l.Config().SyncBeforeAck || unsafe >= l.Config().flushInterval()
}

// SyncIfDue blocks until a follower may report its log end. It cannot tell which records were
// sent with acks=all, so sync.before.ack applies to them all.
func (l *Log) SyncIfDue() error {
	if !l.IsSyncDue() {
		return nil
	}
	return l.syncToEnd()
}

// FlushIfDue blocks until the log is synced, if flush.messages asks for that.
func (l *Log) FlushIfDue() error {
	if due := l.Config().flushInterval(); due == math.MaxInt64 || l.Offsets().End-l.safeEnd() < due {
		return nil
	}
	return l.syncToEnd()
}

func (l *Log) syncToEnd() error {
	l.mu.Lock()
	end := l.end
	if end > l.promised.Load() {
		l.promiseSync(end)
	}
	l.mu.Unlock()
	if l.Config().SyncBeforeAck {
		return l.SyncPromised(end)
	}
	return l.syncTo(end)
}

// unsafeRange is the end of a segment, with the offset that follows it.
type unsafeRange struct {
	file      *file
	from      segmentPlace
	size, end int64
}

// unsafeRanges lists the bytes that are not safe, if the journal can take them. It needs mu.
func (l *Log) unsafeRanges(ranges []unsafeRange) (_ []unsafeRange, fits bool) {
	safe, room := l.journaled.safe, l.store.options.maxCopiedBytes
	if safe == nowhere {
		return nil, false
	}
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base >= safe.base })
	for _, s := range l.segments[first:] {
		from := segmentPlace{base: s.Base}
		from.advanceTo(safe)
		size := s.Size - from.position
		if room -= size; room < 0 {
			return nil, false
		}
		if size > 0 {
			ranges = append(ranges, unsafeRange{s.log, from, size, s.End})
		}
	}
	return ranges, true
}

// endPlace needs mu.
func (l *Log) endPlace() segmentPlace {
	if s := l.active(); s != nil {
		return segmentPlace{s.Base, s.Size}
	}
	return segmentPlace{}
}

func (l *Log) noteJournaled(end int64, place segmentPlace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.journaled.end.Store(max(l.journaled.end.Load(), end))
	l.journaled.safe.advanceTo(place)
}

// leaveJournal comes before the log's files are cut or moved, so that no replay touches
// them. The records below keptEnd stay safe. It needs the turn.
func (l *Log) leaveJournal(keptEnd int64) error {
	j := l.dir.journal
	l.mu.Lock()
	hasEntries := l.journaled.generation > j.emptied.Load()
	if !hasEntries {
		l.journaled.suspend()
	}
	l.mu.Unlock()
	if !hasEntries {
		return nil
	}
	if keptEnd > 0 {
		if err := l.syncJournaledInTurn(); err != nil {
			return err
		}
	}
	return j.void(l, min(keptEnd, l.synced.Load()))
}

// syncJournaled syncs in place whatever only the journal has made safe.
func (l *Log) syncJournaled() error {
	l.turn.take()
	defer l.turn.give()
	return l.syncJournaledInTurn()
}

func (l *Log) syncJournaledInTurn() error {
	switch {
	case l.journaled.end.Load() <= l.synced.Load():
		return nil
	case l.Err() == nil || l.dir.err() != nil:
		return l.sync()
	}
	// A log that is out of service has acknowledged records too, in whichever files it has left.
	l.mu.Lock()
	steps := []func() error{func() error { return l.syncFiles(syncWork{names: true}) }}
	for _, f := range l.unsyncedFiles() {
		again := l.folder.file(filepath.Base(f.path()))
		defer again.invalidate()
		steps = append(steps, again.sync)
	}
	l.mu.Unlock()
	for _, step := range steps {
		if err := step(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return l.dir.syncFailed(err)
		}
	}
	return nil
}
