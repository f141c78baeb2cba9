package metrics

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/health"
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

func TestEveryAlertIsDocumentedAndUsesWhatExists(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile("../../../docs/" + name)
		require.NoError(t, err)
		return string(data)
	}
	rules, manual := read("alerts.yml"), read("metrics.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, manual, "| `"+alert[1]+"` |")
	}
	for _, name := range regexp.MustCompile(prefix+`\w+`).FindAllString(rules, -1) {
		require.Contains(t, manual, "| `"+name+"` |")
	}
	for _, d := range health.Definitions() {
		require.Contains(t, read("health.md"), fmt.Sprintf("| `%s` | %s |", d.Condition, d.Severity))
	}
}
