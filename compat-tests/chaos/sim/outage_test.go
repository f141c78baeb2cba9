//go:build synctests

package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools/doctor"
	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

var outageSeeds = flag.Uint64("outages", 0, "run TestOutagesAreReported, with this many random trials besides the fixed ones")

const (
	// silenceLimit is how long clients may be unable to write without anybody being told.
	silenceLimit = 15 * time.Second
	// troubleLasts outlasts replica.lag.time.max.ms, at which one kind of outage turns into another.
	troubleLasts = 40 * time.Second
	// doctorLimit is how long the doctor may take to find an outage.
	doctorLimit     = 15 * time.Second
	probeTopic      = "probe"
	probePartitions = 3
)

// trial is one cluster, with some faults held on it.
type trial struct {
	name   string
	seed   uint64
	roles  []role // nil leaves them to the seed
	minISR string
	strike func(*run) (undo func())
	// If these are set there must be an outage, and they must be among what tells of it.
	finding health.Condition
	alert   string
}

func fixedTrials() []trial {
	three, apart := []role{both, both, both}, []role{brokerOnly, brokerOnly, brokerOnly, controllerOnly}
	on := func(victim int, do func(*blow) func()) func(*run) func() {
		return func(r *run) func() {
			return do(&blow{cluster: r.cluster, rng: r.rng, victim: r.machines[victim], fired: func(...string) {}})
		}
	}
	cut := func(a, b []string) func(*run) func() {
		return func(r *run) func() { return r.links.cut(between(a, b)) }
	}
	nodes := []string{"node1", "node2", "node3"}
	return []trial{
		{"all isolated", 1, three, "2", cut(nodes, nodes), health.NoQuorum, "KlammQuorumLost"},
		{"two of three killed", 2, three, "2", on(0, func(b *blow) func() { return b.kill(b.machines[:2]...) }), health.NoQuorum, "KlammQuorumLost"},
		{"all killed", 3, three, "2", on(0, func(b *blow) func() { return b.kill(b.machines...) }), "", "KlammClusterDown"},
		{"two of three frozen", 4, three, "2", func(r *run) func() { return inTurn(on(0, (*blow).freeze)(r), on(1, (*blow).freeze)(r)) },
			health.NoQuorum, "KlammQuorumLost"},
		{"too few in sync", 5, apart, "2", on(0, func(b *blow) func() { return b.kill(b.machines[:2]...) }),
			health.UnderMinISR, "KlammPartitionsUnwritable"},
		{"every replica killed", 6, append([]role{brokerOnly}, apart...), "2", killReplicasOfOne, health.Offline, "KlammPartitionsUnwritable"},
		{"followers cut from leaders", 7, apart, "2", cut(nodes, nodes), health.WritesStalled, "KlammPartitionsUnwritable"},
		{"a leader cut from clients", 8, three, "2", cut(nodes[:1], []string{clientHost}), health.BrokerUnreachable, "KlammNodeDown"},
		{"one isolated that all writes need", 9, three, "3", cut(nodes[:1], nodes), health.BrokerCutOff, "KlammNodeCutOff"},
		{"two disks full", 10, apart, "2", func(r *run) func() { return inTurn(on(0, (*blow).fillDisk)(r), on(1, (*blow).fillDisk)(r)) },
			health.StorageRefusing, "KlammPartitionsUnwritable"},
		{"the only disk full", 12, []role{both}, "1", on(0, (*blow).fillDisk), health.WritesRefused, "KlammPartitionsUnwritable"},
		{"a disk hangs that all writes need", 11, apart, "3", on(0, (*blow).hangDisk), "", "KlammPartitionsUnwritable"},
	}
}

func killReplicasOfOne(r *run) (undo func()) {
	replicas := r.image().Topic(probeTopic).Partition(0).Replicas
	b := &blow{cluster: r.cluster, fired: func(...string) {}}
	return b.kill(r.where(func(m *machine) bool { return slices.Contains(replicas, m.id) })...)
}

// randomTrial holds the first faults of a seed's schedule all at once.
func randomTrial(seed uint64) trial {
	return trial{name: fmt.Sprint("seed ", seed), seed: seed, minISR: pick(newRand(seed), "2", "2", "3"), strike: func(r *run) func() {
		var undos []func()
		for _, s := range r.scenario.strikes[:min(3, len(r.scenario.strikes))] {
			if undo := r.inflict(s); undo != nil {
				undos = append(undos, undo)
			}
		}
		return inTurn(undos...)
	}}
}

// TestOutagesAreReported holds the doctor and docs/alerts.yml to what clients experience.
func TestOutagesAreReported(t *testing.T) {
	if *outageSeeds == 0 {
		t.Skip("make alerts runs it, since it needs promtool")
	}
	trials := fixedTrials()
	for i := range *outageSeeds {
		trials = append(trials, randomTrial(*firstSeed+i))
	}
	var played, outages, seconds, examinations int
	for _, trial := range trials {
		t.Run(trial.name, func(t *testing.T) {
			w := trial.play(t)
			if trial.alert != "" {
				require.NotEmpty(t, w.outageSeconds, "the faults caused no outage")
				require.Positive(t, w.examinations, "the doctor was not asked in time")
			}
			if trial.finding != "" {
				assert.True(t, w.found[doctor.Kind(trial.finding)], "the doctor found only %v", w.found)
			}
			w.prometheus.checkAlerts(t, w.outageSeconds, trial.alert, w.healedSecond)
			played, outages = played+1, outages+min(len(w.outageSeconds), 1)
			seconds, examinations = seconds+len(w.outageSeconds), examinations+w.examinations
			t.Logf("%d s of outage; the doctor found %v", len(w.outageSeconds), slices.Sorted(maps.Keys(w.found)))
		})
	}
	require.Positive(t, outages)
	t.Logf("%d of %d trials had an outage. The alerts were judged at %d of its seconds, and the doctor %d times",
		outages, played, seconds, examinations)
}

// watch is what clients, the doctor and Prometheus saw of one trial.
type watch struct {
	*run
	t          *testing.T
	prometheus *prometheus
	// writtenAt holds when each partition last acknowledged a write.
	writtenAt [probePartitions]atomic.Pointer[time.Time]

	outageSeconds []int // by Prometheus's clock
	healedSecond  int
	// The doctor's goroutine owns these while it runs.
	examinations int
	found        map[doctor.Kind]bool
}

func (trial trial) play(t *testing.T) (w *watch) {
	s := newScenario(trial.seed)
	if trial.roles != nil {
		s.roles, s.logDirs, s.copies, s.durability = trial.roles, s.logDirs[:1], replicated, onDefaults
		s.settings = map[string]string{"initial.broker.registration.timeout.ms": "3600000"}
	}
	// The default timers are the slower, and so leave an outage unnoticed for longer.
	maps.DeleteFunc(s.settings, func(name, _ string) bool {
		return strings.HasPrefix(name, "broker.") || strings.HasPrefix(name, "replica.") || strings.HasPrefix(name, "controller.")
	})
	cryptotest.SetGlobalRandom(t, trial.seed)
	watchdog := startWatchdog(trial.seed)
	defer watchdog.stop()
	synctest.Test(t, func(t *testing.T) {
		rng := newRand(^trial.seed)
		c := newCluster(s, rng)
		r := &run{cluster: c, auditor: newAuditor(c), rng: rng, history: history.NewLog(), watchdog: watchdog}
		w = &watch{run: r, t: t, found: map[doctor.Kind]bool{}}
		defer time.Sleep(patience) // the clients' last goroutines end on timers
		defer func() {
			c.close()
			if t.Failed() {
				t.Log(s, "\n", formatEntries(c.journal.entries, func(e entry) bool { return e.source == "" }))
			}
		}()
		w.follow(trial)
	})
	return w
}

func (w *watch) follow(trial trial) {
	require.True(w.t, w.awaitHealth())
	var err error
	w.while(func() { err = w.createTopic(trial.minISR) })
	require.NoError(w.t, err)
	var tasks sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer w.while(tasks.Wait)
	defer stop()
	for partition := range int32(probePartitions) {
		w.writtenAt[partition].Store(new(time.Now()))
		tasks.Go(func() { w.write(ctx, partition) })
	}
	w.prometheus = newPrometheus(w.t, w.cluster, &tasks)
	w.pass(scrapeInterval+time.Duration(w.rng.IntN(5))*time.Second, nil)

	undo := trial.strike(w.run)
	var asking sync.WaitGroup
	var isAsking atomic.Bool
	w.pass(troubleLasts, func() {
		w.outageSeconds = append(w.outageSeconds, w.prometheus.second)
		if isAsking.CompareAndSwap(false, true) {
			asking.Go(func() {
				w.askDoctor()
				time.Sleep(scrapeInterval)
				isAsking.Store(false)
			})
		}
	})
	w.while(asking.Wait)
	if trial.finding == health.NoQuorum || trial.finding == health.WritesRefused {
		w.checkReadiness(false)
	}
	undo()

	require.True(w.t, w.awaitHealth())
	w.pass(5*scrapeInterval, nil) // Messages that were held up arrive, and a voter that lost its log is taken back.
	require.Less(w.t, w.silence(), 2*time.Second, "writes have not resumed")
	w.healedSecond = w.prometheus.second
	w.checkReadiness(true)
	var report doctor.Report
	w.while(func() { report, err = w.examine() })
	require.NoError(w.t, err)
	assert.Empty(w.t, report.Findings, "the healed cluster")
	assert.Empty(w.t, report.Skipped, "the healed cluster")
}

// checkReadiness asks each node that runs what /readyz would.
func (w *watch) checkReadiness(want bool) {
	for _, m := range w.machines {
		if n := m.node(); n != nil {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			var err error
			w.while(func() { err = n.Health().Ready(ctx) })
			cancel()
			assert.Equal(w.t, want, err == nil, "readiness of node %d: %v", m.id, err)
		}
	}
}

// pass lets time go by under Prometheus's eyes, and calls inOutage at each second of an outage.
func (w *watch) pass(duration time.Duration, inOutage func()) {
	for range duration / time.Second {
		w.advance(time.Second)
		w.prometheus.tick()
		if inOutage != nil && w.silence() >= silenceLimit {
			inOutage()
		}
	}
}

// silence returns how long the worst partition has taken no write.
func (w *watch) silence() (longest time.Duration) {
	for i := range w.writtenAt {
		longest = max(longest, time.Since(*w.writtenAt[i].Load()))
	}
	return longest
}

// newClient may be called from any goroutine.
func (w *watch) newClient(options ...kgo.Opt) *kgo.Client {
	target := w.target()
	client, err := kgo.NewClient(slices.Concat(target.ClientOptions, options, []kgo.Opt{kgo.SeedBrokers(target.Addrs...), kgo.DisableClientMetrics()})...)
	must(err)
	return client
}

func (w *watch) createTopic(minISR string) error {
	client := w.newClient()
	defer client.Close()
	replicas := int16(min(3, len(w.brokers())))
	settings := map[string]*string{"min.insync.replicas": &minISR, "flush.messages": new("1")}
	_, err := kadm.NewClient(client).CreateTopic(context.Background(), probePartitions, replicas, settings, probeTopic)
	return err
}

// write starts afresh after each failure, so that an outage is the cluster's and not a client's own long wait.
func (w *watch) write(ctx context.Context, partition int32) {
	const attemptLimit, pause = 3 * time.Second, 500 * time.Millisecond
	for ctx.Err() == nil {
		client := w.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))
		for isWritten := true; isWritten && ctx.Err() == nil; time.Sleep(pause) {
			done := make(chan error, 1)
			client.Produce(ctx, &kgo.Record{Topic: probeTopic, Partition: partition}, func(_ *kgo.Record, err error) { done <- err })
			select {
			case err := <-done:
				isWritten = err == nil
			case <-time.After(attemptLimit):
				isWritten = false
			}
			if isWritten {
				w.writtenAt[partition].Store(new(time.Now()))
			}
		}
		client.Close()
	}
}

// examine gives the doctor the command line's default patience.
func (w *watch) examine() (doctor.Report, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client := w.newClient(kgo.RetryTimeout(30*time.Second), kgo.MetadataMinAge(100*time.Millisecond))
	defer client.Close()
	return doctor.Examine(ctx, client, doctor.Options{})
}

// askDoctor judges the answer only if the outage has lasted throughout the examination.
func (w *watch) askDoctor() {
	began := time.Now()
	report, err := w.examine()
	took := time.Since(began)
	if w.silence() < silenceLimit+took {
		return
	}
	w.examinations++
	if err != nil {
		assert.Empty(w.t, w.where(func(m *machine) bool { return m.role.isBroker() && w.prometheus.isUp(m) }),
			"the doctor failed although a broker can be reached: %v", err)
		w.found["no broker"] = true
		return
	}
	isCritical := false
	for _, finding := range report.Findings {
		w.found[finding.Kind], isCritical = true, isCritical || finding.Severity == doctor.Critical
	}
	assert.True(w.t, isCritical, "nothing was written for %s, and the doctor says %+v", w.silence(), report)
	assert.LessOrEqual(w.t, took, doctorLimit, "the doctor was slow to say %+v", report)
}
