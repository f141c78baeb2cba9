package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

// journalContent is what a crash left in a directory's journal.
type journalContent struct {
	names  [2]string // the older first
	data   map[string][]byte
	logs   map[string]*replayedLog // by folder
	damage *Damage                 // the first
}

// replayedLog is a log's entries since its last void one.
type replayedLog struct {
	tp      protocol.TopicPartition
	topicID protocol.UUID
	end     int64
	writes  []journalEntry
	// doubtful counts the first writes that a lost void entry may have cancelled.
	doubtful int
	// isOrphaned means that its folder is gone or, with isOthers, is another topic's.
	isOrphaned, isOthers bool
}

func (j *journal) read() (*journalContent, error) {
	c := &journalContent{names: journalNames, data: map[string][]byte{}, logs: map[string]*replayedLog{}}
	var headers [2]journalHeader
	var frames [2][]journalFrame
	var lost *Damage
	for i, name := range journalNames {
		data, err := j.folder.readFile(name)
		if err == nil {
			c.data[name] = data
			headers[i], frames[i], err = parseJournalFile(data)
		}
		switch isBroken := errors.Is(err, sealed.ErrBroken); {
		case isBroken && len(data) <= journalHeaderBytes: // it was about to get a header
		case isBroken:
			lost = &Damage{File: j.folder.join(name), Reason: "its header fails its checksum"}
		case errors.Is(err, fs.ErrNotExist):
			lost = &Damage{File: j.folder.join(name), Reason: "the file is missing"}
		case err != nil:
			return nil, fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	if headers[0].Generation > headers[1].Generation {
		slices.Reverse(c.names[:])
		slices.Reverse(frames[:])
	}
	olderEnd := c.addFrames(j.folder.join(c.names[0]), frames[0])
	if newer := frames[1]; len(newer) > 0 && len(frames[0]) > 0 && olderEnd < newer[0].previousEnd {
		c.noteDamage(&Damage{j.folder.join(c.names[0]), olderEnd,
			"its last frames are missing or fail their checksums"})
	}
	c.addFrames(j.folder.join(c.names[1]), frames[1])
	if lost != nil {
		c.noteDamage(lost)
	}
	return c, nil
}

func (c *journalContent) addFrames(path string, frames []journalFrame) (end int64) {
	end = journalHeaderBytes
	for _, frame := range frames {
		if frame.start != end {
			c.noteDamage(&Damage{path, end, "a frame fails its checksum, and intact ones follow"})
		}
		for _, e := range frame.entries {
			r := c.logs[e.folder]
			if r == nil || e.kind == entryVoid || r.topicID != e.topicID {
				r = &replayedLog{topicID: e.topicID}
				r.tp, _ = parseFolderName(e.folder)
				c.logs[e.folder] = r
			}
			if r.end = max(r.end, e.end); len(e.data) > 0 {
				r.writes = append(r.writes, e)
			}
		}
		end = frame.end
	}
	return end
}

func (c *journalContent) noteDamage(damage *Damage) {
	if c.damage == nil {
		c.damage = damage
	}
	for _, r := range c.logs {
		r.doubtful = len(r.writes)
	}
}

// replay completes the segments from the journal that a crash has left, if there is one, raises
// the recovery points to what it proves, and removes it. It comes before the directory is listed,
// and can be repeated after another crash.
func (j *journal) replay() error {
	if !j.dir.identity.hasJournal {
		return nil
	}
	c, err := j.read()
	if err != nil {
		return err
	}
	if c.damage != nil {
		// Nothing tells whose records are missing, so no partition can be taken for whole.
		const advice = "acknowledged records may be missing, and `klamm log repair --yes` restores the rest"
		return fmt.Errorf("%w; %s", c.damage, advice)
	}
	return j.apply(c)
}

func (j *journal) apply(c *journalContent) error {
	var logs []*Log
	for _, name := range slices.Sorted(maps.Keys(c.logs)) {
		if r := c.logs[name]; len(r.writes) > 0 {
			l := newLog(j.dir, r.tp, r.topicID)
			l.folder.path, logs = j.dir.join(name), append(logs, l)
		}
	}
	return inOrder(
		func() error {
			return inParallel(logs, func(l *Log) error { return c.logs[l.folder.name()].restore(l) })
		},
		func() error { return j.keepIfNeeded(c) },
		j.folder.sync,
		func() error { return j.raiseRecoveryPoints(c) },
		func() error { return j.remove(c.names) },
	)
}

// keepIfNeeded saves a copy of a journal that has records which are now in no segment.
func (j *journal) keepIfNeeded(c *journalContent) error {
	isOrphaned := func(r *replayedLog) bool { return r.isOrphaned }
	if c.damage == nil && !slices.ContainsFunc(slices.Collect(maps.Values(c.logs)), isOrphaned) {
		return nil
	}
	suffix := "." + strconv.FormatInt(nowMs(), 10) + droppedSuffix
	for name, data := range c.data {
		if err := j.folder.writeFile(name+suffix, data, true); err != nil {
			return err
		}
	}
	j.dir.store.logger.Warn(
		"kept a copy of a journal that is damaged, or has records of a partition whose directory is gone",
		zap.String("files", j.folder.join("klamm.journal.*"+suffix)))
	return nil
}

// raiseRecoveryPoints also lists a partition whose folder is gone, which then counts as lost.
func (j *journal) raiseRecoveryPoints(c *journalContent) error {
	points := checkpointFile{name: recoveryPointsName}
	if _, err := points.read(j.dir); err != nil {
		return err
	}
	table := offsetTable{}
	maps.Copy(table, points.written)
	for _, r := range c.logs {
		if r.end > table[r.tp] && !r.isOthers {
			table[r.tp] = r.end
		}
	}
	_ = points.write(j.dir, table) // on a full disk they stay lower, which only proves less
	return j.dir.err()
}

// restore writes and syncs what the log's files may lack. l stands only for its folder.
func (r *replayedLog) restore(l *Log) error {
	if err := r.restoreFolder(l); err != nil || r.isOrphaned {
		return err
	}
	found, err := l.folder.list()
	if err != nil {
		return err
	}
	m, err := l.folder.readManifest(found)
	if errors.Is(err, sealed.ErrBroken) {
		r.doubtful = len(r.writes) // compaction may have replaced any segment
	} else if err != nil {
		return err
	}
	start, synced := found.bounds(m, 0)
	for from, to := 0, 0; from < len(r.writes); from = to {
		base := r.writes[from].at.base
		for to < len(r.writes) && r.writes[to].at.base == base {
			to++
		}
		exists := slices.ContainsFunc(found.segments, func(f segmentFile) bool { return f.base == base })
		if end := r.writes[to-1].end; end <= synced || end <= start && !exists {
			continue
		}
		if err := restoreSegment(&l.folder, exists, r.writes[from:to], r.doubtful-from); err != nil {
			return err
		}
	}
	return l.folder.sync()
}

// restoreFolder does what a new partition's first write left unsynced.
func (r *replayedLog) restoreFolder(l *Log) error {
	_, err := l.store.fs.Stat(l.folder.join(""))
	if errors.Is(err, fs.ErrNotExist) {
		if r.isOrphaned = r.writes[0].at != (segmentPlace{}); r.isOrphaned {
			return nil
		}
		err = l.store.fs.MkdirAll(l.folder.join(""))
	}
	if err != nil {
		return err
	}
	switch id, err := l.folder.topicID(); {
	case err != nil:
		return err
	case id.IsZero():
		return l.folder.writeFile(topicIDName, encodeTopicID(r.topicID), true)
	case id != r.topicID:
		r.isOrphaned, r.isOthers = true, true
		return nil
	}
	topicID := l.folder.file(topicIDName)
	defer topicID.invalidate()
	return topicID.sync()
}

// restoreSegment lets the first doubtful writes only fill in what is missing.
func restoreSegment(dir *folder, exists bool, writes []journalEntry, doubtful int) (err error) {
	name := offsetName(writes[0].at.base, logSuffix)
	f := dir.file(name)
	if !exists {
		if f, err = dir.create(name); err != nil {
			return err
		}
	}
	defer f.invalidate()
	return f.with(func(handle vfs.File) error {
		for i, w := range writes {
			if err := restoreBytes(handle, w, i < doubtful); err != nil {
				return err
			}
		}
		return handle.Sync()
	})
}

// restoreBytes also writes bytes that seem to be there. After a failed fsync the page cache can
// hold what the disk lacks, and no later fsync writes it unless it is written again.
func restoreBytes(handle vfs.File, w journalEntry, isDoubtful bool) error {
	stored := func() ([]byte, error) {
		buffer := make([]byte, len(w.data))
		n, err := handle.ReadAt(buffer, w.at.position)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return buffer[:n], err
	}
	if isDoubtful {
		if data, err := stored(); err != nil || contradicts(data, w.data) {
			return err
		}
	}
	_, err := handle.WriteAt(w.data, w.at.position)
	if vfs.IsNoSpace(err) {
		// Some file systems need room to overwrite, and only a node that runs can make it.
		if data, readErr := stored(); readErr == nil && bytes.Equal(data, w.data) {
			return nil
		}
	}
	return err
}

// contradicts reports whether stored bytes are other than wanted ones with some left unwritten.
func contradicts(stored, wanted []byte) bool {
	for i, b := range stored {
		if b != 0 && b != wanted[i] {
			return true
		}
	}
	return false
}

// RepairJournals replays what is intact in the damaged journals of a stopped node, and keeps
// copies of them. Records that it cannot restore show as damage where later ones follow.
func RepairJournals(fsys vfs.FS, dirs []string) (repaired []*Damage, err error) {
	s := newStore(Options{FS: fsys, Dirs: dirs})
	defer s.unlock()
	for _, path := range dirs {
		d := newLogDir(s, path)
		s.dirs = append(s.dirs, d)
		damage, err := d.journal.repair()
		if err != nil {
			return repaired, dirError(d, err)
		}
		if damage != nil {
			repaired = append(repaired, damage)
		}
	}
	return repaired, nil
}

func (j *journal) repair() (*Damage, error) {
	if err := j.dir.readIdentity(); err != nil || !j.dir.identity.hasJournal {
		return nil, err
	}
	if err := j.dir.takeLock(); err != nil {
		return nil, err
	}
	c, err := j.read()
	if err != nil || c.damage == nil {
		return nil, err
	}
	return c.damage, j.apply(c)
}
