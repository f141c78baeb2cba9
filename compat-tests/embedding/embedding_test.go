// Package embedding uses broker and brokertest as another Go module would.
// It is not offered to other programs.
package embedding

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/klamm-io/klamm"
	root   = "../.."
)

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// The module is made afresh from our own requirements, so that it needs no download
// and cannot fall behind them.
func TestFromAnotherModule(t *testing.T) {
	dir := t.TempDir()
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	goMod := strings.Replace(read(t, root, "go.mod"), "module "+module, "module example.com/orders", 1) +
		"\nrequire " + module + " v0.0.0\nreplace " + module + " => \"" + filepath.ToSlash(checkout) + "\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), []byte(read(t, root, "go.sum")), 0o600))

	test := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off", "-timeout=5m", ".")
	test.Dir, test.Env = dir, append(os.Environ(), "GOWORK=off")
	output, err := test.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: TestTheLeaderCrashes")
}

func TestTheManualShowsCodeThatIsRun(t *testing.T) {
	sources := map[string]string{
		"go":     read(t, "testdata", "orders_test.go"),
		"python": read(t, root, "compat-tests", "programs", "clients", "python", "test_faults.py"),
	}
	blocks := regexp.MustCompile("(?s)```(go|python)\n(.*?)```").FindAllStringSubmatch(read(t, root, "docs", "testing.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		require.True(t, strings.Contains(sources[block[1]], block[2]), "no test has this:\n%s", block[2])
	}
}
