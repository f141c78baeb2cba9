// Package stored holds Klamm to its promise that stored data opens in every later
// release. Each archive in testdata has a data directory as some version left it,
// once after a clean stop and once as after kill -9. An archive is never changed
// or removed: `make fixture` adds one.
//
// Data is written and read under testing/synctest, whose clock always starts at
// the same moment, so today's date plays no part. It is not offered to other programs.
package stored

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// readAfter is later than the last write, and before the open transaction times out.
	readAfter   = 10 * time.Minute
	thirtyYears = 30 * 365 * 24 * time.Hour

	// The directories in an archive.
	stopped, killed = "stopped", "killed"
)

var keep = flag.String("keep", "", "keep what TestWrite writes as testdata/`NAME`.zip")

func TestWrite(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		b := start(t, filepath.Join(root, stopped))
		b.writeAll()
		synctest.Wait()
		copyAsIfKilled(t, b.dir, filepath.Join(root, killed))
		require.NoError(t, b.node.Close())
		require.Less(t, time.Since(began), readAfter)
	})
	for name, content := range contents(t, root) {
		require.NotContains(t, content, filepath.Base(filepath.Dir(root)), "%s has a path of this machine", name)
	}
	checkArchive(t, os.DirFS(root))
	if *keep != "" && !t.Failed() {
		saveArchive(t, root, filepath.Join("testdata", *keep+".zip"))
	}
}

func TestEarlierDataOpens(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.zip"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { checkArchive(t, openArchive(t, path)) })
	}
}

func checkArchive(t *testing.T, archive fs.FS) {
	for _, state := range []string{stopped, killed} {
		t.Run(state+" verifies", func(t *testing.T) { verify(t, unpack(t, archive, state)) })
		t.Run(state, func(t *testing.T) { openAfter(t, archive, state, readAfter, (*broker).checkAll) })
		t.Run(state+" long ago", func(t *testing.T) { openAfter(t, archive, state, thirtyYears, (*broker).checkWhatNeverExpires) })
	}
}

// verify does what `klamm log verify` does.
func verify(t *testing.T, dir string) {
	offline, err := storage.OpenOffline(vfs.OS(), []string{dir})
	require.NoError(t, err)
	defer offline.Close()
	require.NotEmpty(t, offline.Partitions())
	for _, partition := range offline.Partitions() {
		report, err := offline.Verify(partition)
		require.NoError(t, err)
		require.Empty(t, report.Damage)
	}
}

func openAfter(t *testing.T, archive fs.FS, state string, delay time.Duration, check func(*broker)) {
	dir := unpack(t, archive, state)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(delay)
		b := start(t, dir)
		check(b)
		require.Empty(t, b.complaints.All())
	})
}

// A start reads these two versions first. The packages that own the other formats test those.
func TestNewerDataIsRefusedAndLeftAlone(t *testing.T) {
	archive := openArchive(t, filepath.Join("testdata", "format-1.zip"))
	for file, version := range map[string]struct{ ours, newer string }{
		"meta.properties":   {"klamm.format=1\n", "klamm.format=1000\n"},
		"raft/metadata.log": {"KLAMMLOG\x00\x00\x00\x01", "KLAMMLOG\x00\x00\x10\x00"},
	} {
		t.Run(file, func(t *testing.T) {
			dir := unpack(t, archive, stopped)
			before := contents(t, dir)
			require.Contains(t, before[file], version.ours)
			changed := bytes.Replace([]byte(before[file]), []byte(version.ours), []byte(version.newer), 1)
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), changed, 0o600))
			before[file] = string(changed)

			synctest.Test(t, func(t *testing.T) {
				_, err := tryStart(t, dir)
				require.ErrorContains(t, err, "newer release of Klamm")
			})
			require.Equal(t, before, contents(t, dir))
		})
	}
}

// copyAsIfKilled copies the directory of a node that is at rest. Windows cannot read the lock file meanwhile.
func copyAsIfKilled(t *testing.T, from, to string) {
	require.NoError(t, os.CopyFS(to, withoutLock{os.DirFS(from)}))
}

type withoutLock struct{ fs.FS }

func (w withoutLock) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".lock" }), err
}

func unpack(t *testing.T, archive fs.FS, state string) (dir string) {
	part, err := fs.Sub(archive, state)
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, part))
	return dir
}

func openArchive(t *testing.T, path string) fs.FS {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, archive.Close()) })
	return archive
}

// saveArchive refuses to replace one.
func saveArchive(t *testing.T, root, path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(root)), archive.Close(), file.Close()))
}

// contents returns the files under dir, by their paths with slashes.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}
