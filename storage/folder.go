package storage

import (
	"bufio"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

// folder is one partition's directory. It is renamed when the partition is
// deleted, and its files follow.
type folder struct {
	clock *clock.Wall
	cache *fileCache
	// holds counts the unreleased Regions in all of its files.
	holds atomic.Int32
	// closing counts its handles that are being closed. fileCache.mu guards it.
	closing  int32
	closeErr atomic.Pointer[error]
	// renames counts those of its files, and syncedRenames the ones that are durable.
	renames, syncedRenames atomic.Uint32

	// mu guards path, and the name and staleness of each file.
	mu   sync.RWMutex
	path string
}

func (d *folder) join(name string) string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return filepath.Join(d.path, name)
}

func (d *folder) name() string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return filepath.Base(d.path)
}

func (d *folder) sync() error {
	renames := d.renames.Load()
	err := d.cache.syncDir(d.join(""))
	if err == nil {
		d.syncedRenames.Store(renames) // a racing store of a lower number only costs one more sync
	}
	return err
}

func (d *folder) readFile(name string) ([]byte, error) {
	return vfs.ReadFile(d.cache.fs, d.join(name))
}

// writeFile replaces a file in place, so a crash can leave it torn.
func (d *folder) writeFile(name string, data []byte, sync bool) error {
	return writeFile(d.cache.fs, d.join(name), data, sync)
}

// writeSealed is writeFile for a sealed file that is too large to hold in memory.
func (d *folder) writeSealed(name string, encode func(*bufio.Writer), sync bool) error {
	file, err := d.cache.fs.Create(d.join(name))
	if err != nil {
		return err
	}
	if err = sealed.Write(file, encode); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func writeFile(fsys vfs.FS, path string, data []byte, sync bool) error {
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		_, err = file.WriteAt(data, 0)
	}
	if err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// remove deletes those of the files that exist.
func (d *folder) remove(names ...string) error {
	for _, name := range names {
		if err := d.cache.fs.Remove(d.join(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *folder) removeSegment(base int64) error {
	return d.remove(append(indexNames(base), offsetName(base, logSuffix))...)
}

// move renames the directory. Its files should be closed first, as Windows requires.
func (d *folder) move(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.cache.fs.Rename(d.path, path); err != nil {
		return err
	}
	d.path = path
	return nil
}

// file returns a file that is expected to exist, without opening it.
func (d *folder) file(name string) *file { return &file{folder: d, name: name} }

// create makes an empty file and leaves it open in the cache.
func (d *folder) create(name string) (*file, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	handle, err := d.cache.fs.Create(filepath.Join(d.path, name))
	if err != nil {
		return nil, err
	}
	f := d.file(name)
	if _, err := d.cache.adopt(f, handle); err != nil {
		return nil, err
	}
	d.cache.release(f)
	return f, nil
}

// empty deletes every file but keeps the directory.
func (d *folder) empty() error {
	entries, err := d.cache.fs.ReadDir(d.join(""))
	for _, entry := range entries {
		err = errors.Join(err, d.remove(entry.Name()))
	}
	return err
}
