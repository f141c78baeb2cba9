package vfs

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOverlayShowsWritesAndKeepsThemFromItsBase(t *testing.T) {
	rng, base, original := rand.New(rand.NewPCG(1, 0)), NewMem(), bytes.Repeat([]byte{0xff}, 10_000)
	require.NoError(t, WriteAtomic(base, "file", original))
	over, want := Overlay(base), slices.Clone(original)
	file, err := over.Open("file")
	require.NoError(t, err)
	for i := range 40 {
		data, at := bytes.Repeat([]byte{byte(i + 1)}, 1+rng.IntN(6000)), rng.IntN(len(want)+9000)
		_, err := file.WriteAt(data, int64(at))
		require.NoError(t, err)
		want = append(want, make([]byte, max(0, at+len(data)-len(want)))...)
		copy(want[at:], data)

		got, err := ReadFile(over, "file")
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = file.ReadAt(got[:len(data)], int64(at))
		require.NoError(t, err)
		require.Equal(t, data, got[:len(data)])
	}
	require.NoError(t, over.Remove("file"))
	entries, err := over.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, entries)
	got, err := ReadFile(base, "file")
	require.NoError(t, err)
	require.Equal(t, original, got)
}
