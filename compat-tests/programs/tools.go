package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/reference"
)

// ToolCommand prepares one of Kafka's console tools, with --bootstrap-server before the given arguments.
func (c *Cluster) ToolCommand(launcher string, args ...string) *exec.Cmd {
	return reference.Command(c.t.Context(), launcher, append([]string{"--bootstrap-server", c.Bootstrap()}, args...)...)
}

// Tool runs a console tool, which must succeed, and returns its standard output.
func (c *Cluster) Tool(launcher string, args ...string) string {
	c.t.Helper()
	return Run(c.t, c.ToolCommand(launcher, args...))
}

// FailingTool runs a console tool, which must fail, and returns all its output.
func (c *Cluster) FailingTool(launcher string, args ...string) string {
	c.t.Helper()
	p := Launch(c.t, c.ToolCommand(launcher, args...))
	if p.Finish() == nil {
		c.t.Fatalf("%s succeeded", launcher)
	}
	return p.Stdout() + p.Stderr()
}

// Table reads the table that a tool prints under a line with the given column
// heading, and returns each row's cells by heading. Cells must not contain blanks.
func Table(text, heading string) []map[string]string {
	var headings []string
	var rows []map[string]string
	for _, line := range Lines(text) {
		cells := strings.Fields(line)
		if slices.Contains(cells, heading) {
			headings = cells
		} else if len(cells) > 0 && len(cells) == len(headings) {
			row := map[string]string{}
			for i, cell := range cells {
				row[headings[i]] = cell
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// PropertiesFile writes settings to a file that lasts as long as the test.
func PropertiesFile(t *testing.T, settings map[string]string) (path string) {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	path = filepath.Join(t.TempDir(), "settings.properties")
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}
