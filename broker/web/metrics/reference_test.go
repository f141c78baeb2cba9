package metrics

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/metrics.md")

func TestReferenceIsCurrent(t *testing.T) {
	const (
		path   = "../../../docs/metrics.md"
		marker = "<!-- The rest of this page is generated: go test ./broker/web/metrics -update -->\n"
	)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	prose, table, found := strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), marker)
	require.True(t, found, "the page has lost its marker")

	want := "\n| Metric | Type | Labels besides `node` | Meaning |\n|---|---|---|---|\n"
	for _, d := range definitions() {
		want += fmt.Sprintf("| `%s%s` | %s | %s | %s |\n", prefix, d.name, d.kind, strings.Join(d.labels, ", "), d.help)
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(prose+marker+want), 0o644))
		return
	}
	require.Equal(t, want, table, "run go test ./broker/web/metrics -update")
}
