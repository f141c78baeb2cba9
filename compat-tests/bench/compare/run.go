//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/compat-tests/bench/report"
)

const (
	runTimeout = 4 * time.Minute
	// warmCompilerShare is the part of its CPU time that a warm JVM still spends compiling.
	warmCompilerShare = 0.03
	// kfakeRounds is fewer than the others get, since reading its data back takes long.
	kfakeRounds = 3
)

// lifetime says which cluster a run gets.
type lifetime int

const (
	shared    lifetime = iota // the one that earlier runs have warmed
	fresh                     // a new one, running
	unstarted                 // a new one, for the run to start
)

type workload struct {
	name     string
	systems  []string
	nodes    int
	lifetime lifetime
	rounds   int
	// warmUp bounds the unmeasured runs that a JVM gets to finish compiling. If it is not zero, every
	// system gets at least one such run.
	warmUp time.Duration
	run    func(context.Context, *cluster, scale) (report.Metrics, error)
}

type benchmark struct {
	programs    string
	baseline    string // the path of that system's program
	resultsPath string
	systems     []string
	scale       scale
	rounds      int
	maxWarmUp   time.Duration

	results   *report.Results
	authority *authority
	shared    map[string]*cluster // by sharedKey
}

// runAll goes on after a workload has failed, with new clusters.
func (b *benchmark) runAll(ctx context.Context, chosen []workload) (err error) {
	b.results.Machine, b.shared = describeMachine(), map[string]*cluster{}
	if b.authority, err = newAuthority(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.authority.remove()) }()
	began := time.Now()
	for i, w := range chosen {
		w.systems = slices.DeleteFunc(slices.Clone(w.systems), func(system string) bool { return !slices.Contains(b.systems, system) })
		fmt.Printf("== %s, at %s\n", w.name, time.Since(began).Round(time.Second))
		failure := b.runWorkload(ctx, w)
		if failure != nil {
			fmt.Println("FAILED:", failure)
			err = errors.Join(err, fmt.Errorf("%s: %w", w.name, failure))
		}
		if failure != nil || i == len(chosen)-1 || chosen[i+1].lifetime != shared || chosen[i+1].nodes != w.nodes {
			for system, c := range b.shared {
				err = errors.Join(err, c.close())
				delete(b.shared, system)
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Printf("== done, at %s\n", time.Since(began).Round(time.Second))
	return err
}

// runWorkload lets the systems take turns, in an order that reverses with each round.
func (b *benchmark) runWorkload(ctx context.Context, w workload) error {
	b.results.Forget(w.name, w.systems)
	for _, system := range w.systems {
		if err := b.warm(ctx, w, system); err != nil {
			return err
		}
	}
	for round := range cmp.Or(b.rounds, w.rounds) {
		for _, system := range w.systems {
			if system == report.Kfake && round >= kfakeRounds && w.lifetime == shared {
				continue
			}
			if _, err := b.sample(ctx, w, system, false); err != nil {
				return err
			}
		}
		slices.Reverse(w.systems)
	}
	return nil
}

func (b *benchmark) warm(ctx context.Context, w workload, system string) error {
	if w.warmUp == 0 || b.scale == smokeScale {
		return nil
	}
	limit := min(w.warmUp, cmp.Or(b.maxWarmUp, w.warmUp))
	if system == report.KafkaSynced && slices.Contains(w.systems, report.Kafka) {
		limit /= 4 // the same JVM has just been warmed on all but the syncs
	}
	for began, warmRuns := time.Now(), 0; warmRuns < 2 && time.Since(began) < limit; {
		metrics, err := b.sample(ctx, w, system, true)
		if err != nil || programOf(system) != report.Kafka {
			return err
		}
		if warmRuns++; metrics["compiler_share"] >= warmCompilerShare {
			warmRuns = 0 // a single quiet run is often just a lull
		}
	}
	return nil
}

// sample runs the workload once, and saves the result.
func (b *benchmark) sample(ctx context.Context, w workload, system string, isWarmUp bool) (metrics report.Metrics, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	c, err := b.clusterFor(ctx, w, system)
	if err != nil {
		return nil, err
	}
	if w.lifetime == shared {
		size := b.scale
		if isWarmUp && !c.isKafka() { // it has nothing to compile
			size.duration, size.bytes = size.duration/8, size.bytes/8
		}
		metrics, err = runShared(ctx, w, c, size)
	} else {
		defer func() { err = errors.Join(err, c.close()) }()
		metrics, err = w.run(ctx, c, b.scale)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", system, err, c.lastOutput())
	}
	s := report.Sample{Workload: w.name, System: system, WarmUp: isWarmUp, LoadAverage: procNumber("/proc/loadavg", ""), Metrics: metrics}
	fmt.Println(s)
	b.results.Samples = append(b.results.Samples, s)
	return metrics, b.results.Save(b.resultsPath)
}

func runShared(ctx context.Context, w workload, c *cluster, s scale) (report.Metrics, error) {
	ctx, hangUp := context.WithCancel(ctx)
	cpuBefore, compilerBefore := c.cpuTime(), c.compilerTime()
	metrics, err := w.run(ctx, c, s)
	hangUp()
	if err != nil {
		return nil, err
	}
	if c.isKafka() && w.warmUp > 0 {
		metrics["compiler_share"] = float64(c.compilerTime()-compilerBefore) / float64(c.cpuTime()-cpuBefore)
	}
	c.settle()
	return metrics, nil
}

func sharedKey(system string) string {
	if system == report.KafkaSynced {
		return report.Kafka
	}
	return system
}

func (b *benchmark) clusterFor(ctx context.Context, w workload, system string) (*cluster, error) {
	if c := b.shared[sharedKey(system)]; c != nil {
		c.system = system
		return c, nil
	}
	c, err := b.newCluster(ctx, system, w)
	if err != nil || w.lifetime == unstarted {
		return c, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w%s", system, err, c.lastOutput()), c.close())
	}
	if w.lifetime == shared {
		b.shared[sharedKey(system)] = c
	}
	return c, nil
}
