package report

import (
	"encoding/xml"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables and the chart of docs/performance.md from its samples")

func (r *Results) add(workload, system, metric string, values ...float64) {
	for _, value := range values {
		r.Samples = append(r.Samples, Sample{Workload: workload, System: system, Metrics: Metrics{metric: value}})
	}
}

func TestTablesShowMediansAndLeads(t *testing.T) {
	r := &Results{Samples: []Sample{{Workload: "start", System: Kafka, WarmUp: true, Metrics: Metrics{"ms": 9e9}}}}
	r.add("start", Klamm, "ms", 30, 10, 20)
	r.add("start", Kafka, "ms", 4000, 5000)
	r.add("start", Kfake, "ms", 10)
	r.add("small", Klamm, "records_per_s", 50_000)
	r.add("small", Kafka, "records_per_s", 62_500)
	r.add("small", KlammSynced, "records_per_s", 25_000)
	r.add("small", KafkaSynced, "records_per_s", 5_000)
	r.add("small", FloorSynced, "records_per_s", 100_000)
	r.add("small", Baseline, "records_per_s", 40_000)
	r.add("bulk", Klamm, "write_cpu_s_per_gib", 0.75)
	r.add("bulk", Floor, "write_cpu_s_per_gib", 0.5)
	path := filepath.Join(t.TempDir(), "results.json")
	require.NoError(t, r.Save(path))
	r, err := Load(path)
	require.NoError(t, err)

	tables := r.Tables()
	require.Contains(t, tables, "| 20.0 (10.0–30.0) | 4,500 (4,000–5,000) | 10.0 (10.0–10.0) | 225× |")
	require.Contains(t, tables, "| 50.0 (50.0–50.0) | 62.5 (62.5–62.5) |  | 0.800× |")
	require.Contains(t, tables, "| Measure | Klamm, `--sync off` | Kafka, not synced (its default) | kfake |")
	require.Contains(t, tables, "| 25.0 (25.0–25.0) | 5.00 (5.00–5.00) | 62.5 (62.5–62.5) | 5.00× | 0.400× |")
	require.Contains(t, tables, "| 100 (100–100) | 0.250× |")
	require.Contains(t, tables, "| 50.0 (50.0–50.0) | 40.0 (40.0–40.0) | 1.25× |")
	require.Contains(t, tables, "| 0.500 (0.500–0.500) | 1.50× |")
	require.NotContains(t, tables, "Transactions")

	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(r.Chart(), &chart))
	require.Subset(t, chart.Texts, []string{"225×", "0.800×", "5.00×"})

	r.Forget("start", []string{Kafka})
	require.NotContains(t, r.Tables(), "225×")
	require.Contains(t, r.Tables(), "20.0 (10.0–30.0)")
}

func TestALeadOnAColdKafkaIsUnproven(t *testing.T) {
	r := new(Results)
	r.add("small", Klamm, "records_per_s", 50_000)
	r.add("small", Kafka, "records_per_s", 10_000)
	r.add("small", Kafka, "compiler_share", 0.3)
	require.Contains(t, r.Tables(), "| 5.00×, **unproven**")
}

func TestThePageShowsItsSamples(t *testing.T) {
	const stem = "../../../docs/performance"
	r, err := Load(stem + ".json")
	require.NoError(t, err)
	if *update {
		require.NoError(t, r.Publish(stem+".md"))
	}
	read := func(extension string) string {
		data, err := os.ReadFile(stem + extension)
		require.NoError(t, err)
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	for _, s := range r.sections() {
		require.Contains(t, read(".md"), "<!-- "+s.name+" -->\n\n"+s.text+"\n<!-- end -->", "run this test with -update")
	}
	require.Equal(t, string(r.Chart()), read(".svg"), "run this test with -update")
}
