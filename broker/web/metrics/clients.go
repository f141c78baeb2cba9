package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/broker/telemetry"
)

// clientPrefix begins the names of the metrics that clients push, and of none of the node's own.
const clientPrefix = prefix + "client_"

// clients passes on what clients have pushed. Its names are not known beforehand.
func (s *scrape) clients(pushed *telemetry.Service) {
	reports, dropped := pushed.Reports()
	s.gauge(telemetryClients, int64(len(reports)))
	s.counter(telemetryDropped, dropped)
	for _, report := range reports {
		for _, series := range report.Series {
			name, isCounter, labelNames, labelValues := series.Describe()
			kind := prometheus.GaugeValue
			if isCounter {
				kind = prometheus.CounterValue
			}
			labelNames = slices.Concat([]string{"node"}, telemetry.ClientLabels, labelNames)
			description := prometheus.NewDesc(clientPrefix+name, "Pushed by a client.", labelNames, nil)
			s.out <- prometheus.MustNewConstMetric(description, kind, series.Value,
				s.withNode(slices.Concat(report.Labels, labelValues))...)
		}
	}
}
