package storage

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	offsetEntryBytes = 8
	timeEntryBytes   = 12
	abortEntryBytes  = 34

	// pageBytes is how much of an index is written, or searched, at a time.
	pageBytes = 4096
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	pages      = sync.Pool{New: func() any { return new([pageBytes]byte) }}

	errBadIndex = errors.New("an index does not match its segment")
)

// index is a sorted run of fixed-size entries: the older in a file, the newest
// in memory. The bytes of tail never change, so a copy of the struct is a
// consistent view that needs no lock.
type index struct {
	file     *file // nil until first written
	stored   int64 // valid bytes in the file; more may follow after a crash
	tail     []byte
	checksum uint32 // of the stored bytes; the manifest keeps it
	width    int16
	// dirty means that the file has changed since the last checkpoint.
	dirty bool
}

func (x *index) count() int { return (int(x.stored) + len(x.tail)) / int(x.width) }

// write moves the tail to the file, which it creates if need be.
func (x *index) write(dir *folder, name string) (err error) {
	if x.file == nil {
		if x.file, err = dir.create(name); err != nil {
			return err
		}
		x.file.checked.Store(true)
		x.dirty = true
	}
	if len(x.tail) == 0 {
		return nil
	}
	end := x.stored + int64(len(x.tail))
	err = x.file.with(func(handle vfs.File) error {
		if _, err := handle.WriteAt(x.tail, x.stored); err != nil {
			return err
		}
		return handle.Truncate(end)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return errBadIndex
	}
	if err != nil {
		return err
	}
	x.checksum = crc32.Update(x.checksum, castagnoli, x.tail)
	x.stored, x.tail, x.dirty = end, nil, true
	return nil
}

// check compares the file with its checksum, once per process.
func (x *index) check() error {
	if x.stored == 0 || x.file.checked.Load() {
		return nil
	}
	checksum, err := x.checksumOf(x.stored)
	if err != nil {
		return err
	}
	if checksum != x.checksum {
		return errBadIndex
	}
	x.file.checked.Store(true)
	return nil
}

func (x *index) checksumOf(size int64) (checksum uint32, err error) {
	buffer := make([]byte, min(size, scanChunkBytes))
	for position := int64(0); position < size; position += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), size-position)]
		if err := x.readStored(buffer, position); err != nil {
			return 0, err
		}
		checksum = crc32.Update(checksum, castagnoli, buffer)
	}
	return checksum, nil
}

func (x *index) readStored(buffer []byte, position int64) error {
	err := x.file.readAt(buffer, position)
	if isDamage(err) {
		return errBadIndex
	}
	return err
}

// search returns how many entries come before the first for which after is
// true, and copies the last of those into last.
func (x *index) search(after func(entry []byte) bool, last []byte) (int, error) {
	width := int(x.width)
	inMemory := func(entries []byte) int {
		n := sort.Search(len(entries)/width, func(i int) bool { return after(entries[i*width:]) })
		if n > 0 {
			copy(last, entries[(n-1)*width:n*width])
		}
		return n
	}
	low, high := 0, int(x.stored)/width
	if n := inMemory(x.tail); n > 0 || high == 0 {
		return high + n, nil
	}
	if err := x.check(); err != nil {
		return 0, err
	}
	page := pages.Get().(*[pageBytes]byte)
	defer pages.Put(page)
	for (high-low)*width > pageBytes {
		middle := (low + high) / 2
		if err := x.readStored(page[:width], int64(middle*width)); err != nil {
			return 0, err
		}
		if after(page[:width]) {
			high = middle
		} else {
			low = middle
		}
	}
	entries := page[:(high-low)*width]
	if err := x.readStored(entries, int64(low*width)); err != nil {
		return 0, err
	}
	return low + inMemory(entries), nil
}

// each visits the entries from the given one until visit returns false.
func (x *index) each(from int, visit func(entry []byte) bool) error {
	if err := x.check(); err != nil {
		return err
	}
	width := int64(x.width)
	page := pages.Get().(*[pageBytes]byte)
	defer pages.Put(page)
	for position := int64(from) * width; position < x.stored+int64(len(x.tail)); {
		var entries []byte
		if position >= x.stored {
			entries = x.tail[position-x.stored:]
		} else {
			entries = page[:min(pageBytes/width*width, x.stored-position)]
			if err := x.readStored(entries, position); err != nil {
				return err
			}
		}
		for entry := range slices.Chunk(entries, int(width)) {
			if !visit(entry) {
				return nil
			}
		}
		position += int64(len(entries))
	}
	return nil
}

// keep forgets all but the first count entries. The file is cut by trim or by
// the next write.
func (x *index) keep(count int) (err error) {
	size := int64(count) * int64(x.width)
	if size >= x.stored {
		x.tail = slices.Clip(x.tail[:size-x.stored])
		return nil
	}
	if err := x.check(); err != nil {
		return err
	}
	checksum, err := x.checksumOf(size)
	if err == nil {
		x.stored, x.tail, x.checksum = size, nil, checksum
	}
	return err
}

// trim removes whatever follows the valid entries in the file.
func (x *index) trim() error {
	if x.file == nil {
		return nil
	}
	err := x.file.with(func(handle vfs.File) error { return handle.Truncate(x.stored) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
