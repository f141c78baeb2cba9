package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// forEachFS holds every implementation to the same contract.
func forEachFS(t *testing.T, test func(t *testing.T, fsys FS, at func(string) string)) {
	for name, fsys := range map[string]FS{
		"os": OS(), "nosync": NoSync(OS()), "mem": NewMem(),
		"faults": WithFaults(NewMem(), func(Op) error { return nil }),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, fsys.MkdirAll(dir))
			test(t, fsys, func(name string) string { return filepath.Join(dir, name) })
		})
	}
}

func create(t testing.TB, fsys FS, name, text string) File {
	file, err := fsys.Create(name)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	write(t, file, text, 0)
	return file
}

func write(t testing.TB, file File, text string, position int64) {
	_, err := file.WriteAt([]byte(text), position)
	require.NoError(t, err)
}

const missing = "(missing)"

func read(t testing.TB, fsys FS, name string) string {
	data, err := ReadFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	}
	require.NoError(t, err)
	return string(data)
}

func TestReadWriteAndTruncate(t *testing.T) {
	forEachFS(t, func(t *testing.T, fsys FS, at func(string) string) {
		file := create(t, fsys, at("f"), "abcdef")
		require.NoError(t, file.Truncate(2))
		write(t, file, "z", 4)
		require.NoError(t, file.Truncate(6))
		require.NoError(t, file.Sync())
		require.Equal(t, "ab\x00\x00z\x00", read(t, fsys, at("f")))

		n, err := file.ReadAt(make([]byte, 4), 4)
		require.Equal(t, 2, n)
		require.ErrorIs(t, err, io.EOF)

		create(t, fsys, at("f"), "x")
		size, err := file.Size()
		require.NoError(t, err)
		require.EqualValues(t, 1, size, "Create empties the same file")

		readOnly, err := fsys.OpenReadOnly(at("f"))
		require.NoError(t, err)
		_, err = readOnly.WriteAt([]byte("y"), 0)
		require.Error(t, err)
		require.NoError(t, readOnly.Close())
		_, err = readOnly.ReadAt(make([]byte, 1), 0)
		require.ErrorIs(t, err, fs.ErrClosed)
	})
}

func TestOpenFileOutlivesItsName(t *testing.T) {
	forEachFS(t, func(t *testing.T, fsys FS, at func(string) string) {
		replaced, moved := create(t, fsys, at("a"), "old"), create(t, fsys, at("b"), "new")
		require.NoError(t, fsys.Rename(at("b"), at("a")))
		require.Equal(t, "new", read(t, fsys, at("a")))
		require.NoError(t, fsys.Remove(at("a")))
		require.Equal(t, missing, read(t, fsys, at("a")))
		for file, want := range map[File]string{replaced: "old", moved: "new"} {
			got := make([]byte, 3)
			_, err := file.ReadAt(got, 0)
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		}
	})
}

func TestDirectories(t *testing.T) {
	forEachFS(t, func(t *testing.T, fsys FS, at func(string) string) {
		_, err := fsys.Create(at("d/f"))
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.NoError(t, fsys.SyncDir(at("")))
		require.NoError(t, fsys.MkdirAll(at("d/z")))
		require.NoError(t, WriteAtomic(fsys, at("d/f"), []byte("abc")))
		require.Error(t, fsys.MkdirAll(at("d/f/g")))
		require.Error(t, fsys.Remove(at("d")))
		require.Error(t, fsys.Rename(at("d"), at("d/z/inside")))
		require.ErrorIs(t, fsys.Rename(at("none"), at("e")), fs.ErrNotExist)
		require.NoError(t, fsys.Rename(at("d"), at("e")))

		entries, err := fsys.ReadDir(at("e"))
		require.NoError(t, err)
		require.Len(t, entries, 2)
		require.Equal(t, []any{"f", false, "z", true}, []any{entries[0].Name(), entries[0].IsDir(), entries[1].Name(), entries[1].IsDir()})
		info, err := fsys.Stat(at("e/f"))
		require.NoError(t, err)
		require.EqualValues(t, 3, info.Size())
		total, usable, err := fsys.Space(at("e"))
		require.NoError(t, err)
		require.Greater(t, total, usable)

		require.NoError(t, fsys.RemoveAll(at("e")))
		require.NoError(t, fsys.RemoveAll(at("e/none")))
		_, err = fsys.Stat(at("e"))
		require.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestLock(t *testing.T) {
	forEachFS(t, func(t *testing.T, fsys FS, at func(string) string) {
		for range 2 {
			lock, err := fsys.Lock(at(".lock"))
			require.NoError(t, err)
			_, err = fsys.Lock(at(".lock"))
			require.ErrorIs(t, err, ErrLocked)
			require.NoError(t, lock.Close())
		}
	})
}

func TestRealFilesCanBeSent(t *testing.T) {
	for _, fsys := range []FS{OS(), NoSync(OS())} {
		require.Implements(t, (*syscall.Conn)(nil), create(t, fsys, filepath.Join(t.TempDir(), "f"), "x"))
	}
}

func TestShortWrite(t *testing.T) {
	fsys := WithFaults(NewMem(), func(op Op) error {
		if op.Kind == OpWrite {
			return ShortWrite{Bytes: op.Bytes / 2, Err: syscall.ENOSPC}
		}
		return nil
	})
	file, err := fsys.Create("f")
	require.NoError(t, err)
	n, err := file.WriteAt([]byte("abcd"), 0)
	require.Equal(t, 2, n)
	require.True(t, IsNoSpace(err))
	require.Equal(t, "ab", read(t, fsys, "f"))

	require.True(t, IsNoSpace(WriteAtomic(fsys, "f", []byte("wxyz"))))
	require.Equal(t, "ab", read(t, fsys, "f"))
	require.Equal(t, missing, read(t, fsys, "f"+TempSuffix))
}
