//go:build linux

package main

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// sharedFile is a file with group commit. Whoever finds no sync under way makes one for all.
type sharedFile struct {
	*os.File
	syncs bool

	mu              sync.Mutex // guards the rest, and is not held during a sync
	end, syncedEnd  int64
	isSyncing       bool
	syncHasFinished sync.Cond
}

func newSharedFile(file *os.File, syncs bool) *sharedFile {
	f := &sharedFile{File: file, syncs: syncs}
	f.syncHasFinished.L = &f.mu
	return f
}

func (f *sharedFile) empty() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end, f.syncedEnd = 0, 0
	return f.Truncate(0)
}

func (f *sharedFile) append(data []byte) (end int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	written, err := f.WriteAt(data, f.end)
	f.end += int64(written)
	return f.end, err
}

func (f *sharedFile) awaitSync(end int64) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.syncs && f.syncedEnd < end && err == nil {
		if f.isSyncing {
			f.syncHasFinished.Wait()
			continue
		}
		covered := f.end
		f.isSyncing = true
		f.mu.Unlock()
		err = unix.Fdatasync(int(f.Fd()))
		f.mu.Lock()
		f.isSyncing, f.syncedEnd = false, covered
		f.syncHasFinished.Broadcast()
	}
	return err
}
