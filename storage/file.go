package storage

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/storage/vfs"
)

// file is a segment or index that is opened on demand through the cache. It is
// the protocol.Source of the Regions that point into it.
type file struct {
	folder *folder
	holds  atomic.Int32
	// checked records that an index file matched its checksum.
	checked atomic.Bool

	// Guarded by folder.mu.
	name  string
	stale bool

	cachedHandle
}

func (f *file) path() string {
	f.folder.mu.RLock()
	defer f.folder.mu.RUnlock()
	return filepath.Join(f.folder.path, f.name)
}

// acquire opens the file if need be. Each success is paired with a release.
func (f *file) acquire() (vfs.File, error) {
	cache := f.folder.cache
	if handle := cache.reuse(f); handle != nil {
		return handle, nil
	}
	f.folder.mu.RLock()
	defer f.folder.mu.RUnlock()
	if f.stale {
		return nil, errStale
	}
	handle, err := cache.open(filepath.Join(f.folder.path, f.name))
	if err != nil {
		return nil, err
	}
	return cache.adopt(f, handle)
}

func (f *file) with(fn func(vfs.File) error) error {
	handle, err := f.acquire()
	if err != nil {
		return err
	}
	defer f.folder.cache.release(f)
	return fn(handle)
}

// Use implements protocol.Source.
func (f *file) Use(fn func(io.ReaderAt) error) error {
	return f.with(func(handle vfs.File) error { return fn(handle) })
}

func (f *file) hold() {
	f.holds.Add(1)
	f.folder.holds.Add(1)
}

// Release implements protocol.Source.
func (f *file) Release() {
	f.holds.Add(-1)
	f.folder.holds.Add(-1)
}

// readAt fills buffer. A file that is missing or too short is Damage.
func (f *file) readAt(buffer []byte, position int64) error {
	read := 0
	err := f.with(func(handle vfs.File) (err error) {
		read, err = handle.ReadAt(buffer, position)
		return err
	})
	switch {
	case read == len(buffer):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return f.damage(0, "the file is missing")
	case errors.Is(err, io.EOF):
		return f.damage(position+int64(read), "the file ends too soon")
	}
	return err
}

func (f *file) writeAt(data []byte, position int64) error {
	if failure := f.folder.closeErr.Load(); failure != nil {
		return *failure
	}
	return f.with(func(handle vfs.File) error {
		_, err := handle.WriteAt(data, position)
		return err
	})
}

func (f *file) sync() error {
	if err := f.with(vfs.File.Sync); err != nil {
		return err
	}
	return f.folder.closeFailure()
}

// cuttingSuffix makes the name of an empty file that exists while a segment is being cut.
const cuttingSuffix = ".cutting" + deletedSuffix

// cut durably shortens the file. Otherwise the old bytes could reappear among new
// ones after a power loss, and be taken for damage. If the process dies before a
// segment's sync, a marker has the next start do it.
func (f *file) cut(size int64) error {
	marker, err := f.beginCut(size)
	if err == nil {
		err = f.with(vfs.File.Sync)
	}
	if err == nil {
		f.folder.endCut(marker)
	}
	return err
}

// beginCut is the part of cut before the sync. It returns the marker's name, or "".
func (f *file) beginCut(size int64) (marker string, err error) {
	name := filepath.Base(f.path())
	_, suffix, _ := parseOffsetName(name)
	// A shortage must not prevent the cut.
	if suffix == logSuffix && f.folder.writeFile(name+cuttingSuffix, nil, false) == nil {
		marker = name + cuttingSuffix
	}
	return marker, f.with(func(handle vfs.File) error { return handle.Truncate(size) })
}

func (d *folder) endCut(marker string) {
	if marker != "" {
		_ = d.remove(marker) // or the next start does
	}
}

// finishCut syncs the segment that a leftover marks as being cut, if it does.
func (d *folder) finishCut(leftover string) error {
	name, isMarker := strings.CutSuffix(leftover, cuttingSuffix)
	if !isMarker {
		return nil
	}
	f := d.file(name)
	defer f.invalidate()
	if err := f.sync(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *file) damage(position int64, reason string) error {
	return &Damage{File: f.path(), Position: position, Reason: reason}
}

func (f *file) rename(name string) error {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	f.folder.cache.closeFile(f)
	err := f.folder.cache.fs.Rename(filepath.Join(f.folder.path, f.name), filepath.Join(f.folder.path, name))
	if err == nil {
		f.name = name
		f.folder.renames.Add(1)
	}
	return err
}

// invalidate makes every later use fail with errStale, so that nobody reads
// bytes other than those they were promised.
func (f *file) invalidate() {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	f.stale = true
	f.folder.cache.closeFile(f)
}

// removeIfDiscarded closes the file for good, and deletes it if it has been
// renamed for that. Any other goes with its folder.
func (f *file) removeIfDiscarded() error {
	f.invalidate()
	if !strings.HasSuffix(f.path(), deletedSuffix) {
		return nil
	}
	// Until the rename is durable, the file is what tells a start to sync the folder.
	if f.folder.syncedRenames.Load() != f.folder.renames.Load() {
		if err := f.folder.sync(); err != nil {
			return err
		}
	}
	return f.folder.cache.fs.Remove(f.path())
}
