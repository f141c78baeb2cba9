package vfs

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// outcomes returns what observe sees after power is lost, over many seeds.
func outcomes(history func(*Mem), observe func(*Mem) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(300) {
		m := NewMem()
		history(m)
		seen[observe(m.PowerLoss(rand.New(rand.NewPCG(seed, 0))))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestKillKeepsWritesButNotLocksOrHandles(t *testing.T) {
	m := NewMem()
	file := create(t, m, "f", "abc")
	_, err := m.Lock("lock")
	require.NoError(t, err)

	next := m.Kill()
	require.ErrorIs(t, file.Truncate(0), ErrCrashed)
	require.ErrorIs(t, m.RemoveAll("f"), ErrCrashed)
	require.Equal(t, "abc", read(t, next, "f"))
	_, err = next.Lock("lock")
	require.NoError(t, err)
	require.Equal(t, missing, read(t, next.PowerLoss(nil), "f"), "a kill syncs nothing")
}

func TestEachSyncSavesOnlyItsOwnPart(t *testing.T) {
	for skipped, want := range map[string]string{"none": "abc", "file": "", "directory": missing, "parent": missing} {
		m := NewMem()
		require.NoError(t, m.MkdirAll("d"))
		file := create(t, m, "d/f", "abc")
		for name, sync := range map[string]func() error{
			"file": file.Sync, "directory": func() error { return m.SyncDir("d") }, "parent": func() error { return m.SyncDir(".") },
		} {
			if name != skipped {
				require.NoError(t, sync())
			}
		}
		require.Equal(t, want, read(t, m.PowerLoss(nil), "d/f"), "skipping the sync of: %s", skipped)
	}
}

func TestWriteAtomicSurvivesACrashAtEveryStep(t *testing.T) {
	for steps, want := range [][]string{{"old"}, {"old"}, {"old"}, {"old"}, {"new", "old"}, {"new"}} {
		require.Equal(t, want, outcomes(func(m *Mem) {
			require.NoError(t, WriteAtomic(m, "f", []byte("old")))
			left := steps
			_ = WriteAtomic(WithFaults(m, func(op Op) error {
				if left--; left < 0 && op.Mutates() {
					return ErrCrashed
				}
				return nil
			}), "f", []byte("new"))
		}, func(m *Mem) string { return read(t, m, "f") }), "after %d steps", steps)
	}
}

func TestRenameWithoutSyncCanExposeATornFile(t *testing.T) {
	require.Subset(t, outcomes(func(m *Mem) {
		require.NoError(t, WriteAtomic(m, "f", []byte("old")))
		create(t, m, "temp", "new")
		require.NoError(t, m.Rename("temp", "f"))
	}, func(m *Mem) string { return read(t, m, "f") }), []string{"", "n", "new", "old", "\x00\x00\x00"})
}

func TestUnrelatedNamesPersistInAnyOrder(t *testing.T) {
	require.Len(t, outcomes(func(m *Mem) {
		require.NoError(t, create(t, m, "a", "a").Sync())
		require.NoError(t, create(t, m, "b", "b").Sync())
	}, func(m *Mem) string { return read(t, m, "a") + read(t, m, "b") }), 4)
}

func TestRenameBetweenDirectoriesIsAtomic(t *testing.T) {
	for synced, want := range map[string][]string{".": {missing + "x", "x" + missing}, "a": {missing + "x"}, "b": {missing + "x"}} {
		require.Equal(t, want, outcomes(func(m *Mem) {
			require.NoError(t, m.MkdirAll("a"))
			require.NoError(t, m.MkdirAll("b"))
			require.NoError(t, m.SyncDir("."))
			require.NoError(t, WriteAtomic(m, "a/f", []byte("x")))
			require.NoError(t, m.Rename("a/f", "b/f"))
			require.NoError(t, m.SyncDir(synced))
		}, func(m *Mem) string { return read(t, m, "a/f") + read(t, m, "b/f") }))
	}
}

func TestContentAgreesWithTwoPlainSlices(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c content
		var now, synced []byte
		resize := func(data []byte, size int) []byte {
			return append(slices.Clone(data), make([]byte, max(0, size-len(data)))...)[:size]
		}
		dump := func() []byte {
			got := make([]byte, c.size+1)
			return got[:c.read(got, 0)]
		}
		offsets := rapid.Custom(func(t *rapid.T) int {
			return max(0, rapid.IntRange(0, 3).Draw(t, "page")*pageBytes+rapid.IntRange(-1000, 1000).Draw(t, "shift"))
		})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				at, data := offsets.Draw(t, "at"), bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, 1+offsets.Draw(t, "n")/2)
				c.write(data, int64(at))
				now = resize(now, max(len(now), at+len(data)))
				copy(now[at:], data)
			},
			"truncate": func(t *rapid.T) {
				now = resize(now, offsets.Draw(t, "size"))
				c.truncate(int64(len(now)))
			},
			"sync": func(*rapid.T) { c.sync(); synced = now },
			"lose": func(*rapid.T) { c.losePower(nil); now = synced },
			"tear": func(t *rapid.T) {
				c.losePower(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
				got := dump()
				require.GreaterOrEqual(t, len(got), min(len(now), len(synced)))
				require.LessOrEqual(t, len(got), max(len(now), len(synced)))
				before, after := resize(synced, len(got)), resize(now, len(got))
				for at := 0; at < len(got); at += sectorBytes {
					end := min(len(got), at+sectorBytes)
					require.True(t, bytes.Equal(got[at:end], before[at:end]) || bytes.Equal(got[at:end], after[at:end]))
				}
				now, synced = got, got
			},
			"": func(t *rapid.T) { require.True(t, bytes.Equal(now, dump())) },
		})
	})
}

func TestMemHoldsEachByteOnceAndFreesRemovedFiles(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const fileBytes = 16 << 20
	m, chunk := NewMem(), strings.Repeat("x", 10_000)
	before := live()
	file := create(t, m, "f", "")
	for at := 0; at < fileBytes; at += len(chunk) {
		write(t, file, chunk, int64(at))
		require.NoError(t, file.Sync())
	}
	require.NoError(t, m.SyncDir("."))
	require.InEpsilon(t, fileBytes, live()-before, 0.05)

	require.NoError(t, file.Close())
	require.NoError(t, m.Remove("f"))
	require.NoError(t, NoSync(m).SyncDir("."))
	require.Less(t, live()-before, 1<<20)
	runtime.KeepAlive(m)
}
