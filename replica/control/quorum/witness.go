package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Raft is safe only if no voter forgets what it has synced. But a log that is cut at a
// record's end, or put back from a backup, is as well formed as the right one. A node
// that started on it would serve old metadata, and could elect old replicas as leaders.
// So something outside the log must bear witness. Kafka has no counterpart.
//
// The witness is one small file in each of the node's directories. It notes two things:
//
//   - The mark: how far the log has got. A log that is behind it has gone back, and is
//     not used (rollback.go).
//   - The incarnations of the last few processes that used the directory. The controller
//     knows which process registered last. A directory that does not name it is an older
//     copy, and its replicas count as lost (controller/loss.go).
//
// The format:
//
//	file = record(version:u8 mark count:i32 incarnation:16* hasLog:u8) zeros
//	mark = raftID:u64 snapshotIndex:u64 position:u64 lastIndex:u64
//
// A mark is written in place after the sync that it describes, and is not synced
// itself. It can lag after a loss of power, but it is never ahead. A file that is
// missing or damaged proves nothing, and neither does it stop anything.
const (
	witnessFileName = "klamm.witness"
	witnessVersion  = 1
	witnessBytes    = 256 // within one sector
	// maxIncarnations covers a run of processes that each died while registering.
	maxIncarnations = 8
)

// mark is how far a voter's file has got. An observer's has only lastIndex.
type mark struct {
	raftID        uint64
	snapshotIndex uint64 // rises with each new file
	position      uint64 // of the end of the last synced record in that file
	lastIndex     uint64
}

// isBehind goes by bytes where it can, since a vote adds no entry and a new leader
// can shorten the log.
func (m mark) isBehind(seen mark) bool {
	if m.raftID != seen.raftID || m.snapshotIndex == 0 {
		return m.lastIndex < seen.lastIndex
	}
	return cmp.Or(cmp.Compare(m.snapshotIndex, seen.snapshotIndex), cmp.Compare(m.position, seen.position)) < 0
}

func (m *mark) fields(c *codec.Codec) {
	codec.Int64(c, &m.raftID)
	codec.Int64(c, &m.snapshotIndex)
	codec.Int64(c, &m.position)
	codec.Int64(c, &m.lastIndex)
}

// decodeMark leaves what is cut off at zero, which proves nothing.
func decodeMark(data []byte) (m mark) {
	_ = decode(data, m.fields)
	return m
}

// Witness remembers, in each of a node's directories, how far its metadata has got
// and which processes have used the directory. It is safe for concurrent use.
type Witness struct {
	fs vfs.FS

	// Whoever has the turn may use the rest. It is held across writes and syncs.
	turn  wait.Turn
	mark  mark // the newest
	files []*witnessFile
}

type witnessFile struct {
	dir          string
	file         vfs.File // nil until the first write
	wasFound     bool     // when the Witness was opened
	incarnations []protocol.UUID
	hasLog       bool // the log is in this directory, so Inspect tells a missing one from one kept elsewhere
}

func (f *witnessFile) path() string { return filepath.Join(f.dir, witnessFileName) }

func newWitness(fsys vfs.FS) *Witness { return &Witness{fs: fsys, turn: wait.NewTurn()} }

// OpenWitness reads what the directories remember. It changes nothing.
func OpenWitness(fsys vfs.FS, dirs []string) (*Witness, error) {
	w := newWitness(fsys)
	for _, dir := range dirs {
		f := &witnessFile{dir: dir}
		seen, err := f.read(fsys)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", f.path(), err)
		}
		if w.mark.isBehind(seen) {
			w.mark = seen
		}
		w.files = append(w.files, f)
	}
	return w, nil
}

func (f *witnessFile) read(fsys vfs.FS) (mark, error) {
	data, err := vfs.ReadFile(fsys, f.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return mark{}, err
	}
	payload, isIntact := recordAt(data, 0)
	if !isIntact {
		return mark{}, nil
	}
	var seen mark
	err = decode(payload, func(c *codec.Codec) { f.fields(c, &seen) })
	if err != nil && !errors.Is(err, codec.ErrDamaged) {
		return mark{}, err
	}
	f.wasFound, f.incarnations = true, f.incarnations[:min(len(f.incarnations), maxIncarnations)]
	return seen, nil
}

func (f *witnessFile) fields(c *codec.Codec, seen *mark) {
	versionField(c, "it", witnessVersion)
	seen.fields(c)
	codec.List(c, &f.incarnations, codec.UUID)
	codec.Bool(c, &f.hasLog)
}

func (f *witnessFile) write(fsys vfs.FS, seen mark) (err error) {
	if f.file == nil {
		if f.file, err = fsys.Open(f.path()); errors.Is(err, fs.ErrNotExist) {
			f.file, err = fsys.Create(f.path())
		}
		if err != nil {
			f.file = nil
			return err
		}
	}
	payload := encode(func(c *codec.Codec) { f.fields(c, &seen) })
	_, err = f.file.WriteAt(appendRecord(make([]byte, 0, witnessBytes), 0, payload)[:witnessBytes], 0)
	return err
}

func (w *Witness) newest() mark {
	w.turn.Take()
	defer w.turn.Give()
	return w.mark
}

func (w *Witness) note(reached mark) {
	w.turn.Take()
	defer w.turn.Give()
	if reached.raftID == w.mark.raftID && reached.isBehind(w.mark) {
		return
	}
	w.mark = reached
	for _, f := range w.files {
		_ = f.write(w.fs, reached) // a mark may lag
	}
}

// placeLog says where the log is.
func (w *Witness) placeLog(logDir string) {
	w.turn.Take()
	defer w.turn.Give()
	for _, f := range w.files {
		f.hasLog = filepath.Join(f.dir, DirName) == logDir
	}
}

// markAsOlderCopy makes Missed true of every process, for the directory that has the log.
func (w *Witness) markAsOlderCopy() {
	w.turn.Take()
	defer w.turn.Give()
	for _, f := range w.files {
		if f.hasLog {
			f.incarnations = []protocol.UUID{protocol.NewUUID()}
			_ = f.write(w.fs, w.mark) // without it, the directory counts as after a loss of power
		}
	}
}

func (w *Witness) expectsLog() bool {
	w.turn.Take()
	defer w.turn.Give()
	return slices.ContainsFunc(w.files, func(f *witnessFile) bool { return f.hasLog })
}

// lastPlaceOfLog says in words where a missing log was, which need not be where it was
// looked for. A directory that remembers nothing may be the mount point of its disk.
func (w *Witness) lastPlaceOfLog() string {
	w.turn.Take()
	defer w.turn.Give()
	var blank []string
	for _, f := range w.files {
		if f.hasLog {
			return filepath.Join(f.dir, DirName, logFileName)
		} else if !f.wasFound {
			blank = append(blank, f.dir)
		}
	}
	if len(blank) == 0 {
		return "was in a directory that is no longer in log.dirs or metadata.log.dir"
	}
	return "was on a disk that is away, perhaps that of " + strings.Join(blank, " or ")
}

// NoteFollowed records that an observer has acted on the metadata up to index.
func (w *Witness) NoteFollowed(index uint64) { w.note(mark{lastIndex: index}) }

// Followed returns the last index given to NoteFollowed, in any process.
func (w *Witness) Followed() uint64 {
	if seen := w.newest(); seen.snapshotIndex == 0 {
		return seen.lastIndex
	}
	return 0
}

// Missed reports whether dir is known not to have been used by a process. If that
// process had the directory's id, this is a copy from before it started.
func (w *Witness) Missed(dir string, incarnation protocol.UUID) bool {
	w.turn.Take()
	defer w.turn.Give()
	return slices.ContainsFunc(w.files, func(f *witnessFile) bool {
		return f.dir == dir && len(f.incarnations) > 0 && !slices.Contains(f.incarnations, incarnation)
	})
}

// IsSigned reports whether any directory names a process.
func (w *Witness) IsSigned() bool {
	w.turn.Take()
	defer w.turn.Give()
	return slices.ContainsFunc(w.files, func(f *witnessFile) bool { return len(f.incarnations) > 0 })
}

// Sign makes sure that Missed will be false for the process that is about to register,
// and for the one that it replaces. A file that names no process yet needs no sync for that.
// After an error the process must not register, or the next would take a directory for an older copy.
func (w *Witness) Sign(own, registered protocol.UUID) error {
	w.turn.Take()
	defer w.turn.Give()
	for _, f := range w.files {
		isSigned := len(f.incarnations) > 0
		others := slices.DeleteFunc(f.incarnations, func(id protocol.UUID) bool {
			return id == own || id == registered
		})
		f.incarnations = append([]protocol.UUID{own, registered}, others[:min(len(others), maxIncarnations-2)]...)
		err := f.write(w.fs, w.mark)
		if err == nil && isSigned {
			err = f.file.Sync()
		}
		if err == nil {
			continue
		}
		// A directory without the file is not doubted, and removing it needs no free space.
		_ = f.close()
		removal := w.fs.Remove(f.path())
		if errors.Is(removal, fs.ErrNotExist) {
			removal = nil
		}
		if removal = errors.Join(removal, w.fs.SyncDir(f.dir)); removal != nil && isSigned {
			return fmt.Errorf("cannot use the data directory %s: %w", f.dir, err)
		}
	}
	return nil
}

func (f *witnessFile) close() error {
	file := f.file
	if f.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Close syncs the files as far as it can.
func (w *Witness) Close() {
	w.turn.Take()
	defer w.turn.Give()
	for _, f := range w.files {
		if f.file != nil {
			_ = errors.Join(f.file.Sync(), f.close()) // a mark may lag
		}
	}
	w.files = nil
}
