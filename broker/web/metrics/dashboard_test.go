package metrics

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var promtool = flag.Bool("promtool", false, "also have promtool check the dashboard's queries")

func TestTheDashboardUsesWhatExists(t *testing.T) {
	data, err := os.ReadFile("../../../docs/dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal(data, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	labelsOf := map[string][]string{}
	for _, d := range definitions() {
		name, labels := prefix+d.name, append([]string{"job", "node"}, d.labels...)
		if fmt.Sprint(d.kind) == "histogram" {
			name, labels = name+"_bucket", append(labels, "le")
		}
		labelsOf[name] = labels
	}
	metricName, labelUse := regexp.MustCompile(prefix+`\w+`), regexp.MustCompile(`by \(([\w, ]+)\)|(\w+)="|\{\{(\w+)`)
	for _, name := range metricName.FindAllString(string(data), -1) {
		require.Contains(t, labelsOf, name)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		query := panel.Targets[0]
		for _, name := range metricName.FindAllString(query.Expr, -1) {
			for _, use := range labelUse.FindAllStringSubmatch(query.Expr+query.LegendFormat, -1) {
				require.Subset(t, labelsOf[name], strings.Split(use[1]+use[2]+use[3], ", "), query.Expr)
			}
		}
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, strings.ReplaceAll(query.Expr, "$__rate_interval", "1m"))
	}
	if *promtool {
		file := filepath.Join(t.TempDir(), "rules.yml")
		require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
		output, err := exec.CommandContext(t.Context(), "promtool", "check", "rules", file).CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), fmt.Sprint(len(dashboard.Panels), " rules found"))
	}
}
