package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	logFileName  = "metadata.log"
	reserveBytes = 64 << 10
)

// errShortage marks a write that lost nothing and can be tried again.
var errShortage = errors.New("out of disk space or file descriptors")

// logFile writes the format of logformat.go. Each write is synced on return.
type logFile struct {
	fs   vfs.FS
	dir  string
	file vfs.File // nil until a replace has succeeded
	end  int64
	size int64

	reached mark // by the last write that succeeded
}

func (f *logFile) path() string { return filepath.Join(f.dir, logFileName) }

func (f *logFile) asidePath() string { return f.path() + ".old" }

func (f *logFile) setAside() error {
	if err := f.close(); err != nil {
		return err
	}
	if err := f.fs.Rename(f.path(), f.asidePath()); err != nil {
		return err
	}
	f.reached = mark{}
	return f.fs.SyncDir(f.dir)
}

// load reads the file, if there is one. If isUsable then agrees, it makes what it read durable.
func (f *logFile) load(isUsable func() (bool, error)) (state logState, found bool, err error) {
	data, err := vfs.ReadFile(f.fs, f.path())
	if errors.Is(err, fs.ErrNotExist) {
		_, err := isUsable()
		return state, false, err
	} else if err != nil {
		return state, false, err
	}
	state, end, err := decodeLog(data)
	if err != nil {
		return state, false, err
	}
	f.reached = state.markAt(end.synced())
	if ok, err := isUsable(); !ok {
		return state, false, err
	}
	if f.file, err = f.fs.Open(f.path()); err != nil {
		return state, false, err
	}
	f.end, f.size = end.position, int64(len(data))
	if !end.isClean {
		err = f.repair()
	}
	return state, true, err
}

// repair finishes what a killed process left: records and names that are only
// in the page cache, and perhaps half a record.
func (f *logFile) repair() error {
	f.size = f.end
	if err := f.file.Truncate(f.end); err != nil {
		return err
	}
	if err := f.syncNames(true); err != nil {
		return err
	}
	f.reserve(f.end)
	if err := f.file.Sync(); err != nil {
		return err
	}
	return f.seal()
}

func (f *logFile) syncNames(isDirNew bool) error {
	if err := f.fs.SyncDir(f.dir); err != nil || !isDirNew {
		return err
	}
	return f.fs.SyncDir(filepath.Dir(f.dir))
}

// reserve keeps zeros behind end. Failing to is harmless until they are needed.
func (f *logFile) reserve(end int64) {
	if f.size-end >= reserveBytes/2 {
		return
	}
	f.size = max(f.size, end)
	n, _ := f.file.WriteAt(make([]byte, reserveBytes), f.size)
	f.size += int64(n)
}

func (f *logFile) append(payload []byte, lastIndex uint64) error {
	record := appendRecord(nil, f.end, payload)
	if _, err := f.file.WriteAt(record, f.end); err != nil {
		return markShortage(err)
	}
	f.end += int64(len(record))
	f.reserve(f.end)
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.reached.position, f.reached.lastIndex = uint64(f.end), lastIndex
	return f.seal()
}

// seal is skipped on a full disk: the next one covers the same records.
func (f *logFile) seal() error {
	_, err := f.file.WriteAt(appendRecord(nil, f.end, nil), f.end)
	if err == nil {
		f.end += recordHeaderBytes
	} else if !vfs.IsNoSpace(err) {
		return err
	}
	return nil
}

// replace puts a new file, which holds just state, in the old one's place. After a
// shortage the file may be closed, and then takes another replace before any append.
func (f *logFile) replace(state *logState) (err error) {
	next := logFile{fs: f.fs, dir: f.dir}
	temporary := f.path() + ".tmp"
	if err := next.create(temporary, state.encode()); err != nil {
		_ = f.fs.Remove(temporary) // only to give back the space; the next attempt overwrites it
		return markShortage(err)
	}
	isFirst := f.file == nil
	if err := f.close(); err != nil { // Windows renames no open file
		return err
	}
	if err := f.fs.Rename(temporary, f.path()); err != nil {
		return err
	}
	if err := f.syncNames(isFirst); vfs.IsOutOfDescriptors(err) {
		return markShortage(err)
	} else if err != nil {
		return err
	}
	if next.file, err = f.fs.Open(f.path()); err != nil {
		return markShortage(err)
	}
	next.reached = state.markAt(next.end)
	*f = next
	return f.seal()
}

func (f *logFile) create(name string, content []byte) (err error) {
	if err := f.fs.MkdirPrivate(f.dir); err != nil { // the log holds credentials
		return err
	}
	if f.file, err = f.fs.Create(name); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	if _, err := f.file.WriteAt(content, 0); err != nil {
		return err
	}
	f.end = int64(len(content))
	f.reserve(f.end)
	return f.file.Sync()
}

func (f *logFile) close() error {
	if f.file == nil {
		return nil
	}
	file := f.file
	f.file = nil
	return file.Close()
}

func markShortage(err error) error {
	if vfs.IsNoSpace(err) || vfs.IsOutOfDescriptors(err) {
		return fmt.Errorf("%w: %w", errShortage, err)
	}
	return err
}
