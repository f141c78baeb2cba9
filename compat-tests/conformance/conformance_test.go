package conformance

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

var (
	bootstrap = flag.String("bootstrap", "", "run against the cluster at these comma-separated `addresses`, not an embedded Klamm")
	kafka     = flag.Bool("kafka", false, "run against the reference Kafka, not an embedded Klamm")
	nodes     = flag.Int("nodes", 1, "size of the cluster that the suite starts")
	table     = flag.Bool("table", false, "print the results by feature")
	jsonPath  = flag.String("json-report", "", "write the results to this `file`")
)

func TestConformance(t *testing.T) {
	cluster := clusterUnderTest(t)
	var report suite.Report
	suite.Each(t, suite.Variants(cases, cluster), func(t *testing.T, v suite.Variant) {
		result := suite.Run(t.Context(), cluster, v, suite.NewScope())
		report.Add(v, result)
		switch result.Status {
		case suite.Failed:
			t.Error(result.Message)
		case suite.Skipped:
			t.Skip(result.Message)
		}
	})
	if *table {
		require.NoError(t, report.WriteTable(os.Stdout))
	}
	if *jsonPath != "" {
		require.NoError(t, report.WriteJSON(*jsonPath))
	}
}

func clusterUnderTest(t *testing.T) *suite.Cluster {
	if *bootstrap != "" {
		cluster, err := suite.Connect(t.Context(), strings.Split(*bootstrap, ","))
		require.NoError(t, err)
		return cluster
	}
	settings, err := suite.Settings(cases)
	require.NoError(t, err)
	if *kafka {
		return suite.StartKafka(t, *nodes, settings)
	}
	return suite.StartKlamm(t, *nodes, settings)
}
