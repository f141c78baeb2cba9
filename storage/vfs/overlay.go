package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Overlay shows base with the changes made through it, which stay in memory. Only Lock reaches
// base for writing. It is for trying out a replay: it cannot move or remove a directory, nor
// move or shorten a file of base.
func Overlay(base FS) FS {
	return &overlay{FS: base, upper: NewMem(), patches: map[string]*patch{}, hidden: map[string]bool{}}
}

type overlay struct {
	FS
	// upper holds what was created.
	upper *Mem

	mu      sync.Mutex
	patches map[string]*patch // files of base that were written to
	hidden  map[string]bool   // files of base that were removed
}

func (o *overlay) isHidden(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.hidden[filepath.Clean(name)]
}

func (o *overlay) patchOf(name string) *patch {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.patches[filepath.Clean(name)]
}

// isUpper reports whether upper answers for a name.
func (o *overlay) isUpper(name string) bool {
	_, err := o.upper.Stat(name)
	return err == nil || o.isHidden(name)
}

func (o *overlay) Create(name string) (File, error) {
	if _, err := o.Stat(filepath.Dir(name)); err != nil {
		return nil, err
	}
	if err := o.upper.MkdirAll(filepath.Dir(name)); err != nil {
		return nil, err
	}
	return o.upper.Create(name)
}

func (o *overlay) Open(name string) (File, error) {
	if o.isUpper(name) {
		return o.upper.Open(name)
	}
	file, err := o.FS.OpenReadOnly(name)
	if err != nil {
		return nil, err
	}
	return &patchedFile{file, o, filepath.Clean(name)}, nil
}

func (o *overlay) OpenReadOnly(name string) (File, error) { return o.Open(name) }

func (o *overlay) Stat(name string) (fs.FileInfo, error) {
	if o.isUpper(name) {
		return o.upper.Stat(name)
	}
	info, err := o.FS.Stat(name)
	if p := o.patchOf(name); err == nil && p != nil {
		return resizedInfo{info, p.length()}, nil
	}
	return info, err
}

type resizedInfo struct {
	fs.FileInfo
	size int64
}

func (i resizedInfo) Size() int64 { return i.size }

func (o *overlay) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, upperErr := o.upper.ReadDir(dir)
	lower, err := o.FS.ReadDir(dir)
	if err != nil && (upperErr != nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	for _, entry := range lower {
		name := filepath.Join(dir, entry.Name())
		if o.isUpper(name) {
			continue
		}
		if o.patchOf(name) != nil {
			info, err := o.Stat(name)
			if err != nil {
				return nil, err
			}
			entry = fs.FileInfoToDirEntry(info)
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

func (o *overlay) MkdirAll(dir string) error     { return o.upper.MkdirAll(dir) }
func (o *overlay) MkdirPrivate(dir string) error { return o.upper.MkdirAll(dir) }
func (o *overlay) SyncDir(string) error          { return nil }

func (o *overlay) RemoveAll(name string) error {
	return pathError("remove", name, errors.ErrUnsupported)
}

func (o *overlay) Rename(oldName, newName string) error {
	if info, err := o.upper.Stat(oldName); err != nil || info.IsDir() {
		return pathError("rename", oldName, errors.ErrUnsupported)
	}
	if err := o.upper.Rename(oldName, newName); err != nil {
		return err
	}
	o.hide(oldName)
	return nil
}

func (o *overlay) Remove(name string) error {
	switch info, err := o.Stat(name); {
	case err != nil:
		return err
	case info.IsDir():
		return pathError("remove", name, errors.ErrUnsupported)
	case o.isUpper(name):
		if err := o.upper.Remove(name); err != nil {
			return err
		}
	}
	o.hide(name)
	return nil
}

func (o *overlay) hide(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hidden[filepath.Clean(name)] = true
}

const patchPageBytes = 4 << 10

// patch is the pages of a file that were written to.
type patch struct {
	mu    sync.Mutex
	size  int64
	pages map[int64]*[patchPageBytes]byte // by position
}

func (p *patch) length() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size
}

type patchedFile struct {
	File
	of   *overlay
	name string
}

func (f *patchedFile) Sync() error { return nil }

func (f *patchedFile) Truncate(int64) error {
	return pathError("truncate", f.name, errors.ErrUnsupported)
}

func (f *patchedFile) Size() (int64, error) {
	if p := f.of.patchOf(f.name); p != nil {
		return p.length(), nil
	}
	return f.File.Size()
}

func (f *patchedFile) ReadAt(data []byte, position int64) (int, error) {
	n, err := f.File.ReadAt(data, position)
	p := f.of.patchOf(f.name)
	if p == nil || err != nil && !errors.Is(err, io.EOF) {
		return n, err
	}
	clear(data[n:])
	p.mu.Lock()
	defer p.mu.Unlock()
	end := max(position, min(position+int64(len(data)), p.size))
	for at := position; at < end; at += patchPageBytes - at%patchPageBytes {
		if page := p.pages[at-at%patchPageBytes]; page != nil {
			copy(data[at-position:], page[at%patchPageBytes:])
		}
	}
	if n = int(end - position); n < len(data) {
		return n, io.EOF
	}
	return n, nil
}

func (f *patchedFile) WriteAt(data []byte, position int64) (int, error) {
	size, err := f.Size()
	if err != nil {
		return 0, err
	}
	f.of.mu.Lock()
	p := f.of.patches[f.name]
	if p == nil {
		p = &patch{size: size, pages: map[int64]*[patchPageBytes]byte{}}
		f.of.patches[f.name] = p
	}
	f.of.mu.Unlock()

	p.mu.Lock()
	defer p.mu.Unlock()
	for n := 0; n < len(data); {
		at := position + int64(n)
		start := at - at%patchPageBytes
		if p.pages[start] == nil {
			page := new([patchPageBytes]byte)
			if _, err := f.File.ReadAt(page[:], start); err != nil && !errors.Is(err, io.EOF) {
				return n, err
			}
			p.pages[start] = page
		}
		n += copy(p.pages[start][at-start:], data[n:])
		p.size = max(p.size, position+int64(n))
	}
	return len(data), nil
}
