package sim

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	raftDir        = "raft"
	backupInterval = 2 * time.Second
)

// backup is a copy of a machine's log directories.
type backup struct {
	takenAt time.Time
	files   map[string][]byte
}

func (m *machine) backUpIfDue() {
	m.locked(func() {
		if len(m.backups) == 0 || time.Since(m.backups[len(m.backups)-1].takenAt) >= backupInterval {
			m.backUpLocked()
		}
	})
}

func (m *machine) backUpLocked() {
	if m.cluster.keepsBackups.Load() && !m.hasBadBlocks && m.mishap == nil {
		if copied := copyOf(m.disk, m.cluster.scenario.logDirs...); len(copied.files) > 0 {
			m.backups = append(m.backups, copied)
		}
	}
}

// copyOf copies files or directories one file at a time, as cp does.
func copyOf(disk vfs.FS, roots ...string) backup {
	b := backup{time.Now(), map[string][]byte{}}
	for _, root := range roots {
		walk(disk, root, func(name string, info fs.FileInfo) {
			if data, err := vfs.ReadFile(disk, name); err == nil && !info.IsDir() {
				b.files[name] = data
			}
		})
	}
	return b
}

// under returns the part of the backup that is root, or lies in it.
func (b backup) under(root string) map[string][]byte {
	files := maps.Clone(b.files)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return name != root && !strings.HasPrefix(name, root+"/") })
	return files
}

// differs reports whether the backup has root, and in another state than the disk.
func (b backup) differs(disk vfs.FS, root string) bool {
	files := b.under(root)
	return len(files) > 0 && !maps.EqualFunc(files, copyOf(disk, root).files, bytes.Equal)
}

// restore replaces a file or directory.
func (b backup) restore(disk vfs.FS, root string) {
	must(disk.RemoveAll(root))
	files := b.under(root)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(disk.MkdirAll(path.Dir(name)))
		file, err := disk.Create(name)
		must(err)
		_, err = file.WriteAt(files[name], 0)
		must(err)
		must(file.Close())
	}
	writeBack(disk)
}

// writeBack syncs everything, as a kernel has long done by the time a person has acted.
func writeBack(disk vfs.FS) {
	walk(disk, ".", func(name string, info fs.FileInfo) {
		if info.IsDir() {
			must(disk.SyncDir(name))
		} else {
			must(changeFile(disk, name, func(vfs.File) error { return nil }))
		}
	})
}

// walk visits name, if it exists, and all that is in it.
func walk(disk vfs.FS, name string, visit func(string, fs.FileInfo)) {
	info, err := disk.Stat(name)
	if err != nil {
		return
	}
	visit(name, info)
	entries, _ := disk.ReadDir(name) // a file has none
	for _, entry := range entries {
		walk(disk, path.Join(name, entry.Name()), visit)
	}
}

func exists(disk vfs.FS, name string) bool {
	_, err := disk.Stat(name)
	return err == nil
}

var isInPartition = regexp.MustCompile(`^[^/]+/[^/]+-\d+/[^/]+$`).MatchString
