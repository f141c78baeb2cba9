package storage

import (
	"errors"
	"io/fs"
	"strings"
)

// copySideFiles copies the producer snapshots, which a later truncation may need, and the
// bytes that were dropped and are kept for the operator.
func (f *futureLog) copySideFiles() error {
	if err := f.log.checkpointer.removeSnapshotsAbove(noOffset); err != nil {
		return f.failed(err)
	}
	files, err := f.listSideFiles()
	if err != nil {
		return f.source.readFailed(err)
	}
	for _, info := range files {
		switch isCopied, err := f.copyFile(info); {
		case err != nil:
			return err
		case isCopied && strings.HasSuffix(info.Name(), producersSuffix):
			offset, _, _ := parseOffsetName(info.Name())
			f.log.checkpointer.snapshots = append(f.log.checkpointer.snapshots, offset)
		}
	}
	return nil
}

// listSideFiles takes the source's turn, in which no snapshot is half written.
func (f *futureLog) listSideFiles() (files []fs.FileInfo, err error) {
	l := f.source
	l.turn.Take()
	defer l.turn.Give()
	l.mu.lockForFiles()
	f.truncations = l.mu.truncations
	l.mu.Unlock()
	if err := l.Err(); err != nil || !l.hasFiles.Load() {
		return nil, err
	}
	entries, err := l.store.fs.ReadDir(l.folder.join(""))
	for _, entry := range entries {
		_, suffix, _ := parseOffsetName(entry.Name())
		if suffix == producersSuffix || strings.HasSuffix(suffix, droppedSuffix) {
			if info, err := entry.Info(); err == nil {
				files = append(files, info)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return files, err
}

// copyFile leaves out a file that has been removed since it was listed.
func (f *futureLog) copyFile(info fs.FileInfo) (isCopied bool, _ error) {
	from := f.source.folder.file(info.Name())
	defer from.invalidate()
	to, err := f.log.folder.create(info.Name())
	if err != nil {
		return false, f.failed(err)
	}
	buffer := make([]byte, min(info.Size(), scanChunkBytes))
	var readErr error
	for at := int64(0); at < info.Size() && err == nil && readErr == nil; at += scanChunkBytes {
		chunk := buffer[:min(info.Size()-at, scanChunkBytes)]
		if readErr = from.readAt(chunk, at); readErr == nil {
			err = to.writeAt(chunk, at)
		}
	}
	if err == nil {
		err = to.sync()
	}
	if to.invalidate(); err == nil && readErr != nil {
		err = f.log.folder.remove(info.Name())
	}
	switch {
	case err != nil:
		return false, f.failed(err)
	case readErr != nil && !isDamage(readErr):
		return false, f.source.readFailed(readErr)
	}
	return readErr == nil, nil
}
