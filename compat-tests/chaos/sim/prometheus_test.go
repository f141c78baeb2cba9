//go:build synctests

package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/web/metrics"
)

const (
	rulesFile = "../../../docs/alerts.yml"
	// scrapeInterval is what docs/metrics.md recommends. It is also a scrape's timeout.
	scrapeInterval = 5 * time.Second
)

// prometheus scrapes the nodes from the clients' machine. It only records: the real
// promtool then evaluates the real rules on what it saw.
type prometheus struct {
	cluster *cluster
	rules   string
	scrapes *sync.WaitGroup
	// These belong to the goroutine that runs the schedule.
	second  int
	pending map[*machine]chan string // each gets its scrape's page
	last    map[*machine]map[string]string
	samples map[string]map[int]string // by series and second

	mu   sync.Mutex
	down map[*machine]bool
}

func newPrometheus(t *testing.T, c *cluster, scrapes *sync.WaitGroup) *prometheus {
	rules, err := os.ReadFile(rulesFile)
	require.NoError(t, err)
	return &prometheus{
		cluster: c, rules: string(rules), scrapes: scrapes, pending: map[*machine]chan string{},
		last: map[*machine]map[string]string{}, samples: map[string]map[int]string{}, down: map[*machine]bool{},
	}
}

// tick is called each second. A sample counts from when its scrape ended, which is when rules can see it.
func (p *prometheus) tick() {
	p.second++
	for _, m := range p.cluster.machines {
		isDue := (p.second+int(m.id))%int(scrapeInterval/time.Second) == 0
		select {
		case page := <-p.pending[m]:
			p.record(m, page)
		default:
			if isDue && p.pending[m] != nil {
				p.record(m, "")
			}
		}
		if isDue {
			p.begin(m)
		}
	}
}

func (p *prometheus) begin(m *machine) {
	page, n := make(chan string, 1), m.node()
	p.pending[m] = page
	switch cuts := p.cluster.links.cuts; {
	case cuts[route{clientHost, m.host}]+cuts[route{m.host, clientHost}] > 0: // It times out.
	case n == nil:
		page <- ""
	default:
		p.scrapes.Go(func() {
			reply := httptest.NewRecorder()
			metrics.Handler(func() []*node.Node { return []*node.Node{n} }).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			page <- reply.Body.String()
		})
	}
}

// record takes an empty page for a scrape that failed.
func (p *prometheus) record(m *machine, page string) {
	delete(p.pending, m)
	p.mu.Lock()
	p.down[m] = page == ""
	p.mu.Unlock()
	target := fmt.Sprintf(`job="klamm",instance=%q`, m.host)
	now := map[string]string{"up{" + target + "}": fmt.Sprint(min(len(page), 1))}
	for line := range strings.Lines(page) {
		if name, rest, _ := strings.Cut(line, "{"); strings.HasPrefix(name, "klamm_") && strings.Contains(p.rules, name) {
			labels, value, _ := strings.Cut(strings.TrimSpace(rest), "} ")
			now[name+"{"+labels+","+target+"}"] = value
		}
	}
	for series := range p.last[m] {
		p.samples[series][p.second] = "stale"
	}
	for series, value := range now {
		if p.samples[series] == nil {
			p.samples[series] = map[int]string{}
		}
		p.samples[series][p.second] = value
	}
	p.last[m] = now
}

func (p *prometheus) isUp(m *machine) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.down[m]
}

// checkAlerts requires an alert to fire at each second of outage, the named one at the
// last of them, and none to fire or be pending before the faults and after the healing.
func (p *prometheus) checkAlerts(t *testing.T, outageSeconds []int, alert string, healedSecond int) {
	type object = map[string]any
	var checks, input []object
	expect := func(second int, expression string) {
		checks = append(checks, object{
			"expr": "sum(" + expression + ")", "eval_time": fmt.Sprint(second, "s"), "exp_samples": []object{{"labels": "{}", "value": 1}},
		})
	}
	for _, second := range outageSeconds {
		expect(second, `count(ALERTS{alertstate="firing"}) > bool 0`)
	}
	if alert != "" {
		expect(slices.Max(outageSeconds), fmt.Sprintf(`count(ALERTS{alertstate="firing", alertname=%q}) > bool 0`, alert))
	}
	expect(int(scrapeInterval/time.Second), `absent(ALERTS)`)
	expect(healedSecond, `absent(ALERTS)`)
	for series, samples := range p.samples {
		values := slices.Repeat([]string{"_"}, p.second+1)
		for second, value := range samples {
			values[second] = value
		}
		input = append(input, object{"series": series, "values": strings.Join(values, " ")})
	}
	rules, err := filepath.Abs(rulesFile)
	require.NoError(t, err)
	encoded, err := json.Marshal(object{ // JSON is YAML too.
		"rule_files": []string{rules}, "evaluation_interval": "1s",
		"tests": []object{{"interval": "1s", "input_series": input, "promql_expr_test": checks}},
	})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "outage.yml")
	require.NoError(t, os.WriteFile(path, encoded, 0o600))
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", path).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
