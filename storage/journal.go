package storage

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/sealed"
)

const (
	defaultJournalBytes = 32 << 20
	// Above this, writing a log's new bytes twice costs more than a sync of its own.
	defaultMaxCopiedBytes = 64 << 10
	// A round with more than this is written as several frames.
	frameBytes = 4 << 20
	// A file is filled with zeros ahead of its frames, so that most syncs change no metadata.
	minGrowthBytes, maxGrowthBytes = 16 << 10, 1 << 20
)

// journal lets one sync serve all the logs of a directory.
//
// An append goes to its segment, unsynced. If it was promised a sync, its log joins a round. The
// round copies each log's new bytes from the page cache into one frame, writes that and syncs it.
// After a crash, replay writes the bytes back where they were, and makes the folders and files
// whose names were lost. A log with many new bytes is synced in place instead, in a round of
// another kind, and the journal only notes how far. A sync in place is also the way out whenever
// the journal cannot help, as when it or the disk is full.
//
// There are two files. When the active one is full they change places, and the store empties the
// full one: it syncs that file's logs in place, records their recovery points and gives the file a
// new header. The periodic checkpoint does so too. A clean stop removes both.
//
// What makes this safe:
//   - A log's entries continue from bytes that are safe already, in place or in earlier entries.
//   - A frame is synced before the next is written. So only the last can be torn, and a flaw with
//     an intact frame behind it is damage.
//   - Before a log is cut, reset, deleted or set aside, a void entry cancels its earlier ones.
//     Compaction and retention need none: replay leaves alone what a manifest or log start covers.
//   - klamm.format is 2 exactly while the files count, so no release overlooks them.
type journal struct {
	dir    *logDir
	folder folder

	copies, inPlace *rounds

	// emptying is held while the spare file is emptied, and needsEmptying asks the store for that.
	emptying      wait.Turn
	needsEmptying wait.Signal
	// isStuck says that a void entry could not be written.
	isStuck atomic.Bool
	// emptied is the newest generation whose entries no longer count.
	emptied atomic.Int64

	// The turn of copies guards the rest.
	active, spare *journalFile // nil until the first frame
	isClosed      bool
	lastEnd       int64
	frame         []byte
	copied        []copiedLog // those in frame
}

type journalFile struct {
	*file
	generation int64
	salt       uint64 // 0 until it has a header
	end, size  int64
	logs       []*Log // those that may have entries in it
}

func (f *journalFile) isUsed() bool { return len(f.logs) > 0 }

// copiedLog says how far a log is safe once the frame is.
type copiedLog struct {
	log   *Log
	end   int64
	place segmentPlace
}

var errJournalFull = errors.New("the journal is full")

func newJournal(d *logDir) *journal {
	j := &journal{dir: d, emptying: wait.NewTurn(), needsEmptying: wait.NewSignal()}
	j.folder.cache, j.folder.path = d.cache, d.path
	j.copies, j.inPlace = newRounds(j.copyLogs), newRounds(j.syncInPlace)
	return j
}

// syncInPlace is the work of a round for logs with too much to copy. Nobody waits for the notes.
func (j *journal) syncInPlace(logs []*Log) {
	_ = inParallel(logs, func(l *Log) error {
		err := l.Sync()
		if err == nil {
			j.copies.join(l)
		}
		return err
	})
	j.copies.unattended.wake.Notify()
}

// copyLogs is the work of a round. What it cannot make safe, the store syncs in place.
func (j *journal) copyLogs(logs []*Log) {
	for len(logs) > 0 {
		err := j.makeRoom()
		j.beginFrame()
		for ; len(logs) > 0 && len(j.frame) < frameBytes; logs = logs[1:] {
			if err != nil || !j.copyLog(logs[0]) {
				j.dir.work.toSync.add(logs[0])
			}
		}
		if len(j.copied) > 0 {
			err = j.writeFrame()
		}
		for _, c := range j.copied {
			if err == nil {
				c.log.syncer.noteJournaled(c.end, c.place)
			} else {
				j.dir.work.toSync.add(c.log)
			}
		}
		clear(j.copied)
	}
}

func (j *journal) beginFrame() {
	j.frame, j.copied = append(j.frame[:0], make([]byte, frameHeaderBytes)...), j.copied[:0]
}

// copyLog adds a log's new bytes to the frame, and reports whether that leaves nothing to do.
func (j *journal) copyLog(l *Log) bool {
	var room [2]unsafeRange
	l.mu.lockForFiles()
	ranges, fits := l.syncer.unsafeRangesLocked(room[:0])
	copied := copiedLog{l, l.mu.end, l.mu.segments.endPlace()}
	if !fits {
		// The sync in place that got it here can still be noted.
		ranges, copied = nil, copiedLog{l, l.syncer.recoveryPoint.Load(), nowhere}
	}
	isNews := l.Err() == nil && l.mu.sync.journal.safe != nowhere && copied.end > l.syncer.journaledEnd.Load()
	if isNews {
		j.enlistLocked(l)
	}
	isServed := fits || l.mu.sync.journal.round != nil && l.mu.sync.journal.round.of == j.inPlace || l.Err() != nil
	l.mu.Unlock()
	if !isNews {
		return isServed
	}

	before := len(j.frame)
	entry := journalEntry{kind: entryRecords, folder: l.folder.name(), topicID: l.topicID, end: copied.end}
	if len(ranges) == 0 {
		j.frame = entry.appendHead(j.frame, 0)
	}
	for _, r := range ranges {
		entry.end, entry.at = r.end, r.from
		head := entry.appendHead(j.frame, r.size)
		j.frame = slices.Grow(head, int(r.size))[:len(head)+int(r.size)]
		if r.file.readAt(j.frame[len(head):], r.from.position) != nil {
			j.frame = j.frame[:before]
			return false
		}
	}
	j.copied = append(j.copied, copied)
	return isServed
}

// enlistLocked comes before a log gets an entry in the active file. The lock is the log's.
func (j *journal) enlistLocked(l *Log) {
	if l.mu.sync.journal.generation != j.active.generation || l.mu.sync.journal.isInherited {
		l.mu.sync.journal.generation, l.mu.sync.journal.isInherited = j.active.generation, false
		j.active.logs = append(j.active.logs, l)
	}
}

// void cancels a log's entries, and notes that it is synced in place up to end. It may overfill
// the file, since it cannot wait for the other to be emptied.
func (j *journal) void(l *Log, end int64) error {
	j.copies.turn.Take()
	defer j.copies.turn.Give()
	if j.isClosed || j.dir.err() != nil {
		return cmp.Or(j.dir.err(), storageError("%v", errStopped))
	}
	l.mu.lockForFiles()
	j.enlistLocked(l)
	l.mu.Unlock()
	j.beginFrame()
	entry := journalEntry{kind: entryVoid, folder: l.folder.name(), topicID: l.topicID, end: end}
	j.frame = entry.appendHead(j.frame, 0)
	if err := j.writeFrame(); err != nil {
		// Emptying takes no space, and the next try then needs no entry.
		j.isStuck.Store(true)
		j.needsEmptying.Notify()
		return err
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	l.syncer.suspendJournalLocked()
	return nil
}

func (j *journal) writeFrame() error {
	f := j.active
	if f.salt == 0 {
		if err := j.writeHeader(f); err != nil {
			return err
		}
	}
	sealFrame(j.frame, f.salt, j.lastEnd)
	data, end := j.frame, f.end+int64(len(j.frame))
	if end > f.size {
		data = append(data, make([]byte, min(max(f.size, minGrowthBytes), maxGrowthBytes))...)
	}
	if err := j.write(f, data, f.end); err != nil {
		return err
	}
	f.size, f.end, j.lastEnd = max(f.size, f.end+int64(len(data))), end, end
	return nil
}

func (j *journal) write(f *journalFile, data []byte, position int64) error {
	if err := f.writeAt(data, position); errors.Is(err, errStale) {
		return storageError("%v", errStopped)
	} else if err != nil {
		return j.dir.writeFailed(err)
	}
	if err := f.sync(); err != nil {
		// Nothing has counted these bytes, and the next write goes to the same place.
		return j.dir.writeFailed(err)
	}
	return nil
}

func (j *journal) makeRoom() error {
	switch err := j.dir.err(); {
	case err != nil:
		return err
	case j.isClosed:
		return errStopped
	case j.active == nil:
		return j.create()
	case j.active.end < j.dir.store.options.journalBytes:
		return nil
	}
	defer j.needsEmptying.Notify()
	if j.spare.isUsed() {
		return errJournalFull
	}
	j.active, j.spare = j.spare, j.active
	return nil
}

// create makes both files before klamm.format says so, so that a missing one is damage.
func (j *journal) create() error {
	var files [2]*journalFile
	for i, name := range journalNames {
		f, err := j.folder.create(name)
		if err != nil {
			return j.dir.writeFailed(err)
		}
		defer j.folder.cache.closeFile(f) // it is opened again on demand
		files[i] = &journalFile{file: f, generation: int64(i) + 1}
		if err := j.writeHeader(files[i]); err != nil {
			return err
		}
	}
	if err := j.folder.sync(); err != nil {
		return j.dir.syncFailed(err)
	}
	if err := j.dir.setHasJournal(true); err != nil {
		return j.dir.writeFailed(err)
	}
	j.active, j.spare = files[0], files[1]
	return nil
}

// writeHeader empties a file.
func (j *journal) writeHeader(f *journalFile) error {
	header := journalHeader{Generation: f.generation, Salt: rand.Uint64() | 1}
	if err := j.write(f, sealed.Encode(header), 0); err != nil {
		return err
	}
	f.salt, f.end = header.Salt, journalHeaderBytes
	return nil
}
