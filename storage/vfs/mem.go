package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrCrashed is what a Mem and its files return after Kill or PowerLoss.
var ErrCrashed = errors.New("the file system has crashed")

// memVolumeBytes is the size that a Mem reports for itself. It is not enforced.
const memVolumeBytes = 1 << 40

// Mem is a file system in memory that knows what has been synced, and so can
// crash. It promises no more than FS does: syncing a file does not save its
// name, and a new directory needs a SyncDir of its parent. The memory of a
// removed file is freed once the removal is synced. Relative names start at the
// root.
type Mem struct {
	mu      sync.RWMutex // guards every node as well
	root    *node        // nil after a crash
	locked  map[*node]bool
	changes uint64 // numbers changes of names in the order they were made
}

// node is a file or a directory, whatever names it has.
type node struct {
	modified time.Time
	content  *content   // of a file
	dir      *directory // of a directory
}

// NewMem returns an empty file system.
func NewMem() *Mem { return &Mem{root: newDirNode(), locked: map[*node]bool{}} }

func newDirNode() *node { return &node{modified: time.Now(), dir: newDirectory()} }

func split(name string) []string {
	clean := path.Clean("/" + filepath.ToSlash(name))
	if clean == "/" {
		return nil
	}
	return strings.Split(clean[1:], "/")
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (m *Mem) walk(parts []string) (*node, error) {
	at := m.root
	if at == nil {
		return nil, ErrCrashed
	}
	for _, part := range parts {
		if at.dir == nil {
			return nil, syscall.ENOTDIR
		}
		if at = at.dir.entries[part]; at == nil {
			return nil, fs.ErrNotExist
		}
	}
	return at, nil
}

func (m *Mem) walkToDir(parts []string) (*directory, error) {
	found, err := m.walk(parts)
	if err != nil {
		return nil, err
	}
	if found.dir == nil {
		return nil, syscall.ENOTDIR
	}
	return found.dir, nil
}

// slotOf finds the place for a name whose parent exists.
func (m *Mem) slotOf(name string) (slot, error) {
	parts := split(name)
	if len(parts) == 0 {
		return slot{}, fs.ErrInvalid
	}
	dir, err := m.walkToDir(parts[:len(parts)-1])
	return slot{dir, parts[len(parts)-1]}, err
}

func (m *Mem) file(name string, create bool) (*node, error) {
	at, err := m.slotOf(name)
	if err != nil {
		return nil, err
	}
	found := at.node()
	switch {
	case found == nil && create:
		found = &node{modified: time.Now(), content: &content{}}
		m.change(link{at, found})
	case found == nil:
		return nil, fs.ErrNotExist
	case found.dir != nil:
		return nil, syscall.EISDIR
	}
	return found, nil
}

func (m *Mem) open(name string, create, writable bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, err := m.file(name, create)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	if create {
		found.content.truncate(0)
		found.modified = time.Now()
	}
	return &memFile{mem: m, node: found, name: name, writable: writable}, nil
}

// Create implements FS.
func (m *Mem) Create(name string) (File, error) { return m.open(name, true, true) }

// Open implements FS.
func (m *Mem) Open(name string) (File, error) { return m.open(name, false, true) }

// OpenReadOnly implements FS.
func (m *Mem) OpenReadOnly(name string) (File, error) { return m.open(name, false, false) }

// Stat implements FS.
func (m *Mem) Stat(name string) (fs.FileInfo, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found, err := m.walk(split(name))
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return found.info(filepath.Base(name)), nil
}

// ReadDir implements FS.
func (m *Mem) ReadDir(name string) ([]fs.DirEntry, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	dir, err := m.walkToDir(split(name))
	if err != nil {
		return nil, pathError("readdir", name, err)
	}
	listing := make([]fs.DirEntry, 0, len(dir.entries))
	for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
		listing = append(listing, fs.FileInfoToDirEntry(dir.entries[child].info(child)))
	}
	return listing, nil
}

// MkdirPrivate implements FS. There are no other users.
func (m *Mem) MkdirPrivate(name string) error { return m.MkdirAll(name) }

// MkdirAll implements FS.
func (m *Mem) MkdirAll(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, err := m.walkToDir(nil)
	if err != nil {
		return pathError("mkdir", name, err)
	}
	for _, part := range split(name) {
		if dir.entries[part] == nil {
			m.change(link{slot{dir, part}, newDirNode()})
		}
		if dir = dir.entries[part].dir; dir == nil {
			return pathError("mkdir", name, syscall.ENOTDIR)
		}
	}
	return nil
}

// Rename implements FS. A crash keeps all of a rename or none of it.
func (m *Mem) Rename(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError("rename", oldName, m.rename(oldName, newName))
}

func (m *Mem) rename(oldName, newName string) error {
	from, err := m.slotOf(oldName)
	if err != nil {
		return err
	}
	to, err := m.slotOf(newName)
	if err != nil {
		return err
	}
	moved, replaced := from.node(), to.node()
	oldParts, newParts := split(oldName), split(newName)
	switch {
	case moved == nil:
		return fs.ErrNotExist
	case replaced != nil && replaced.dir != nil:
		return fs.ErrExist
	case moved == replaced:
		return nil
	case len(newParts) > len(oldParts) && slices.Equal(oldParts, newParts[:len(oldParts)]):
		return fs.ErrInvalid
	case replaced != nil && moved.dir != nil:
		return syscall.ENOTDIR
	}
	m.change(link{from, nil}, link{to, moved})
	return nil
}

// Remove implements FS.
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, err := m.slotOf(name)
	if err != nil {
		return pathError("remove", name, err)
	}
	switch found := at.node(); {
	case found == nil:
		return pathError("remove", name, fs.ErrNotExist)
	case found.dir != nil && len(found.dir.entries) > 0:
		return pathError("remove", name, syscall.ENOTEMPTY)
	}
	m.change(link{at, nil})
	return nil
}

// RemoveAll implements FS. It removes one name at a time, so a crash can leave
// part of the tree.
func (m *Mem) RemoveAll(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, err := m.slotOf(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return pathError("remove", name, err)
	}
	if err == nil && at.node() != nil {
		m.removeTree(at)
	}
	return nil
}

func (m *Mem) removeTree(at slot) {
	if dir := at.node().dir; dir != nil {
		for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
			m.removeTree(slot{dir, child})
		}
	}
	m.change(link{at, nil})
}

// SyncDir implements FS.
func (m *Mem) SyncDir(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, err := m.walkToDir(split(name))
	if err != nil {
		return pathError("sync", name, err)
	}
	dir.syncThrough(m.changes)
	return nil
}

// Lock implements FS.
func (m *Mem) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, err := m.file(name, true)
	if err == nil && m.locked[found] {
		err = ErrLocked
	}
	if err != nil {
		return nil, pathError("lock", name, err)
	}
	m.locked[found] = true
	return &memFile{mem: m, node: found, name: name, holdsLock: true}, nil
}

// Space implements FS.
func (m *Mem) Space(name string) (totalBytes, usableBytes int64, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if _, err := m.walk(split(name)); err != nil {
		return 0, 0, pathError("statfs", name, err)
	}
	return memVolumeBytes, max(0, memVolumeBytes-m.root.treeBytes()), nil
}

func (n *node) treeBytes() (total int64) {
	if n.dir == nil {
		return n.content.size
	}
	for _, child := range n.dir.entries {
		total += child.treeBytes()
	}
	return total
}
