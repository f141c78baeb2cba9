// Package metrics serves the nodes of this process to Prometheus. It keeps no
// counts of its own: each scrape reads the nodes' meters and state.
//
// It is not offered to other programs.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/node"
)

const (
	// lagTimeout bounds the wait for other brokers, within the five seconds
	// that the manual gives a scrape.
	lagTimeout         = 3 * time.Second
	maxScrapesInFlight = 4
)

// Handler serves /metrics. nodes returns those that are running.
func Handler(nodes func() []*node.Node) http.Handler {
	handler := sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(newCollector(nodes), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapesInFlight})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

type collector struct {
	nodes        func() []*node.Node
	descriptions [metricCount]*prometheus.Desc
}

func newCollector(nodes func() []*node.Node) *collector {
	c := &collector{nodes: nodes}
	for m, d := range definitions() {
		c.descriptions[m] = prometheus.NewDesc(prefix+d.name, d.help, append([]string{"node"}, d.labels...), nil)
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range c.descriptions {
		out <- description
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	var scrapes sync.WaitGroup
	for _, n := range c.nodes() {
		gauges := n.Gauges()
		s := &scrape{Gauges: gauges, node: strconv.Itoa(int(gauges.NodeID)), descriptions: &c.descriptions, out: out}
		scrapes.Go(func() { s.run(n) })
	}
	scrapes.Wait()
}

// scrape reads one node once.
type scrape struct {
	node.Gauges
	node         string
	descriptions *[metricCount]*prometheus.Desc
	out          chan<- prometheus.Metric

	facts   *health.Cluster
	verdict health.Verdict
}

// run waits for the groups' lag and for the node's report side by side, since in an outage both take their time.
func (s *scrape) run(n *node.Node) {
	var lags sync.WaitGroup
	defer lags.Wait()
	if s.Meter != nil {
		lags.Go(s.groups)
	}
	s.facts = n.Health().Facts(n.Health().Report(context.Background()))
	s.verdict = s.facts.Judge()
	s.health()
	s.cluster()
	if s.Meter == nil {
		return
	}
	s.requests()
	s.traffic()
	s.replication()
	s.logs()
	s.clients(n.Backend().Telemetry)
}

func (s *scrape) counter(m metric, value uint64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.descriptions[m], prometheus.CounterValue, float64(value), s.withNode(labels)...)
}

func (s *scrape) gauge(m metric, value int64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.descriptions[m], prometheus.GaugeValue, float64(value), s.withNode(labels)...)
}

func (s *scrape) withNode(labels []string) []string { return append([]string{s.node}, labels...) }
