package storage

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"sort"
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

// journaled is what a log knows of its directory's journal.
type journaled struct {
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

// suspendJournalLocked keeps the log out of the journal until it has been synced in place.
func (y *syncer) suspendJournalLocked() {
	y.journaledEnd.Store(0)
	y.log.mu.sync.journal.safe = nowhere
}

func (y *syncer) safeEnd() int64 { return max(y.recoveryPoint.Load(), y.journaledEnd.Load()) }

// DurableEnd returns the offset up to which records may count as stored. That is the end of the
// synced records while one that was promised a sync lacks it, and otherwise the log end.
func (l *Log) DurableEnd() int64 {
	if l.Config().syncsEveryAppend() {
		return l.syncer.safeEnd()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if safe := l.syncer.safeEnd(); safe < l.syncer.promisedEnd.Load() {
		return safe
	}
	return l.mu.end
}

// promiseLocked keeps the records below end from counting until they are synced, if
// sync.before.ack is on. Joining a round this early is what lets the partitions
// of one request, or of one fetch, share it.
func (y *syncer) promiseLocked(end int64) {
	l := y.log
	if !l.Config().SyncBeforeAck || end <= y.safeEnd() {
		return
	}
	y.promisedEnd.Store(max(y.promisedEnd.Load(), end))
	var room [2]unsafeRange
	kind := l.dir.journal.copies
	if _, fits := y.unsafeRangesLocked(room[:0]); !fits {
		kind = l.dir.journal.inPlace
	}
	if r := l.mu.sync.journal.round; r == nil || r.hasStarted.Load() || r.of != kind {
		l.mu.sync.journal.round = kind.join(l)
	}
}

// pendingRound returns the round to wait for, or nil if no record below end lacks a promised sync.
func (y *syncer) pendingRound(end int64) *round {
	l := y.log
	if min(end, y.promisedEnd.Load()) <= y.safeEnd() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.sync.journal.round
}

// SyncSoon has the store sync the records that were promised it. OnChange tells when it has.
func (l *Log) SyncSoon() {
	if r := l.syncer.pendingRound(math.MaxInt64); r != nil {
		r.of.unattended.add(l)
	}
}

// SyncPromised blocks until the records below end that were promised a sync have had it.
func (l *Log) SyncPromised(end int64) error {
	if r := l.syncer.pendingRound(end); r != nil {
		r.await()
	}
	if end = min(end, l.syncer.promisedEnd.Load()); end > l.syncer.safeEnd() {
		return l.syncer.syncTo(end)
	}
	return nil
}

// IsSyncDue reports whether SyncIfDue has anything to do.
func (l *Log) IsSyncDue() bool {
	unsafe := l.Offsets().End - l.syncer.safeEnd()
	return unsafe > 0 && l.Config().SyncBeforeAck || unsafe >= l.Config().flushInterval()
}

// SyncIfDue blocks until a follower may report its log end. It cannot tell which records were
// sent with acks=all, so sync.before.ack applies to them all.
func (l *Log) SyncIfDue() error {
	if !l.IsSyncDue() {
		return nil
	}
	return l.syncer.syncToEnd()
}

// FlushIfDue blocks until the log is synced, if flush.messages asks for that.
func (l *Log) FlushIfDue() error {
	if due := l.Config().flushInterval(); due == math.MaxInt64 || l.Offsets().End-l.syncer.safeEnd() < due {
		return nil
	}
	return l.syncer.syncToEnd()
}

func (y *syncer) syncToEnd() error {
	l := y.log
	l.mu.lockForFiles()
	end := l.mu.end
	if end > y.promisedEnd.Load() {
		y.promiseLocked(end)
	}
	l.mu.Unlock()
	if l.Config().SyncBeforeAck {
		return l.SyncPromised(end)
	}
	return y.syncTo(end)
}

// unsafeRange is the end of a segment, with the offset that follows it.
type unsafeRange struct {
	file      *file
	from      segmentPlace
	size, end int64
}

// unsafeRangesLocked lists the bytes that are not safe, if the journal can take them.
func (y *syncer) unsafeRangesLocked(ranges []unsafeRange) (_ []unsafeRange, fits bool) {
	l := y.log
	safe, room := l.mu.sync.journal.safe, l.store.options.maxCopiedBytes
	if safe == nowhere || y.isSuspect.Load() {
		return nil, false
	}
	first := sort.Search(len(l.mu.segments.all), func(i int) bool { return l.mu.segments.all[i].Base >= safe.base })
	for _, s := range l.mu.segments.all[first:] {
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

func (y *syncer) noteJournaled(end int64, place segmentPlace) {
	l := y.log
	l.mu.Lock()
	defer l.mu.Unlock()
	y.journaledEnd.Store(max(y.journaledEnd.Load(), end))
	l.mu.sync.journal.safe.advanceTo(place)
}

// leaveJournalInTurn comes before the log's files are cut or moved, so that no replay touches
// them. The records below keptEnd stay safe.
func (y *syncer) leaveJournalInTurn(keptEnd int64) error {
	l := y.log
	j := l.dir.journal
	l.mu.lockForFiles()
	hasEntries := l.mu.sync.journal.generation > j.emptied.Load()
	if !hasEntries {
		y.suspendJournalLocked()
	}
	l.mu.Unlock()
	if !hasEntries {
		return nil
	}
	if keptEnd > 0 {
		if err := y.syncJournaledInTurn(); err != nil {
			return err
		}
	}
	return j.void(l, min(keptEnd, y.recoveryPoint.Load()))
}

// syncJournaled syncs in place whatever only the journal has made safe.
func syncJournaled(l *Log) error {
	l.turn.Take()
	defer l.turn.Give()
	return l.syncer.syncJournaledInTurn()
}

func (y *syncer) syncJournaledInTurn() error {
	l := y.log
	switch {
	case y.journaledEnd.Load() <= y.recoveryPoint.Load():
		return nil
	case l.Err() == nil || l.dir.err() != nil:
		return y.syncInTurn()
	}
	err := y.syncOutOfServiceInTurn()
	if IsShortage(err) && l.isDeleted.Load() {
		return nil // its records are not wanted, and deleting them is what makes room
	}
	return err
}

// syncOutOfServiceInTurn covers the records that such a log has acknowledged, in whichever files
// it has left. It writes to none of them, so those of a suspect log stay in the journal.
func (y *syncer) syncOutOfServiceInTurn() error {
	l := y.log
	if y.isSuspect.Load() {
		return shortageError{storageError("%v went offline before it could be synced", l.tp)}
	}
	l.mu.lockForFiles()
	files := y.unsyncedFilesLocked()
	l.mu.Unlock()
	steps := []func() error{func() error { return y.syncContents(syncWork{}) }}
	for _, f := range files {
		again := l.folder.file(filepath.Base(f.path()))
		defer again.invalidate()
		steps = append(steps, again.sync)
	}
	for _, step := range steps {
		if err := step(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return y.contentsFailed(err)
		}
	}
	if err := y.syncNames(syncWork{names: true}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l.dir.syncFailed(err)
	}
	return nil
}
