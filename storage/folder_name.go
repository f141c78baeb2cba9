package storage

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/protocol"
)

// A partition's directory is TOPIC-N. Where the file system ignores case, as by
// default on macOS and Windows, that name can lead to another topic's records, and
// the directory is then TOPIC-N+1, TOPIC-N+2 and so on. No topic's name has a plus.
const variantSign = "+"

func parseFolderName(name string) (protocol.TopicPartition, bool) {
	name, variant, hasVariant := strings.Cut(name, variantSign)
	_, err := strconv.ParseUint(variant, 10, 31)
	tp, ok := parsePartitionDir(name)
	return tp, ok && (!hasVariant || err == nil)
}

// makeFolder makes the partition's directory. If no name is usable, only this partition is refused.
func (l *Log) makeFolder() error {
	l.dir.folderMu.Lock()
	defer l.dir.folderMu.Unlock()
	name, err := l.dir.freeFolderName(l.tp)
	if err != nil {
		return err
	}
	l.folder.mu.Lock()
	defer l.folder.mu.Unlock()
	l.folder.path = l.dir.join(name)
	return l.store.fs.MkdirAll(l.folder.path)
}

func (d *logDir) freeFolderName(tp protocol.TopicPartition) (string, error) {
	for name, variant := tp.String(), 1; ; name, variant = tp.String()+variantSign+strconv.Itoa(variant), variant+1 {
		if len(name) > maxFileNameBytes {
			return "", storageError("the name %s is longer than a directory's limit of %d bytes",
				name, maxFileNameBytes)
		}
		if _, err := d.store.fs.Stat(d.join(name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		entries, err := d.store.fs.ReadDir(d.path)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name }) {
			// The next start would find two directories for one partition.
			return "", storageError("%s has appeared since the start; restart the node, or move it away", d.join(name))
		}
	}
}
