package report

import (
	"encoding/xml"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *Results) add(workload, system, metric string, values ...float64) {
	for _, value := range values {
		r.Samples = append(r.Samples, Sample{Workload: workload, System: system, Metrics: Metrics{metric: value}})
	}
}

func TestTablesShowMediansLeadsAndMisses(t *testing.T) {
	r := &Results{Samples: []Sample{{Workload: "start", System: Kafka, WarmUp: true, Metrics: Metrics{"ms": 9e9}}}}
	r.add("start", Klamm, "ms", 30, 10, 20)
	r.add("start", Kafka, "ms", 4000, 5000)
	r.add("start", Kfake, "ms", 10)
	r.add("small", Klamm, "records_per_s", 50_000)
	r.add("small", Kafka, "records_per_s", 62_500)
	path := filepath.Join(t.TempDir(), "results.json")
	require.NoError(t, r.Save(path))
	r, err := Load(path)
	require.NoError(t, err)

	tables := r.Tables()
	require.Contains(t, tables, "| 20.0 (10.0–30.0) | 4,500 (4,000–5,000) | 10.0 (10.0–10.0) | 225× | 100×, met |")
	require.Contains(t, tables, "| 50.0 (50.0–50.0) | 62.5 (62.5–62.5) |  | 0.800× | 2×, **missed** |")
	require.Contains(t, tables, "| kfake | 2.00× | within 1.5×, **missed** |")
	require.NotContains(t, tables, "Transactions")

	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(r.Chart(), &chart))
	require.Subset(t, chart.Texts, []string{"225×", "0.800×"})

	r.Forget("start", []string{Kafka})
	require.NotContains(t, r.Tables(), "225×")
	require.Contains(t, r.Tables(), "20.0 (10.0–30.0)")
}

func TestALeadOnAColdKafkaMeetsNoTarget(t *testing.T) {
	r := new(Results)
	r.add("small", Klamm, "records_per_s", 50_000)
	r.add("small", Kafka, "records_per_s", 10_000)
	r.add("small", Kafka, "compiler_share", 0.3)
	require.Contains(t, r.Tables(), "| 5.00× | 2×, **unproven**")
}
