package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFindsAMistakeOnlyOnItsPlatform(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("go.mod", []byte("module example.com/m\n"), 0o600))
	require.NoError(t, os.WriteFile("m.go", []byte("package m\nimport \"syscall\"\nfunc f() { syscall.Kill(0, 0) }\n"), 0o600))
	t.Setenv("GOOS", "darwin")
	require.NoError(t, checkAll([]string{"."}))
	t.Setenv("GOOS", "windows")
	require.ErrorContains(t, checkAll([]string{"."}), "undefined: syscall.Kill")
}
