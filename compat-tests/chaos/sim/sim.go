// Package sim runs whole clusters, with real clients, on a fake clock and on an
// in-memory network and disks, under faults that a seed chooses. The history
// checker judges what clients saw, and an auditor what the replicas hold.
//
// It needs the build tag synctests, which makes franz-go wait in ways that let
// the fake clock move. It is not offered to other programs.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
)

const (
	// auditInterval is the longest time between two audits. There is also one before every fault.
	auditInterval = 50 * time.Millisecond
	// maxStrikeWait bounds how long a strike waits for a write to interrupt.
	maxStrikeWait = 200 * time.Millisecond
	// patience bounds, on the fake clock, each wait for a healed cluster.
	patience = 3 * time.Minute
)

// The kinds of anomaly that the simulation finds itself.
const (
	incompleteReplica history.Kind = "incomplete replica" // a trusted replica lacks committed records
	nodeFailure       history.Kind = "node failure"       // a node gave up, with no disk fault to blame
)

// Result is the outcome of one seed.
type Result struct {
	Anomalies    []history.Anomaly
	Acknowledged int
	Faults       map[string]int // how often each kind fired

	scenario scenario
	entries  []entry
	clients  string // the history's timeline, and its stacks
}

// Timeline lists the faults and anomalies.
func (r Result) Timeline() string {
	return r.scenario.String() + "\n" + formatEntries(r.entries, func(e entry) bool { return e.source == "" })
}

// Trace is the timeline with every change of a partition, and all that nodes and clients noted.
func (r Result) Trace() string {
	return fmt.Sprintf("%s\n%v\n%+v\n\n%s\nThe clients:\n%s",
		r.scenario, r.scenario.settings, r.scenario.plan, formatEntries(r.entries, func(entry) bool { return true }), r.clients)
}

// Run plays one seed. It seeds crypto/rand, so t must not be parallel.
func Run(t *testing.T, seed uint64) (result Result) {
	cryptotest.SetGlobalRandom(t, seed)
	watchdog := startWatchdog(seed)
	defer watchdog.stop()
	synctest.Test(t, func(*testing.T) {
		rng := newRand(^seed)
		c := newCluster(newScenario(seed), rng)
		r := &run{cluster: c, auditor: newAuditor(c), rng: rng, history: history.NewLog(), watchdog: watchdog}
		report := r.play()
		c.close()
		time.Sleep(patience) // the clients' last goroutines end on timers
		clients := r.history.Timeline(math.MaxInt) + r.history.Stacks()
		result = Result{c.journal.anomalies, report.Acknowledged, report.Faults, c.scenario, c.journal.entries, clients}
	})
	return result
}

// must is for what fails only by the simulation's own mistake.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// run belongs to the goroutine that plays the schedule.
type run struct {
	*cluster
	auditor  *auditor
	rng      *rand.Rand
	history  *history.Log
	watchdog *watchdog
}

func (r *run) play() (report history.Report) {
	if !r.awaitHealth() {
		return report
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var load *workload.Run
	var err error
	r.while(func() { load, err = workload.Start(ctx, r.target(), r.scenario.plan, r.history) })
	if err != nil {
		r.journal.report(history.Stall, "the workload cannot start: %v", err)
		return report
	}

	fleeting, stopFleeting := context.WithCancel(ctx)
	var writer sync.WaitGroup
	rng := newRand(r.rng.Uint64())
	writer.Go(func() {
		must(writeFleeting(fleeting, r.target(), r.scenario.plan, rng))
	})
	r.playStrikes()
	r.keepsBackups.Store(false)
	stopFleeting()
	r.journal.note("all faults have ended")
	r.awaitHealth()

	r.while(func() {
		report = load.Finish(ctx)
		writer.Wait()
	})
	for _, anomaly := range report.Anomalies {
		r.journal.flag(anomaly)
	}
	if r.awaitHealth() {
		r.advance(time.Second) // followers learn the last high watermark
		r.auditor.checkAtRest()
	}
	return report
}

// advance lets time pass, under audit.
func (r *run) advance(duration time.Duration) {
	for end := time.Now().Add(duration); ; {
		r.tend()
		time.Sleep(min(auditInterval, time.Until(end)))
		synctest.Wait()
		r.watchdog.fed.Store(true)
		r.auditor.check()
		if !time.Now().Before(end) {
			return
		}
	}
}

// while lets time pass until work is done.
func (r *run) while(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return
		default:
			r.advance(auditInterval)
		}
	}
}

// awaitHealth waits until every node runs and every replica is in sync.
func (r *run) awaitHealth() bool {
	for began := time.Now(); ; r.advance(auditInterval) {
		why := r.whyVotersDiffer()
		for _, m := range r.machines {
			why = cmp.Or(why, r.whyUnwell(m))
		}
		if why == "" {
			return true
		}
		if time.Since(began) > patience {
			r.journal.report(history.Stall, "after %s without a fault, %s", patience, why)
			return false
		}
	}
}

// playStrikes returns when the last fault has ended.
func (r *run) playStrikes() {
	type event struct {
		at time.Duration
		do func()
	}
	var events []event
	for _, s := range r.scenario.strikes {
		var undo func()
		events = append(events, event{s.at, func() { undo = r.inflict(s) }}, event{s.at + s.lasts, func() {
			if undo != nil {
				r.journal.note("end of %s", s.fault.name)
				undo()
			}
		}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, e := range events {
		r.advance(e.at - time.Since(began))
		e.do()
	}
}

func (r *run) inflict(s strike) (undo func()) {
	rng := newRand(s.seed)
	if s.amidWrite {
		select {
		case <-r.appending:
		case <-time.After(maxStrikeWait):
		}
		r.advance(randomDelay(rng, r.scenario.networkDelay+r.scenario.syncDelay))
	}
	return s.fault.inflict(&blow{cluster: r.cluster, rng: rng, victim: s.aim(r.cluster, rng), fired: func(details ...string) {
		r.journal.note("%s: %s", s.fault.name, strings.Join(details, " "))
		r.history.Fault(s.fault.name, "%s", strings.Join(details, " "))
	}})
}
