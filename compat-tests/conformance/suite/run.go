package suite

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	caseTimeout    = 60 * time.Second
	cleanupTimeout = 20 * time.Second
	// Cases mostly wait, so many more run at once than there are cores.
	concurrentCases = 24
)

// Status is the outcome of a run.
type Status string

// The outcomes.
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Skipped Status = "skip"
)

// Result is what one run of a variant left.
type Result struct {
	Status Status
	// Message says why it failed or was skipped.
	Message    string
	Transcript *Transcript
}

// Scope keeps one run's topics and groups apart from all others, and picks its home broker.
type Scope struct {
	prefix string
	serial int
}

var lastScope atomic.Int64

// NewScope returns a scope for one run, or for one run on each of two clusters.
func NewScope() Scope { return Scope{serial: int(lastScope.Add(1))}.Renamed() }

// Renamed returns a scope with the same home broker, and new names of the same length.
func (s Scope) Renamed() Scope {
	s.prefix = fmt.Sprintf("compat-%s-%d-", strings.ToLower(rand.Text()[:6]), s.serial)
	return s
}

// Run runs a variant against a cluster and removes what it created.
func Run(ctx context.Context, cluster *Cluster, v Variant, scope Scope) Result {
	t := &T{
		Cluster:    cluster,
		Home:       cluster.Brokers[scope.serial%len(cluster.Brokers)],
		variant:    v,
		transcript: &Transcript{Prefix: scope.prefix, Aliases: map[string]string{}},
		status:     Passed,
	}
	t.runPhase(ctx, caseTimeout, func() {
		t.checkNeeds()
		v.body(t)
	})
	t.unrecorded++
	for len(t.cleanups) > 0 {
		last := t.cleanups[len(t.cleanups)-1]
		t.cleanups = t.cleanups[:len(t.cleanups)-1]
		t.runPhase(context.WithoutCancel(ctx), cleanupTimeout, last)
	}
	for _, c := range t.conns {
		c.Close()
	}
	return Result{Status: t.status, Message: strings.Join(t.messages, "\n"), Transcript: t.transcript}
}

// runPhase gives fn a goroutine of its own, which FailNow and Skipf end.
func (t *T) runPhase(ctx context.Context, timeout time.Duration, fn func()) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	t.ctx = ctx
	var wg sync.WaitGroup
	wg.Go(func() {
		defer func() {
			// A reply with too few entries shows up as an index out of range.
			if r := recover(); r != nil {
				t.Errorf("panic: %v\n%s", r, debug.Stack())
			}
		}()
		fn()
	})
	wg.Wait()
}

func (t *T) checkNeeds() {
	v, brokers := t.variant, len(t.Cluster.Brokers)
	switch {
	case v.klammOnly != "" && !t.Cluster.Klamm:
		t.Skipf("Klamm only: %s", v.klammOnly)
	case brokers < v.minBrokers:
		t.Skipf("needs %d brokers", v.minBrokers)
	case brokers > v.maxBrokers:
		t.Skipf("needs a cluster of one")
	}
	for _, key := range v.needs {
		t.Version(key)
	}
	if len(v.sweep) > 0 && len(v.Versions) == 0 {
		for _, key := range v.sweep {
			t.Version(key)
		}
		t.Missing("%s is not served at the versions that the case is about", v.sweep[0].Name())
	}
	for flag, level := range v.levels {
		if t.Cluster.levels[flag] < level {
			t.Missing("feature %s is below level %d", flag, level)
		}
	}
	for name, value := range v.settings {
		if t.Cluster.settings[name] != value {
			t.Skipf("needs the broker setting %s=%s", name, value)
		}
	}
}

// Each runs fn as a subtest for every variant, many at a time, and then for
// those that must run alone.
func Each(t *testing.T, variants []Variant, fn func(*testing.T, Variant)) {
	run := func(v Variant) { t.Run(v.Path(), func(t *testing.T) { fn(t, v) }) }
	slots := make(chan struct{}, concurrentCases)
	var wg sync.WaitGroup
	for _, v := range variants {
		if !v.alone {
			slots <- struct{}{}
			wg.Go(func() {
				defer func() { <-slots }()
				run(v)
			})
		}
	}
	wg.Wait()
	for _, v := range variants {
		if v.alone {
			run(v)
		}
	}
}
